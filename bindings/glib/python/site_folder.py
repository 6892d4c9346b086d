"""Prints where Python's packages go under the prefix given, relative to it: a folder that is searched, if any is."""

import os
import site
import sys

searched = (os.path.relpath(folder, sys.argv[1]) for folder in site.getsitepackages())
usual = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
print(next((folder for folder in searched if folder.startswith("lib")), usual))
