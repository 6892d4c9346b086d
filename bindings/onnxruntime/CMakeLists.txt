# The library stands in a folder of its own, built or installed, so that it never shadows ONNX Runtime's.

if(APPLE OR MSVC)
  message(STATUS "The ONNX Runtime drop-in is off: it is made only where objects are ELF, and with MinGW")
  return()
endif()

set(out "${PROJECT_BINARY_DIR}/onnxruntime")
set(destination "${CMAKE_INSTALL_LIBDIR}/cameo/onnxruntime")

# The crate does not depend on the engine's. With a target directory of its own, it builds at the same time.
list(FILTER cargo_arguments EXCLUDE REGEX "^--(no-default-)?features")
string(REPLACE "${CAMEO_CARGO_TARGET_DIR}" "${CAMEO_CARGO_TARGET_DIR}/onnxruntime" cargo_arguments "${cargo_arguments}")
string(REPLACE "${CAMEO_CARGO_TARGET_DIR}" "${CAMEO_CARGO_TARGET_DIR}/onnxruntime" cargo_output "${cargo_output}")
set(archive "${CMAKE_CURRENT_BINARY_DIR}/libcameo_onnxruntime_rust.a")
add_custom_target(cameo_onnxruntime_cargo
  COMMAND "${CMAKE_COMMAND}" -E env ${cargo_environment}
    "${CAMEO_CARGO}" build --package cameo-onnxruntime ${cargo_arguments} ${CAMEO_CARGO_FLAGS}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/libcameo_onnxruntime.a" "${archive}"
  BYPRODUCTS "${archive}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  VERBATIM)

# Hosts copy the library and load it by its path, so it has an engine of its own, without tract.
set(engine "${rust_archive}")
if(CAMEO_TRACT)
  set(engine "${CMAKE_CURRENT_BINARY_DIR}/libcameo_lean_rust.a")
  add_custom_target(cameo_lean_cargo
    COMMAND "${CMAKE_COMMAND}" -E env ${cargo_environment}
      "${CAMEO_CARGO}" build --package cameo --lib --no-default-features ${cargo_arguments} ${CAMEO_CARGO_FLAGS}
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_output}/libcameo.a" "${engine}"
    BYPRODUCTS "${engine}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    VERBATIM)
  add_dependencies(cameo_lean_cargo cameo_onnxruntime_cargo)
endif()

add_library(cameo_onnxruntime SHARED)
if(CAMEO_TRACT)
  add_dependencies(cameo_onnxruntime cameo_lean_cargo)
else()
  add_dependencies(cameo_onnxruntime cameo_onnxruntime_cargo cameo_cargo)
endif()
target_compile_options(cameo_onnxruntime PRIVATE ${CAMEO_WARNINGS})
if(WIN32)
  target_sources(cameo_onnxruntime PRIVATE windows/exports.c)
  set_target_properties(cameo_onnxruntime PROPERTIES OUTPUT_NAME onnxruntime PREFIX ""
    RUNTIME_OUTPUT_DIRECTORY "${out}" ARCHIVE_OUTPUT_DIRECTORY "${out}")
  cameo_link_shared(cameo_onnxruntime "${archive}" "${CMAKE_CURRENT_SOURCE_DIR}/windows/exports.def")
else()
  include(elf/Library.cmake)
endif()
target_link_libraries(cameo_onnxruntime PRIVATE "${engine}" ${CAMEO_SYSTEM_LIBRARIES})
install(TARGETS cameo_onnxruntime DESTINATION "${destination}" COMPONENT onnxruntime)
