#!/usr/bin/env python3
"""Checks that the ABI has only grown since its baseline was recorded.

The ABI is a list of facts, one on each line, and every fact of the baseline must still hold.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BASELINE = ROOT / "tests/abi.txt"
OPENING = "# What programs may rely on. Recorded by `scripts/abi.py --record`. Do not edit.\n"

STRUCT = re.compile(r"(?:typedef )?struct (\w+) \{(.*?)\}[\w ]*;", re.DOTALL)
PARAMETER_NAME = re.compile(r"(?<=[\w*]) ?\b\w+(?=(\[\w*\])?(,|\)$))")


def declarations(code: str) -> list[str]:
    """Each statement, without what a compiled program cannot tell: layout, `struct` and the names of parameters."""
    statements = (" ".join(statement.split()) for statement in re.sub(r"\bstruct ", "", code).split(";"))
    return [PARAMETER_NAME.sub("", statement) for statement in statements if statement]


def constants(header: str) -> Iterator[str]:
    for name, value in re.findall(r"^#define (CAMEO_\w+) (.+)$", header, re.MULTILINE):
        if name == "CAMEO_API_VERSION":
            yield from (f"table version {version}" for version in range(1, int(value) + 1))
        elif not name.startswith("CAMEO_VERSION"):
            yield f"constant {name} {value}"


def header_facts(header: str) -> Iterator[str]:
    header = re.sub(r"/\*.*?\*/|//[^\n]*", "", header, flags=re.DOTALL)
    yield from constants(header)
    code = re.sub(r"^#ifdef __cplusplus$.*?^#endif|^#[^\n]*", "", header, flags=re.DOTALL | re.MULTILINE)
    yield from (f"declaration {declaration}" for declaration in declarations(STRUCT.sub("", code)))
    for name, fields in STRUCT.findall(code):
        yield from (f"field {name}[{index}] {field}" for index, field in enumerate(declarations(fields)))


def exports(library: Path) -> Iterator[str]:
    """Each function, with its version."""
    command = ["nm", "--dynamic", "--defined-only", "--with-symbol-versions", str(library)]
    symbols = re.findall(r" T (\S+)", subprocess.check_output(command, text=True))
    yield from (f"export {symbol.replace('@@', '@')}" for symbol in sorted(symbols))


def facts(header: Path, library: Path) -> list[str]:
    return [*header_facts(header.read_text()), *exports(library)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--header", type=Path, default=ROOT / "include/cameo/cameo.h")
    parser.add_argument("--library", type=Path, default=ROOT / "build/libcameo.so")
    parser.add_argument("--record", action="store_true", help="make today's ABI the baseline")
    arguments = parser.parse_args()
    if not arguments.library.is_file():
        sys.exit(f"error: there is no {arguments.library}: build it first")

    found = facts(arguments.header, arguments.library)
    if arguments.record:
        BASELINE.write_text(OPENING + "".join(f"{fact}\n" for fact in found))
        return
    promised = BASELINE.read_text().splitlines()[1:]
    if broken := [fact for fact in promised if fact not in found]:
        sys.exit("\n  ".join(["error: the ABI may only grow, but these no longer hold:", *broken]))
    print(f"The baseline's {len(promised)} facts hold, and {len(found) - len(promised)} are new.")


if __name__ == "__main__":
    main()
