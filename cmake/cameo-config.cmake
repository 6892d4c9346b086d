# Defines cameo::cameo, and cameo::static if that was installed.
include("${CMAKE_CURRENT_LIST_DIR}/cameo-targets.cmake")
