# Cross-builds for Linux on AArch64, with GCC and glibc. CTest runs the programs under qemu.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

set(gcc_triple aarch64-linux-gnu)
set(gcc_package g++-aarch64-linux-gnu)
include("${CMAKE_CURRENT_LIST_DIR}/gcc.cmake")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/${gcc_triple})
