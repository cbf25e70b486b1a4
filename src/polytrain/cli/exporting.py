"""`polytrain export`."""

from pathlib import Path
from typing import Any

import numpy as np

from polytrain import export
from polytrain.cli.folder import model_path, refuse_to_replace
from polytrain.cli.terminal import say_json, tell
from polytrain.core.errors import InputError
from polytrain.storage.atomic import replacing


def write(model: Path, wanted: dict[str, Path | None], as_json: bool) -> None:
    paths = {form: path for form, path in wanted.items() if path}
    if not paths:
        raise InputError("Say what to write: --onnx FILE, --numpy FILE.py or --arrays FILE.npz.")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("Give each form a file of its own.")
    writers = {"onnx": export.to_onnx, "numpy": export.to_numpy, "arrays": _to_npz}
    for form, path in paths.items():
        refuse_to_replace(path, [model_path(model)])
        writers[form](model_path(model), path)
        tell(f"Wrote {path}.")
    if as_json:
        say_json({form: str(path) for form, path in paths.items()})


def _to_npz(model: Any, path: Any) -> None:
    arrays: dict[str, Any] = export.to_arrays(model)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)
