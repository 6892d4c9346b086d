/* Keeps the DLL loaded for good, as `-z nodelete` does on ELF: its workers may outlive a FreeLibrary. */
#include <windows.h>

BOOL WINAPI DllMain(HINSTANCE library, DWORD reason, LPVOID reserved) {
    const DWORD flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    (void)reserved;
    return reason != DLL_PROCESS_ATTACH || GetModuleHandleExW(flags, (LPCWSTR)library, &library);
}
