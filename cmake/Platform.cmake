# What differs between compilers and linkers. Sets:
#   CAMEO_WARNINGS          the compiler's options for our own C and C++
#   CAMEO_SYSTEM_LIBRARIES  what Cargo's archive needs, as `rustc --print native-static-libs` says
#   CAMEO_UTF8_SOURCES      what makes a program's arguments UTF-8, where they are not

find_package(Threads REQUIRED)

if(MSVC)
  set(CAMEO_WARNINGS /W4 /utf-8)
else()
  set(CAMEO_WARNINGS -Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<BOOL:${CAMEO_TESTS}>:-Werror>)
endif()

if(MSVC)
  set(CAMEO_UTF8_SOURCES "${CMAKE_CURRENT_LIST_DIR}/windows/utf8.manifest")
elseif(WIN32)
  set(CAMEO_UTF8_SOURCES "${CMAKE_CURRENT_LIST_DIR}/windows/utf8.rc")
endif()

if(WIN32)
  set(CAMEO_SYSTEM_LIBRARIES advapi32 bcrypt dbghelp ntdll userenv ws2_32)
elseif(APPLE)
  set(CAMEO_SYSTEM_LIBRARIES iconv)
elseif(ANDROID)
  set(CAMEO_SYSTEM_LIBRARIES dl log m)
else()
  # util and rt are part of the C library since glibc 2.34.
  set(CAMEO_SYSTEM_LIBRARIES util rt pthread m ${CMAKE_DL_LIBS})
endif()

# Makes the shared library `target` of a Rust archive, with the exports that the file `exports` lists.
# It takes the whole archive, since nothing refers to the kernels that tract registers.
function(cameo_link_shared target archive exports)
  if(WIN32)
    configure_file("${PROJECT_SOURCE_DIR}/cmake/windows/version.rc.in" version.rc @ONLY)
    target_sources(${target} PRIVATE
      "${exports}" "${PROJECT_SOURCE_DIR}/cmake/windows/pin.c" "${CMAKE_CURRENT_BINARY_DIR}/version.rc")
  endif()
  if(MSVC)
    set(whole "${archive}")
    set(options "/WHOLEARCHIVE:${archive}" /OPT:REF)
  elseif(APPLE)
    set(whole -Wl,-force_load "${archive}")
    set(options "LINKER:-exported_symbols_list,${exports}" LINKER:-dead_strip)
  else()
    set(whole -Wl,--whole-archive "${archive}" -Wl,--no-whole-archive)
    if(MINGW)
      # MinGW's whole archive would import functions of DLLs that few systems have. Its front refers to the kernels.
      set(whole "${archive}")
    endif()
    set(options LINKER:--gc-sections)
    if(NOT CAMEO_DEBUG_INFO)
      list(APPEND options LINKER:--strip-debug)
    endif()
    if(WIN32)
      list(APPEND options -static-libgcc)
    else()
      # nodelete: workers and thread-local destructors may outlive a dlclose.
      # noexecstack: tract's assembly has no stack note, and recent glibc refuses an executable stack.
      list(APPEND options "LINKER:--version-script=${exports}"
        LINKER:--as-needed "LINKER:-z,defs" "LINKER:-z,nodelete" "LINKER:-z,noexecstack")
    endif()
  endif()
  target_link_libraries(${target} PRIVATE ${whole} ${CAMEO_SYSTEM_LIBRARIES})
  target_link_options(${target} PRIVATE ${options})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${archive}" "${exports}")
endfunction()
