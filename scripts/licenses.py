#!/usr/bin/env python3
"""Writes the licences of the crates that Cameo links, each text once.

Further arguments choose a target and features, as for `cargo tree`.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LICENSE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
RULE = "=" * 100

OPENING = """\
Cameo links the crates below, and Rust's standard library. That is under MIT OR Apache-2.0, copyright The Rust Project
Developers; Rust's share/doc/rust/COPYRIGHT-library.html lists its parts.
"""


def cargo(*arguments: str) -> str:
    command = [os.environ.get("CARGO", "cargo"), *arguments, "--locked", "--quiet"]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        sys.exit(f"error: cargo {arguments[0]} failed")
    return done.stdout


def linked_crates(target: str, features: list[str]) -> list[dict[str, Any]]:
    # Only `tree` resolves features as a build does, and only `metadata` says where the files are.
    tree = cargo(
        "tree", "--package=cameo", "--edges=normal,no-proc-macro", "--prefix=none", "--target", target, *features
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    platform = [] if target == "all" else ["--filter-platform", target]
    crates = json.loads(cargo("metadata", "--format-version=1", *platform))["packages"]
    return [crate for crate in crates if crate["source"] and (crate["name"], f"v{crate['version']}") in linked]


def license_texts(crate: dict[str, Any]) -> list[str]:
    folder = Path(crate["manifest_path"]).parent
    paths = {path for path in folder.iterdir() if LICENSE_FILE.match(path.name)}
    if crate["license_file"]:
        paths.add(folder / crate["license_file"])
    files = [file for path in sorted(paths) for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    return [file.read_text(encoding="utf-8", errors="replace").strip("\n") for file in files]


def declared_text(crate: dict[str, Any]) -> str:
    """Stands in for the file that a crate has left out."""
    if "MIT" not in re.split(r" OR | ?/ ?", crate["license"] or ""):
        sys.exit(f"error: {crate['name']} has no licence file, and is not offered under MIT")
    authors = ", ".join(crate["authors"]) or f"the authors of {crate['name']}"
    terms = (ROOT / "LICENSE-MIT").read_text(encoding="utf-8")
    terms = terms[terms.index("Permission is") :].strip("\n")
    return f"The crate has no licence file. Its manifest offers MIT.\n\nCopyright (c) {authors}\n\n{terms}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--target", default="all")
    arguments, features = parser.parse_known_args()

    index = []
    texts: dict[str, tuple[str, list[str]]] = {}
    for crate in linked_crates(arguments.target, features):
        name = f"{crate['name']} {crate['version']}"
        index.append(f"{name:50} {crate['license'] or 'see its text'}")
        for text in license_texts(crate) or [declared_text(crate)]:
            texts.setdefault(" ".join(text.split()), (text, []))[1].append(name)
    sections = ["\n".join([RULE, *names, RULE, "", text, ""]) for text, names in texts.values()]
    arguments.output.write_text("\n".join([OPENING, *index, "", *sections]), encoding="utf-8")


if __name__ == "__main__":
    main()
