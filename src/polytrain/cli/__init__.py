"""The command line. Nothing heavy is imported until a command runs."""

import gc
import sys

from polytrain.cli.app import app
from polytrain.cli.terminal import tell
from polytrain.core.errors import PolytrainError


def main() -> None:
    """Run a command. A user's mistake ends in one message and exit status 2."""
    # Importing JAX makes millions of objects and no garbage; looking for some costs half a second.
    gc.set_threshold(1_000_000)
    try:
        app(prog_name="polytrain")
    except (PolytrainError, OSError, MemoryError) as error:
        tell(f"Error: {_message(error)}")
        sys.exit(2)
    finally:
        gc.freeze()


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Memory ran out. Use fewer rows or columns, or a smaller model or population."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
