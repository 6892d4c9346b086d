// Runs blocks one after another, and a block's threads as coroutines that yield where they wait for each other.
#include "threads.hpp"

#include <ucontext.h>

#include <algorithm>
#include <vector>

namespace {

struct Barrier {
    unsigned members, arrived = 0, round = 0;
    void open_if_full() {
        if (arrived == members) arrived = 0, round++;
    }
    void leave() { members--, open_if_full(); }
};

struct Coroutine {
    ucontext_t context;
    bool ended;
    char stack[64 << 10];
} coroutines[most_threads], *running;

ucontext_t scheduler;
Entry kernel;
void **kernel_arguments;
Thread thread;
unsigned number, started;  // of the running thread; and how many of the block's have begun
Barrier whole_block;
std::vector<Barrier> warps;
std::uint64_t passed[most_threads];
alignas(16) char shared[most_shared_bytes];

void become(unsigned next) { number = next, thread.index = thread.block.position(next); }

void wait(Barrier &barrier) {
    const unsigned self = number, round = barrier.round;
    barrier.arrived++;
    barrier.open_if_full();
    while (barrier.round == round) swapcontext(&running->context, &scheduler);
    become(self);
}

std::uint64_t exchange(std::uint64_t value, unsigned mask) {
    passed[number] = value;
    wait(warps[number / warp_size]);
    value = passed[number ^ mask];
    wait(warps[number / warp_size]);
    return value;
}

// One coroutine serves all the threads of a kernel that never waits.
void run_threads() {
    while (started < thread.block.count()) {
        become(started++);
        kernel(&thread, kernel_arguments);
        whole_block.leave();
        warps[number / warp_size].leave();
    }
    running->ended = true;
}

void run_block(unsigned threads) {
    whole_block = {threads}, started = 0;
    warps.clear();
    for (unsigned first = 0; first < threads; first += warp_size) warps.push_back({std::min(warp_size, threads - first)});
    for (running = coroutines; started < threads; running++) {
        getcontext(&running->context);
        running->context.uc_stack = {running->stack, 0, sizeof running->stack};
        running->context.uc_link = &scheduler, running->ended = false;
        makecontext(&running->context, run_threads, 0);
        swapcontext(&scheduler, &running->context);
    }
    for (const Coroutine *const end = running; whole_block.members > 0;)
        for (running = coroutines; running < end; running++)
            if (!running->ended) swapcontext(&scheduler, &running->context);
}

}  // namespace

void launch(Entry entry, void **arguments, Dims grid, Dims block) {
    kernel = entry, kernel_arguments = arguments;
    thread = {grid, block, {}, {}, shared, [] { wait(whole_block); }, exchange};
    for (std::size_t index = 0; index < grid.count(); index++) {
        thread.block_index = grid.position(index);
        run_block(unsigned(block.count()));
    }
}
