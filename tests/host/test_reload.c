/* Opens and closes the library again and again. Usage: test_reload LIBRARY DIGITS_MODEL */
#undef NDEBUG
#include <assert.h>
#include <cameo/cameo.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static char **paths;
/* Made in one round, and used in the next. */
static cameo_model *kept;

static void classify(const cameo_api *api, cameo_model *model, float *probabilities) {
    static const float blank[28 * 28];
    cameo_tensor *input, *output;
    const void *data;
    size_t size;
    assert(!api->make_tensor(CAMEO_FLOAT32, (int64_t[]){1, 1, 28, 28}, 4, blank, sizeof blank, &input));
    assert(!api->model_set_input(model, "pixels", input) && !api->model_run(model, NULL));
    assert(!api->model_get_output(model, "probabilities", &output) && !api->tensor_get_data(output, &data, &size));
    assert(size == 10 * sizeof(float));
    memcpy(probabilities, data, size);
    api->delete_tensor(input);
    api->delete_tensor(output);
}

/* On a thread that ends after the library is closed, and has its storage destroyed then. */
static void *one_round(void *keep) {
    const cameo_api *(*get_api)(uint32_t);
    void *library = dlopen(paths[1], RTLD_NOW | RTLD_LOCAL);
    assert(library != NULL);
    *(void **)&get_api = dlsym(library, "cameo_get_api");
    const cameo_api *api = get_api(CAMEO_API_VERSION);
    cameo_model *model;
    float fresh[10], old[10];
    assert(!api->make_model_from_onnx(paths[2], &model));
    classify(api, model, fresh);
    if (kept != NULL) {
        classify(api, kept, old);
        assert(memcmp(fresh, old, sizeof fresh) == 0);
        api->delete_model(kept);
    }
    kept = keep ? model : NULL;
    if (!keep) api->delete_model(model);
    assert(dlclose(library) == 0);
    return NULL;
}

int main(int count, char **arguments) {
    assert(count == 3);
    paths = arguments;
    for (int round = 0; round < 21; round++) {
        pthread_t thread;
        assert(pthread_create(&thread, NULL, one_round, round % 3 == 1 ? &thread : NULL) == 0);
        assert(pthread_join(thread, NULL) == 0);
    }
}
