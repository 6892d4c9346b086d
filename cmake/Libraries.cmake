# The libraries cameo::cameo and cameo::static. They are linked here from Cargo's archive: that is the
# dependable way to a SONAME and to versioned symbols.

set(CAMEO_SOVERSION 1)

file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/empty.c" CONTENT "typedef int cameo_has_no_c;\n")
add_library(cameo_shared SHARED "${PROJECT_BINARY_DIR}/empty.c")
add_library(cameo::cameo ALIAS cameo_shared)
add_dependencies(cameo_shared cameo_cargo)
set_target_properties(cameo_shared PROPERTIES OUTPUT_NAME cameo EXPORT_NAME cameo SOVERSION ${CAMEO_SOVERSION})
if(WIN32)
  set_target_properties(cameo_shared PROPERTIES PREFIX "")
endif()
target_include_directories(cameo_shared PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
if(rust_target STREQUAL x86_64-pc-windows-gnu)
  include(cmake/windows/Parts.cmake)
  add_dependencies(cameo_shared cameo_parts)
  target_sources(cameo_shared PRIVATE "${parts}/front.c")
  cameo_link_shared(cameo_shared "${parts}/hidden.a" "${exports_file}")
else()
  cameo_link_shared(cameo_shared "${rust_archive}" "${exports_file}")
endif()

if(TARGET cameo_parts)
  include(cmake/windows/Static.cmake)
elseif(APPLE OR WIN32)
  # Cargo's archive as it is, with Rust's standard library exposed.
  add_library(cameo_static STATIC "${PROJECT_BINARY_DIR}/empty.c")
  add_dependencies(cameo_static cameo_cargo)
  add_custom_command(TARGET cameo_static POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy "${rust_archive}" $<TARGET_FILE:cameo_static> VERBATIM)
  set_property(SOURCE "${PROJECT_BINARY_DIR}/empty.c" PROPERTY OBJECT_DEPENDS "${rust_archive}")
elseif(NOT CMAKE_OBJCOPY)
  message(STATUS "The static library is off: objcopy, of binutils, was not found")
  return()
else()
  # Cargo's archive exposes Rust's standard library, which would clash with that of another Rust library.
  # So what the exports reach is linked into one object, in which every other symbol is made local.
  set(object "${PROJECT_BINARY_DIR}/cameo.o")
  set(roots_file "${PROJECT_BINARY_DIR}/exports.options")
  list(TRANSFORM exported_symbols PREPEND --undefined= OUTPUT_VARIABLE roots)
  list(JOIN roots "\n" roots)
  file(GENERATE OUTPUT "${roots_file}" CONTENT "${roots}\n")
  # musl has no unwinder, and a glibc system's does not link with it.
  file(GLOB unwinder "${rust_libraries}/self-contained/libunwind.a")
  add_custom_command(OUTPUT "${object}" DEPENDS cameo_cargo "${rust_archive}" "${roots_file}"
    COMMAND "${CMAKE_LINKER}" -r --gc-sections "@${roots_file}" -z noexecstack
      $<$<NOT:$<BOOL:${CAMEO_DEBUG_INFO}>>:--strip-debug> --whole-archive "${rust_archive}"
      --no-whole-archive ${unwinder} -o "${object}"
    COMMAND "${CMAKE_OBJCOPY}" "${object}" --wildcard --keep-global-symbol=cameo_*
      # The linker leaves behind what the dropped code referred to, and no longer weak. Rust's names serve backtraces.
      --strip-unneeded-symbol=!cameo_* --strip-unneeded-symbol=!_R* --strip-unneeded-symbol=!_ZN* --strip-unneeded-symbol=*
      # A section group would be merged by name with the other library's, however local its symbols.
      --remove-section=.group --remove-section=.llvmbc --remove-section=.llvmcmd
    VERBATIM COMMAND_EXPAND_LISTS)

  add_library(cameo_static STATIC "${object}")
endif()
add_library(cameo::static ALIAS cameo_static)
set_target_properties(cameo_static PROPERTIES OUTPUT_NAME cameo EXPORT_NAME static LINKER_LANGUAGE C)
if(MSVC)
  # The DLL's import library is cameo.lib.
  set_target_properties(cameo_static PROPERTIES OUTPUT_NAME cameo_static)
endif()
if(NOT CAMEO_STATIC)
  set_target_properties(cameo_static PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_include_directories(cameo_static INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(cameo_static INTERFACE ${CAMEO_SYSTEM_LIBRARIES})
