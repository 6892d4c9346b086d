// Classifies pictures as a service would: the model is built in stages, each thread has a clone,
// each request has a timeout, and one bad request does not stop the rest.
//
//     c++ -std=c++17 -pthread workers.cpp $(pkg-config --cflags --libs cameo) -o workers && ./workers digits.onnx
#include <algorithm>
#include <array>
#include <cameo/cameo.hpp>
#include <future>
#include <iostream>

using namespace std::chrono_literals;

static cameo::Model load(const std::filesystem::path &path) {
    const cameo::ModelData data(path);
    const cameo::ProfileTable table = cameo::ProfileTableBuilder()
                                          .add_input_profile("pixels", cameo::DType::float32, {1, 1, 28, 28})
                                          .add_output_name("probabilities")
                                          .build(data);
    return cameo::ModelBuilder(table).set_option("threads", "1").set_option("memory_limit", "64M").build(data);
}

static std::ptrdiff_t classify(cameo::Model model, const cameo::PixelConverter &converter, cameo::Picture picture) {
    std::array<float, 10> probabilities{};
    model.set_input("pixels", converter.convert(picture));
    model.bind_output("probabilities", cameo::Tensor::writable_view({1, 10}, probabilities));
    model.run(cameo::RunOptions().set_timeout(60s));
    return std::max_element(probabilities.begin(), probabilities.end()) - probabilities.begin();
}

// A white upright stroke on black, `side` pixels square.
static std::vector<std::uint8_t> draw_one(std::size_t side) {
    std::vector<std::uint8_t> pixels(side * side);
    for (std::size_t row = side / 6; row < side * 5 / 6; row++)
        std::fill_n(&pixels[row * side + side * 13 / 28], side / 14, 255);
    return pixels;
}

int main(int argc, char **argv) try {
    const cameo::Model model = load(argc > 1 ? argv[1] : "digits.onnx");
    cameo::PixelConverter converter(cameo::DType::float32, 28, 28);
    converter.set_option("channels", "grey");

    const auto little = draw_one(28), big = draw_one(280);
    const cameo::Picture requests[] = {
        {cameo::PixelFormat::grey, 28, 28, 28, little},
        {cameo::PixelFormat::grey, 280, 280, 280, little},  // too few bytes
        {cameo::PixelFormat::grey, 280, 280, 280, big},
    };

    std::vector<std::future<std::ptrdiff_t>> replies;
    for (const cameo::Picture &picture : requests) {
        replies.push_back(std::async(std::launch::async, classify, model.clone(), std::cref(converter), picture));
    }
    for (auto &reply : replies) {
        try {
            const std::ptrdiff_t digit = reply.get();
            std::cout << "digit " << digit << '\n';
        } catch (const cameo::Error &error) {
            std::cout << "refused (" << error.reason() << "): " << error.what() << '\n';
        }
    }
} catch (const cameo::Error &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
