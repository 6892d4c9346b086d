# Reads what the libraries export from the table of functions in src/capi/api.rs. Sets:
#   exported_symbols  the names
#   exports_file      the same, as this platform's linker takes them
# On ELF, the functions after a line `// Version N` have the symbol version CAMEO_N.

set(table_file "${PROJECT_SOURCE_DIR}/src/capi/api.rs")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table_file}")
file(STRINGS "${table_file}" table REGEX "^ +(// Version [0-9]+|[a-z0-9_]+::cameo_[a-z0-9_]+,)$")

set(exported_symbols "")
set(version_script "")
foreach(line IN LISTS table)
  if(line MATCHES "Version ([0-9]+)")
    if(version_script)
      string(APPEND version_script "};\n")
    endif()
    string(APPEND version_script "CAMEO_${CMAKE_MATCH_1} {\n  global:\n")
  elseif(line MATCHES "::(.+),")
    list(APPEND exported_symbols ${CMAKE_MATCH_1})
    string(APPEND version_script "    ${CMAKE_MATCH_1};\n")
  endif()
endforeach()

if(WIN32)
  set(exports_file "${PROJECT_BINARY_DIR}/exports.def")
  set(exports ${exported_symbols})
  if(rust_target STREQUAL x86_64-pc-windows-gnu)
    # By the names that windows/hide_symbols.cmake gives them, so that their addresses are those in the table.
    list(TRANSFORM exports REPLACE "(.+)" "\\1 = \"cameo.\\1\"")
  endif()
  string(JOIN "\n  " exports EXPORTS ${exports})
elseif(APPLE)
  set(exports_file "${PROJECT_BINARY_DIR}/exports.list")
  list(TRANSFORM exported_symbols PREPEND _ OUTPUT_VARIABLE exports)
  list(JOIN exports "\n" exports)
else()
  set(exports_file "${PROJECT_BINARY_DIR}/exports.map")
  set(exports "${version_script}  local: *;\n};")
endif()
file(GENERATE OUTPUT "${exports_file}" CONTENT "${exports}\n")
