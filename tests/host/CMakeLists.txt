# What the library does to the process around it. The sanitizers would answer for it there: they
# handle signals, start threads, and keep freed memory.
add_library(host_support STATIC host.c ../c/support.c ../c/graph.c ../c/system/linux.c)
target_include_directories(host_support PUBLIC ../c)
target_compile_definitions(host_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}" HAS_TRACT=$<BOOL:${CAMEO_TRACT}>
  INTERFACE _GNU_SOURCE)
target_compile_options(host_support PUBLIC ${CAMEO_WARNINGS} -g)
target_link_libraries(host_support PUBLIC cameo::cameo Threads::Threads ${CMAKE_DL_LIBS} m)

function(add_host_test name)
  add_test(NAME host_${name} COMMAND host_${name} ${ARGN})
  # A test that passes prints nothing, and nor may the library.
  set_tests_properties(host_${name} PROPERTIES FAIL_REGULAR_EXPRESSION "." TIMEOUT 300)
endfunction()

foreach(name environment exit cgroup floats fork memory quota workers)
  add_executable(host_${name} test_${name}.c)
  target_link_libraries(host_${name} PRIVATE host_support)
  add_host_test(${name})
endforeach()

add_executable(host_reload test_reload.c)
add_dependencies(host_reload cameo_shared)
target_include_directories(host_reload PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_compile_options(host_reload PRIVATE ${CAMEO_WARNINGS})
target_link_libraries(host_reload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_host_test(reload $<TARGET_FILE:cameo_shared> "${PROJECT_SOURCE_DIR}/examples-c/digits.onnx")

add_test(NAME host_imports COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/imports.sh" $<TARGET_FILE:cameo_shared>)
