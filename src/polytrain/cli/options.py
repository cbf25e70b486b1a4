"""The options of `fit`, and the recipe that they make."""

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import Any

from polytrain.api import registry
from polytrain.api.training import scored_by_sklearn
from polytrain.cli.source import Source
from polytrain.core.errors import InputError, check_number, unknown
from polytrain.estimators.recipe import Recipe
from polytrain.loop import Settings

_RECIPE_SETTINGS = (
    "activation",
    "dropout",
    "batch_norm",
    "batch_size",
    "patience",
    "validation_fraction",
    "class_weight",
)


@dataclasses.dataclass(frozen=True)
class FitOptions:
    """See `polytrain fit --help`."""

    data: str
    target: list[str]
    model: str = "auto"
    hidden: str | None = None
    trainer: str = "auto"
    objective: str = "auto"
    costs: str | None = None
    task: str | None = None
    max_steps: int | None = None
    time_limit: float | None = None
    settings: list[str] | None = None
    seed: int = 0
    drop: list[str] | None = None
    categorical: list[str] | None = None
    weight: str | None = None
    test: str | None = None
    test_fraction: float = 0.2
    group: str | None = None
    time: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    exact_labels: bool = False
    out: Path | None = None
    checkpoint_every: float = 60
    resume: bool = False
    overwrite: bool = False
    as_json: bool = False

    def source(self, path: str) -> Source:
        return Source(path, self.decimal, self.dates, self.sheet)

    def recipe(self) -> Recipe:
        """The recipe, checked as far as it can be without the data."""
        check_number("--test-fraction", self.test_fraction, 0, 1, "()")
        Settings(self.max_steps, self.time_limit, checkpoint_every=self.checkpoint_every)
        if self.group and self.time:
            raise InputError("Split by --group or by --time, not both.")
        if self.model != "auto":
            registry.factory_of("model", self.model)
        given = parse_settings(self.settings)
        own = {name: given.pop(name) for name in _RECIPE_SETTINGS if name in given}
        recipe = Recipe(
            model=self.model,
            trainer=self.trainer,
            hidden=None if self.hidden is None else _widths(self.hidden),
            objective=self.objective,
            costs=self.costs,  # its path, until the classes are known
            options=given or None,
            max_steps=self.max_steps,
            time_limit=self.time_limit,
            random_state=self.seed,
            verbose=True,
            **own,
        )
        if recipe.automatic:
            return recipe
        named = "cross_entropy" if recipe.objective == "auto" else recipe.objective
        like = "f1" if scored_by_sklearn(named) else named  # which offers what a scorer does
        loss = registry.make("objective", like, **recipe.options_for("objective"))
        pairing = recipe.pairing(loss, named)
        trainer = pairing.chosen(self.trainer)
        known = [*registry.settings_of("trainer", trainer), *recipe.settings_of("objective")]
        known += [*_RECIPE_SETTINGS, *(x for x in recipe.settings_of("model") if x != "hidden")]
        if strange := [name for name in given if name not in known]:
            ensemble = [*registry.settings_of("model", "ensemble"), "prior"]
            if self.model == "auto" and strange[0] in ensemble:
                raise InputError(f"To set {strange[0]}, add --model ensemble.")
            raise unknown(f"setting for {trainer} called", strange[0], known)
        pairing.checked(trainer, **recipe.options_for("trainer"))
        return recipe


def parse_settings(given: list[str] | None) -> dict[str, Any]:
    return dict(map(_setting, given or ()))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, as in --set population=200, not {text!r}.")
    name = name.replace("-", "_")
    if value.lower() in ("true", "false", "none"):
        return name, json.loads(value.lower().replace("none", "null"))
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return name, kind(value)
    return name, value


def _widths(text: str) -> tuple[int, ...]:
    parts = [] if text.strip().lower() in ("0", "none") else text.replace(",", " ").split()
    if not all(part.isdecimal() and int(part) for part in parts):
        raise InputError(f"--hidden takes widths such as 64,64, or 0 for no layer, not {text!r}.")
    return tuple(map(int, parts))
