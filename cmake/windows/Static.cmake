# The target cameo_static, for MinGW: Cargo's archive with its symbols renamed, and an object that has the exports.

set(parts "${PROJECT_BINARY_DIR}/static")
set(script "${CMAKE_CURRENT_LIST_DIR}/hide_symbols.cmake")
file(MAKE_DIRECTORY "${parts}")
add_custom_command(OUTPUT "${parts}/front.c" "${parts}/hidden.a" DEPENDS cameo_cargo "${rust_archive}" "${script}"
  COMMAND "${CMAKE_COMMAND}" "-Darchive=${rust_archive}" "-Dexports=${exported_symbols}" "-Dar=${CMAKE_AR}"
    "-Dnm=${CMAKE_NM}" "-Dobjcopy=${CMAKE_OBJCOPY}" "-Dobjdump=${CMAKE_OBJDUMP}" -P "${script}"
  WORKING_DIRECTORY "${parts}" VERBATIM)

add_library(cameo_static STATIC "${parts}/front.c")
add_custom_command(TARGET cameo_static POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E copy "${parts}/hidden.a" $<TARGET_FILE:cameo_static>
  COMMAND "${CMAKE_AR}" rs $<TARGET_FILE:cameo_static> $<TARGET_OBJECTS:cameo_static>
  VERBATIM)
