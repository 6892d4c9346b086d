#include <windows.h>

#include <io.h>
#include <tlhelp32.h>

#include "../support.h"

typedef struct {
    wchar_t text[MAX_PATH];
} wide_path;

static wide_path widened(const char *path) {
    wide_path wide;
    CHECK(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide.text, MAX_PATH) != 0);
    return wide;
}

static FILE *open_file(const char *path, const wchar_t *mode) {
    FILE *file = _wfopen(widened(path).text, mode);
    CHECK(file != NULL);
    return file;
}

FILE *create_file(const char *path) { return open_file(path, L"wb"); }

void truncate_file(const char *path, size_t size) {
    FILE *file = open_file(path, L"r+b");
    CHECK(_chsize(_fileno(file), (long)size) == 0 && fclose(file) == 0);
}

void rename_file(const char *from, const char *to) {
    CHECK(MoveFileExW(widened(from).text, widened(to).text, MOVEFILE_REPLACE_EXISTING));
}

void remove_file(const char *path) { CHECK(DeleteFileW(widened(path).text)); }

void *map_pages(size_t size) {
    void *pages = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_NOACCESS);
    CHECK(pages != NULL);
    return pages;
}

void allow_access(void *pages, size_t size, bool allowed) {
    DWORD before;
    CHECK(VirtualProtect(pages, size, allowed ? PAGE_READWRITE : PAGE_NOACCESS, &before));
}

void unmap_pages(void *pages, size_t size) {
    (void)size;
    CHECK(VirtualFree(pages, 0, MEM_RELEASE));
}

static size_t all_threads(void) {
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 thread = {.dwSize = sizeof thread};
    size_t count = 0;
    CHECK(Thread32First(snapshot, &thread));
    do count += thread.th32OwnerProcessID == GetCurrentProcessId();
    while (Thread32Next(snapshot, &thread));
    CloseHandle(snapshot);
    return count;
}

/* The loader may have threads of its own. */
static size_t first_threads;
__attribute__((constructor)) static void count_first_threads(void) { first_threads = all_threads(); }

size_t started_threads(void) { return all_threads() - first_threads; }

/* Windows does not tell a thread's state, only the processor time that was taken. */
bool started_threads_sleep(void) {
    FILETIME unused, taken[2][2];
    CHECK(GetProcessTimes(GetCurrentProcess(), &unused, &unused, &taken[0][0], &taken[0][1]));
    Sleep(500);
    CHECK(GetProcessTimes(GetCurrentProcess(), &unused, &unused, &taken[1][0], &taken[1][1]));
    return memcmp(taken[0], taken[1], sizeof taken[0]) == 0;
}

static DWORD_PTR affinity(void) {
    DWORD_PTR allowed, present;
    CHECK(GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present));
    return allowed;
}

size_t allowed_processors(void) { return (size_t)__builtin_popcountll(affinity()); }

void confine_to_one_processor(bool confined) {
    static DWORD_PTR before;
    if (confined) before = affinity();
    CHECK(SetProcessAffinityMask(GetCurrentProcess(), confined ? before & -before : before));
}
