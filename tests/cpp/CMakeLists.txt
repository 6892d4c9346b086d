enable_language(CXX)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# Apart from the rest, so that a definition which is not inline fails to link.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
foreach(standard 17 20)
  set(name test_cpp${standard})
  add_executable(${name} ${sources})
  # The tests are one unit, since most of the time goes to the standard library's headers.
  set_target_properties(${name} PROPERTIES CXX_STANDARD ${standard} UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(${name} PRIVATE "DIGITS=\"${PROJECT_SOURCE_DIR}/examples-c/digits.onnx\""
    "FOLDERS=\"${PROJECT_SOURCE_DIR}/tests/folders\"")
  target_compile_options(${name} PRIVATE -Wold-style-cast -Wsign-conversion -Wcast-qual -Wundef -g1)
  target_link_libraries(${name} PRIVATE cameo_checked)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "." TIMEOUT 300
    ENVIRONMENT "ASAN_OPTIONS=detect_leaks=1:detect_stack_use_after_return=1")
endforeach()

if(NOT WIN32)
  add_test(NAME cpp_is_whole COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/whole.sh" "${PROJECT_SOURCE_DIR}" $<TARGET_FILE:test_cpp17>)
endif()
