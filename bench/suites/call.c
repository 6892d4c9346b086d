/* Times the zoo's mlp from C, on one thread: call LIBCAMEO LIBONNXRUNTIME MODEL LAPS
 *
 * Reads two inputs from stdin. Prints a line for Cameo and one for ONNX Runtime: the microseconds of a
 * call in the best lap, and the outputs for both inputs.
 */
#include <cameo/cameo.h>
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { INPUTS = 32, OUTPUTS = 8, CALLS = 5000 };

static const char *const input_name = "input", *const output_name = "output";
static float samples[2][INPUTS], input[INPUTS], output[OUTPUTS];

static const cameo_api *cameo;
static cameo_model *model;

static const OrtApi *ort;
static OrtSession *session;
static OrtRunOptions *run_options;
static OrtValue *input_value, *output_value;

static void fail(const char *message) {
    fprintf(stderr, "error: %s\n", message);
    exit(EXIT_FAILURE);
}

static void check_cameo(cameo_error *error) {
    if (error != NULL) fail(cameo->error_get_message(error));
}

static void check_ort(OrtStatus *status) {
    if (status != NULL) fail(ort->GetErrorMessage(status));
}

static void *symbol(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW), *found = library ? dlsym(library, name) : NULL;
    if (found == NULL) fail(dlerror());
    return found;
}

static void open_cameo(const char *library, const char *path) {
    const cameo_api *(*get_api)(uint32_t) = symbol(library, "cameo_get_api");
    if ((cameo = get_api(CAMEO_API_VERSION)) == NULL) fail("Cameo is older than its header");
    cameo_model_data *data;
    cameo_profile_table *table;
    cameo_model_builder *builder;
    check_cameo(cameo->make_model_data_from_onnx(path, &data));
    check_cameo(cameo->build_profile_table(NULL, data, &table));
    check_cameo(cameo->make_model_builder(table, &builder));
    check_cameo(cameo->model_builder_set_option(builder, "threads", "1"));
    check_cameo(cameo->model_builder_attach_external_buffer(builder, input_name, input, sizeof input));
    check_cameo(cameo->model_builder_attach_external_buffer(builder, output_name, output, sizeof output));
    check_cameo(cameo->build_model(builder, data, &model));
}

static OrtValue *ort_view(float *row, int64_t count) {
    const int64_t dims[] = {1, count};
    OrtMemoryInfo *memory;
    OrtValue *value;
    check_ort(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check_ort(ort->CreateTensorWithDataAsOrtValue(memory, row, (size_t)count * sizeof *row, dims, 2,
                                                  ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value));
    return value;
}

static void open_ort(const char *library, const char *path) {
    const OrtApiBase *(*get_base)(void) = symbol(library, "OrtGetApiBase");
    if ((ort = get_base()->GetApi(ORT_API_VERSION)) == NULL) fail("ONNX Runtime is older than its header");
    OrtEnv *environment;
    OrtSessionOptions *options;
    check_ort(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "call", &environment));
    check_ort(ort->CreateSessionOptions(&options));
    check_ort(ort->SetIntraOpNumThreads(options, 1));
    check_ort(ort->CreateSession(environment, path, options, &session));
    check_ort(ort->CreateRunOptions(&run_options));
    input_value = ort_view(input, INPUTS);
    output_value = ort_view(output, OUTPUTS);
}

static void run_cameo(void) { check_cameo(cameo->model_run(model, NULL)); }

static void run_ort(void) {
    const OrtValue *inputs[] = {input_value};
    check_ort(ort->Run(session, run_options, &input_name, inputs, 1, &output_name, 1, &output_value));
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double lap(void (*run)(void)) {
    const double start = microseconds();
    for (int call = 0; call < CALLS; call++) {
        memcpy(input, samples[call % 2], sizeof input);
        run();
    }
    return (microseconds() - start) / CALLS;
}

static void report(void (*run)(void), double time) {
    printf("%f", time);
    for (int sample = 0; sample < 2; sample++) {
        memcpy(input, samples[sample], sizeof input);
        memset(output, 0, sizeof output);
        run();
        for (int at = 0; at < OUTPUTS; at++) printf(" %.9g", output[at]);
    }
    printf("\n");
}

int main(int argc, char **argv) {
    if (argc != 5) fail("usage: call LIBCAMEO LIBONNXRUNTIME MODEL LAPS");
    if (fread(samples, sizeof samples, 1, stdin) != 1) fail("the inputs are too short");
    open_cameo(argv[1], argv[3]);
    open_ort(argv[2], argv[3]);

    void (*const engines[])(void) = {run_cameo, run_ort};
    double best[] = {1e9, 1e9};
    for (int turn = 0; turn < 2 * atoi(argv[4]); turn++) {
        const double time = lap(engines[turn % 2]);
        if (time < best[turn % 2]) best[turn % 2] = time;
    }
    for (int engine = 0; engine < 2; engine++) report(engines[engine], best[engine]);
    return 0;
}
