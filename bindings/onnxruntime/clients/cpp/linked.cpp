// Times a model through ONNX Runtime's C++ API. It is linked against ONNX Runtime, and knows nothing of Cameo.

#include <onnxruntime_cxx_api.h>

#include "lap.hpp"

int main() {
    Lap lap;
    const Ort::Env environment;
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(lap.threads);
    Ort::Session session(environment, lap.model.c_str(), options);

    const auto cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    std::vector<const char *> names;
    std::vector<Ort::Value> inputs;
    for (Input &input : lap.inputs) {
        const auto view = [&](auto &elements) {
            return Ort::Value::CreateTensor(cpu, elements.data(), elements.size(), input.dims.data(), input.dims.size());
        };
        names.push_back(input.name.c_str());
        inputs.push_back(std::visit(view, input.elements));
    }

    const char *const output = lap.output.c_str();
    lap.time([&](const auto &read) {
        const auto outputs = session.Run(Ort::RunOptions(), names.data(), inputs.data(), inputs.size(), &output, 1);
        read(outputs[0].GetTensorData<float>(), outputs[0].GetTensorTypeAndShapeInfo().GetElementCount());
    });
}
