# The target cameo_parts, of which MinGW's libraries are made: in the folder `parts`, Cargo's archive with its symbols
# renamed, and a source that has the exports.

set(parts "${PROJECT_BINARY_DIR}/static")
set(script "${CMAKE_CURRENT_LIST_DIR}/hide_symbols.cmake")
file(MAKE_DIRECTORY "${parts}")
add_custom_command(OUTPUT "${parts}/front.c" "${parts}/hidden.a" DEPENDS cameo_cargo "${rust_archive}" "${script}"
  COMMAND "${CMAKE_COMMAND}" "-Darchive=${rust_archive}" "-Dexports=${exported_symbols}" "-Dar=${CMAKE_AR}"
    "-Dnm=${CMAKE_NM}" "-Dobjcopy=${CMAKE_OBJCOPY}" "-Dobjdump=${CMAKE_OBJDUMP}" -P "${script}"
  WORKING_DIRECTORY "${parts}" VERBATIM)
add_custom_target(cameo_parts DEPENDS "${parts}/front.c" "${parts}/hidden.a")
