"""Sentences that the terminal and the report share."""

from typing import Any

from polytrain.api import registry

_SHORTFALLS = ("accuracy", "balanced_accuracy", "f1", "mcc", "auc", "precision_at_recall")


def describe_network(network: dict[str, Any], weights: int) -> str:
    """For example "mlp 57-128-128-2, relu, 24,194 weights"."""
    settings = network["settings"]
    hidden = settings.get("hidden", ())
    sizes = [
        network["inputs"],
        *([hidden] if isinstance(hidden, int) else hidden),
        network["outputs"],
    ]
    extras = [settings.get("activation") if hidden else None, f"{weights:,} weights"]
    name = network["name"]
    if name == "ensemble":
        name = f"ensemble of {settings['members']} ×"
        kinds = [f"{settings[x]} {x}" for x in ("ramps", "waves") if settings[x]]
        embeds = kinds and settings.get("numbers") != 0
        extras.insert(1, f"{' and '.join(kinds)} for each number" if embeds else None)
    return ", ".join([f"{name} {'-'.join(map(str, sizes))}", *filter(None, extras)])


def describe_loss(objective: str) -> str:
    """What is minimised under this name."""
    if objective in ("mse", "mae"):
        return f"{objective}, standardised"
    if objective not in registry.names("objective"):
        return f"−{objective}"
    return f"1 − {objective}" if objective in _SHORTFALLS else objective
