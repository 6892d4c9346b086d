/* Apart from the rest, since only a test that watches allocations should have this malloc. */
#include <errno.h>

#include "../support.h"

static void (*watcher)(size_t size);

#ifdef __SANITIZE_ADDRESS__
/* GCC has this function, but no header for it. */
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *));

static void on_malloc(const volatile void *memory, size_t size) {
    (void)memory;
    watcher(size);
}

static void on_free(const volatile void *memory) { (void)memory; }

void watch_allocations(void (*seen)(size_t size)) {
    watcher = seen;
    CHECK(__sanitizer_install_malloc_and_free_hooks(on_malloc, on_free) != 0);
}

#else
/* The four functions that Rust allocates with, in front of glibc's. */
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size), *__libc_memalign(size_t alignment, size_t size);

static void *seen_as(void *memory, size_t size) {
    if (watcher != NULL) watcher(size);
    return memory;
}

void *malloc(size_t size) { return seen_as(__libc_malloc(size), size); }
void *calloc(size_t count, size_t size) { return seen_as(__libc_calloc(count, size), count * size); }
void *realloc(void *memory, size_t size) { return seen_as(__libc_realloc(memory, size), size); }

int posix_memalign(void **memory, size_t alignment, size_t size) {
    *memory = seen_as(__libc_memalign(alignment, size), size);
    return *memory == NULL ? ENOMEM : 0;
}

void watch_allocations(void (*seen)(size_t size)) { watcher = seen; }
#endif
