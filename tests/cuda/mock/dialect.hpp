// Lets a C++ compiler take tract-cuda's kernels. Those for float16, which Cameo never launches, only have to parse.
#include <assert.h>
#include <math.h>
#include <string.h>

#include <type_traits>
#include <utility>

#include "threads.hpp"

static Thread *this_thread;

#define __global__ __attribute__((used))
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define __expf expf
#define __syncthreads this_thread->wait_for_block
#define gridDim this_thread->grid
#define blockDim this_thread->block
#define blockIdx this_thread->block_index
#define threadIdx this_thread->index
#define CUDART_INF_F INFINITY
#define CUDART_VERSION 13000

namespace cuda {
namespace std = ::std;
}

struct float2 { float x, y; };
struct uint4 { unsigned x, y, z, w; };

template <class A, class B> A min(A a, B b) { return b < a ? A(b) : a; }
template <class A, class B> A max(A a, B b) { return b > a ? A(b) : a; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
int __all_sync(unsigned, int);

template <class T> T __shfl_xor_sync(unsigned, T value, int mask, int = warp_size) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = this_thread->exchange(bits, unsigned(mask));
    memcpy(&value, &bits, sizeof value);
    return value;
}

struct __half {
    uint16_t bits;
    __half() = default;
    __half(float) { __builtin_trap(); }
    operator float() const { __builtin_trap(); }
    void operator+=(float) {}
    void operator*=(float) {}
};
using half = __half;
template <class Half> std::enable_if_t<std::is_same_v<Half, half>, half> operator-(Half, Half) { __builtin_trap(); }

struct half2 {
    half x, y;
    half2 operator*(half2) const { __builtin_trap(); }
    void operator+=(half2) {}
};
inline half2 make_half2(half, half) { __builtin_trap(); }

#define UNUSED(name) template <class... Halves> half name(Halves...) { __builtin_trap(); }
UNUSED(__habs) UNUSED(__hdiv) UNUSED(__hmax) UNUSED(__hmin) UNUSED(__hmul) UNUSED(__low2float) UNUSED(__high2float)
UNUSED(hceil) UNUSED(hcos) UNUSED(hexp) UNUSED(hfloor) UNUSED(hlog) UNUSED(hrcp) UNUSED(hrint) UNUSED(hrsqrt)
UNUSED(hsin) UNUSED(hsqrt) UNUSED(__half2float) UNUSED(__float2half)

template <class... Parameters, size_t... index>
void enter(void (*kernel)(Parameters...), void **arguments, std::index_sequence<index...>) {
    kernel(*static_cast<Parameters *>(arguments[index])...);
}

template <class... Parameters> void enter(void (*kernel)(Parameters...), Thread *thread, void **arguments) {
    this_thread = thread;
    enter(kernel, arguments, std::index_sequence_for<Parameters...>{});
}
