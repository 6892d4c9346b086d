cmake_minimum_required(VERSION 3.16)

file(STRINGS Cargo.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(cameo VERSION ${version} DESCRIPTION "An ONNX inference engine behind a small, stable C ABI" LANGUAGES C)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(CAMEO_TRACT "Build with tract: the bridged operators, and backend=tract" ON)
option(CAMEO_EXAMPLES "Build the examples" ${top_level})
option(CAMEO_GLIB "Build the GObject library, if GLib is found" ${top_level})
option(CAMEO_TESTS "Build the C and C++ tests" OFF)
if(DEFINED ENV{CARGO_TARGET_DIR})
  get_filename_component(default_target_dir "$ENV{CARGO_TARGET_DIR}" ABSOLUTE BASE_DIR "${PROJECT_SOURCE_DIR}")
else()
  set(default_target_dir "${PROJECT_SOURCE_DIR}/target")
endif()
set(CAMEO_CARGO_TARGET_DIR "${default_target_dir}" CACHE PATH "Cargo's target directory, shared with plain `cargo`")

find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT CARGO)
  message(FATAL_ERROR "Cargo was not found. Install Rust, or run scripts/demo, which does.")
endif()
find_package(Threads REQUIRED)

# Cargo builds a static library, and the shared one is linked here: that is the dependable way to
# a SONAME and a version script.
set(archive "${PROJECT_BINARY_DIR}/libcameo_rust.a")
set(cargo_output "${CAMEO_CARGO_TARGET_DIR}/release")
if(NOT CAMEO_TRACT)
  set(features --no-default-features --features cli)
endif()
add_custom_target(cameo_cargo ALL
  COMMAND "${CARGO}" build --release --locked --target-dir "${CAMEO_CARGO_TARGET_DIR}" ${features}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/libcameo.a" "${archive}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/cameo" "${PROJECT_BINARY_DIR}/cameo"
  BYPRODUCTS "${archive}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/empty.c" CONTENT "typedef int cameo_has_no_c;\n")
add_library(cameo_shared SHARED "${PROJECT_BINARY_DIR}/empty.c")
add_library(cameo::cameo ALIAS cameo_shared)
add_dependencies(cameo_shared cameo_cargo)
set_target_properties(cameo_shared PROPERTIES
  OUTPUT_NAME cameo SOVERSION 1 LINK_DEPENDS "${exports};${archive}")
target_include_directories(cameo_shared PUBLIC include)
# The whole archive, since nothing refers to the exports, nor to the kernels that tract registers.
target_link_libraries(cameo_shared PRIVATE
  -Wl,--whole-archive "${archive}" -Wl,--no-whole-archive Threads::Threads ${CMAKE_DL_LIBS} m)
# nodelete: workers and thread-local destructors may outlive a dlclose.
# noexecstack: tract's assembly has no stack note, and recent glibc refuses an executable stack.
target_link_options(cameo_shared PRIVATE "LINKER:--version-script=${exports}"
  LINKER:--gc-sections,--strip-debug "LINKER:-z,defs" "LINKER:-z,nodelete" "LINKER:-z,noexecstack")

configure_file(cmake/cameo.pc.in cameo.pc @ONLY)

set(CAMEO_WARNINGS -Wall -Wextra -Wpedantic -Wshadow -Wconversion $<$<BOOL:${CAMEO_TESTS}>:-Werror>)
if(CAMEO_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
  add_subdirectory(tests/cpp)
endif()
if(CAMEO_EXAMPLES OR CAMEO_TESTS)
  add_subdirectory(examples-c)
  add_subdirectory(examples-cpp)
endif()
if(CAMEO_GLIB)
  add_subdirectory(bindings/glib)
endif()
