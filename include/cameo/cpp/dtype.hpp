// Element types.

#ifndef CAMEO_CPP_DTYPE_HPP
#define CAMEO_CPP_DTYPE_HPP

#include <complex>
#include <cstdint>
#include <type_traits>

#include "error.hpp"
#include "span.hpp"

namespace cameo {

/// The type of a tensor's elements, numbered as in ONNX.
enum class DType : cameo_dtype {
    float32 = CAMEO_FLOAT32,
    uint8 = CAMEO_UINT8,
    int8 = CAMEO_INT8,
    uint16 = CAMEO_UINT16,
    int16 = CAMEO_INT16,
    int32 = CAMEO_INT32,
    int64 = CAMEO_INT64,
    string = CAMEO_STRING,
    boolean = CAMEO_BOOL,
    float16 = CAMEO_FLOAT16,
    float64 = CAMEO_FLOAT64,
    uint32 = CAMEO_UINT32,
    uint64 = CAMEO_UINT64,
    complex64 = CAMEO_COMPLEX64,
    complex128 = CAMEO_COMPLEX128,
    bfloat16 = CAMEO_BFLOAT16,
    float8e4m3fn = CAMEO_FLOAT8E4M3FN,
    float8e4m3fnuz = CAMEO_FLOAT8E4M3FNUZ,
    float8e5m2 = CAMEO_FLOAT8E5M2,
    float8e5m2fnuz = CAMEO_FLOAT8E5M2FNUZ,
    uint4 = CAMEO_UINT4,
    int4 = CAMEO_INT4,
    float4e2m1 = CAMEO_FLOAT4E2M1,
    float8e8m0 = CAMEO_FLOAT8E8M0,
    uint2 = CAMEO_UINT2,
    int2 = CAMEO_INT2,
    float6e2m3 = CAMEO_FLOAT6E2M3,
    float6e3m2 = CAMEO_FLOAT6E3M2,
};

/// Such as "float32"; empty if there is no such type. It is never freed.
inline std::string_view dtype_name(DType dtype) noexcept {
    const char *text = cameo_get_dtype_name(static_cast<cameo_dtype>(dtype));
    return text ? text : "";
}

namespace detail {

template <class T, class... Any>
inline constexpr bool is_one_of = (std::is_same_v<T, Any> || ...);

template <class T>
constexpr DType builtin_dtype() {
    if constexpr (is_one_of<T, signed char, short, int, long, long long>) {
        if (sizeof(T) <= 2) return sizeof(T) == 1 ? DType::int8 : DType::int16;
        return sizeof(T) == 4 ? DType::int32 : DType::int64;
    } else if constexpr (is_one_of<T, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>) {
        if (sizeof(T) <= 2) return sizeof(T) == 1 ? DType::uint8 : DType::uint16;
        return sizeof(T) == 4 ? DType::uint32 : DType::uint64;
    } else {
        static_assert(sizeof(T) == 0, "no tensor holds this type: see Tensor::from_strings and cameo::dtype_of");
        return DType{};
    }
}

}  // namespace detail

/// The DType of a C++ type. Specialize it for one of your own, such as a 16-bit float:
///
///     template <> inline constexpr cameo::DType cameo::dtype_of<Half> = cameo::DType::float16;
template <class T>
inline constexpr DType dtype_of = detail::builtin_dtype<T>();
template <>
inline constexpr DType dtype_of<bool> = DType::boolean;
template <>
inline constexpr DType dtype_of<float> = DType::float32;
template <>
inline constexpr DType dtype_of<double> = DType::float64;
template <>
inline constexpr DType dtype_of<std::complex<float>> = DType::complex64;
template <>
inline constexpr DType dtype_of<std::complex<double>> = DType::complex128;

namespace detail {

constexpr cameo_dtype number(DType dtype) noexcept { return static_cast<cameo_dtype>(dtype); }

template <class Range>
inline constexpr DType dtype_in = dtype_of<std::remove_const_t<ElementOf<Range>>>;

// C sees only bytes, so this is the one place that can tell floats from integers of their size.
inline void expect_dtype(std::string_view what, DType actual, DType used) {
    if (actual == used) return;
    std::string message(what);
    message.append(" has elements of ").append(dtype_name(actual)).append(", not ").append(dtype_name(used));
    Errors::refuse("type_mismatch", message);
}

}  // namespace detail

}  // namespace cameo

#endif
