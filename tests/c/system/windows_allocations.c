/* Rust allocates with HeapAlloc and HeapReAlloc, so the DLL's imports of those are replaced. */
#include <windows.h>

#include "../support.h"

static void (*watcher)(size_t size);

static void *WINAPI allocate(HANDLE heap, DWORD flags, size_t size) {
    watcher(size);
    return HeapAlloc(heap, flags, size);
}

static void *WINAPI reallocate(HANDLE heap, DWORD flags, void *memory, size_t size) {
    watcher(size);
    return HeapReAlloc(heap, flags, memory, size);
}

static void replace_import(const char *name, ULONG_PTR replacement) {
    char *base = (char *)GetModuleHandleW(L"cameo.dll");
    const IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    const DWORD imports = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    size_t replaced = 0;
    for (const IMAGE_IMPORT_DESCRIPTOR *library = (void *)(base + imports); library->Name != 0; library++) {
        const IMAGE_THUNK_DATA *wanted = (void *)(base + library->OriginalFirstThunk);
        for (IMAGE_THUNK_DATA *slot = (void *)(base + library->FirstThunk); wanted->u1.Ordinal != 0; wanted++, slot++) {
            if (IMAGE_SNAP_BY_ORDINAL(wanted->u1.Ordinal)) continue;
            const IMAGE_IMPORT_BY_NAME *import = (void *)(base + wanted->u1.AddressOfData);
            if (strcmp((const char *)import->Name, name) != 0) continue;
            allow_access(slot, sizeof *slot, true);
            slot->u1.Function = replacement;
            replaced++;
        }
    }
    CHECK(replaced > 0);
}

void watch_allocations(void (*seen)(size_t size)) {
    watcher = seen;
    replace_import("HeapAlloc", (ULONG_PTR)allocate);
    replace_import("HeapReAlloc", (ULONG_PTR)reallocate);
}
