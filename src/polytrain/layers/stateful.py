"""How one example goes through a module, in inference and in training.

A module is called as `module(x)`, with `key=` if it takes one. A module that learns from the
batch as a whole also has `observe(x, key=...)`, which returns its output and its updated self.
"""

import inspect
from typing import Any

import equinox as eqx
import jax
from jax import Array

from polytrain.core.compiled import compiled
from polytrain.core.errors import InputError
from polytrain.core.trees import Frozen, set_inference

BATCH_AXIS = "batch"
"""The axis name that `observe` runs under, for `jax.lax.pmean` and `eqx.nn.BatchNorm`."""
_PRIMING_ROWS = 512


def call(module: Any, *args: Any, key: Array) -> Any:
    """`module(*args)`, with the key if it has a parameter of that name."""
    takes_key = "key" in inspect.signature(module.__call__).parameters
    if takes_key:
        return module(*args, key=key)
    try:
        return module(*args)
    except RuntimeError as error:
        if "requires a key" not in str(error):
            raise
        raise InputError(f"{error} Give the model's __call__ a `key` parameter.") from error


def observe(module: Any, x: Any, key: Array) -> tuple[Any, Any]:
    """The output in training mode, and the module with its statistics updated."""
    module = set_inference(module, False)
    if hasattr(module, "observe"):
        output, module = module.observe(x, key=key)
    else:
        output = call(module, x, key=key)
    return output, set_inference(module, True)


class Stateful(eqx.Module):
    """A module called as `output, state = module(x, state)`, together with its state.

    >>> model = Stateful(*eqx.nn.make_with_state(Network)(key))  # doctest: +SKIP
    """

    module: Any
    state: Frozen

    def __init__(self, module: Any, state: eqx.nn.State) -> None:
        self.module, self.state = module, Frozen(state)

    def __call__(self, x: Any, *, key: Any = None) -> Any:
        return self.observe(x, key=key)[0]

    def primed(self, inputs: Any, *_: Any) -> "Stateful":
        """On the host: with statistics for a batch norm that has none, and would divide by 0."""
        nodes = jax.tree.leaves(self.module, lambda x: isinstance(x, eqx.nn.BatchNorm))
        flags = (getattr(node, "ema_first_time_index", None) for node in nodes)
        if not any(flag is not None and self.state.value.get(flag) for flag in flags):
            return self
        return _having_seen(self, jax.tree.map(lambda x: x[:: len(x) // _PRIMING_ROWS + 1], inputs))

    def observe(self, x: Any, *, key: Array) -> tuple[Any, "Stateful"]:
        # Equinox spends a state when it updates it, so hand it a copy.
        state = eqx.combine(self.state.value)
        output, state = call(self.module, x, state, key=key)
        return output, Stateful(self.module, state)


@compiled
def _having_seen(model: Stateful, inputs: Any) -> Stateful:
    def one(x: Any) -> Any:
        return observe(model, x, jax.random.key(0))[1].state.value

    return Stateful(model.module, jax.vmap(one, out_axes=None, axis_name=BATCH_AXIS)(inputs))
