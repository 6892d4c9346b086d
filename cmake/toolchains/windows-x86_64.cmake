# Cross-builds for Windows on x86-64, with mingw-w64. CTest runs the programs under Wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)

set(gcc_triple x86_64-w64-mingw32)
set(gcc_package g++-mingw-w64-x86-64-posix)
include("${CMAKE_CURRENT_LIST_DIR}/gcc.cmake")
set(CMAKE_RC_COMPILER ${gcc_triple}-windres)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# So that a program needs none of the compiler's own DLLs. It still takes Cameo as a DLL.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
