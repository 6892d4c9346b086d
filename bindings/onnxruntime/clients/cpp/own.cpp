// Times a model through Cameo's own API, for the other programs to be compared with.

#include <cameo/cameo.hpp>

#include "lap.hpp"

int main() {
    const Lap lap;
    const cameo::ModelData data(lap.model);
    cameo::ModelBuilder builder(cameo::ProfileTableBuilder().build(data));
    cameo::Model model = builder.set_option("threads", std::to_string(lap.threads)).build(data);

    for (const Input &input : lap.inputs) {
        const auto view = [&](const auto &elements) { return cameo::Tensor::view(input.dims, elements); };
        model.set_input(input.name, std::visit(view, input.elements));
    }

    lap.time([&](const auto &read) {
        model.run();
        const cameo::Tensor output = model.output(lap.output);
        read(output.data<float>().data(), output.data<float>().size());
    });
}
