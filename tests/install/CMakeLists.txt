if(CAMEO_STATIC AND TARGET cameo_static AND CMAKE_CROSSCOMPILING)
  add_test(NAME installed_tree COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/cross.sh"
    "${PROJECT_BINARY_DIR}" "${CMAKE_TOOLCHAIN_FILE}" "${rust_target}")
  set_tests_properties(installed_tree PROPERTIES ENVIRONMENT "${CAMEO_TEST_TOOLS}")
elseif(CAMEO_STATIC AND CAMEO_TOOL AND TARGET cameo_static)
  add_test(NAME installed_tree COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tree.sh" "${PROJECT_BINARY_DIR}")
endif()
add_test(NAME configure_messages COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/messages.sh")
