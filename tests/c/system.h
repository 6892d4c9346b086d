/* What the C tests ask of the operating system. A call that fails ends the test. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <stdbool.h>
#include <stdio.h>

/* Paths are as the library takes them. */
FILE *create_file(const char *path);
void truncate_file(const char *path, size_t size);
void rename_file(const char *from, const char *to);
void remove_file(const char *path);

/* New pages, where any access is a fault until it is allowed. */
void *map_pages(size_t size);
void allow_access(void *pages, size_t size, bool allowed);
void unmap_pages(void *pages, size_t size);

/* The threads that have been started since `main`, and have not ended. */
size_t started_threads(void);
bool started_threads_sleep(void);

size_t allowed_processors(void);
/* Allows the process one processor, or all that it had before. */
void confine_to_one_processor(bool confined);

/* From now on, `seen` is called for each of the library's allocations, on its thread. */
void watch_allocations(void (*seen)(size_t size));

#endif
