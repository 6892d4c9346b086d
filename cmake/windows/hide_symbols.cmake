# A script, which makes the parts of MinGW's libraries from Cargo's archive, in the current folder:
#   hidden.a  the archive, with a prefix on every symbol, so that none clashes with another Rust library's
#   front.c   the exports, which jump to their prefixed selves
# ELF's way does not serve: ld cannot link COFF objects with imports and thread-local data into one.
# Takes: archive, exports (a list), and the programs ar, nm, objcopy and objdump.

set(prefix cameo.)

function(run)
  execute_process(COMMAND ${ARGV} RESULT_VARIABLE status OUTPUT_VARIABLE output)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${ARGV0} failed: ${status}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

# The debugging information and the bitcode of Rust's standard library serve nothing here.
run("${CMAKE_COMMAND}" -E copy "${archive}" hidden.a)
run("${ar}" t hidden.a)
string(REGEX MATCHALL "[^\r\n]+\\.dwo" members "${output}")
list(JOIN members "\n" members)
file(WRITE hidden.options "${members}\n")
run("${ar}" dS hidden.a @hidden.options)
run("${objcopy}" --strip-debug --remove-section=.llvmbc --remove-section=.llvmcmd hidden.a)

# A line is a name, its type and its address. A name with a leading dot is the compiler's, to be merged.
run("${nm}" --portability --extern-only --defined-only hidden.a)
string(REGEX MATCHALL "\n[^. \r\n][^ \r\n]* [A-Z] " names "${output}")
set(symbols "${output}")
list(TRANSFORM names REPLACE "\n([^ ]+) . " "\\1 ${prefix}\\1")
list(REMOVE_DUPLICATES names)
list(JOIN names "\n" names)
file(WRITE hidden.names "${names}\n")
run("${objcopy}" --redefine-syms=hidden.names hidden.a)
run("${ar}" s hidden.a)

set(assembly "")
foreach(name IN LISTS exports)
  string(APPEND assembly "  \".globl ${name}; ${name}: jmp ${prefix}${name}\\n\"\n")
endforeach()
string(APPEND assembly "  \".section .rdata\\n\"\n")

# Nothing refers to the members in which tract registers its kernels, so a linker would leave them out.
run("${objdump}" --section-headers hidden.a)
string(REGEX MATCHALL "[^\r\n]+: +file format|\\.CRT\\$XCU" findings "${output}")
foreach(finding IN LISTS findings)
  if(finding MATCHES "(.+): +file format")
    set(member "${CMAKE_MATCH_1}")
  elseif(symbols MATCHES "\\[${member}\\]:\r?\n(\\.[^\n]*\n)*([^ \n]+) [A-Z] ")
    string(APPEND assembly "  \".quad \\\"${prefix}${CMAKE_MATCH_2}\\\"\\n\"\n")
  else()
    message(FATAL_ERROR "${member} has a constructor, but no symbol to link it by")
  endif()
endforeach()
file(WRITE front.c "__asm__(\".text\\n\"\n${assembly}  \".text\");\n")
