/* A first program: load a model, give it a tensor, run it, read the result.
 *
 *     cc first.c $(pkg-config --cflags --libs cameo) -o first && ./first digits.onnx
 */
#include <cameo/cameo.h>
#include <stdio.h>
#include <stdlib.h>

static void check(cameo_error *error) {
    if (error == NULL) return;
    fprintf(stderr, "error: %s\n", cameo_error_get_message(error));
    cameo_delete_error(error);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    const int64_t dims[] = {1, 1, 28, 28};
    float pixels[28][28] = {{0}};
    for (int row = 5; row < 23; row++) pixels[row][13] = pixels[row][14] = 1; /* an upright stroke */

    cameo_model *model;
    cameo_tensor *input, *output;
    check(cameo_make_model_from_onnx(argc > 1 ? argv[1] : "digits.onnx", &model));
    check(cameo_make_tensor(CAMEO_FLOAT32, dims, 4, pixels, sizeof pixels, &input));
    check(cameo_model_set_input(model, "pixels", input));
    check(cameo_model_run(model, NULL));
    check(cameo_model_get_output(model, "probabilities", &output));

    const void *data;
    size_t size;
    check(cameo_tensor_get_data(output, &data, &size));
    const float *probabilities = data;
    for (size_t digit = 0; digit < size / sizeof(float); digit++) printf("%zu: %.2f\n", digit, probabilities[digit]);

    cameo_delete_tensor(output);
    cameo_delete_tensor(input);
    cameo_delete_model(model);
    return 0;
}
