// Memory that somebody else owns.

#ifndef CAMEO_CPP_SPAN_HPP
#define CAMEO_CPP_SPAN_HPP

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>
#if __has_include(<version>)
#include <version>
#endif
#ifdef __cpp_lib_span
#include <span>
#endif

// Marks a type that differs with std::span. It renames the functions that use one, so that a program
// may mix the two standards.
#if !defined(__cpp_lib_span) && __has_cpp_attribute(gnu::abi_tag)
#define CAMEO_SPAN_ABI [[gnu::abi_tag("cxx17")]]
#else
#define CAMEO_SPAN_ABI
#endif

namespace cameo {

namespace detail {

// The element of a contiguous range, with its const. Other types have none.
template <class Range>
using ElementOf =
    std::remove_pointer_t<decltype(std::size(std::declval<Range &>()), std::data(std::declval<Range &>()))>;

// Arrays are compared, since a derived class converts to its base but has another size.
template <class Range, class T>
using IfRangeOf = std::enable_if_t<std::is_convertible_v<ElementOf<Range> (*)[], T (*)[]>>;

}  // namespace detail

#ifdef __cpp_lib_span

template <class T>
using Span = std::span<T>;

#else

/// The common part of std::span, which takes its place from C++20 on.
template <class T>
class CAMEO_SPAN_ABI Span {
public:
    using element_type = T;
    using value_type = std::remove_cv_t<T>;
    using iterator = T *;

    constexpr Span() noexcept = default;
    constexpr Span(T *first, std::size_t count) noexcept : data_(first), size_(count) {}
    template <class Range, class = detail::IfRangeOf<Range, T>>
    constexpr Span(Range &range) : Span(std::data(range), std::size(range)) {}
    template <class U, class = detail::IfRangeOf<Span<U>, T>>
    constexpr Span(const Span<U> &other) noexcept : Span(other.data(), other.size()) {}

    constexpr T *data() const noexcept { return data_; }
    constexpr std::size_t size() const noexcept { return size_; }
    constexpr std::size_t size_bytes() const noexcept { return size_ * sizeof(T); }
    constexpr bool empty() const noexcept { return size_ == 0; }
    constexpr T *begin() const noexcept { return data_; }
    constexpr T *end() const noexcept { return data_ + size_; }
    constexpr T &operator[](std::size_t index) const { return data_[index]; }
    constexpr T &front() const { return data_[0]; }
    constexpr T &back() const { return data_[size_ - 1]; }
    constexpr Span subspan(std::size_t offset) const { return {data_ + offset, size_ - offset}; }
    constexpr Span subspan(std::size_t offset, std::size_t count) const { return {data_ + offset, count}; }

private:
    T *data_ = nullptr;
    std::size_t size_ = 0;
};

#endif

namespace detail {

template <class Range>
inline constexpr bool is_span = false;
#ifdef __cpp_lib_span
template <class T, std::size_t Extent>
inline constexpr bool is_span<std::span<T, Extent>> = true;
#else
template <class T>
inline constexpr bool is_span<Span<T>> = true;
#endif

// A range whose memory outlives the call: a variable or a span, and not a temporary container.
template <class Range, class = ElementOf<Range>>
using IfBorrowed = std::enable_if_t<std::is_lvalue_reference_v<Range> || is_span<std::remove_const_t<Range>>>;

template <class Range>
using IfWritable = std::enable_if_t<!std::is_const_v<ElementOf<Range>>, IfBorrowed<Range>>;

template <class Range>
std::size_t size_in_bytes(const Range &range) {
    return std::size(range) * sizeof *std::data(range);
}

}  // namespace detail

}  // namespace cameo

#endif
