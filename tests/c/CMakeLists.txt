enable_language(CXX)

if(WIN32 OR CMAKE_CROSSCOMPILING)
  # MinGW has no sanitizer's runtime, and under qemu it finds no leaks. Traps need none.
  set(sanitizers -fsanitize=undefined -fsanitize-undefined-trap-on-error)
else()
  # The library's allocations go through the sanitizer's malloc, so its leaks are found too.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
endif()
add_library(cameo_checked INTERFACE)
target_compile_options(cameo_checked INTERFACE ${CAMEO_WARNINGS} -g ${sanitizers})
target_link_libraries(cameo_checked INTERFACE cameo::cameo Threads::Threads ${sanitizers})

# The environment of the tests that are scripts.
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
set(CAMEO_TEST_TOOLS "CC=${CMAKE_C_COMPILER}" "OBJDUMP=${CMAKE_OBJDUMP}" "EMULATOR=${emulator}")
set(CAMEO_TEST_TOOLS "${CAMEO_TEST_TOOLS}" PARENT_SCOPE)

string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
add_library(test_support STATIC support.c graph.c system/${system}.c)
target_compile_definitions(test_support
  PUBLIC HAS_TRACT=$<BOOL:${CAMEO_TRACT}> PRIVATE $<$<BOOL:${CMAKE_CROSSCOMPILING}>:EMULATED>)
target_link_libraries(test_support PUBLIC cameo_checked)

function(add_c_test name source support)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE ${support})
  add_test(NAME ${name} COMMAND ${name})
  # A test that passes prints nothing, and nor may the library.
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "." TIMEOUT 300
    ENVIRONMENT "ASAN_OPTIONS=detect_leaks=1:allocator_may_return_null=1")
endfunction()

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  get_filename_component(name "${source}" NAME_WE)
  add_c_test(${name} "${source}" test_support)
endforeach()
target_sources(test_allocations PRIVATE system/${system}_allocations.c)

file(GENERATE OUTPUT header.c CONTENT "#include <cameo/cameo.h>\nint main(void) { return !cameo_get_api(1); }\n")
file(GENERATE OUTPUT header.cpp CONTENT "#include <cameo/cameo.h>\nint main() { return !cameo_get_api(1); }\n")
foreach(language c cpp)
  add_executable(header_as_${language} "${CMAKE_CURRENT_BINARY_DIR}/header.${language}")
  set_target_properties(header_as_${language} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 11 CXX_EXTENSIONS OFF)
  target_compile_options(header_as_${language} PRIVATE ${CAMEO_WARNINGS})
  target_link_libraries(header_as_${language} PRIVATE cameo::cameo)
  add_test(NAME header_as_${language} COMMAND header_as_${language})
endforeach()

if(WIN32)
  add_subdirectory(../windows windows)
else()
  add_test(NAME linking COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/linking.sh" "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")
  set_tests_properties(linking PROPERTIES ENVIRONMENT "${CAMEO_TEST_TOOLS}")
endif()
