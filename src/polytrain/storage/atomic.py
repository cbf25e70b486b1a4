"""Writing a file so that it is either whole or untouched."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path to write. It takes the place of `path` only if the block succeeds."""
    target = Path(path)
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target  # a pipe or a device, which must be written to and not replaced
        return
    target = target.resolve()
    scratch = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.filename is not None and Path(error.filename) != scratch:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()
