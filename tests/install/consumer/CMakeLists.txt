# A user's project. It takes Cameo from the git repository CAMEO_URL, or else as installed.
cmake_minimum_required(VERSION 3.16)
project(consumer C)

if(CAMEO_URL)
  include(FetchContent)
  FetchContent_Declare(cameo GIT_REPOSITORY "${CAMEO_URL}" GIT_TAG "${CAMEO_COMMIT}")
  FetchContent_MakeAvailable(cameo)
else()
  find_package(cameo 1.0 REQUIRED)
endif()

add_executable(first_shared first.c)
target_link_libraries(first_shared PRIVATE cameo::cameo)
add_executable(first_static first.c)
target_link_libraries(first_static PRIVATE cameo::static)
