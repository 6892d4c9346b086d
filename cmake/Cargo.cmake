# The target cameo_cargo, which runs Cargo. Sets:
#   rust_archive    the static library that it leaves in the build folder
#   cameo_tool      the command-line tool, likewise
#   cargo_features  the arguments that choose the features

if(DEFINED ENV{CARGO_TARGET_DIR})
  get_filename_component(default_target_dir "$ENV{CARGO_TARGET_DIR}" ABSOLUTE BASE_DIR "${PROJECT_SOURCE_DIR}")
elseif(top_level)
  set(default_target_dir "${PROJECT_SOURCE_DIR}/target")
else()
  set(default_target_dir "${PROJECT_BINARY_DIR}/target")
endif()
set(CAMEO_CARGO_TARGET_DIR "${default_target_dir}" CACHE PATH "Cargo's target directory, shared with plain `cargo`")

set(cargo_arguments --release --locked --target-dir "${CAMEO_CARGO_TARGET_DIR}" --config "build.rustc='${CAMEO_RUSTC}'")
set(cargo_environment "")

if(rust_target STREQUAL rust_host)
  set(cargo_output "${CAMEO_CARGO_TARGET_DIR}/release")
else()
  set(cargo_output "${CAMEO_CARGO_TARGET_DIR}/${rust_target}/release")
  list(APPEND cargo_arguments --target "${rust_target}")
  # The C compiler links the tool, and assembles tract's kernels. Rust finds Microsoft's tools by itself.
  if(NOT MSVC)
    string(MAKE_C_IDENTIFIER "${rust_target}" triple)
    string(TOUPPER "${triple}" TRIPLE)
    list(APPEND cargo_environment
      "CARGO_TARGET_${TRIPLE}_LINKER=${CMAKE_C_COMPILER}" "CC_${triple}=${CMAKE_C_COMPILER}" "AR_${triple}=${CMAKE_AR}")
  endif()
endif()
if(APPLE AND CMAKE_OSX_DEPLOYMENT_TARGET)
  list(APPEND cargo_environment "MACOSX_DEPLOYMENT_TARGET=${CMAKE_OSX_DEPLOYMENT_TARGET}")
endif()
if(CAMEO_DEBUG_INFO)
  list(APPEND cargo_environment CARGO_PROFILE_RELEASE_DEBUG=line-tables-only)
endif()

# With all three, the defaults are left unnamed, so that this is the same build as a plain `cargo build --release`.
set(cargo_features "")
if(NOT (CAMEO_TRACT AND CAMEO_TOOL AND CAMEO_CHAT))
  set(cargo_features --no-default-features)
  if(CAMEO_TRACT)
    list(APPEND cargo_features --features=tract)
  endif()
  if(CAMEO_TOOL)
    list(APPEND cargo_features --features=cli)
  endif()
  if(CAMEO_CHAT)
    list(APPEND cargo_features --features=chat)
  endif()
endif()
if(CAMEO_TRACT AND CAMEO_CUDA)
  list(APPEND cargo_features --features=cuda)
endif()
list(APPEND cargo_arguments ${cargo_features})

# Copies, since another build may share Cargo's directory, and so that an unchanged file is not linked again.
set(archive_name "${CMAKE_STATIC_LIBRARY_PREFIX}cameo${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(rust_archive "${PROJECT_BINARY_DIR}/${CMAKE_STATIC_LIBRARY_PREFIX}cameo_rust${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(cameo_tool "${PROJECT_BINARY_DIR}/cameo${CMAKE_EXECUTABLE_SUFFIX}")
set(copy_tool "")
if(CAMEO_TOOL)
  set(copy_tool
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/cameo${CMAKE_EXECUTABLE_SUFFIX}" "${cameo_tool}"
    BYPRODUCTS "${cameo_tool}")
endif()

add_custom_target(cameo_cargo ALL
  COMMAND "${CMAKE_COMMAND}" -E env ${cargo_environment} "${CAMEO_CARGO}" build ${cargo_arguments} ${CAMEO_CARGO_FLAGS}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/${archive_name}" "${rust_archive}"
  ${copy_tool}
  BYPRODUCTS "${rust_archive}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)
