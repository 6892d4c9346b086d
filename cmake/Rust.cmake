# Finds a Rust toolchain that is recent enough and can build for the C compiler's platform. Sets:
#   CAMEO_CARGO, CAMEO_RUSTC  the programs
#   rust_host, rust_target    the triples that they run on and build for

set(CAMEO_RUST_TARGET "" CACHE STRING "Rust's target triple; if empty, that of the C compiler")
set(CAMEO_CARGO_FLAGS "" CACHE STRING "A list of further arguments for `cargo build`")

# Rust's name for the platform of a C compiler that may not be Rust's own.
function(cameo_derive_rust_target out)
  set(processor "${CMAKE_SYSTEM_PROCESSOR}")
  if(APPLE AND CMAKE_OSX_ARCHITECTURES)
    set(processor "${CMAKE_OSX_ARCHITECTURES}")
  elseif(MSVC)
    set(processor "${CMAKE_C_COMPILER_ARCHITECTURE_ID}")
  endif()
  string(TOLOWER "${processor}" processor)
  string(REGEX REPLACE "^(amd64|x64)$" x86_64 processor "${processor}")
  string(REGEX REPLACE "^arm64$" aarch64 processor "${processor}")

  set(system "")
  if(MSVC)
    set(system pc-windows-msvc)
  elseif(MINGW AND CMAKE_C_COMPILER_ID STREQUAL Clang)
    set(system pc-windows-gnullvm)
  elseif(MINGW)
    set(system pc-windows-gnu)
  elseif(CMAKE_SYSTEM_NAME STREQUAL Darwin)
    set(system apple-darwin)
  elseif(ANDROID)
    set(system linux-android)
  elseif(CMAKE_SYSTEM_NAME STREQUAL Linux)
    include(CheckSymbolExists)
    check_symbol_exists(__GLIBC__ stdio.h CAMEO_HAS_GLIBC)
    if(CAMEO_HAS_GLIBC)
      set(system unknown-linux-gnu)
    else()
      set(system unknown-linux-musl)
    endif()
  endif()

  if(NOT system OR NOT processor MATCHES "^(x86_64|aarch64)$")
    message(FATAL_ERROR "Rust's name for ${CMAKE_SYSTEM_NAME} on '${processor}' is not known here. "
      "Choose one from `rustc --print target-list`, and pass it as -DCAMEO_RUST_TARGET=...")
  endif()
  set(${out} ${processor}-${system} PARENT_SCOPE)
endfunction()

file(STRINGS "${PROJECT_SOURCE_DIR}/Cargo.toml" rust_needed REGEX "^rust-version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" rust_needed "${rust_needed}")
string(CONCAT rust_advice "Cameo needs Rust ${rust_needed} or later. Install it with rustup, or as your system's "
  "packages cargo and rustc. To choose a toolchain, pass -DCAMEO_CARGO=PATH and -DCAMEO_RUSTC=PATH.")

find_program(CAMEO_CARGO cargo PATHS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
get_filename_component(beside_cargo "${CAMEO_CARGO}" DIRECTORY)
find_program(CAMEO_RUSTC NAMES $ENV{RUSTC} rustc HINTS "${beside_cargo}" NO_CMAKE_FIND_ROOT_PATH)

foreach(program cargo rustc)
  string(TOUPPER CAMEO_${program} variable)
  set(path "${${variable}}")
  if(NOT path)
    message(FATAL_ERROR "${program} was not found. ${rust_advice}")
  endif()
  execute_process(COMMAND "${path}" -vV WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    OUTPUT_VARIABLE answer ERROR_VARIABLE complaint RESULT_VARIABLE status)
  if(NOT answer MATCHES "^${program} ([0-9.]+)")
    set(fault "does not give its version (${status}). ${complaint}")
  elseif(CMAKE_MATCH_1 VERSION_LESS rust_needed)
    set(fault "is version ${CMAKE_MATCH_1}. ")
  else()
    continue()
  endif()
  # Forgotten, so that the next configuration finds what has been installed meanwhile.
  unset(CAMEO_CARGO CACHE)
  unset(CAMEO_RUSTC CACHE)
  message(FATAL_ERROR "${path} ${fault}${rust_advice}")
endforeach()
string(REGEX REPLACE ".*\nhost: ([^\r\n]+).*" "\\1" rust_host "${answer}")

if(CAMEO_RUST_TARGET)
  set(rust_target "${CAMEO_RUST_TARGET}")
elseif(CMAKE_CROSSCOMPILING OR WIN32 OR APPLE)
  cameo_derive_rust_target(rust_target)
else()
  set(rust_target "${rust_host}")
endif()

execute_process(COMMAND "${CAMEO_RUSTC}" --print target-libdir --target "${rust_target}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE rust_libraries OUTPUT_STRIP_TRAILING_WHITESPACE
  RESULT_VARIABLE status ERROR_QUIET)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "Rust has no target ${rust_target}. "
    "Choose one from `rustc --print target-list`, and pass it as -DCAMEO_RUST_TARGET=...")
elseif(NOT IS_DIRECTORY "${rust_libraries}" AND NOT CAMEO_CARGO_FLAGS MATCHES build-std)
  message(FATAL_ERROR "Rust's standard library for ${rust_target} is missing. "
    "Install it: rustup target add ${rust_target}")
endif()
