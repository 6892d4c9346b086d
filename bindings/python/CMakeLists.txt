# The package cameo_onnx: in python/ of the build folder, and as the component python, which is the wheel.

if(CMAKE_VERSION VERSION_LESS 3.18)
  message(FATAL_ERROR "The Python package needs CMake 3.18 or later")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

set(package "${PROJECT_BINARY_DIR}/python/cameo_onnx")

# The engine. Unlike libcameo it holds the tool too, and has a plain name, since a wheel cannot hold links.
add_library(cameo_python_engine MODULE "${PROJECT_BINARY_DIR}/empty.c")
add_dependencies(cameo_python_engine cameo_cargo)
set_target_properties(cameo_python_engine PROPERTIES PREFIX "" OUTPUT_NAME libcameo SUFFIX .so)
cameo_link_shared(cameo_python_engine "${rust_archive}" "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

add_library(cameo_python_native MODULE native.c)
set_target_properties(cameo_python_native PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so)
target_compile_options(cameo_python_native PRIVATE ${CAMEO_WARNINGS} -Wno-pedantic -O2)
target_include_directories(cameo_python_native PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_include_directories(cameo_python_native SYSTEM PRIVATE ${Python_INCLUDE_DIRS})

set_target_properties(cameo_python_engine cameo_python_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
add_custom_target(cameo_python ALL
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${CMAKE_CURRENT_SOURCE_DIR}/cameo_onnx" "${package}" VERBATIM)
add_dependencies(cameo_python cameo_python_engine cameo_python_native)

set(in_wheel DESTINATION cameo_onnx COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS cameo_python_engine cameo_python_native LIBRARY ${in_wheel})
if(TARGET cameo_licenses)
  add_dependencies(cameo_python cameo_licenses)
  install(FILES "${licenses}" ${in_wheel})
endif()
