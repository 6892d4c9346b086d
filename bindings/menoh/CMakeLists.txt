# libmenoh.so and menoh.pc stand in a folder of their own, built or installed, so that they never shadow Menoh's.

if(WIN32 OR APPLE)
  message(STATUS "libmenoh is off: it is made only where objects are ELF")
  return()
endif()

set(out "${PROJECT_BINARY_DIR}/menoh")
set(destination "${CMAKE_INSTALL_LIBDIR}/cameo/menoh")
set(headers "${CMAKE_CURRENT_SOURCE_DIR}/include")
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map")
file(GLOB sources CONFIGURE_DEPENDS src/*.c)

# The tests make a second one, under the sanitizers.
function(add_menoh_library target)
  add_library(${target} SHARED ${sources})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}" C_STANDARD 11)
  target_include_directories(${target} PUBLIC "${headers}")
  target_compile_options(${target} PRIVATE ${CAMEO_WARNINGS})
  target_link_libraries(${target} PRIVATE cameo::cameo Threads::Threads)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
endfunction()

add_menoh_library(cameo_menoh)
add_library(cameo::menoh ALIAS cameo_menoh)
# Menoh's SONAME has no number. One run path serves both trees: to leave room for another, CMake would
# pad it with empty entries, which mean the current directory.
set_target_properties(cameo_menoh PROPERTIES OUTPUT_NAME menoh LIBRARY_OUTPUT_DIRECTORY "${out}"
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/..;$ORIGIN/../..")
target_link_options(cameo_menoh PRIVATE "LINKER:-z,defs")

file(STRINGS include/menoh/version.h version_line REGEX MENOH_VERSION_STRING)
string(REGEX MATCH "[0-9.]+" menoh_version "${version_line}")
function(write_menoh_pc file libdir includedir)
  string(REPLACE " " "\\ " libdir "${libdir}")
  string(REPLACE " " "\\ " includedir "${includedir}")
  configure_file(menoh.pc.in "${file}" @ONLY)
endfunction()
write_menoh_pc("${out}/menoh.pc" "${out}" "${headers}")
write_menoh_pc(menoh.pc [[${pcfiledir}]] [[${pcfiledir}/include]])

install(TARGETS cameo_menoh LIBRARY DESTINATION "${destination}" COMPONENT menoh)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/menoh.pc" DESTINATION "${destination}" COMPONENT menoh)
install(DIRECTORY "${headers}" DESTINATION "${destination}" COMPONENT menoh)

if(CAMEO_TESTS)
  add_subdirectory(tests)
endif()
