// What the callbacks of a custom operator are given. Each is lent for one callback.

#ifndef CAMEO_CPP_OPERATOR_HPP
#define CAMEO_CPP_OPERATOR_HPP

#include <optional>

#include "value.hpp"

namespace cameo {

namespace detail {

// It cannot be copied, so that it is not kept past the callback.
template <class Raw>
class Lent {
public:
    explicit Lent(Raw *raw) noexcept : raw_(raw) {}
    Lent(const Lent &) = delete;
    Lent &operator=(const Lent &) = delete;

    Raw *get() const noexcept { return raw_; }

private:
    Raw *raw_;
};

template <class Function, class... Arguments>
std::optional<Tensor> tensor_if_any(Function function, Arguments... arguments) {
    const auto tensor = result<const cameo_tensor *>(function, arguments...);
    if (!tensor) return std::nullopt;
    return owned<Tensor>(cameo_tensor_clone, tensor);
}

[[noreturn]] inline void refuse_left_out(std::size_t input) {
    Errors::refuse("invalid_argument", "input " + std::to_string(input) + " is left out");
}

}  // namespace detail

/// A node of a custom operator.
class Node : public detail::Lent<const cameo_node> {
public:
    using Lent::Lent;

    /// The version of its domain that the model imports.
    std::int64_t opset() const { return detail::result<std::int64_t>(cameo_node_get_opset, get()); }

    /// Up to the last that is not left out.
    std::size_t input_count() const { return detail::result<std::size_t>(cameo_node_get_input_count, get()); }
    std::size_t output_count() const { return detail::result<std::size_t>(cameo_node_get_output_count, get()); }

    bool has_input(std::size_t index) const { return index < input_count() && port(index); }

    /// What is known of an input before a run. It throws if the input is left out.
    Port input_port(std::size_t index) const {
        if (const cameo_port *found = port(index)) return Port(found);
        detail::refuse_left_out(index);
    }

    /// The value of an input that is a small constant, such as a shape.
    std::optional<Tensor> constant_input(std::size_t index) const {
        return detail::tensor_if_any(cameo_node_get_constant_input, get(), index);
    }

    /// A number or a string is a scalar, and a list has one dim.
    std::optional<Tensor> attribute(const Name &name) const {
        return detail::tensor_if_any(cameo_node_get_attribute, get(), name.c_str());
    }

    /// An attribute that is one std::int64_t, float or std::string: attribute_or<float>("alpha", 1).
    template <class T>
    T attribute_or(const Name &name, const std::common_type_t<T> &otherwise) const {
        const auto found = attribute(name);
        return found ? found->item<T>() : otherwise;
    }

private:
    const cameo_port *port(std::size_t index) const {
        return detail::result<const cameo_port *>(cameo_node_get_input_port, get(), index);
    }
};

/// Takes what a custom operator knows of a node's outputs. Each needs a type.
class Inference : public detail::Lent<cameo_inference> {
public:
    using Lent::Lent;

    void set_dtype(std::size_t output, DType dtype) {
        check(cameo_inference_set_dtype(get(), output, detail::number(dtype)));
    }

    /// -1 is a dim that varies from run to run. Without this the rank is unknown.
    void set_dims(std::size_t output, const Dims &dims) {
        check(cameo_inference_set_dims(get(), output, dims.data(), dims.size()));
    }

    /// The type and dims of a port, as far as they are known.
    void set_like(std::size_t output, Port port) { check(cameo_inference_set_like(get(), output, port.get())); }
};

/// One run of a node, which gives each output once.
class Call : public detail::Lent<cameo_call> {
public:
    using Lent::Lent;

    /// In row-major order. It may be a view of the caller's memory, so do not keep it past the callback.
    /// It throws if the input is left out.
    Tensor input(std::size_t index) const {
        if (auto tensor = detail::tensor_if_any(cameo_call_get_input, get(), index)) return std::move(*tensor);
        detail::refuse_left_out(index);
    }

    /// Gives an output as zeros, for the callback to write to. T must be the type that was inferred, though
    /// only its size is checked.
    template <class T>
    Span<T> allocate_output(std::size_t output, const Dims &dims) {
        const Span<std::byte> bytes = allocate_output_bytes(output, dims);
        std::size_t count = 1;
        for (std::size_t axis = 0; axis < dims.size(); axis++) count *= static_cast<std::size_t>(dims.data()[axis]);
        if (bytes.size() != count * sizeof(T)) {
            detail::Errors::refuse("type_mismatch", "output " + std::to_string(output) + " was not inferred as " +
                                                        std::string(dtype_name(dtype_of<T>)));
        }
        return Span<T>(static_cast<T *>(static_cast<void *>(bytes.data())), count);
    }

    /// Likewise, for types that C++ lacks.
    Span<std::byte> allocate_output_bytes(std::size_t output, const Dims &dims) {
        void *start = nullptr;
        const auto size =
            detail::result<std::size_t>(cameo_call_allocate_output, get(), output, dims.data(), dims.size(), &start);
        return Span<std::byte>(static_cast<std::byte *>(start), size);
    }

    /// Gives an output as a tensor, which is copied only if it is a view.
    void set_output(std::size_t output, const Tensor &tensor) {
        check(cameo_call_set_output(get(), output, tensor.get()));
    }

    /// Throws once the run has been cancelled or has passed its timeout.
    void check_interruption() const { check(cameo_call_check_interruption(get())); }
};

namespace detail {

template <class Infer, class Run>
struct Operator {
    Infer on_infer;
    Run on_run;

    static cameo_error *infer(void *context, const cameo_node *raw_node, cameo_inference *raw) noexcept {
        const Node node(raw_node);
        Inference inference(raw);
        return Errors::catch_all([&] { static_cast<const Operator *>(context)->on_infer(node, inference); });
    }

    static cameo_error *run(void *context, const cameo_node *raw_node, cameo_call *raw) noexcept {
        const Node node(raw_node);
        Call call(raw);
        return Errors::catch_all([&] { static_cast<const Operator *>(context)->on_run(node, call); });
    }
};

}  // namespace detail

}  // namespace cameo

#endif
