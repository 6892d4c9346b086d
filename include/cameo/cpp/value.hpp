// Sequences, maps and optionals, and the descriptions of inputs and outputs.

#ifndef CAMEO_CPP_VALUE_HPP
#define CAMEO_CPP_VALUE_HPP

#include <map>

#include "tensor.hpp"

namespace cameo {

/// How a value holds its elements. An optional with a value is just that value.
enum class Kind : cameo_kind {
    none = CAMEO_KIND_NONE,
    tensor = CAMEO_KIND_TENSOR,
    sequence = CAMEO_KIND_SEQUENCE,
    map = CAMEO_KIND_MAP,
    map_sequence = CAMEO_KIND_MAP_SEQUENCE,
};

/// Anything that an input or an output can be. It never changes, and shares the memory of its tensors.
class Value : public Handle<cameo_value> {
public:
    using Handle::Handle;

    explicit Value(const Tensor &tensor) : Value(detail::owned<Value>(cameo_make_tensor_value, tensor.get())) {}

    /// An optional without a value.
    static Value none() { return detail::owned<Value>(cameo_make_none_value); }

    static Value sequence(DType dtype, const Handles<Tensor> &tensors) {
        return detail::owned<Value>(cameo_make_sequence_value, detail::number(dtype), tensors.data(), tensors.size());
    }

    /// From two tensors of one dim each.
    static Value map(const Tensor &keys, const Tensor &values) {
        return detail::owned<Value>(cameo_make_map_value, keys.get(), values.get());
    }

    static Value map_sequence(DType key_dtype, DType dtype, const Handles<Value> &maps) {
        return detail::owned<Value>(cameo_make_map_sequence_value, detail::number(key_dtype), detail::number(dtype),
                                    maps.data(), maps.size());
    }

    Kind kind() const { return Kind{detail::result<cameo_kind>(cameo_value_get_kind, get())}; }
    DType dtype() const { return DType{detail::result<cameo_dtype>(cameo_value_get_dtype, get())}; }
    DType key_dtype() const { return DType{detail::result<cameo_dtype>(cameo_value_get_key_dtype, get())}; }

    /// The tensor that it is.
    Tensor tensor() const { return detail::owned<Tensor>(cameo_value_get_tensor, get()); }

    /// The items of a sequence of tensors or of maps.
    std::size_t item_count() const { return detail::result<std::size_t>(cameo_value_get_item_count, get()); }
    Value item(std::size_t index) const { return detail::owned<Value>(cameo_value_get_item, get(), index); }
    std::vector<Value> items() const {
        return detail::gather(item_count(), [&](std::size_t index) { return item(index); });
    }

    struct Entries {
        Tensor keys;
        Tensor values;
    };

    /// The two tensors of a map.
    Entries entries() const {
        cameo_tensor *keys = nullptr, *values = nullptr;
        check(cameo_value_get_map(get(), &keys, &values));
        return {Tensor(adopt, keys), Tensor(adopt, values)};
    }

    /// A copy of a map, such as a classifier's to_map<std::string, float>().
    template <class Key, class T>
    std::map<Key, T> to_map() const {
        const Entries both = entries();
        auto keys = both.keys.to_vector<Key>();
        auto values = both.values.to_vector<T>();
        std::map<Key, T> copy;
        for (std::size_t i = 0; i < keys.size(); i++) copy.insert_or_assign(std::move(keys[i]), std::move(values[i]));
        return copy;
    }
};

/// The description of an input or an output. It, and what it gives, belong to the handle that gave it.
class Port {
public:
    explicit Port(const cameo_port *raw) noexcept : raw_(raw) {}
    const cameo_port *get() const noexcept { return raw_; }

    std::string_view name() const { return detail::result<const char *>(cameo_port_get_name, raw_); }
    Kind kind() const { return Kind{detail::result<cameo_kind>(cameo_port_get_kind, raw_)}; }
    bool is_optional() const { return detail::result<bool>(cameo_port_is_optional, raw_); }
    DType dtype() const { return DType{detail::result<cameo_dtype>(cameo_port_get_dtype, raw_)}; }
    DType key_dtype() const { return DType{detail::result<cameo_dtype>(cameo_port_get_key_dtype, raw_)}; }

    /// With -1 for each that varies from run to run. It throws if the rank is unknown.
    Span<const std::int64_t> dims() const { return detail::lent<Span<const std::int64_t>>(cameo_port_get_dims, raw_); }

    /// Likewise, of each tensor in a sequence.
    Span<const std::int64_t> item_dims() const {
        return detail::lent<Span<const std::int64_t>>(cameo_port_get_item_dims, raw_);
    }

    /// Such as "batch"; empty where there is none.
    std::string_view dim_name(std::size_t axis) const {
        return detail::result<const char *>(cameo_port_get_dim_name, raw_, axis);
    }

private:
    const cameo_port *raw_;
};

namespace detail {

template <class Count, class Get, class Raw>
std::vector<Port> ports(Count count, Get get, const Raw *raw) {
    return gather(result<std::size_t>(count, raw),
                  [&](std::size_t index) { return Port(result<const cameo_port *>(get, raw, index)); });
}

}  // namespace detail

}  // namespace cameo

#endif
