// A kernel's threads on the CPU: what the driver and a compiled module know of each other.
#pragma once

#include <cstddef>
#include <cstdint>

constexpr unsigned warp_size = 32, most_threads = 1024, most_shared_bytes = 48 << 10;

struct Dims {
    unsigned x, y, z;
    std::size_t count() const { return std::size_t(x) * y * z; }
    Dims position(std::size_t index) const { return {unsigned(index % x), unsigned(index / x % y), unsigned(index / x / y)}; }
};

// The thread that is running.
struct Thread {
    Dims grid, block, block_index, index;
    void *shared;
    void (*wait_for_block)();
    // Gives the value that the lane with this lane's number XOR `mask` passes.
    std::uint64_t (*exchange)(std::uint64_t value, unsigned mask);
};

using Entry = void (*)(Thread *, void **arguments);

void launch(Entry entry, void **arguments, Dims grid, Dims block);
