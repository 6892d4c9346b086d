# Installs the command-line tool, as the component tool, with the man pages and completions that it writes.

install(PROGRAMS "${cameo_tool}" TYPE BIN COMPONENT tool)

if(CMAKE_CROSSCOMPILING)
  message(STATUS "The man pages and shell completions are off: the tool writes them, and is built for another machine")
  return()
endif()

set(out "${PROJECT_BINARY_DIR}/for-install")
set(shells bash zsh fish)
set(completions bash-completion/completions/cameo zsh/site-functions/_cameo fish/vendor_completions.d/cameo.fish)
set(outputs "${out}/man1/cameo.1")
set(commands COMMAND "${cameo_tool}" man-pages "${out}/man1")
foreach(shell IN LISTS shells)
  list(POP_FRONT completions path)
  get_filename_component(folder "${path}" DIRECTORY)
  get_filename_component(name "${path}" NAME)
  list(APPEND outputs "${out}/${name}")
  list(APPEND commands COMMAND "${cameo_tool}" completions ${shell} > "${out}/${name}")
  install(FILES "${out}/${name}" DESTINATION "${CMAKE_INSTALL_DATADIR}/${folder}" COMPONENT tool)
endforeach()
add_custom_command(OUTPUT ${outputs} ${commands} DEPENDS cameo_cargo "${cameo_tool}"
  COMMENT "Writing the man pages and shell completions" VERBATIM)
add_custom_target(cameo_manual ALL DEPENDS ${outputs})
install(DIRECTORY "${out}/man1" TYPE MAN COMPONENT tool)
