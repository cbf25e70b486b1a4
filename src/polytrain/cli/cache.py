"""Keeping compiled programs between runs of the command."""

import os
import warnings

import jax
import platformdirs

_MOST_BYTES = 1 << 28


def use_compilation_cache() -> None:
    """Use the user's cache folder, unless they have set JAX's own cache up themselves."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = platformdirs.user_cache_path("polytrain") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # Without a usable cache the command is slower, and that is all.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
