#!/usr/bin/env python3
"""Prints bindings/onnxruntime/src/engine/raw.rs: Rust's declarations of what that crate uses of cameo.h."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
OPENING = """\
//! Generated from cameo.h by scripts/header. Do not edit.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};
"""
PRIMITIVES = {
    "char": "c_char",
    "void": "c_void",
    "size_t": "usize",
    "int32_t": "i32",
    "int64_t": "i64",
    "uint64_t": "u64",
}


def rust_type(c_type: str) -> str:
    """Each `*` points at all that stands to its left."""
    base, *pointers = c_type.split("*")
    name = base.split()[-1]
    result, is_const = PRIMITIVES.get(name, name), "const" in base.split()
    for qualifier in pointers:
        result, is_const = f"*{'const' if is_const else 'mut'} {result}", "const" in qualifier
    return result


def signature(result: str, parameters: str) -> str:
    named = re.findall(r"\s*([^,]+?)(\w+)(?:,|$)", "" if parameters == "void" else parameters)
    listed = ", ".join(f"{name}: {rust_type(c_type)}" for c_type, name in named)
    return f"({listed})" + ("" if result.strip() == "void" else f" -> {rust_type(result)}")


def names_in(text: str) -> set[str]:
    return set(re.findall(r"\b(?:cameo|CAMEO)_\w+", text))


def main() -> None:
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "include/cameo/cameo.h").read_text(), flags=re.DOTALL)
    sources = (ROOT / "bindings/onnxruntime/src").rglob("*.rs")
    used = names_in("".join(source.read_text() for source in sources if source.name != "raw.rs"))

    def declare(pattern: str) -> list[tuple[str, ...]]:
        """The groups of each match whose `name` is used."""
        return [found.groups() for found in re.finditer(pattern, header, re.MULTILINE) if found["name"] in used]

    functions = [
        f"    pub fn {name}{signature(result, parameters)};"
        for result, name, parameters in declare(r"^(\w[\w ]* \*?)(?P<name>cameo_\w+)\(([^;]*)\);")
    ]
    used |= names_in("".join(functions))
    constants = [f"pub const {name}: i32 = {value};" for name, value in declare(r"^#define (?P<name>\w+) (\d+)$")]
    numbers = [f"pub type {name} = {rust_type(base)};" for base, name in declare(r"^typedef (\w+) (?P<name>\w+);")]
    callbacks = [
        f'pub type {name} = Option<unsafe extern "C" fn{signature(result, parameters)}>;'
        for result, name, parameters in declare(r"^typedef ([\w *]+)\(\*(?P<name>\w+)\)\(([^;]*)\);")
    ]
    handles = [f"#[repr(C)] pub struct {name}([u8; 0]);" for (name,) in declare(r"^typedef struct \w+ (?P<name>\w+);")]
    print(OPENING, *constants, "", *numbers, *callbacks, "", *handles, "", sep="\n")
    print('unsafe extern "C" {', *functions, "}", sep="\n")


if __name__ == "__main__":
    main()
