# What `cmake --install` takes of the libraries, in the components runtime and development.
# No installed file names the prefix, so the tree may be moved.

include(CMakePackageConfigHelpers)

# Installs `name`.pc. LIBS and PRIVATE are flags, which may refer to ${libdir}; REQUIRES are other packages.
function(cameo_install_pkg_config name)
  cmake_parse_arguments(PARSE_ARGV 1 pc "" "COMPONENT;DESCRIPTION;REQUIRES;LIBS;PRIVATE" "")
  file(RELATIVE_PATH pc_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
  string(REGEX REPLACE "/$" "" pc_prefix "${pc_prefix}")
  file(RELATIVE_PATH pc_libdir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  file(RELATIVE_PATH pc_includedir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  set(file "${PROJECT_BINARY_DIR}/for-install/${name}.pc")
  configure_file("${PROJECT_SOURCE_DIR}/cmake/installed.pc.in" "${file}" @ONLY)
  install(FILES "${file}" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT ${pc_COMPONENT})
endfunction()

set(libraries cameo_shared)
set(system_flags "")
if(CAMEO_STATIC AND TARGET cameo_static)
  list(APPEND libraries cameo_static)
  list(TRANSFORM CAMEO_SYSTEM_LIBRARIES PREPEND -l OUTPUT_VARIABLE system_flags)
  list(JOIN system_flags " " system_flags)
  # With `pkg-config --static cameo`, a linker still prefers the shared library unless all is static.
  cameo_install_pkg_config(cameo-static COMPONENT development DESCRIPTION "${PROJECT_DESCRIPTION}, linked statically"
    LIBS "-l:libcameo.a ${system_flags}")
endif()
cameo_install_pkg_config(cameo COMPONENT development DESCRIPTION "${PROJECT_DESCRIPTION}"
  LIBS -lcameo PRIVATE "${system_flags}")

install(TARGETS ${libraries} EXPORT cameo
  RUNTIME COMPONENT runtime
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  ARCHIVE COMPONENT development
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/cameo TYPE INCLUDE COMPONENT development)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/cameo")
set(version_file "${PROJECT_BINARY_DIR}/for-install/cameo-config-version.cmake")
write_basic_package_version_file("${version_file}" COMPATIBILITY AnyNewerVersion)
install(EXPORT cameo NAMESPACE cameo:: FILE cameo-targets.cmake DESTINATION "${package_dir}" COMPONENT development)
install(FILES cmake/cameo-config.cmake "${version_file}" DESTINATION "${package_dir}" COMPONENT development)
