# Installs Cameo's licences, and those of all that this build links, with the component runtime.

# CMAKE_INSTALL_DOCDIR is named after the first project that asks for it.
if(top_level)
  set(destination DESTINATION "${CMAKE_INSTALL_DOCDIR}" COMPONENT runtime)
else()
  set(destination DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/cameo" COMPONENT runtime)
endif()
install(FILES LICENSE-APACHE LICENSE-MIT ${destination})

find_program(CAMEO_PYTHON python3 HINTS /usr/bin NO_CMAKE_FIND_ROOT_PATH DOC "The system's Python")
if(NOT CAMEO_PYTHON)
  message(STATUS "THIRD-PARTY-LICENSES is off: python3 was not found")
  return()
endif()

set(script "${PROJECT_SOURCE_DIR}/scripts/licenses.py")
set(licenses "${PROJECT_BINARY_DIR}/for-install/THIRD-PARTY-LICENSES")
add_custom_command(OUTPUT "${licenses}" DEPENDS "${script}" Cargo.lock Cargo.toml cameo_cargo
  COMMAND "${CMAKE_COMMAND}" -E env "CARGO=${CAMEO_CARGO}" "RUSTC=${CAMEO_RUSTC}"
    "${CAMEO_PYTHON}" "${script}" "${licenses}" --target "${rust_target}" ${cargo_features}
  VERBATIM)
add_custom_target(cameo_licenses ALL DEPENDS "${licenses}")
install(FILES "${licenses}" ${destination})
