add_menoh_library(menoh_checked)
target_link_libraries(menoh_checked PRIVATE cameo_checked)

add_library(menoh_test_support STATIC graphs.c ../src/wire.c)
target_include_directories(menoh_test_support PUBLIC ../src "${PROJECT_SOURCE_DIR}/tests/c")
target_compile_definitions(menoh_test_support PUBLIC "DIGITS=\"${PROJECT_SOURCE_DIR}/examples-c/digits.onnx\"")
target_link_libraries(menoh_test_support PUBLIC menoh_checked test_support m)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${tests})
  get_filename_component(name "${source}" NAME_WE)
  add_c_test(menoh_${name} "${source}" menoh_test_support)
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME menoh_linking COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/linking.sh" "${PROJECT_BINARY_DIR}" "${destination}")
endif()
