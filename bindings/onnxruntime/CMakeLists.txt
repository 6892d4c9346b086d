# The library stands in a folder of its own, built or installed, so that it never shadows ONNX Runtime's.

if(WIN32 OR APPLE)
  message(STATUS "libcameo-onnxruntime is off: it is made only where objects are ELF")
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

# Release 1.N has version N of the API. One release more is listed than is served, since a program may be linked
# against a newer library than its header is.
file(STRINGS src/lib.rs version_line REGEX "^const VERSION")
string(REGEX MATCH "1\\.([0-9]+)\\.0" own_release "${version_line}")
math(EXPR last_minor "${CMAKE_MATCH_1} + 1")
set(exports "")
set(versions "")
foreach(minor RANGE ${last_minor})
  foreach(patch RANGE 5)
    set(release 1.${minor}.${patch})
    set(binding @)
    set(hidden "")
    if(release STREQUAL own_release)
      set(binding @@)
      set(hidden " local: *;")
    endif()
    string(APPEND exports "EXPORT(${minor}_${patch}, \"${binding}VERS_${release}\")\n")
    string(APPEND versions
      "VERS_${release} { global: OrtGetApiBase; OrtSessionOptionsAppendExecutionProvider_CPU;${hidden} };\n")
  endforeach()
endforeach()
configure_file(exports.c.in exports.c @ONLY)
file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/exports.map" CONTENT "${versions}")

add_library(cameo_onnxruntime SHARED "${CMAKE_CURRENT_BINARY_DIR}/exports.c")
add_dependencies(cameo_onnxruntime cameo_onnxruntime_cargo)
# One run path serves built and installed: CMake would pad the first with empty entries, which mean the current directory.
set_target_properties(cameo_onnxruntime PROPERTIES OUTPUT_NAME cameo-onnxruntime NO_SONAME ON
  LIBRARY_OUTPUT_DIRECTORY "${out}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/..;$ORIGIN/../..")
# Link-time optimization drops `.symver`.
target_compile_options(cameo_onnxruntime PRIVATE ${CAMEO_WARNINGS} -fno-lto)
cameo_link_shared(cameo_onnxruntime "${archive}" "${CMAKE_CURRENT_BINARY_DIR}/exports.map")
target_link_libraries(cameo_onnxruntime PRIVATE cameo::cameo)
# With ONNX Runtime's SONAME, LD_PRELOAD switches even a program whose DT_RPATH names the original.
target_link_options(cameo_onnxruntime PRIVATE LINKER:-soname,libonnxruntime.so.1)
install(TARGETS cameo_onnxruntime LIBRARY DESTINATION "${destination}" COMPONENT onnxruntime)

# The names that programs ask for. Until 1.19, the SONAME had the whole version.
set(names 1.14.0 1.14.1 1.15.0 1.15.1 1.16.0 1.16.1 1.16.2 1.16.3 1.17.0 1.17.1 1.17.3 1.18.0 1.18.1 1)
list(TRANSFORM names PREPEND libonnxruntime.so.)
file(MAKE_DIRECTORY "${out}")
foreach(name ${names} libonnxruntime.so)
  file(CREATE_LINK libcameo-onnxruntime.so "${out}/${name}" SYMBOLIC)
  install(FILES "${out}/${name}" DESTINATION "${destination}" COMPONENT onnxruntime)
endforeach()
