set(examples "${CMAKE_CURRENT_SOURCE_DIR}/../examples")
set(digits "${PROJECT_SOURCE_DIR}/examples-c/digits.onnx")
set(environment G_DEBUG=fatal-warnings PYTHONDONTWRITEBYTECODE=1 "GI_TYPELIB_PATH=${out}" "LD_LIBRARY_PATH=${out}"
  "PKG_CONFIG_PATH=${out}" "PYTHONPATH=${out}/python" "CAMEO_GIR=${gir}")

# The arguments after the name are the command. EXPECT gives what it must print.
function(add_glib_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" EXPECT "")
  add_test(NAME glib_${name} COMMAND ${test_UNPARSED_ARGUMENTS})
  set_tests_properties(glib_${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)
  if(test_EXPECT)
    set_tests_properties(glib_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${test_EXPECT}")
  endif()
endfunction()

# A distribution's PyGObject serves only its own Python, whatever comes first on the PATH.
find_program(CAMEO_GI_PYTHON python3 HINTS /usr/bin DOC "A Python with PyGObject, NumPy and pytest")
execute_process(COMMAND "${CAMEO_GI_PYTHON}" -c "import gi, numpy, pytest" RESULT_VARIABLE missing ERROR_QUIET)
if(missing)
  message(WARNING "cameo-glib's Python tests are off: ${CAMEO_GI_PYTHON} lacks PyGObject, NumPy or pytest")
else()
  add_glib_test(python "${CAMEO_GI_PYTHON}" -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}")
  add_glib_test(example_python "${CAMEO_GI_PYTHON}" "${examples}/classify.py" "${digits}"
    EXPECT "^class 1: [.0-9]+\nclass 7: [.0-9]+\n$")
endif()

find_program(GJS gjs)
if(GJS)
  add_glib_test(gjs "${GJS}" -m "${CMAKE_CURRENT_SOURCE_DIR}/test.js" "${digits}"
    "${CMAKE_CURRENT_SOURCE_DIR}/tokenizer.json")
  add_glib_test(example_gjs "${GJS}" -m "${examples}/classify.js" "${digits}"
    "${PROJECT_SOURCE_DIR}/examples-c/digit.pgm" EXPECT "^class 7: [.0-9]+\n$")
  add_glib_test(example_chat sh -c "printf 'a\\nb\\n' | \"$@\"" sh "${GJS}" -m "${examples}/chat.js"
    "${PROJECT_SOURCE_DIR}/tests/folders/chat" EXPECT "^Hi, é!\nHi, é!\n$")
else()
  message(WARNING "cameo-glib's JavaScript tests are off: gjs was not found")
endif()

find_program(VALAC valac)
if(VAPIGEN AND VALAC)
  # Through pkg-config, as a user would. The C that Vala writes is not free of warnings.
  add_glib_test(example_vala sh -c
    "\"$0\" --fatal-warnings --vapidir \"$1\" --pkg cameo-glib -X -w -o classify \"$2\" && ./classify \"$3\""
    "${VALAC}" "${out}" "${examples}/classify.vala" "${digits}" EXPECT "^class 1: [.0-9]+\n$")
else()
  message(WARNING "cameo-glib's Vala test is off: valac was not found")
endif()
