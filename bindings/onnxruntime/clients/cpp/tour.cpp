// Makes the usual calls of ONNX Runtime's C++ API, and prints what they give. That must be the same on both
// libraries, and under the address sanitizer nothing may leak. Usage: tour DIGITS.onnx

#include <onnxruntime_cxx_api.h>

#include <future>
#include <iomanip>
#include <iostream>

namespace {

const char *const input_name = "pixels", *const output_name = "probabilities";

template <class Items>
void print(const char *what, const Items &items) {
    std::cout << what << ':';
    for (const auto &item : items) std::cout << ' ' << item;
    std::cout << '\n';
}

void print_floats(const char *what, const Ort::Value &value) {
    const auto info = value.GetTensorTypeAndShapeInfo();
    const float *const start = value.GetTensorData<float>();
    print(what, info.GetShape());
    print(what, std::vector<float>(start, start + info.GetElementCount()));
}

template <class Call>
void print_failure(const char *what, const Call &call) {
    try {
        call();
        std::cout << what << " succeeds\n";
    } catch (const Ort::Exception &error) {
        std::cout << what << " fails with " << error.GetOrtErrorCode() << '\n';
    }
}

void describe(const Ort::Session &session) {
    Ort::AllocatorWithDefaultOptions allocator;
    print("inputs", session.GetInputNames());
    print("initializers", session.GetOverridableInitializerNames());
    std::cout << session.GetOutputNameAllocated(0, allocator).get() << '\n';
    for (const Ort::TypeInfo &type : {session.GetInputTypeInfo(0), session.GetOutputTypeInfo(0)}) {
        const auto info = type.GetTensorTypeAndShapeInfo();
        std::cout << type.GetONNXType() << ' ' << info.GetElementType() << '\n';
        print("dims", info.GetShape());
        print("names", info.GetSymbolicDimensions());
    }
    const Ort::ModelMetadata metadata = session.GetModelMetadata();
    std::cout << metadata.GetProducerNameAllocated(allocator).get() << ' '
              << metadata.GetGraphNameAllocated(allocator).get() << ' ' << metadata.GetVersion() << ' '
              << metadata.GetCustomMetadataMapKeysAllocated(allocator).size() << '\n';
}

void run(Ort::Session &session) {
    const auto cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    const std::int64_t dims[] = {1, 1, 28, 28};
    std::vector<float> pixels(28 * 28);
    for (std::size_t row = 4; row < 24; row++) pixels[row * 28 + 14] = 1;
    const Ort::Value input = Ort::Value::CreateTensor(cpu, pixels.data(), pixels.size(), dims, 4);

    auto outputs = session.Run(Ort::RunOptions(nullptr), &input_name, &input, 1, &output_name, 1);
    outputs[0].At<float>({0, 9}) = 7;
    print_floats("run", outputs[0]);
    session.Run(Ort::RunOptions(), &input_name, &input, 1, &output_name, outputs.data(), 1);
    print_floats("in place", outputs[0]);

    Ort::IoBinding binding(session);
    binding.BindInput(input_name, input);
    binding.BindOutput(output_name, cpu);
    for (int turn = 0; turn < 2; turn++) session.Run(Ort::RunOptions(), binding);
    print("bound", binding.GetOutputNames());
    print_floats("bound", binding.GetOutputValues()[0]);

    Ort::RunOptions options;
    Ort::Value later(nullptr);
    std::promise<bool> ended;
    const auto end = [](void *promise, OrtValue **, std::size_t, OrtStatusPtr status) {
        static_cast<std::promise<bool> *>(promise)->set_value(Ort::Status(status).IsOK());
    };
    session.RunAsync(options, &input_name, &input, 1, &output_name, &later, 1, end, &ended);
    if (ended.get_future().get()) print_floats("later", later);

    print_failure("a wrong name", [&] { session.Run(options, &output_name, &input, 1, &output_name, 1); });
    options.SetTerminate();
    print_failure("terminated", [&] { session.Run(options, &input_name, &input, 1, &output_name, 1); });
}

void make_values(const Ort::Session &session) {
    Ort::Allocator allocator(session, Ort::MemoryInfo("Cpu", OrtDeviceAllocator, 0, OrtMemTypeDefault));
    const std::int64_t two = 2;
    const char *const words[] = {"pear", "fig"};
    Ort::Value keys = Ort::Value::CreateTensor(allocator, &two, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
    keys.FillStringTensor(words, 2);
    Ort::Value numbers = Ort::Value::CreateTensor<float>(allocator, &two, 1);
    numbers.At<float>({0}) = 1;
    numbers.At<float>({1}) = 2;

    std::vector<Ort::Value> maps;
    maps.push_back(Ort::Value::CreateMap(keys, numbers));
    const Ort::Value sequence = Ort::Value::CreateSequence(maps), map = sequence.GetValue(0, allocator);
    std::cout << sequence.GetCount() << ' ' << map.GetTypeInfo().GetMapTypeInfo().GetMapKeyType() << ' '
              << map.GetValue(0, allocator).GetStringTensorElement(0) << '\n';
    print_floats("values", map.GetValue(1, allocator));
    std::cout << Ort::Value::CreateTensor<Ort::Float16_t>(allocator, &two, 1).GetTensorSizeInBytes() << '\n';
}

}  // namespace

int main(int, char **arguments) {
    std::cout << std::fixed << std::setprecision(2) << Ort::GetAvailableProviders().back() << '\n';
    const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL, "tour");
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(2).SetInterOpNumThreads(1).SetExecutionMode(ORT_SEQUENTIAL).DisableCpuMemArena();
    options.SetGraphOptimizationLevel(ORT_ENABLE_EXTENDED).AddConfigEntry("session.intra_op.allow_spinning", "0");
    std::cout << options.Clone().GetConfigEntry("session.intra_op.allow_spinning") << '\n';
    print_failure("no file", [&] { Ort::Session(environment, "absent.onnx", options); });

    Ort::Session session(environment, arguments[1], options);
    describe(session);
    run(session);
    make_values(session);
}
