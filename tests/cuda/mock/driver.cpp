// NVIDIA's driver, over the host's memory. The environment says what machine it imitates.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "mock.hpp"
#include "threads.hpp"

namespace {

enum Status { ok, invalid_value, out_of_memory, stub = 34, no_device = 100, invalid_context = 201, not_found = 500, fault = 700 };

struct Kernel {
    std::string source, name;
    Entry entry = nullptr;
};

std::mutex gpu;
std::map<void *, long> allocations;
thread_local void *current_context;

// A module is compiled when one of its kernels is first launched, since most never are.
Entry find_entry(const Kernel &kernel) {
    const std::string library = kernel.source + ".so";
    void *module = dlopen(library.c_str(), RTLD_NOW);
    if (!module && std::system(("sh " COMPILE_KERNELS " '" + kernel.source + "'").c_str()) != 0) std::abort();
    module = dlopen(library.c_str(), RTLD_NOW);
    return reinterpret_cast<Entry>(dlsym(module, ("enter_" + kernel.name).c_str()));
}

}  // namespace

extern "C" {

// The tests read and write these.
long mock_capacity = 1L << 30, mock_allocated, mock_uploaded, mock_streams, mock_faulty;

bool mock_has_context() { return current_context != nullptr; }

int cuInit(unsigned) { return setting("MOCK_INIT_STATUS", setting("MOCK_GPUS", 1) ? ok : no_device); }
int cuDriverGetVersion(int *version) { return give(version, setting("MOCK_DRIVER_VERSION", 13000)); }
int cuDeviceGetCount(int *count) { return give(count, setting("MOCK_GPUS", 1)); }
int cuDeviceGet(int *device, int number) { return give(device, number); }

int cuDeviceGetAttribute(int *value, int attribute, int) {
    const int major = 75, minor = 76;
    return give(value, attribute == major ? capability() / 10 : attribute == minor ? capability() % 10 : 1);
}

int cuGetErrorName(int status, const char **name) { return give(name, status == stub ? "CUDA_ERROR_STUB_LIBRARY" : nullptr); }
int cuGetErrorString(int, const char **text) { return give(text, "said the mock"); }

int cuDevicePrimaryCtxRetain(void **context, int) { return give(context, &gpu); }
int cuDevicePrimaryCtxRelease_v2(int) { return ok; }
int cuCtxGetCurrent(void **context) { return give(context, current_context); }
int cuCtxSetCurrent(void *context) { return give(&current_context, context); }
int cuStreamSynchronize(void *) { return mock_faulty ? fault : ok; }
int cuStreamDestroy_v2(void *) { return ok; }

int cuStreamCreate(void **stream, unsigned) {
    const std::lock_guard lock(gpu);
    mock_streams++;
    return give(stream, &gpu);
}

int cuMemAllocAsync(void **memory, size_t size, void *) {
    const std::lock_guard lock(gpu);
    if (!current_context) return invalid_context;
    if (mock_allocated + long(size) > mock_capacity) return out_of_memory;
    // NaNs, to show a read of what was never written.
    *memory = size ? std::memset(std::malloc(size), 0xff, size) : nullptr;
    mock_allocated += allocations[*memory] = long(size);
    return ok;
}

int cuMemFreeAsync(void *memory, void *) {
    const std::lock_guard lock(gpu);
    if (!current_context) return invalid_context;
    mock_allocated -= allocations[memory];
    allocations.erase(memory);
    std::free(memory);
    return ok;
}

int cuMemcpyDtoHAsync_v2(char *to, const char *from, size_t size, void *) { return std::copy_n(from, size, to), ok; }
int cuMemcpyDtoDAsync_v2(char *to, const char *from, size_t size, void *) { return std::copy_n(from, size, to), ok; }

int cuMemcpyHtoDAsync_v2(char *to, const char *from, size_t size, void *) {
    const std::lock_guard lock(gpu);
    mock_uploaded += long(size);
    return std::copy_n(from, size, to), ok;
}

int cuModuleLoad(std::string **module, const char *path) { return give(module, new std::string(path)); }
int cuModuleGetFunction(Kernel **kernel, std::string *module, const char *name) { return give(kernel, new Kernel{*module, name}); }

int cuLaunchKernel(Kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, void *, void **arguments, void **) {
    const std::lock_guard lock(gpu);
    const Dims grid{grid_x, grid_y, grid_z}, block{block_x, block_y, block_z};
    const bool fits = grid.count() && grid_y < 65536 && grid_z < 65536 && block.count() && block.count() <= most_threads &&
                      block_z <= 64 && shared_bytes <= most_shared_bytes;
    if (!fits) return invalid_value;
    if (!kernel->entry && !(kernel->entry = find_entry(*kernel))) return not_found;
    launch(kernel->entry, arguments, grid, block);
    return ok;
}
}
