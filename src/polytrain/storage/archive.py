"""The container of models and checkpoints: a zip of one JSON file and one safetensors file."""

import hashlib
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from polytrain import __version__
from polytrain.core.errors import InputError
from polytrain.storage.atomic import replacing

FORMAT_VERSION = 1
_FACTS, _ARRAYS = "facts.json", "arrays.safetensors"


def write(
    path: str | os.PathLike[str], kind: str, facts: dict[str, Any], arrays: dict[str, np.ndarray]
) -> None:
    """Write atomically. `kind` is "model" or "checkpoint"."""
    header = {"format": f"polytrain {kind}", "version": FORMAT_VERSION, "written_by": __version__}
    packed = safetensors.numpy.save({name: np.asarray(x, order="C") for name, x in arrays.items()})
    facts = json.loads(json.dumps(header | facts))
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_FACTS, json.dumps(facts | {"sha256": _seal(facts, packed)}, indent=1))
        archive.writestr(_ARRAYS, packed)


def read(path: str | os.PathLike[str], kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The facts and arrays of a file. Memory is bounded by its size, as nothing is compressed."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                facts = json.loads(_member(archive, _FACTS))
                if facts["format"] != f"polytrain {kind}":
                    raise InputError(f"{path} is a {facts['format']}, not a polytrain {kind}.")
                if facts["version"] > FORMAT_VERSION:
                    raise InputError(
                        f"{path} has format version {facts['version']}, and this polytrain reads "
                        f"up to version {FORMAT_VERSION}. Upgrade polytrain."
                    )
                packed = _member(archive, _ARRAYS)
            if facts.pop("sha256") != _seal(facts, packed):
                raise ValueError("its checksum does not match")
            return facts, safetensors.numpy.load(packed)
        except InputError:
            raise
        except Exception as error:  # zip, JSON and safetensors each fail in many ways
            raise damaged(path, kind, error) from error


def damaged(path: object, kind: str, cause: Exception) -> InputError:
    """The refusal of a file that cannot be trusted."""
    return InputError(
        f"{path} is not a whole polytrain {kind}: it is another kind of file, or was cut short or "
        f"altered ({cause}). Use the file as polytrain wrote it."
    )


def _seal(facts: dict[str, Any], packed: bytes) -> str:
    seal = hashlib.sha256(json.dumps(facts).encode())
    seal.update(packed)
    return seal.hexdigest()


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return archive.read(name)
