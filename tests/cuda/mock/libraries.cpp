// As much of the CUDA runtime, NVRTC, cuBLAS and cuDNN as tract-cuda calls for float32.
#include <algorithm>
#include <string>
#include <vector>

#include "mock.hpp"

namespace {

using Numbers = std::vector<int>;

// Of a tensor, a filter or a convolution.
struct Descriptor {
    Numbers dims, strides, pads, dilations;
    int groups = 1;
};

int volume(const Numbers &dims, size_t from) { return from < dims.size() ? dims[from] * volume(dims, from + 1) : 1; }

Numbers position(int index, const Numbers &dims) {
    Numbers place(dims.size());
    for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) place[axis] = index % dims[axis];
    return place;
}

int offset(const Numbers &place, const Descriptor &tensor) {
    int sum = 0;
    for (size_t axis = 0; axis < place.size(); axis++) {
        if (place[axis] < 0 || place[axis] >= tensor.dims[axis]) return -1;
        sum += place[axis] * tensor.strides[axis];
    }
    return sum;
}

}  // namespace

extern "C" {

// Unless 0, what these calls return in place of doing their work.
long mock_gemm_status, mock_group_status;

int cudaRuntimeGetVersion(int *version) { return give(version, setting("MOCK_RUNTIME_VERSION", 13000)); }

int cudaGetDeviceProperties(int *properties, int) {
    const int major = 90, minor = 91;  // where CUDA 13's structure has them
    std::fill_n(properties, major, 0);
    properties[major] = capability() / 10, properties[minor] = capability() % 10;
    return 0;
}

// The "cubin" is the source, which the driver compiles.
int nvrtcVersion(int *major, int *minor) { return give(major, setting("MOCK_NVRTC_VERSION", 13000) / 1000) | give(minor, 0); }

int nvrtcCreateProgram(std::string **program, const char *source, const char *, int, const char **headers, const char **) {
    return give(program, new std::string(std::string(headers[0]) + source));
}

int nvrtcCompileProgram(std::string *, int, const char **) { return 0; }
int nvrtcGetCUBINSize(std::string *program, size_t *size) { return give(size, program->size()); }
int nvrtcGetCUBIN(std::string *program, char *cubin) { return program->copy(cubin, program->size()), 0; }
int nvrtcDestroyProgram(std::string **program) { return delete *program, 0; }

size_t cublasGetCudartVersion() { return size_t(setting("MOCK_CUBLAS_VERSION", 13000)); }
int cublasCreate_v2(const void **handle) { return give(handle, "cuBLAS") | setting("MOCK_CUBLAS_STATUS", 0); }
int cublasSetStream_v2(void *, void *) { return 0; }

int cublasSgemmStridedBatched(void *, int a_transposed, int b_transposed, int m, int n, int k, const float *alpha,
                              const float *a, int lda, long long a_stride, const float *b, int ldb, long long b_stride,
                              const float *beta, float *c, int ldc, long long c_stride, int batch) {
    if (mock_gemm_status) return int(mock_gemm_status);
    if (!a_transposed || b_transposed || *alpha != 1 || *beta != 0) std::abort();
    for (; batch-- > 0; a += a_stride, b += b_stride, c += c_stride)
        for (int column = 0; column < n; column++)
            for (int row = 0; row < m; row++) {
                float sum = 0;
                for (int i = 0; i < k; i++) sum += a[row * lda + i] * b[column * ldb + i];
                c[column * ldc + row] = sum;
            }
    return 0;
}

size_t cudnnGetVersion() { return 90000; }
size_t cudnnGetCudartVersion() { return size_t(setting("MOCK_CUDNN_VERSION", 13000)); }
int cudnnCreate(const void **handle) { return give(handle, "cuDNN"); }
int cudnnSetStream(void *, void *) { return 0; }

#define DESCRIPTOR(Kind)                                                                      \
    int cudnnCreate##Kind##Descriptor(Descriptor **out) { return give(out, new Descriptor); } \
    int cudnnDestroy##Kind##Descriptor(Descriptor *descriptor) { return delete descriptor, 0; }
DESCRIPTOR(Tensor)
DESCRIPTOR(Filter)
DESCRIPTOR(Convolution)

int cudnnSetTensorNdDescriptor(Descriptor *tensor, int, int rank, const int *dims, const int *strides) {
    return give(tensor, Descriptor{{dims, dims + rank}, {strides, strides + rank}, {}, {}});
}

int cudnnSetFilterNdDescriptor(Descriptor *filter, int, int channels_last, int rank, const int *dims) {
    return channels_last ? (std::abort(), 0) : give(&filter->dims, Numbers(dims, dims + rank));
}

int cudnnSetConvolutionNdDescriptor(Descriptor *window, int rank, const int *pads, const int *strides, const int *dilations,
                                    int, int) {
    return give(window, Descriptor{{}, {strides, strides + rank}, {pads, pads + rank}, {dilations, dilations + rank}});
}

int cudnnSetConvolutionGroupCount(Descriptor *window, int groups) {
    return mock_group_status ? int(mock_group_status) : give(&window->groups, groups);
}
int cudnnSetConvolutionMathType(Descriptor *, int) { return 0; }
int cudnnGetConvolutionForwardWorkspaceSize(void *, void *, void *, void *, void *, int, size_t *size) { return give(size, 0U); }

int cudnnConvolutionForward(void *, void *, const Descriptor *input, const float *x, const Descriptor *filter, const float *w,
                            const Descriptor *window, int, void *, size_t, void *, const Descriptor *output, float *y) {
    std::vector<Numbers> taps;
    for (int tap = 0; tap < volume(filter->dims, 1); tap++) taps.push_back(position(tap, filter->dims));
    for (int index = 0; index < volume(output->dims, 0); index++) {
        const Numbers to = position(index, output->dims);
        const int first_channel = to[1] / (output->dims[1] / window->groups) * filter->dims[1];
        const float *weight = w + size_t(to[1]) * taps.size();
        Numbers from = to;
        float sum = 0;
        for (const Numbers &tap : taps) {
            from[1] = first_channel + tap[1];
            for (size_t axis = 0; axis < window->pads.size(); axis++)
                from[axis + 2] = to[axis + 2] * window->strides[axis] + tap[axis + 2] * window->dilations[axis] - window->pads[axis];
            if (const int at = offset(from, *input); at >= 0) sum += x[at] * *weight;
            weight++;
        }
        y[offset(to, *output)] = sum;
    }
    return 0;
}
}
