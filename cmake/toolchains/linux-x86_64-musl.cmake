# Builds for musl on a glibc system, with musl's wrapper of GCC. Only the target cameo_static links with it.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER musl-gcc)
