// Tensors, and views of the caller's memory.

#ifndef CAMEO_CPP_TENSOR_HPP
#define CAMEO_CPP_TENSOR_HPP

#include "dtype.hpp"
#include "handle.hpp"

namespace cameo {

/// What a view may have besides its dims and its memory.
struct ViewOptions {
    /// In bytes, one for each dim; none means row-major order.
    std::vector<std::int64_t> strides{};
    /// One for each dim, or none.
    std::vector<std::string> dim_names{};
    /// Kept until the library lets go of the memory, which may be on another thread.
    std::shared_ptr<const void> owner{};
};

/// Which of a text's tokens make its vector.
enum class Pooling : cameo_pooling {
    mean = CAMEO_POOLING_MEAN,
    first = CAMEO_POOLING_FIRST,
    last = CAMEO_POOLING_LAST,
};

/// An array of elements of one type. Its memory is counted: a model that has it as an input keeps that alive.
class Tensor : public Handle<cameo_tensor> {
public:
    using Handle::Handle;

    /// Copies a contiguous range, whose type gives the tensor's: Tensor({2, 3}, vector_of_six_floats).
    template <class Range, class = detail::ElementOf<const Range>>
    Tensor(const Dims &dims, const Range &elements)
        : Tensor(detail::dtype_in<const Range>, dims, std::data(elements), detail::size_in_bytes(elements)) {}

    /// Tensor({2}, {0.5f, 1.5f}); a scalar is Tensor({}, {0.5f}).
    template <class T>
    Tensor(const Dims &dims, std::initializer_list<T> elements)
        : Tensor(dims, Span<const T>(elements.begin(), elements.size())) {}

    /// Copies `size` bytes, for types that C++ lacks.
    Tensor(DType dtype, const Dims &dims, const void *bytes, std::size_t size)
        : Tensor(
              detail::owned<Tensor>(cameo_make_tensor, detail::number(dtype), dims.data(), dims.size(), bytes, size)) {}

    /// Copies strings, which may hold any bytes.
    static Tensor from_strings(const Dims &dims, const Strings &texts) {
        return detail::owned<Tensor>(cameo_make_string_tensor, dims.data(), dims.size(), texts.data(), texts.lengths(),
                                     texts.size());
    }

    /// A tensor over the caller's memory, which must last while any handle or model has the view.
    template <class Range, class = detail::IfBorrowed<Range>>
    static Tensor view(const Dims &dims, Range &&elements, const ViewOptions &options = {}) {
        return view(detail::dtype_in<Range>, dims, std::data(elements), detail::size_in_bytes(elements), options);
    }
    static Tensor view(DType dtype, const Dims &dims, const void *bytes, std::size_t size,
                       const ViewOptions &options = {}) {
        return make_view(cameo_make_tensor_view, dtype, dims, bytes, size, options);
    }

    /// A view that may also be bound to an output.
    template <class Range, class = detail::IfWritable<Range>>
    static Tensor writable_view(const Dims &dims, Range &&elements, const ViewOptions &options = {}) {
        return writable_view(detail::dtype_in<Range>, dims, std::data(elements), detail::size_in_bytes(elements),
                             options);
    }
    static Tensor writable_view(DType dtype, const Dims &dims, void *bytes, std::size_t size,
                                const ViewOptions &options = {}) {
        return make_view(cameo_make_writable_tensor_view, dtype, dims, bytes, size, options);
    }

    /// Another handle to the same memory.
    Tensor clone() const { return detail::owned<Tensor>(cameo_tensor_clone, get()); }

    DType dtype() const { return DType{detail::result<cameo_dtype>(cameo_tensor_get_dtype, get())}; }
    std::size_t element_count() const { return detail::result<std::size_t>(cameo_tensor_get_element_count, get()); }
    bool is_row_major() const { return detail::result<bool>(cameo_tensor_is_row_major, get()); }
    bool is_column_major() const { return detail::result<bool>(cameo_tensor_is_column_major, get()); }
    bool is_contiguous() const { return detail::result<bool>(cameo_tensor_is_contiguous, get()); }
    bool is_writable() const { return detail::result<bool>(cameo_tensor_is_writable, get()); }

    Span<const std::int64_t> dims() const & {
        return detail::lent<Span<const std::int64_t>>(cameo_tensor_get_dims, get());
    }

    /// Empty where a view gave none.
    std::string_view dim_name(std::size_t axis) const & {
        return detail::result<const char *>(cameo_tensor_get_dim_name, get(), axis);
    }

