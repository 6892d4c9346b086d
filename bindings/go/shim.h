/* What the package needs in C besides the library's own functions. */
#pragma once
#include "table.h"

typedef const cameo_api *(*cameo_go_get_api)(uint32_t version);

const cameo_api *cameo_go_ask(cameo_go_get_api get_api, uint32_t version);
const char *cameo_go_version_of(const cameo_api *table);
/* Makes `table` the one in use unless there is one, and tells whether it is. */
bool cameo_go_adopt(const cameo_api *table);

/* Custom operators that these call are given `caller`, a cgo.Handle. */
cameo_error *cameo_go_run(uintptr_t caller, cameo_model *model, const cameo_run_options *options,
                          cameo_timeline **timeline);
cameo_error *cameo_go_profile(uintptr_t caller, const cameo_profile_table_builder *builder,
                              const cameo_model_data *data, const cameo_run_options *options,
                              cameo_profile_table **out);

/* The callbacks. Each context is a cgo.Handle. */
void cameo_go_release(void *context);
void cameo_go_log(void *context, cameo_log_level level, const char *message);
cameo_error *cameo_go_infer(void *context, const cameo_node *node, cameo_inference *inference);
cameo_error *cameo_go_compute(void *context, const cameo_node *node, cameo_call *call);
