"""Every model, trainer, searcher and objective that has a name."""

import inspect
from collections.abc import Callable
from typing import Any

import optax

from polytrain import models, objectives, search, trainers
from polytrain.core.errors import InputError, unknown
from polytrain.core.protocols import Searcher, Trainer
from polytrain.models import recurrent
from polytrain.search import recipes
from polytrain.trainers import Gradient, Restarts, Search, Then, first_order, forward, hybrids

Factory = Callable[..., Any]


def _restarts(inner: str = "adam", stall: int | None = None, tolerance: float = 0.01) -> Restarts:
    """The `inner` trainer, started again after `stall` steps on a plateau. The best try is kept."""
    trainer: Any = as_trainer(inner)
    return Restarts(trainer, stall, tolerance)


_REGISTRY: dict[str, dict[str, Factory]] = {
    "model": {
        "mlp": models.MLP,
        "ensemble": models.ensemble,
        "ternary": models.ternary,
        "link-switch": models.link_switch,
        "polynomial": models.Polynomial,
        "elman": recurrent.elman,
        "recurrent-fuzzy": recurrent.recurrent_fuzzy,
    },
    "trainer": {
        "adam": first_order.adam,
        "gd": first_order.gd,
        "sgd": first_order.sgd,
        "momentum": first_order.momentum,
        "adagrad": first_order.adagrad,
        "rmsprop": first_order.rmsprop,
        "scaled-adam": first_order.scaled_adam,
        "delta-bar-delta": first_order.delta_bar_delta,
        "quickprop": first_order.quickprop,
        "rprop": first_order.rprop,
        "oddball-sgd": first_order.oddball_sgd,
        "optax": first_order.any_optax,
        "lm": trainers.LevenbergMarquardt,
        "bayesian-lm": trainers.BayesianLM,
        "gauss-newton": trainers.GaussNewton,
        "newton": trainers.Newton,
        "lbfgs": trainers.LBFGS,
        "restarts": _restarts,
        "pso-bp": hybrids.pso_bp,
        "zhang-pso-bp": hybrids.zhang_pso_bp,
        "memetic": hybrids.memetic,
        "refine": hybrids.refine,
        "node-perturbation": forward.NodePerturbation,
        "low-rank-es": forward.LowRankES,
    },
    "searcher": {
        "es": search.ES,
        "pso": search.PSO,
        "ga": search.GA,
        "de": search.DE,
        "cma-es": search.CMAES,
        "sep-cma-es": recipes.sep_cma_es,
        "l-shade": search.LSHADE,
        "pgpe": search.PGPE,
        "sa-es": search.SelfAdaptiveES,
        "hgapso": search.HGAPSO,
        "opso": search.OPSO,
        "apso-slc": search.APSO,
        "leung-ga": search.LeungGA,
        "mtdna-ga": recipes.mtdna_ga,
        "island-ga": recipes.island_ga,
        "continental-ga": recipes.continental_ga,
        "firefly": search.Firefly,
        "tabu": search.Tabu,
        "annealing": search.Annealing,
        "nelder-mead": search.NelderMead,
        "nsga-ii": search.NSGA2,
        "sa-mode-d": search.SaMODED,
        "random": search.RandomSearch,
    },
    "objective": {
        "cross_entropy": objectives.CrossEntropy,
        "mse": objectives.SquaredError,
        "mae": objectives.AbsoluteError,
        "accuracy": objectives.ErrorRate,
        "balanced_accuracy": objectives.BalancedErrorRate,
        "f1": objectives.F1Shortfall,
        "mcc": objectives.MCCShortfall,
        "auc": objectives.AUCShortfall,
        "precision_at_recall": objectives.PrecisionShortfall,
        "cost": objectives.Cost,
    },
}


def register(kind: str, name: str, factory: Factory) -> None:
    """Give a name to a "model", "trainer", "searcher" or "objective" of your own.

    `factory` takes the settings as keywords. A model's is called as
    `factory(in_size, out_size, key=key, **settings)`. A searcher is a trainer too.
    """
    if name == "auto" or name in _entries("trainer" if kind == "searcher" else kind):
        raise InputError(f"The name {name!r} is taken. Give your {kind} another.")
    _REGISTRY[kind][name] = factory


def names(kind: str) -> list[str]:
    """The names of a kind: "model", "trainer", "searcher" or "objective"."""
    return list(_entries(kind))


def factory_of(kind: str, name: str) -> Factory:
    entries = _entries(kind)
    if not isinstance(name, str) or name not in entries:
        raise unknown(kind, name, entries)
    return entries[name]


def settings_of(kind: str, name: str) -> dict[str, Any]:
    """The settings that a name takes, with their defaults."""
    parameters = inspect.signature(factory_of(kind, name)).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty and p.name[0] != "_"}


def make(kind: str, name: str, *args: Any, **settings: Any) -> Any:
    """Build what a name stands for."""
    factory = factory_of(kind, name)
    parameters = inspect.signature(factory).parameters
    open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for setting in settings:
        if setting not in parameters and not open_ended:
            raise unknown(f"{name} setting", setting, settings_of(kind, name))
    return factory(*args, **settings)


def as_trainer(trainer: Any, **settings: Any) -> Trainer | Then:
    """A trainer from a name, a searcher, an Optax optimiser or a trainer."""
    if isinstance(trainer, optax.MultiSteps):
        trainer = trainer.gradient_transformation()
    factory = inspect.isfunction(trainer) and trainer.__module__.startswith("optax.")
    if factory or isinstance(trainer, optax.GradientTransformation):
        return Gradient(trainer, **settings)
    if not isinstance(trainer, Trainer | Then | Searcher):
        trainer = make("trainer", trainer, **settings)
    elif settings:
        raise InputError(
            f"Settings ({', '.join(settings)}) apply to a trainer given by name. Pass them to "
            f"{type(trainer).__name__} itself."
        )
    return Search(trainer) if isinstance(trainer, Searcher) else trainer


def _entries(kind: str) -> dict[str, Factory]:
    if kind not in _REGISTRY:
        raise unknown("kind", kind, _REGISTRY)
    return _REGISTRY[kind] | _REGISTRY["searcher"] if kind == "trainer" else _REGISTRY[kind]
