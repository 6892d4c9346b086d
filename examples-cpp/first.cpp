// A first program: load a model, give it a tensor, run it, read the result.
//
//     c++ -std=c++17 first.cpp $(pkg-config --cflags --libs cameo) -o first && ./first digits.onnx
#include <cameo/cameo.hpp>
#include <cstdio>

int main(int argc, char **argv) try {
    std::vector<float> pixels(28 * 28);
    for (std::size_t row = 5; row < 23; row++) pixels[row * 28 + 13] = pixels[row * 28 + 14] = 1;  // an upright stroke

    cameo::Model model(argc > 1 ? argv[1] : "digits.onnx");
    model.set_input("pixels", cameo::Tensor({1, 1, 28, 28}, pixels));
    model.run();
    std::vector<float> probabilities = model.output("probabilities").to_vector<float>();

    for (std::size_t digit = 0; digit < probabilities.size(); digit++)
        std::printf("%zu: %.2f\n", digit, probabilities[digit]);
} catch (const cameo::Error &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
