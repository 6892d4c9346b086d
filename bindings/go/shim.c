#include "shim.h"

#include <stdatomic.h>

#include "_cgo_export.h"

static char not_loaded;
cameo_error *const cameo_go_not_loaded = (cameo_error *)&not_loaded;
const cameo_api *_Atomic cameo_go_table;

const cameo_api *cameo_go_ask(cameo_go_get_api get_api, uint32_t version) { return get_api(version); }

const char *cameo_go_version_of(const cameo_api *table) { return table->get_version(); }

bool cameo_go_adopt(const cameo_api *table) {
    const cameo_api *found = NULL;
    return atomic_compare_exchange_strong(&cameo_go_table, &found, table) || found == table;
}

/* A goroutine keeps its thread within a call to C. An operator may run a model of its own, so calls nest. */
#ifdef _WIN32
/* MinGW's _Thread_local would have every program need libwinpthread-1.dll. */
#include <windows.h>
static DWORD slot;
__attribute__((constructor)) static void make_slot(void) { slot = TlsAlloc(); }
static uintptr_t get_caller(void) { return (uintptr_t)TlsGetValue(slot); }
static void set_caller(uintptr_t caller) { TlsSetValue(slot, (void *)caller); }
#else
static _Thread_local uintptr_t slot;
static uintptr_t get_caller(void) { return slot; }
static void set_caller(uintptr_t caller) { slot = caller; }
#endif

cameo_error *cameo_go_run(uintptr_t caller, cameo_model *model, const cameo_run_options *options,
                          cameo_timeline **timeline) {
    uintptr_t outer = get_caller();
    set_caller(caller);
    cameo_error *error = timeline ? cameo_model_run_timed(model, options, timeline) : cameo_model_run(model, options);
    set_caller(outer);
    return error;
}

cameo_error *cameo_go_profile(uintptr_t caller, const cameo_profile_table_builder *builder,
                              const cameo_model_data *data, const cameo_run_options *options,
                              cameo_profile_table **out) {
    uintptr_t outer = get_caller();
    set_caller(caller);
    cameo_error *error = cameo_build_profile_table_with_options(builder, data, options, out);
    set_caller(outer);
    return error;
}

void cameo_go_release(void *context) { cameoGoRelease((uintptr_t)context); }

void cameo_go_log(void *context, cameo_log_level level, const char *message) {
    cameoGoLog((uintptr_t)context, level, (char *)message);
}

cameo_error *cameo_go_infer(void *context, const cameo_node *node, cameo_inference *inference) {
    return cameoGoInfer((uintptr_t)context, get_caller(), (cameo_node *)node, inference);
}

cameo_error *cameo_go_compute(void *context, const cameo_node *node, cameo_call *call) {
    return cameoGoCompute((uintptr_t)context, get_caller(), (cameo_node *)node, call);
}
