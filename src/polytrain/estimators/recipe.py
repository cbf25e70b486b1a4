"""The settings of a fit, and the network and trainer that they stand for."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax

from polytrain.api import registry
from polytrain.api.pairing import Pairing
from polytrain.api.training import scored_by_sklearn
from polytrain.core.errors import InputError, check_number
from polytrain.core.protocols import Trainer
from polytrain.core.random import key_words
from polytrain.data.targets import Target
from polytrain.estimators.choosing import SUITED, Sizes
from polytrain.objectives import Loss, Supervised
from polytrain.objectives.scorer import task_of
from polytrain.trainers.then import Then

_DEFAULT_OBJECTIVES = {"classification": "cross_entropy", "regression": "mse"}
_SMOOTH_OBJECTIVES = ("auto", "cross_entropy", "mse", "mae")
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
    costs: Any = None
    random_state: int = 0

    def __post_init__(self) -> None:
        if not (self.options is None or isinstance(self.options, Mapping)):
            raise InputError(f"options must map settings to values, not {self.options!r}.")
        if self.costs is not None:
            if not (isinstance(self.objective, str) and self.objective in ("auto", "cost")):
                raise InputError("Costs are an objective of their own. Give one or the other.")
            self.objective = "cost"

    @property
    def automatic(self) -> bool:
        """Whether the network and the trainer are both left to the data."""
        own = (*_MODEL_SETTINGS, "learning_rate")
        untouched = not self.options and all(getattr(self, name) is None for name in own)
        words = [
            x if isinstance(x, str) else None for x in (self.model, self.trainer, self.objective)
        ]
        return untouched and words[:2] == ["auto", "auto"] and words[2] in _SMOOTH_OBJECTIVES

    @property
    def model_name(self) -> str:
        return "ensemble" if self.automatic else "mlp" if self.model == "auto" else self.model

    def objective_for(self, target: Target) -> Any:
        """The name, loss, scorer or function to minimise."""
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
        if scored_by_sklearn(loss):
            return task_of(loss)
        if isinstance(loss, str) and loss != "auto":
            loss = registry.make("objective", loss, **self.options_for("objective"))
        return loss.task if isinstance(loss, Loss) else None

    def settings_of(self, kind: str) -> list[str]:
        """The names that the "objective" or the "model" takes among `options`."""
        name = self.model_name if kind == "model" else self.objective
        named = isinstance(name, str) and name in registry.names(kind)
        return [x for x in registry.settings_of(kind, name) if x != "costs"] if named else []

    def options_for(self, kind: str) -> dict[str, Any]:
        """Those of the "objective", of the "model", or of the "trainer", which gets the rest."""
        options = dict(self.options or {})
        for owner in ("objective", "model"):
            own = {name: options.pop(name) for name in self.settings_of(owner) if name in options}
            if owner == kind:
                return own
        return options | (
            {} if self.learning_rate is None else {"learning_rate": self.learning_rate}
        )

    def pairing(self, loss: Loss, asked: Any, inputs: int = 2, outputs: int = 2) -> Pairing:
        """What decides the trainer. The network's shapes show whether it has a slope."""
        if self.model_name == "mlp" and "activation" not in self._model_settings():
            return Pairing(Supervised(loss), asked)
        network = self.network(None, Sizes(1, inputs, inputs, outputs))
        shapes = eqx.filter_eval_shape(lambda: build(network, jax.random.key(0)))
        return Pairing(Supervised(loss), asked, shapes)

    def network(self, trainer: Trainer | Then | None, sizes: Sizes) -> dict[str, Any]:
        """The model's name, sizes and settings. MLPs and their ensembles suit the trainer."""
        name, settings = self.model_name, {}
        if name != "mlp":  # written down, so that a saved model does not depend on a default
            defaults = registry.settings_of("model", name).items()
            settings = {k: v for k, v in defaults if isinstance(v, int | float | str)}
        if trainer and name in SUITED:
            settings |= SUITED[name](trainer, sizes)
        settings |= self._model_settings()
        return {
            "name": name,
            "inputs": sizes.inputs,
            "outputs": sizes.outputs,
            "settings": settings,
        }

    def _model_settings(self) -> dict[str, Any]:
        given = {k: getattr(self, k) for k in _MODEL_SETTINGS if getattr(self, k) is not None}
        return self.options_for("model") | given

    def validation_share(self) -> float:
        check_number("validation_fraction", self.validation_fraction or 0, 0, 1, "[)")
        return self.validation_fraction or 0


def build(network: dict[str, Any], key: Any) -> Any:
    """The untrained model that `Recipe.network` describes."""
    sizes = network["inputs"], network["outputs"]
    return registry.make("model", network["name"], *sizes, key=key, **network["settings"])


def first_model(network: dict[str, Any], seed: int) -> Any:
    """The model that a fit with this seed starts from."""
    return build(network, jax.random.wrap_key_data(jax.device_put(key_words(seed, 2))))
