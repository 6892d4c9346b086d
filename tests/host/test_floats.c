/* The host's floating-point mode neither reaches the results nor is changed. */
#include <fenv.h>
#include <math.h>

#include "host.h"

enum { COUNT = 1 << 18 };

/* Rounds upwards, flushes subnormals, and traps where the processor can. */
static void set_odd_mode(void) {
    fenv_t mode;
    CHECK(feclearexcept(FE_ALL_EXCEPT) == 0 && fesetround(FE_UPWARD) == 0 && fegetenv(&mode) == 0);
#if defined(__x86_64__)
    mode.__mxcsr |= 0x8040;
#elif defined(__aarch64__)
    mode.__fpcr |= 1 << 24;
#endif
    CHECK(fesetenv(&mode) == 0);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
}

static bool has_odd_mode(void) {
    bool as_set = fetestexcept(FE_ALL_EXCEPT) == 0 && fegetround() == FE_UPWARD;
    volatile float one = 1, tiny = 0x1p-126f;
    return as_set && one + tiny > 1 && tiny / 2 == 0 && feclearexcept(FE_ALL_EXCEPT) == 0;
}

static cameo_error *infer_same(void *context, const cameo_node *node, cameo_inference *inference) {
    const cameo_port *port;
    (void)context;
    OK(cameo_node_get_input_port(node, 0, &port));
    return cameo_inference_set_like(inference, 0, port);
}

static cameo_error *pass_on(void *is_rude, const cameo_node *node, cameo_call *call) {
    const cameo_tensor *input;
    (void)node;
    OK(cameo_call_get_input(call, 0, &input));
    if (is_rude != NULL) set_odd_mode();
    return cameo_call_set_output(call, 0, input);
}

/* Its division is folded when the model is built, and the rest is done on all threads. */
static cameo_tensor *quotients(const cameo_tensor *x, void *is_rude) {
    message graph = {0};
    add_input(&graph, "x", CAMEO_FLOAT32, "N");
    add_weights(&graph, "one", "1", 1);
    add_weights(&graph, "seventeen", "1", 17);
    add_node(&graph, "Div", "one seventeen", "share");
    add_node(&graph, "Neg", "x", "passed");
    add_node(&graph, "Div", "passed share", "y");
    add_output(&graph, "y");
    cameo_model_data *data = load_model(&graph);
    cameo_profile_table_builder *profiles;
    cameo_profile_table *table;
    cameo_model_builder *builder;
    cameo_model *model;
    cameo_tensor *y;
    OK(cameo_make_profile_table_builder(&profiles));
    OK(cameo_profile_table_builder_add_operator(profiles, "", "Neg", infer_same, pass_on, NULL, is_rude));
    OK(cameo_build_profile_table(profiles, data, &table));
    OK(cameo_make_model_builder(table, &builder));
    OK(cameo_model_builder_set_option(builder, "threads", "3"));
    OK(cameo_build_model(builder, data, &model));
    OK(cameo_model_set_input(model, "x", x));
    for (int round = 0; round < 20; round++) OK(cameo_model_run(model, NULL));
    OK(cameo_model_get_output(model, "y", &y));
    cameo_delete_model(model);
    cameo_delete_model_builder(builder);
    cameo_delete_profile_table(table);
    cameo_delete_profile_table_builder(profiles);
    cameo_delete_model_data(data);
    return y;
}

int main(void) {
    static float values[COUNT], expected[COUNT];
    for (int at = 0; at < COUNT; at++) {
        /* From subnormal to so large that the quotient overflows. */
        values[at] = ldexpf(1 + (float)at / COUNT, at % 275 - 148);
        expected[at] = values[at] / (1.0f / 17);
    }
    cameo_tensor *x = floats(DIMS(COUNT), values, COUNT);
    cameo_tensor *after_a_rude_operator = quotients(x, x);
    set_odd_mode();
    cameo_tensor *in_an_odd_mode = quotients(x, NULL);
    CHECK(has_odd_mode());
    CHECK(has_values(after_a_rude_operator, expected, COUNT) && has_values(in_an_odd_mode, expected, COUNT));
    cameo_delete_tensor(x);
    cameo_delete_tensor(after_a_rude_operator);
    cameo_delete_tensor(in_an_odd_mode);
}
