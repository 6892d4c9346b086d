# What the toolchain files share: GCC for `gcc_triple`, which Debian has in `gcc_package`.

# Debian has two sets of MinGW compilers, and before GCC 13 only the "posix" one has std::thread.
find_program(CMAKE_C_COMPILER NAMES ${gcc_triple}-gcc-posix ${gcc_triple}-gcc)
find_program(CMAKE_CXX_COMPILER NAMES ${gcc_triple}-g++-posix ${gcc_triple}-g++)
if(NOT CMAKE_C_COMPILER)
  message(FATAL_ERROR "${gcc_triple}-gcc was not found. Install it; Debian's package is ${gcc_package}.")
endif()

# The build machine's own libraries and headers stay out.
list(APPEND CMAKE_FIND_ROOT_PATH /usr/${gcc_triple})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
if(NOT DEFINED ENV{PKG_CONFIG_LIBDIR})
  set(ENV{PKG_CONFIG_LIBDIR} /usr/${gcc_triple}/lib/pkgconfig:/usr/lib/${gcc_triple}/pkgconfig)
endif()
