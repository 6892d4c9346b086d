/* The two functions that ONNX Runtime exports. Cargo's archive has their contents. */

extern const struct OrtApiBase {
    void (*functions[2])(void);
} cameo_ort_api_base;
extern struct OrtStatus *(*const cameo_ort_append_cpu)(void *options, int use_arena);

const struct OrtApiBase *OrtGetApiBase(void) { return &cameo_ort_api_base; }

struct OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(void *options, int use_arena) {
    return cameo_ort_append_cpu(options, use_arena);
}