    /// The elements of a row-major tensor, which must be of type T.
    template <class T>
    Span<const T> data() const & {
        detail::expect_dtype("the tensor", dtype(), dtype_of<std::remove_const_t<T>>);
        const auto all = bytes();
        return Span<const T>(static_cast<const T *>(static_cast<const void *>(all.data())), all.size() / sizeof(T));
    }

    /// The same memory, whatever its type.
    Span<const std::byte> bytes() const & {
        const void *start = nullptr;
        const auto size = detail::result<std::size_t>(cameo_tensor_get_data, get(), &start);
        return Span<const std::byte>(static_cast<const std::byte *>(start), size);
    }

    struct CAMEO_SPAN_ABI Strided {
        /// From the first element to the end of the last.
        Span<const std::byte> bytes;
        /// In bytes, one for each dim.
        Span<const std::int64_t> strides;
    };

    /// The memory of a tensor in any layout.
    Strided strided_data() const & {
        const void *start = nullptr;
        std::size_t size = 0;
        const auto strides = detail::result<const std::int64_t *>(cameo_tensor_get_strided_data, get(), &start, &size);
        return {Span<const std::byte>(static_cast<const std::byte *>(start), size),
                Span<const std::int64_t>(strides, dims().size())};
    }

    /// One string, by its place in row-major order.
    std::string_view string(std::size_t index) const & {
        return detail::lent<std::string_view>(cameo_tensor_get_string, get(), index);
    }

    // These would dangle. Keep the tensor in a variable, or use to_vector.
    void dims() const && = delete;
    void dim_name(std::size_t) const && = delete;
    template <class T>
    void data() const && = delete;
    void bytes() const && = delete;
    void strided_data() const && = delete;
    void string(std::size_t) const && = delete;

    /// A copy of the elements of a row-major tensor. T may be std::string.
    template <class T>
    std::vector<T> to_vector() const {
        if constexpr (std::is_same_v<T, std::string>) {
            detail::expect_dtype("the tensor", dtype(), DType::string);
            return detail::gather(element_count(), [&](std::size_t index) { return std::string(string(index)); });
        } else {
            const auto elements = data<T>();
            return std::vector<T>(elements.begin(), elements.end());
        }
    }

    /// A copy of the only element. T may be std::string.
    template <class T>
    T item() const {
        if (const std::size_t count = element_count(); count != 1) {
            detail::Errors::refuse("size_mismatch", "the tensor has " + std::to_string(count) + " elements, not 1");
        }
        return to_vector<T>().front();
    }

    /// From [rows, length, width] to [rows, width]. The mask has zeros for the tokens to leave out.
    Tensor pool(Pooling pooling, const Tensor &mask) const { return pool_where(pooling, detail::required(mask)); }
    Tensor pool(Pooling pooling) const { return pool_where(pooling, nullptr); }

    /// A copy with each vector along the last axis scaled to a length of 1.
    [[nodiscard]] Tensor normalize() const { return detail::owned<Tensor>(cameo_tensor_normalize, get()); }

    /// The same type, dims and values, whatever the layout. NaN equals nothing.
    friend bool operator==(const Tensor &left, const Tensor &right) {
        return detail::result<bool>(cameo_tensor_equals, left.get(), right.get());
    }
    friend bool operator!=(const Tensor &left, const Tensor &right) { return !(left == right); }

private:
    Tensor pool_where(Pooling pooling, const cameo_tensor *mask) const {
        return detail::owned<Tensor>(cameo_tensor_pool, get(), mask, static_cast<cameo_pooling>(pooling));
    }

    template <class Make, class Pointer>
    static Tensor make_view(Make make, DType dtype, const Dims &dims, Pointer bytes, std::size_t size,
                            const ViewOptions &options) {
        const auto per_dim = [&](const auto *items, std::size_t count, const char *what) {
            if (count != 0) detail::expect_as_many(dims.size(), "dims", count, what);
            return count == 0 ? nullptr : items;
        };
        using Owner = std::shared_ptr<const void>;
        const detail::CStrings names(options.dim_names);
        auto owner = options.owner.use_count() == 0 ? nullptr : std::make_unique<Owner>(options.owner);
        auto made = detail::owned<Tensor>(make, detail::number(dtype), dims.data(),
                                          per_dim(options.strides.data(), options.strides.size(), "strides"),
                                          per_dim(names.data(), options.dim_names.size(), "dim names"), dims.size(),
                                          bytes, size, detail::destroy<Owner>, owner.get());
        static_cast<void>(owner.release());  // Only a call that succeeds takes it.
        return made;
    }
};

}  // namespace cameo

#endif
