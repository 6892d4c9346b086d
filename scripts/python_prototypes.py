#!/usr/bin/env python3
"""Prints bindings/python/cameo_onnx/_prototypes.py: the signatures of cameo.h, for ctypes."""

import re
from pathlib import Path

OPENING = """\
\"""Generated from cameo.h by scripts/header. Do not edit.\"""

from ctypes import c_char_p, c_float, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

API_VERSION = %s

# The type of each function's result, and then those of its parameters.
# fmt: off
PROTOTYPES: dict[str, list[Any]] = {"""


def ctype(declared: str) -> str:
    name = declared.removeprefix("const ").split()[0]
    if "*" in declared or name.endswith("_callback"):
        return "c_void_p"
    if name.startswith("cameo_"):  # a numbered kind, such as cameo_dtype
        return "c_int32"
    return {"void": "None", "size_t": "c_size_t"}.get(name, f"c_{name.removesuffix('_t')}")


def main() -> None:
    header = (Path(__file__).parent.parent / "include/cameo/cameo.h").read_text()
    print(OPENING % re.findall(r"#define CAMEO_API_VERSION (\d+)", header)[0])
    for result, name, parameters in re.findall(r"^ +(.+?)\(\*(\w+)\)\((.*)\);$", header, re.MULTILINE):
        types = [] if parameters == "void" else [ctype(parameter.strip()) for parameter in parameters.split(",")]
        print(f'    "{name}": [{", ".join(["c_char_p" if result == "const char *" else ctype(result), *types])}],')
    print("}")


if __name__ == "__main__":
    main()
