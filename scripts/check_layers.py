#!/usr/bin/env python3
"""Fails if a module under src/ imports one that src/lib.rs declares above it, or if modules of one folder import each
other in a cycle.

A name counts for the module that defines it, however it is re-exported. A mod.rs is its folder's interface: it may call
its modules and define what they share. In the folders of STRICT it is held to the rule like any other file.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STRICT = [ROOT / "kernels/src", ROOT / "src/optimize"]

Module = tuple[str, ...]
PATH = re.compile(r"(?<![\w:])(?:\w+::)+(?:\w+|\*|\{(?:[^{}]|\{[^{}]*\})*\})")
REEXPORT = re.compile(r"^pub(?:\([^)]*\))? use [^;]*;", re.MULTILINE)


def paths_in(code: str) -> Iterator[Module]:
    """Each path, with its groups such as `a::{b, c::d}` spelled out."""
    for found in PATH.findall(code):
        prefix, _, group = found.partition("{")
        for item in re.findall(r"\w+(?:::\w+)*(?:::\{[^}]*\})?", group) if group else [""]:
            whole = (prefix + item).removesuffix("::self")
            yield from paths_in(whole) if "{" in whole else [tuple(whole.split("::"))]


class Crate:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.code: dict[Module, str] = {}
        for path in sorted(folder.rglob("*.rs")):
            parts = path.relative_to(folder).with_suffix("").parts
            if not {"main", "tests", "testing"} & {*parts}:
                text = re.sub(r"//.*", "", path.read_text()).split("\nmod tests {")[0]
                self.code[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = text
        self.reexports = {module: [*paths_in(" ".join(REEXPORT.findall(code)))] for module, code in self.code.items()}

    def resolve(self, module: Module, path: Module) -> Module:
        """The module that defines what `path` names inside `module`."""
        for at, name in enumerate(path):
            if name in ("crate", "super"):
                module = module[:-1] if name == "super" else ()
            elif (*module, name) in self.code:
                module = (*module, name)
            else:
                source = next((source for source in self.reexports[module] if source[-1] == name), None)
                return self.resolve(module, source + path[at + 1 :]) if source else module
        return module

    def imports(self) -> Iterator[tuple[Module, Module]]:
        for module, code in self.code.items():
            yield from ((module, self.resolve(module, path)) for path in paths_in(REEXPORT.sub("", code)))

    def cycles(self) -> Iterator[str]:
        folders: dict[Module, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for user, used in self.imports():
            depth = next((at for at, pair in enumerate(zip(user, used, strict=False)) if pair[0] != pair[1]), None)
            depth = min(len(user), len(used)) if depth is None else depth
            a, b = ((*module, "mod.rs")[depth] for module in (user, used))
            is_strict = any(self.folder.joinpath(*user[:depth]).is_relative_to(folder) for folder in STRICT)
            if a != b and (is_strict or "mod.rs" not in (a, b)):
                folders[user[:depth]][a].add(b)
        for folder, graph in folders.items():
            try:
                TopologicalSorter(graph).prepare()
            except CycleError as error:
                yield f"a cycle in {self.folder.joinpath(*folder).relative_to(ROOT)}: {' <- '.join(error.args[1])}"

    def upward_imports(self) -> Iterator[str]:
        layers: list[str] = re.findall(r"^mod (\w+);", self.code[()], re.MULTILINE)
        for user, used in self.imports():
            if user and used and layers.index(used[0]) < layers.index(user[0]):
                yield f"{'::'.join(user)} uses {used[0]}, which is above {user[0]}"


if __name__ == "__main__":
    engine, kernels = Crate(ROOT / "src"), Crate(ROOT / "kernels/src")
    sys.exit("\n".join(sorted({*engine.upward_imports(), *engine.cycles(), *kernels.cycles()})) or 0)
