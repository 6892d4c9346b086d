#include "support.h"

#ifdef _WIN32
#include <windows.h>
/* In a program, the address of a DLL's function is that of a jump to it. */
#define IS_FUNCTION(pointer, name) ((uintptr_t)(pointer) == (uintptr_t)GetProcAddress(GetModuleHandleW(L"cameo"), #name))
#else
#define IS_FUNCTION(pointer, name) ((pointer) == name)
#endif

static void the_table_has_the_functions_and_the_versions_agree(void) {
    const cameo_api *api = cameo_get_api(CAMEO_API_VERSION);
    CHECK(cameo_get_api(1) != NULL && cameo_get_api(0) == NULL && cameo_get_api(CAMEO_API_VERSION + 1) == NULL);
    CHECK(IS_FUNCTION(api->error_get_code, cameo_error_get_code) && IS_FUNCTION(api->model_run, cameo_model_run));
    CHECK(IS_FUNCTION(api->get_api, cameo_get_api));
    CHECK(strcmp(api->get_version(), CAMEO_VERSION) == 0 && *api->get_instruction_set() != 0);
    CHECK(strcmp(cameo_get_dtype_name(CAMEO_BFLOAT16), "bfloat16") == 0 && cameo_get_dtype_name(0) == NULL);
}

static void the_backends_are_listed_and_checked(void) {
    CHECK(strcmp(cameo_get_backend_name(0), "cpu") == 0 && strcmp(cameo_get_backend_name(2), "cuda") == 0);
    CHECK(cameo_get_backend_name(3) == NULL && cameo_get_backend_name(SIZE_MAX) == NULL);
    OK(cameo_check_backend("cpu"));
    FAILS(cameo_check_backend("gpu"), 3, "invalid_option_value", "\"cuda\"");
}

static void a_failed_call_leaves_its_out_parameters_alone(void) {
    cameo_tensor *tensor = floats(DIMS(1), FLOATS(1)), *const kept = tensor;
    const void *data = &data;
    FAILS(cameo_make_tensor(CAMEO_FLOAT32, DIMS(1), NULL, 4, &tensor), 3, "null_argument", "`data`");
    FAILS(cameo_make_tensor(CAMEO_FLOAT32, NULL, 1, "four", 4, &tensor), 3, "null_argument", "`dims`");
    FAILS(cameo_tensor_get_data(tensor, &data, NULL), 3, "null_argument", "`size`");
    CHECK(tensor == kept && data == &data);
    cameo_delete_tensor(tensor);
}

static void options_are_checked_and_a_bad_one_changes_nothing(void) {
    cameo_model_data *data = doubler("1");
    cameo_model_builder *builder = builder_for(data);
    cameo_model *model;
    FAILS(cameo_model_builder_set_option(builder, "thread", "1"), 3, "unknown_option", "there are: \"threads\"");
    FAILS(cameo_model_builder_set_option(builder, "threads", "-1"), 3, "invalid_option_value", "\"-1\"");
    FAILS(cameo_model_builder_set_option(builder, "backend", "gpu"), 3, "invalid_option_value", "\"cpu\", \"tract\"");
    FAILS(cameo_model_builder_set_option(builder, "device", "-1"), 3, "invalid_option_value", "number of a GPU");
    FAILS(cameo_model_builder_set_option(builder, "precision", "f8"), 3, "invalid_option_value", "\"f32\"");
    FAILS(cameo_model_builder_set_option(builder, "memory_limit", "lots"), 3, "invalid_option_value", "bytes");
    FAILS(cameo_model_builder_set_option(builder, "\xff", "1"), 3, "invalid_argument", "UTF-8");
    FAILS(cameo_model_builder_set_option(builder, "threads", NULL), 3, "null_argument", "`value`");
    OK(cameo_build_model(builder, data, &model));
    cameo_delete_model(model);
    cameo_delete_model_builder(builder);
    cameo_delete_model_data(data);
}

static void handles_may_be_deleted_in_any_order(void) {
    for (int order = 0; order < 4 * 3 * 2; order++) {
        cameo_model_data *data = doubler("1");
        cameo_profile_table *table;
        cameo_model_builder *builder;
        cameo_model *model, *clone;
        OK(cameo_build_profile_table(NULL, data, &table));
        OK(cameo_make_model_builder(table, &builder));
        OK(cameo_build_model(builder, data, &model));
        OK(cameo_model_clone(model, &clone));
        set_input(clone, "x", floats(DIMS(1), FLOATS(1)));
        int handles[] = {0, 1, 2, 3};
        for (int left = 4, choices = order; left > 0; choices /= left--) {
            int chosen = handles[choices % left];
            handles[choices % left] = handles[left - 1];
            if (chosen == 0) cameo_delete_model_data(data);
            if (chosen == 1) cameo_delete_profile_table(table);
            if (chosen == 2) cameo_delete_model_builder(builder);
            if (chosen == 3) cameo_delete_model(model);
            OK(cameo_model_run(clone, NULL));
            CHECK_OUTPUT(clone, "y", 2);
        }
        cameo_delete_model(clone);
    }
}

int main(void) {
    the_table_has_the_functions_and_the_versions_agree();
    the_backends_are_listed_and_checked();
    a_failed_call_leaves_its_out_parameters_alone();
    options_are_checked_and_a_bad_one_changes_nothing();
    handles_may_be_deleted_in_any_order();
}
