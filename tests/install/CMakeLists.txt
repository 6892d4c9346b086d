if(CAMEO_STATIC AND CAMEO_TOOL AND TARGET cameo_static AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME installed_tree COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/tree.sh" "${PROJECT_BINARY_DIR}")
endif()
add_test(NAME configure_messages COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/messages.sh")
