# The library cameo::cameo. It is linked here from Cargo's archive: that is the dependable way to a
# SONAME and to versioned symbols.

set(CAMEO_SOVERSION 1)

file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/empty.c" CONTENT "typedef int cameo_has_no_c;\n")
add_library(cameo_shared SHARED "${PROJECT_BINARY_DIR}/empty.c")
add_library(cameo::cameo ALIAS cameo_shared)
add_dependencies(cameo_shared cameo_cargo)
set_target_properties(cameo_shared PROPERTIES OUTPUT_NAME cameo SOVERSION ${CAMEO_SOVERSION})
if(WIN32)
  set_target_properties(cameo_shared PROPERTIES PREFIX "")
endif()
target_include_directories(cameo_shared PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
cameo_link_shared(cameo_shared "${rust_archive}" "${exports_file}")
