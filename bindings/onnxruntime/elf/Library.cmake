# What cameo_onnxruntime needs on ELF: symbol versions, a SONAME, links by every name, and the library of `cameo exec`.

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
configure_file(elf/exports.c.in exports.c @ONLY)
file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/exports.map" CONTENT "${versions}")

target_sources(cameo_onnxruntime PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/exports.c")
set_target_properties(cameo_onnxruntime PROPERTIES OUTPUT_NAME cameo-onnxruntime NO_SONAME ON
  LIBRARY_OUTPUT_DIRECTORY "${out}")
# Link-time optimization drops `.symver`.
target_compile_options(cameo_onnxruntime PRIVATE -fno-lto)
cameo_link_shared(cameo_onnxruntime "${archive}" "${CMAKE_CURRENT_BINARY_DIR}/exports.map")
# With ONNX Runtime's SONAME, LD_PRELOAD switches even a program whose DT_RPATH names the original.
target_link_options(cameo_onnxruntime PRIVATE LINKER:-soname,libonnxruntime.so.1)

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h CAMEO_HAS_GLIBC)
if(CAMEO_HAS_GLIBC)
  add_library(cameo_exec MODULE elf/audit.c)
  set_target_properties(cameo_exec PROPERTIES OUTPUT_NAME cameo-exec LIBRARY_OUTPUT_DIRECTORY "${out}")
  target_compile_options(cameo_exec PRIVATE ${CAMEO_WARNINGS})
  install(TARGETS cameo_exec LIBRARY DESTINATION "${destination}" COMPONENT onnxruntime)
endif()

# The names that programs ask for. Until 1.19, the SONAME had the whole version.
set(names 1.14.0 1.14.1 1.15.0 1.15.1 1.16.0 1.16.1 1.16.2 1.16.3 1.17.0 1.17.1 1.17.3 1.18.0 1.18.1 1)
list(TRANSFORM names PREPEND libonnxruntime.so.)
file(MAKE_DIRECTORY "${out}")
foreach(name ${names} libonnxruntime.so)
  file(CREATE_LINK libcameo-onnxruntime.so "${out}/${name}" SYMBOLIC)
  install(FILES "${out}/${name}" DESTINATION "${destination}" COMPONENT onnxruntime)
endforeach()
