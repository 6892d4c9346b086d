/* Classifies a drawn stroke, without blocking the main loop.
 *
 *     valac --vapidir build --pkg cameo-glib classify.vala && ./classify digits.onnx
 */

async void classify(string path) throws Error {
    var model = yield Cameo.Model.load_async(path, new Cameo.ModelOptions() { threads = 1 }, null);

    var pixels = new float[28 * 28];
    for (int row = 5; row < 23; row++) pixels[row * 28 + 13] = pixels[row * 28 + 14] = 1; // an upright stroke
    var inputs = new Cameo.Inputs();
    inputs["pixels"] = new Cameo.Tensor(FLOAT32, new Bytes((uint8[]) pixels), {1, 1, 28, 28}, null, null);

    var outputs = yield model.run_async(inputs, null);
    var bytes = outputs.get_tensor("probabilities").get_buffer();
    unowned var probabilities = (float[]) bytes.get_data();
    int best = 0;
    for (int digit = 1; digit < probabilities.length; digit++) {
        if (probabilities[digit] > probabilities[best]) best = digit;
    }
    print("class %d: %.2f\n", best, probabilities[best]);
}

int main(string[] arguments) {
    var loop = new MainLoop();
    int status = 0;
    classify.begin(arguments.length > 1 ? arguments[1] : "digits.onnx", (source, result) => {
        try {
            classify.end(result);
        } catch (Error error) {
            printerr("error: %s\n", error.message);
            status = 1;
        }
        loop.quit();
    });
    loop.run();
    return status;
}
