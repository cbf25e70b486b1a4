"""Train any neural network with any algorithm.

Names are imported on first use, so that `polytrain --help` does not wait for JAX.
"""

import contextlib
import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from polytrain import export, layers, models, objectives, search, spaces, trainers
    from polytrain.api.asking import AskTell
    from polytrain.api.curves import CurveFit, curve_fit
    from polytrain.api.minimizing import minimize
    from polytrain.api.minimum import Minimum
    from polytrain.api.prediction import predict
    from polytrain.api.pretraining import pretrain
    from polytrain.api.pruning import Pruned, prune
    from polytrain.api.registry import names, register
    from polytrain.api.training import train
    from polytrain.core.errors import DivergedError, InputError, PolytrainError
    from polytrain.core.trees import Frozen
    from polytrain.data.instances import select_instances
    from polytrain.estimators.neural import NeuralClassifier, NeuralRegressor, load
    from polytrain.estimators.privileged import KnowledgeTransfer, SVMPlus
    from polytrain.loop import Result

__all__ = [
    "AskTell",
    "CurveFit",
    "DivergedError",
    "Frozen",
    "InputError",
    "KnowledgeTransfer",
    "Minimum",
    "NeuralClassifier",
    "NeuralRegressor",
    "PolytrainError",
    "Pruned",
    "Result",
    "SVMPlus",
    "curve_fit",
    "export",
    "layers",
    "load",
    "minimize",
    "models",
    "names",
    "objectives",
    "predict",
    "pretrain",
    "prune",
    "register",
    "search",
    "select_instances",
    "spaces",
    "train",
    "trainers",
]

_HOMES = {
    "api.asking": ["AskTell"],
    "api.curves": ["CurveFit", "curve_fit"],
    "api.minimizing": ["minimize"],
    "api.minimum": ["Minimum"],
    "api.prediction": ["predict"],
    "api.pretraining": ["pretrain"],
    "api.pruning": ["Pruned", "prune"],
    "api.registry": ["names", "register"],
    "api.training": ["train"],
    "core.errors": ["DivergedError", "InputError", "PolytrainError"],
    "core.trees": ["Frozen"],
    "data.instances": ["select_instances"],
    "estimators.neural": ["NeuralClassifier", "NeuralRegressor", "load"],
    "estimators.privileged": ["KnowledgeTransfer", "SVMPlus"],
    "loop": ["Result"],
}


def __getattr__(name: str) -> Any:
    for home, members in _HOMES.items():
        if name in members:
            return getattr(importlib.import_module(f"polytrain.{home}"), name)
    if name in __all__:
        return importlib.import_module(f"polytrain.{name}")
    raise AttributeError(f"module 'polytrain' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def _one_cpu_device_per_core() -> None:
    """Let populations be shared among cores, unless JAX has started or the user has chosen."""
    if "device_count" in os.environ.get("XLA_FLAGS", ""):
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if "jax" not in sys.modules:
        os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(cores or 1))
    elif (config := sys.modules["jax"].config).jax_num_cpu_devices < 0:
        with contextlib.suppress(RuntimeError):  # JAX has started
            config.update("jax_num_cpu_devices", cores or 1)


_one_cpu_device_per_core()
