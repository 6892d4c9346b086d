#!/usr/bin/env python3
"""Prints bindings/go/table.h: the types of cameo.h, and a function for each field of its table.

cgo cannot call through a pointer, and a program that loads Cameo at run time has no cameo.h.
"""

import re
from pathlib import Path

OPENING = """\
/* Generated from cameo.h by scripts/header. Do not edit.
 *
 * Each function calls the field of that name in cameo_go_table. Bytes are passed as `char *` and a
 * context as an integer, so that cgo does not search the memory around them for Go pointers.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
"""

TABLE = """\
/* NULL until a library is loaded; until then, every call that can fail gives cameo_go_not_loaded. */
extern const cameo_api *_Atomic cameo_go_table;
extern cameo_error *const cameo_go_not_loaded;
"""


def forwarder(result: str, name: str, parameters: str) -> str:
    names = [] if parameters == "void" else re.findall(r"(\w+)(?:,|$)", parameters)
    arguments = ", ".join("(void *)context" if name == "context" else name for name in names)
    parameters = re.sub(r"void \*(?=\w)", "char *", parameters.replace("void *context", "uintptr_t context"))
    call = f"cameo_go_table->{name}({arguments})"
    if result == "void ":
        body = call
    else:
        otherwise = "cameo_go_not_loaded" if result == "cameo_error *" else "0"
        body = f"return cameo_go_table ? {call} : {otherwise}"
    return f"static inline {result}cameo_{name}({parameters}) {{ {body}; }}"


def main() -> None:
    header = (Path(__file__).parent.parent / "include/cameo/cameo.h").read_text()
    header = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    constants = re.findall(r"^#define CAMEO_\w+ .+$", header, re.MULTILINE)
    types = [" ".join(text.split()) for text in re.findall(r"^typedef [^;]+;", header, re.MULTILINE)]
    table = re.findall(r"^struct cameo_api \{.*?\};", header, re.MULTILINE | re.DOTALL)[0]
    fields = re.findall(r"^ +(.+?)\(\*(\w+)\)\((.*)\);$", table.replace("struct ", ""), re.MULTILINE)
    functions = [forwarder(*field) for field in fields if field[1] != "get_api"]
    print(OPENING, *constants, "", *types, "", table, "", TABLE, *functions, sep="\n")


if __name__ == "__main__":
    main()
