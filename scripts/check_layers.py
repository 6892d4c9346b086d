#!/usr/bin/env python3
"""Fails if a module under src/ imports one that src/lib.rs declares above it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"


def first_segments(code: str, root: str) -> Iterator[str]:
    """The name after each `root::`, and each name of a group there."""
    for found in re.finditer(rf"(?<![\w:]){root}::(?:(\w+)|\{{([^;]*))", code):
        yield from re.findall(r"\w+", found[1] or found[2])


def violations(source: Path) -> Iterator[str]:
    root = (source / "lib.rs").read_text()
    layers: list[str] = re.findall(r"^mod (\w+);", root, re.MULTILINE)
    # What the crate exports counts as its module.
    owners = {layer: layer for layer in layers}
    for layer, names in re.findall(r"^pub use (\w+)::([^;]*);", root, re.MULTILINE):
        owners |= dict.fromkeys(re.findall(r"\w+", names), layer)
    for path in sorted(source.rglob("*.rs")):
        parts = [part for part in path.relative_to(source).with_suffix("").parts if part != "mod"]
        if parts[0] not in layers:
            continue
        code = re.sub(r"//.*", "", path.read_text()).split("#[cfg(test)]\nmod tests {")[0]
        for name in first_segments(code, f"(?:crate|{'::'.join(['super'] * len(parts))})"):
            if name in owners and layers.index(owners[name]) < layers.index(parts[0]):
                yield f"{path.relative_to(source.parent)} uses {name}, which is above {parts[0]}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(SOURCE)) or 0)
