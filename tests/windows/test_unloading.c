/* The DLL stays loaded after its last FreeLibrary, since its workers may still be in it. */
#include <windows.h>

int main(void) {
    if (GetModuleHandleW(L"cameo.dll") != NULL) return 1;
    HMODULE library = LoadLibraryW(L"cameo.dll");
    if (library == NULL || !FreeLibrary(library)) return 2;
    return GetModuleHandleW(L"cameo.dll") == library ? 0 : 3;
}
