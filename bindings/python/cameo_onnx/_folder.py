"""Loading a task from a model's folder."""

import os
from collections.abc import Mapping

from ._library import Handle, Option, make, set_options
from ._model_data import c_path
from ._run_options import RunOptions, handle_of


def load(
    kind: str, path: str | os.PathLike[str], run_options: RunOptions | None, options: Mapping[str, Option]
) -> Handle:
    builder = make(f"{kind}_builder", f"make_{kind}_builder")
    set_options(f"{kind}_builder", builder, options)
    return make(kind, f"make_{kind}", c_path(path), builder, handle_of(run_options))
