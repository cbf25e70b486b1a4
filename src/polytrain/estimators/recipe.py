"""The settings of a fit, and the network and trainer that they stand for."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from polytrain.api import registry
from polytrain.core.errors import InputError, check_number
from polytrain.core.protocols import Trainer
from polytrain.data.targets import Target
from polytrain.objectives import Loss
from polytrain.trainers.then import Then, stages

_DEFAULT_OBJECTIVES = {"classification": "cross_entropy", "regression": "mse"}
_MODEL_SETTINGS = ("hidden", "activation", "dropout", "batch_norm")


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class Choices:
    """The arguments that both estimators take. See `NeuralClassifier` for their meaning."""

    model: str = "auto"
    hidden: Sequence[int] | int | None = None
    activation: str | None = None
    dropout: float | None = None
    batch_norm: bool | None = None
    trainer: Any = "auto"
    objective: Any = "auto"
    learning_rate: float | None = None
    options: dict[str, Any] | None = None
    batch_size: int | str | None = "auto"
    max_steps: int | None = None
    time_limit: float | None = None
    validation_fraction: float | None = 0.15
    patience: int | str | None = "auto"
    callback: Callable[..., Any] | None = None
    verbose: bool = False
    random_state: Any = None


@dataclasses.dataclass(kw_only=True)
class Recipe(Choices):
    """All the settings of one fit."""

    class_weight: Any = None
    random_state: int = 0

    def objective_for(self, target: Target) -> Any:
        """The name, loss or function to minimise."""
        if isinstance(self.objective, str) and self.objective == "auto":
            return _DEFAULT_OBJECTIVES[target.task]
        if (task := self.task()) not in (None, target.task):
            names = registry.names("objective")
            fitting = [n for n in names if Recipe(objective=n).task() in (None, target.task)]
            raise InputError(
                f"The objective {self.objective!r} is for {task}, and this is {target.task}. "
                f"Use one of: {', '.join(fitting)}."
            )
        return self.objective

    def task(self) -> str | None:
        """The task that the objective implies, if it implies one."""
        loss = self.objective
        if isinstance(loss, str) and loss != "auto":
            loss = registry.make("objective", loss)
        return loss.task if isinstance(loss, Loss) else None

    def trainer_settings(self) -> dict[str, Any]:
        rate = {} if self.learning_rate is None else {"learning_rate": self.learning_rate}
        return {**(self.options or {}), **rate}

    def network(self, trainer: Trainer | Then, rows: int, inputs: int, outputs: int) -> dict:
        """The model's name, sizes and settings. An MLP is sized to suit the trainer."""
        name = "mlp" if self.model == "auto" else self.model
        settings = _suited_mlp(trainer, rows, inputs, outputs) if name == "mlp" else {}
        settings |= {k: getattr(self, k) for k in _MODEL_SETTINGS if getattr(self, k) is not None}
        return {"name": name, "inputs": inputs, "outputs": outputs, "settings": settings}

    def validation_share(self) -> float:
        check_number("validation_fraction", self.validation_fraction or 0, 0, 1, "[)")
        return self.validation_fraction or 0


def build(network: dict[str, Any], key: Any) -> Any:
    """The untrained model that `Recipe.network` describes."""
    sizes = network["inputs"], network["outputs"]
    return registry.make("model", network["name"], *sizes, key=key, **network["settings"])


def _suited_mlp(trainer: Trainer | Then, rows: int, inputs: int, outputs: int) -> dict[str, Any]:
    budgets = [stage.weight_budget(rows, outputs) for stage, _ in stages(trainer)]
    limits = [budget for budget in budgets if budget is not None]
    if not limits:
        return {"hidden": (128, 128) if rows >= 500 else (64, 64), "activation": "relu"}
    # A trainer that comes after, and is not short of capacity, earns a hybrid a larger network.
    budget, widest = (min(limits), 32) if budgets[-1] else (8 * min(limits), 64)
    width = min(max(budget // (inputs + 1 + outputs), 4), widest)
    return {"hidden": (width,), "activation": "tanh" if budgets[-1] else "relu"}
