"""Functions of the candidate alone, as objectives."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.protocols import Objective, Offer


class Function(Objective):
    """Minimises `function(candidate)`, a JAX function that needs no data."""

    function: Callable[[Any], Array]
    differentiable: bool = True

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({Offer.GRADIENT} if self.differentiable else ())

    def __call__(self, candidate: Any, batch: Batch, key: Array) -> Array:
        return self.function(candidate)


class _Graph:
    """A traced computation. Equal ones share a compiled program, whichever function gave them."""

    def __init__(self, jaxpr: Any) -> None:
        self.jaxpr = jaxpr

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Graph)  # `Traced.text` tells them apart


class Traced(Objective):
    """A JAX function as it was traced just now, so a changed global never meets a stale program.

    The arrays that it closes over are arguments, so new ones need no new program.
    """

    graph: _Graph
    constants: list[Any]
    text: str
    work: int  # about how many numbers one call makes

    def __init__(self, program: Any) -> None:
        self.graph, self.constants = _Graph(program.jaxpr), list(program.consts)
        self.text, self.work = _text_of(program.jaxpr), max(_numbers_made(program.jaxpr), 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.graph.jaxpr.outvars[0].aval.shape

    @property
    def calls_python(self) -> bool:
        return _calls_back(self.graph.jaxpr)

    @property
    def fingerprint(self) -> str:
        return _hash_of(self.text, self.constants)

    @property
    def whole(self) -> bool:
        """Whether it returns integers, which only float64 holds exactly."""
        return jnp.issubdtype(self.graph.jaxpr.outvars[0].aval.dtype, jnp.integer)

    def footprint(self, candidate: Any, batch: Batch) -> int:
        return self.work

    def __call__(self, candidate: Any, batch: Batch, key: Array) -> Array:
        return self.at(candidate)

    def at(self, candidate: Any) -> Array:
        leaves = zip(jax.tree.leaves(candidate), self.graph.jaxpr.invars, strict=True)
        arguments = [jnp.asarray(x).astype(slot.aval.dtype) for x, slot in leaves]
        return jax.core.eval_jaxpr(self.graph.jaxpr, self.constants, *arguments)[0]


class Python(Objective):
    """Scores that come from outside the compiled program, between its steps.

    `measure(candidates, scores, first, until)` fills in `scores` from row `first` on. It stops at
    the end, or when `time.perf_counter()` passes `until`, and returns the next row and whether
    the function failed there.
    """

    measure: Callable[[Any, np.ndarray, int, float], tuple[int, bool]] | None
    objectives: int = eqx.field(static=True)

    @property
    def calls_python(self) -> bool:
        return True

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.objectives,) if self.objectives > 1 else ()

    def __call__(self, candidate: Any, batch: Batch, key: Array) -> Array:
        raise TypeError("A Python function cannot be called from a compiled program.")


def fingerprint(program: Any) -> str:
    """A hash of what a traced function computes, with the arrays that it closes over."""
    return _hash_of(_text_of(program.jaxpr), program.consts)


def _text_of(jaxpr: Any) -> str:
    return _hash_of(re.sub("0x[0-9a-f]+", "", str(jaxpr)), _inner_constants(jaxpr))


def _hash_of(text: str, constants: list[Any]) -> str:
    hasher = hashlib.sha256(text.encode())
    for constant in constants:
        is_key = jax.dtypes.issubdtype(constant.dtype, jax.dtypes.prng_key)
        hasher.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
    return hasher.hexdigest()


def _inner(jaxpr: Any) -> list[Any]:
    """The programs that this one calls."""
    parts = jax.tree.leaves([list(equation.params.values()) for equation in jaxpr.eqns])
    return [part for part in parts if hasattr(part, "eqns")]


def _inner_constants(jaxpr: Any) -> list[Any]:
    """What the text of a program leaves out: the arrays that jitted parts close over."""
    literals = [v.val for e in jaxpr.eqns for v in e.invars if hasattr(v, "val")]
    nested = [[*getattr(part, "consts", ()), *_inner_constants(part)] for part in _inner(jaxpr)]
    return [*map(np.asarray, literals), *(x for part in nested for x in part)]


def _numbers_made(jaxpr: Any) -> int:
    own = sum(getattr(v.aval, "size", 1) for equation in jaxpr.eqns for v in equation.outvars)
    return own + sum(map(_numbers_made, _inner(jaxpr)))


def _calls_back(jaxpr: Any) -> bool:
    own = any("callback" in equation.primitive.name for equation in jaxpr.eqns)
    return own or any(map(_calls_back, _inner(jaxpr)))
