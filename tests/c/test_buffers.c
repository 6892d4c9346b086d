#include "support.h"

#define attach cameo_model_builder_attach_external_buffer

static void each_model_of_a_builder_uses_its_buffers_and_a_clone_does_not(void) {
    cameo_model_data *data = doubler("2");
    cameo_model_builder *builder = builder_for(data);
    float x[] = {1, 2}, y[2];
    cameo_model *first, *second, *clone;
    OK(attach(builder, "x", x, sizeof x));
    OK(attach(builder, "y", y, sizeof y));
    OK(cameo_build_model(builder, data, &first));
    OK(cameo_build_model(builder, data, &second));
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);

    cameo_tensor *copy, *output;
    OK(cameo_model_run(first, NULL));
    OK(cameo_model_get_output(first, "y", &copy));
    CHECK(y[0] == 2 && y[1] == 4);
    x[1] = 5;
    OK(cameo_model_reset(second));
    OK(cameo_model_run(second, NULL));
    CHECK(y[1] == 10);
    CHECK_VALUES(copy, 2, 4);
    FAILS(cameo_model_set_input(first, "x", copy), 9, "buffer_attached", "\"x\"");
    FAILS(cameo_model_unbind_output(first, "y"), 9, "buffer_attached", "\"y\"");

    OK(cameo_model_clone(first, &clone));
    FAILS(cameo_model_get_output(clone, "y", &output), 9, "no_result", "\"y\"");
    FAILS(cameo_model_run(clone, NULL), 9, "input_not_set", "\"x\"");
    set_input(clone, "x", copy);
    OK(cameo_model_run(clone, NULL));
    CHECK_OUTPUT(clone, "y", 4, 8);
    CHECK(y[0] == 2 && y[1] == 10);
    cameo_delete_model(first);
    cameo_delete_model(second);
    cameo_delete_model(clone);
}

static void buffers_are_touched_only_during_a_run(void) {
    const size_t page = 1 << 16;
    float *memory = map_pages(page);
    cameo_model_data *data = doubler("2");
    cameo_model_builder *builder = builder_for(data);
    cameo_model *model, *clone;
    OK(attach(builder, "x", memory, 8));
    OK(attach(builder, "y", memory + 2, 8));
    OK(cameo_build_model(builder, data, &model));

    allow_access(memory, page, true);
    memory[0] = 3;
    OK(cameo_model_run(model, NULL));
    CHECK(memory[2] == 6);
    allow_access(memory, page, false);

    CHECK_OUTPUT(model, "z", -3, -0.0f);
    OK(cameo_model_clone(model, &clone));
    cameo_delete_model(model);
    cameo_delete_model(clone);
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);
    unmap_pages(memory, page);
}

static void a_buffer_needs_fixed_dims_the_exact_size_and_alignment(void) {
    cameo_model_data *free_dims = doubler("N"), *fixed = doubler("2");
    cameo_model_builder *builder = builder_for(free_dims);
    float memory[6];
    FAILS(attach(builder, "x", memory, 8), 3, "shape_mismatch", "fixed dims");
    cameo_delete_model_builder(builder);

    builder = builder_for(fixed);
    FAILS(attach(builder, "x", memory, 4), 3, "size_mismatch", "8 bytes, not 4");
    FAILS(attach(builder, "x", memory, 12), 3, "size_mismatch", "8 bytes, not 12");
    FAILS(attach(builder, "x", (char *)memory + 1, 8), 3, "misaligned", "4 bytes");
    FAILS(attach(builder, "x", NULL, 8), 3, "null_argument", "data");
    FAILS(attach(builder, "w", memory, 8), 5, "variable_not_found", "\"x\", \"y\", \"z\"");
    OK(attach(builder, "y", memory + 2, 8));
    FAILS(attach(builder, "y", memory + 4, 8), 6, "duplicate_name", "\"y\"");
    FAILS(attach(builder, "x", memory + 1, 8), 3, "overlap", "\"y\" overlaps that of \"x\"");
    FAILS(attach(builder, "z", memory + 3, 8), 3, "overlap", "overlaps");
    OK(attach(builder, "x", memory, 8));
    OK(attach(builder, "z", memory + 4, 8));
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(free_dims);
    cameo_delete_model_data(fixed);
}

int main(void) {
    each_model_of_a_builder_uses_its_buffers_and_a_clone_does_not();
    buffers_are_touched_only_during_a_run();
    a_buffer_needs_fixed_dims_the_exact_size_and_alignment();
}
