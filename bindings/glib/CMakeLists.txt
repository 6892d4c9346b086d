# Everything that a program needs is left beside libcameo.so. A missing tool turns its part off.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(GIO QUIET IMPORTED_TARGET gio-2.0>=2.70)
endif()
find_program(GLIB_MKENUMS glib-mkenums)
if(NOT GIO_FOUND OR NOT GLIB_MKENUMS)
  message(STATUS "cameo-glib is off: the development files of GLib 2.70 or later were not found")
  return()
endif()

set(out "${PROJECT_BINARY_DIR}")
file(GLOB headers CONFIGURE_DEPENDS include/cameo-glib/*.h)
file(GLOB sources CONFIGURE_DEPENDS src/*.c)

set(enum_header "${CMAKE_CURRENT_BINARY_DIR}/include/cameo-glib/enum-types.h")
set(enum_source "${CMAKE_CURRENT_BINARY_DIR}/enum-types.c")
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/include/cameo-glib")
foreach(output "${enum_header}" "${enum_source}")
  get_filename_component(name "${output}" NAME)
  set(template "${CMAKE_CURRENT_SOURCE_DIR}/src/${name}.in")
  add_custom_command(OUTPUT "${output}" DEPENDS "${template}" ${headers} VERBATIM
    COMMAND "${GLIB_MKENUMS}" --identifier-prefix GCameo --symbol-prefix gcameo
      --template "${template}" --output "${output}" ${headers})
endforeach()

set(includes "${CMAKE_CURRENT_SOURCE_DIR}/include" "${CMAKE_CURRENT_BINARY_DIR}/include")
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map")
add_library(cameo_glib SHARED ${sources} "${enum_source}" "${enum_header}")
add_library(cameo::glib ALIAS cameo_glib)
set_target_properties(cameo_glib PROPERTIES
  OUTPUT_NAME cameo-glib SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${out}" LINK_DEPENDS "${exports}" C_STANDARD 11)
target_include_directories(cameo_glib PUBLIC ${includes})
target_compile_definitions(cameo_glib PRIVATE
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_70 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_70)
target_compile_options(cameo_glib PRIVATE ${CAMEO_WARNINGS})
target_link_libraries(cameo_glib PUBLIC cameo::cameo PkgConfig::GIO)
# nodelete: a registered type cannot be unloaded.
target_link_options(cameo_glib PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,defs" "LINKER:-z,nodelete")
configure_file(cameo-glib.pc.in "${out}/cameo-glib.pc" @ONLY)

# A program's own run path does not serve the libraries that its libraries need.
set_property(TARGET cameo_glib APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
install(TARGETS cameo_glib
  RUNTIME COMPONENT glib
  LIBRARY COMPONENT glib NAMELINK_COMPONENT glib-development
  ARCHIVE COMPONENT glib-development)
install(FILES ${headers} "${enum_header}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/cameo-glib" COMPONENT glib-development)
cameo_install_pkg_config(cameo-glib COMPONENT glib-development DESCRIPTION "Cameo as a GObject library"
  REQUIRES "cameo gio-2.0" LIBS -lcameo-glib)

pkg_check_modules(INTROSPECTION QUIET gobject-introspection-1.0)
find_program(G_IR_SCANNER g-ir-scanner)
find_program(G_IR_COMPILER g-ir-compiler)
if(NOT INTROSPECTION_FOUND OR NOT G_IR_SCANNER OR NOT G_IR_COMPILER)
  message(STATUS "Cameo-1.0.typelib and the Vala API are off: GObject Introspection was not found")
  return()
endif()

set(gir "${out}/Cameo-1.0.gir")
list(APPEND includes "${PROJECT_SOURCE_DIR}/include")
list(TRANSFORM includes PREPEND -I)
add_custom_command(OUTPUT "${gir}" DEPENDS cameo_glib ${headers} ${sources} VERBATIM COMMAND_EXPAND_LISTS
  COMMAND "${CMAKE_COMMAND}" -E env "CC=${CMAKE_C_COMPILER}" GI_SCANNER_DISABLE_CACHE=1
    "${G_IR_SCANNER}" --quiet --warn-all $<$<BOOL:${CAMEO_TESTS}>:--warn-error> --no-libtool
    --namespace=Cameo --nsversion=1.0 --identifier-prefix=GCameo --symbol-prefix=gcameo
    --include=Gio-2.0 --c-include=cameo-glib/cameo-glib.h --pkg-export=cameo-glib ${includes}
    --library=cameo-glib "--library-path=${out}" "--sources-top-dirs=${PROJECT_SOURCE_DIR}" "--output=${gir}"
    ${headers} "${enum_header}" ${sources})
add_custom_command(OUTPUT "${out}/Cameo-1.0.typelib" DEPENDS "${gir}" VERBATIM
  COMMAND "${G_IR_COMPILER}" "${gir}" --output "${out}/Cameo-1.0.typelib")
add_custom_target(cameo_typelib ALL DEPENDS "${out}/Cameo-1.0.typelib")
configure_file(python/gi/overrides/Cameo.py "${out}/python/gi/overrides/Cameo.py" COPYONLY)
install(FILES "${gir}" DESTINATION "${CMAKE_INSTALL_DATADIR}/gir-1.0" COMPONENT glib-development)
install(FILES "${out}/Cameo-1.0.typelib" DESTINATION "${CMAKE_INSTALL_LIBDIR}/girepository-1.0" COMPONENT glib)

set(CAMEO_INSTALL_PYTHONDIR "" CACHE STRING "Where gi/overrides/Cameo.py goes; if empty, Python is asked")
set(python_dir "${CAMEO_INSTALL_PYTHONDIR}")
if(NOT python_dir AND CAMEO_PYTHON)
  execute_process(COMMAND "${CAMEO_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/python/site_folder.py" "${CMAKE_INSTALL_PREFIX}"
    OUTPUT_VARIABLE python_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(python_dir)
  install(FILES python/gi/overrides/Cameo.py DESTINATION "${python_dir}/gi/overrides" COMPONENT glib)
else()
  message(STATUS "PyGObject's override is not installed: python3 was not found, nor CAMEO_INSTALL_PYTHONDIR given")
endif()

find_program(VAPIGEN vapigen)
if(VAPIGEN)
  file(GENERATE OUTPUT "${out}/cameo-glib.deps" CONTENT "gio-2.0\n")
  add_custom_command(OUTPUT "${out}/cameo-glib.vapi" DEPENDS "${gir}" Cameo-1.0.metadata VERBATIM
    COMMAND "${VAPIGEN}" --quiet --library cameo-glib --pkg gio-2.0 --metadatadir "${CMAKE_CURRENT_SOURCE_DIR}"
      --directory "${out}" "${gir}")
  add_custom_target(cameo_vapi ALL DEPENDS "${out}/cameo-glib.vapi")
  add_dependencies(cameo_vapi cameo_typelib)
  install(FILES "${out}/cameo-glib.vapi" "${out}/cameo-glib.deps"
    DESTINATION "${CMAKE_INSTALL_DATADIR}/vala/vapi" COMPONENT glib-development)
else()
  message(STATUS "cameo-glib.vapi is off: vapigen was not found")
endif()

if(CAMEO_TESTS)
  add_subdirectory(tests)
endif()
