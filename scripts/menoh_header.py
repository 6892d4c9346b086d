#!/usr/bin/env python3
"""Prints menoh.h: its template, with each function that has a comment of two stars in bindings/menoh/src."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "bindings/menoh/src"
# In the order in which a program meets them.
FILES = ["error", "dtype", "onnx-file", "model-data", "profile-table", "model-builder", "model"]
FUNCTION = re.compile(r"^(/\*\*.*?)(?:\n \* @deprecated (\w+))? \*/\n(.*?) \{$", re.DOTALL | re.MULTILINE)


def declare(comment: str, successor: str, signature: str) -> str:
    warning = f'MENOH_DEPRECATED_ATTRIBUTE("use {successor}")\n' if successor else ""
    return f"{comment} */\n{warning}{signature};"


def main() -> None:
    functions = [declare(*found) for name in FILES for found in FUNCTION.findall((SOURCE / f"{name}.c").read_text())]
    print((SOURCE / "menoh.h.in").read_text().replace("@FUNCTIONS@", "\n\n".join(functions)), end="")


if __name__ == "__main__":
    main()
