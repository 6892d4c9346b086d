# The target cameo_static, for MinGW, made of what Parts.cmake gives.

add_library(cameo_static STATIC "${parts}/front.c")
add_dependencies(cameo_static cameo_parts)
add_custom_command(TARGET cameo_static POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E copy "${parts}/hidden.a" $<TARGET_FILE:cameo_static>
  COMMAND "${CMAKE_AR}" rs $<TARGET_FILE:cameo_static> $<TARGET_OBJECTS:cameo_static>
  VERBATIM)
