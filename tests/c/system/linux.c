#define _GNU_SOURCE
#include <glob.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../support.h"

FILE *create_file(const char *path) {
    FILE *file = fopen(path, "wb");
    CHECK(file != NULL);
    return file;
}

void truncate_file(const char *path, size_t size) { CHECK(truncate(path, (off_t)size) == 0); }
void rename_file(const char *from, const char *to) { CHECK(rename(from, to) == 0); }
void remove_file(const char *path) { CHECK(remove(path) == 0); }

void *map_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

void allow_access(void *pages, size_t size, bool allowed) {
    CHECK(mprotect(pages, size, allowed ? PROT_READ | PROT_WRITE : PROT_NONE) == 0);
}

void unmap_pages(void *pages, size_t size) { CHECK(munmap(pages, size) == 0); }

/* The threads of this process that are in one of `states`, as /proc names them. */
static size_t threads_in(const char *states) {
    glob_t files;
    size_t count = 0;
    CHECK(glob("/proc/self/task/*/stat", 0, NULL, &files) == 0);
    for (size_t index = 0; index < files.gl_pathc; index++) {
        char state;
        FILE *file = fopen(files.gl_pathv[index], "r");
        if (file == NULL) continue;
        count += fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && strchr(states, state) != NULL;
        fclose(file);
    }
    globfree(&files);
    return count;
}

#ifdef EMULATED
/* The emulator has threads of its own. */
static size_t first_threads;
__attribute__((constructor)) static void count_first_threads(void) { first_threads = threads_in("RSD"); }
#else
static const size_t first_threads = 1;
#endif

size_t started_threads(void) { return threads_in("RSD") - first_threads; }
bool started_threads_sleep(void) { return threads_in("RD") == 1; }

static cpu_set_t affinity(void) {
    cpu_set_t allowed;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    return allowed;
}

size_t allowed_processors(void) {
    const cpu_set_t allowed = affinity();
    return (size_t)CPU_COUNT(&allowed);
}

void confine_to_one_processor(bool confined) {
    static cpu_set_t before;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    if (confined) before = affinity();
    CHECK(sched_setaffinity(0, sizeof one, confined ? &one : &before) == 0);
}
