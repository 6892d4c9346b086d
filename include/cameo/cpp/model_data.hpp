// A model's graph and weights: read from ONNX, or put together in code.

#ifndef CAMEO_CPP_MODEL_DATA_HPP
#define CAMEO_CPP_MODEL_DATA_HPP

#include "run.hpp"
#include "value.hpp"

namespace cameo {

/// A model's graph and weights. It can be asked about even where Cameo cannot run it.
class ModelData : public Handle<cameo_model_data> {
public:
    using Handle::Handle;

    /// Reads an ONNX file, which stays open.
    explicit ModelData(const std::filesystem::path &path)
        : ModelData(detail::owned<ModelData>(cameo_make_model_data_from_onnx, Name(detail::path_bytes(path)).c_str())) {
    }
    ModelData(const std::filesystem::path &path, const RunOptions &options)
        : ModelData(detail::owned<ModelData>(cameo_make_model_data_from_onnx_with_options,
                                             Name(detail::path_bytes(path)).c_str(), detail::required(options))) {}

    /// Copies an ONNX model from memory. `folder` is where its external data lies, if it has any.
    static ModelData from_bytes(const void *bytes, std::size_t size, const std::filesystem::path &folder = {}) {
        return detail::owned<ModelData>(cameo_make_model_data_from_onnx_bytes, bytes, size,
                                        folder.empty() ? nullptr : Name(detail::path_bytes(folder)).c_str());
    }
    static ModelData from_bytes(const void *bytes, std::size_t size, const std::filesystem::path &folder,
                                const RunOptions &options) {
        return detail::owned<ModelData>(cameo_make_model_data_from_onnx_bytes_with_options, bytes, size,
                                        folder.empty() ? nullptr : Name(detail::path_bytes(folder)).c_str(),
                                        detail::required(options));
    }

    /// Those that it declares, without those that have an initializer.
    std::vector<Port> input_ports() const & {
        return detail::ports(cameo_model_data_get_input_count, cameo_model_data_get_input_port, get());
    }
    /// Those that have an initializer. Each is a constant, unless it is given a profile.
    std::vector<Port> overridable_input_ports() const & {
        return detail::ports(cameo_model_data_get_overridable_input_count, cameo_model_data_get_overridable_input_port,
                             get());
    }
    std::vector<Port> output_ports() const & {
        return detail::ports(cameo_model_data_get_output_count, cameo_model_data_get_output_port, get());
    }
    void input_ports() const && = delete;
    void overridable_input_ports() const && = delete;
    void output_ports() const && = delete;

    /// A copy of its keys and values, in order: its own, then such as "onnx.producer_name".
    std::vector<std::pair<std::string, std::string>> metadata() const {
        const auto count = detail::result<std::size_t>(cameo_model_data_get_metadata_count, get());
        return detail::gather(count, [&](std::size_t index) {
            const char *key = nullptr, *value = nullptr;
            check(cameo_model_data_get_metadata(get(), index, &key, &value));
            return std::pair<std::string, std::string>(key, value);
        });
    }
};

/// A graph that is being put together, in any order. It copies all that it is given.
class ModelDataBuilder : public Handle<cameo_model_data_builder> {
public:
    using Handle::Handle;

    /// An empty graph, whose standard operators have the meaning that they had at `opset`.
    explicit ModelDataBuilder(std::int64_t opset)
        : ModelDataBuilder(detail::owned<ModelDataBuilder>(cameo_make_model_data_builder, opset)) {}

    ModelDataBuilder &set_opset(const Name &domain, std::int64_t opset) {
        return call(cameo_model_data_builder_set_opset, domain, opset);
    }

    /// -1 is a dim that varies from run to run.
    ModelDataBuilder &add_input(const Name &name, DType dtype, const Dims &dims) {
        return call(cameo_model_data_builder_add_input, name, detail::number(dtype), dims.data(), dims.size());
    }
    ModelDataBuilder &add_output(const Name &name) { return call(cameo_model_data_builder_add_output, name); }
    ModelDataBuilder &add_parameter(const Name &name, const Tensor &tensor) {
        return call(cameo_model_data_builder_add_parameter, name, tensor.get());
    }

    /// The standard's domain is "", and so is the name of an input or output that is left out.
    ModelDataBuilder &add_node(const Name &domain, const Name &op_type, const Strings &inputs, const Strings &outputs) {
        return call(cameo_model_data_builder_add_node, domain, op_type.c_str(), detail::CStrings(inputs).data(),
                    inputs.size(), detail::CStrings(outputs).data(), outputs.size());
    }

    // Each gives an attribute to the node that was added last. They are not overloads, since ONNX
    // tells 1 from 1.0 and from {1}, where C++ would convert.
    ModelDataBuilder &add_attribute_int(const Name &name, std::int64_t value) {
        return call(cameo_model_data_builder_add_attribute_int, name, value);
    }
    ModelDataBuilder &add_attribute_float(const Name &name, float value) {
        return call(cameo_model_data_builder_add_attribute_float, name, value);
    }
    ModelDataBuilder &add_attribute_string(const Name &name, const Name &value) {
        return call(cameo_model_data_builder_add_attribute_string, name, value.c_str());
    }
    ModelDataBuilder &add_attribute_ints(const Name &name, const List<std::int64_t> &values) {
        return call(cameo_model_data_builder_add_attribute_ints, name, values.data(), values.size());
    }
    ModelDataBuilder &add_attribute_floats(const Name &name, const List<float> &values) {
        return call(cameo_model_data_builder_add_attribute_floats, name, values.data(), values.size());
    }
    ModelDataBuilder &add_attribute_strings(const Name &name, const Strings &values) {
        return call(cameo_model_data_builder_add_attribute_strings, name, detail::CStrings(values).data(),
                    values.size());
    }
    ModelDataBuilder &add_attribute_tensor(const Name &name, const Tensor &tensor) {
        return call(cameo_model_data_builder_add_attribute_tensor, name, tensor.get());
    }
    ModelDataBuilder &add_attribute_graph(const Name &name, const ModelDataBuilder &graph) {
        return call(cameo_model_data_builder_add_attribute_graph, name, graph.get());
    }

    /// Model data of the graph as it stands.
    [[nodiscard]] ModelData build() const { return detail::owned<ModelData>(cameo_build_model_data, get()); }

private:
    template <class Function, class... Arguments>
    ModelDataBuilder &call(Function function, const Name &name, Arguments... arguments) {
        check(function(get(), name.c_str(), arguments...));
        return *this;
    }
};

}  // namespace cameo

#endif
