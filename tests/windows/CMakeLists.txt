add_executable(test_unloading test_unloading.c)
add_dependencies(test_unloading cameo_shared)
target_compile_options(test_unloading PRIVATE ${CAMEO_WARNINGS})
add_test(NAME test_unloading COMMAND test_unloading)

add_test(NAME linking COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/linking.sh" "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")
set_tests_properties(linking PROPERTIES ENVIRONMENT "${CAMEO_TEST_TOOLS}")

# It runs tract, whose kernels a static link could leave out.
add_executable(test_static ../c/test_model_data.c ../c/support.c ../c/graph.c ../c/system/windows.c)
target_compile_definitions(test_static PRIVATE HAS_TRACT=$<BOOL:${CAMEO_TRACT}>)
target_link_libraries(test_static PRIVATE cameo::static)
add_test(NAME test_static COMMAND test_static)

# The manifest makes the examples' arguments UTF-8.
set(model "${CMAKE_CURRENT_BINARY_DIR}/é камея 模型/digits.onnx")
configure_file("${PROJECT_SOURCE_DIR}/examples-c/digits.onnx" "${model}" COPYONLY)
add_test(NAME utf8_arguments COMMAND example_first "${model}")
