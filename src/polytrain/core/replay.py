"""Runs a traced function again, one operation at a time, with markers in place of its weights.

A trainer thus sees each product that a weight takes part in, whatever module it is written in.
"""

import abc
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.extend.core import Literal
from jax.lax import conv_general_dilated_p

from polytrain.core.trees import holds

_CALLS = ("jit", "closed_call", "remat2", "checkpoint")  # whose bodies are looked into


class Marker(abc.ABC):
    """Stands for an array, for as long as the operations on it are ones that it knows."""

    bare: bool = True  # it is weights alone, and not yet their product with anything

    def through(self, equation: Any, operands: list[Any], replay: "Replay") -> Any:
        """The one result of an operation that has this among its operands, or None to decline."""
        return None

    @abc.abstractmethod
    def array(self) -> Any:
        """What any other operation gets."""


class Replay:
    """`function(weights)`, to be called with the leaves of `weights` or markers for them.

    The first run is remembered. In later ones, what does not depend on a marker is not done again.
    """

    def __init__(self, function: Callable[..., Any], weights: Any) -> None:
        self._program, shapes = jax.make_jaxpr(function, return_shape=True)(weights)
        self._structure, self._first = jax.tree.structure(shapes), True
        self._swapped: dict[int, Any] = {}
        self._memory: dict[tuple[int, ...], Any] = {}

    @property
    def widest(self) -> int:
        """The size of the largest array that is made from a weight."""
        reached, sizes = set(self._program.jaxpr.invars), [1]
        for equation in self._program.jaxpr.eqns:
            if any(not isinstance(v, Literal) and v in reached for v in equation.invars):
                reached.update(equation.outvars)
                sizes += [getattr(v.aval, "size", 1) for v in equation.outvars]
        return max(sizes)

    def __call__(self, weights: Sequence[Any]) -> Any:
        outputs = [plain(x) for x in self._run(self._program, weights)]
        self._first = False
        return jax.tree.unflatten(self._structure, outputs)

    def is_shared(self, array: Any) -> bool:
        """Whether an operation of the first run had this very array."""
        return any(id(array) in key[1:] for key in self._memory)

    def apply(self, equation: Any, operands: Sequence[Any]) -> Any:
        """One operation, on arrays."""
        key = id(equation), *map(id, operands)
        if key in self._memory:
            return self._memory[key][1]
        result = bind(equation, operands)
        if self._first:
            self._memory[key] = operands, result  # kept, so that no other array gets their ids
        return result

    def _run(self, program: Any, inputs: Sequence[Any]) -> list[Any]:
        jaxpr, constants = getattr(program, "jaxpr", program), getattr(program, "consts", ())
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

        def read(variables: Sequence[Any]) -> list[Any]:
            return [v.val if isinstance(v, Literal) else values[v] for v in variables]

        for equation in jaxpr.eqns:
            results = self._results(equation, read(equation.invars))
            values.update(zip(equation.outvars, results, strict=True))
        return read(jaxpr.outvars)

    def _results(self, equation: Any, operands: list[Any]) -> list[Any]:
        if equation.primitive.name in _CALLS:
            return self._run(
                equation.params.get("jaxpr") or equation.params["call_jaxpr"], operands
            )
        if equation.primitive.name == "dot_general" and _is_turned(equation, operands):
            if id(equation) not in self._swapped:
                self._swapped[id(equation)] = _swapped(equation)
            return self._run(self._swapped[id(equation)], operands)
        for marker in (x for x in operands if isinstance(x, Marker)):
            if (result := marker.through(equation, operands, self)) is not None:
                return [result]
        result = self.apply(equation, [plain(x) for x in operands])
        return result if equation.primitive.multiple_results else [result]


def _is_turned(equation: Any, operands: list[Any]) -> bool:
    """Whether this is Wx. Over many examples XLA transposes x for that, and not for xWᵀ."""
    (summed, _), (batched, _) = equation.params["dimension_numbers"]
    weights = [isinstance(x, Marker) and x.bare for x in operands]
    return (
        weights == [True, False] and equation.invars[0].aval.ndim - len(summed) == 1 and not batched
    )


def _swapped(equation: Any) -> Any:
    summed = equation.params["dimension_numbers"][0]
    swapped = equation.replace(
        params=equation.params | {"dimension_numbers": (summed[::-1], ((), ()))}
    )
    shapes = (jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype) for v in equation.invars)
    return jax.make_jaxpr(lambda w, x: jnp.moveaxis(bind(swapped, [x, w]), -1, 0))(*shapes)


def bind(equation: Any, operands: Sequence[Any]) -> Any:
    """The operation of `equation`, on other operands."""
    with equation.ctx.manager:
        settings = equation.primitive.get_bind_params(equation.params)
        if equation.primitive is conv_general_dilated_p:
            return _channels_last(*operands, **settings)
        return equation.primitive.bind(*operands, **settings)


def _channels_last(x: Any, kernel: Any, dimension_numbers: Any, **settings: Any) -> Any:
    """A convolution in the one layout for which XLA has a fast CPU kernel inside a loop."""
    last = x.ndim - 1
    images, kernels = (0, last, *range(1, last)), (last, last - 1, *range(last - 1))
    layout = jax.lax.ConvDimensionNumbers(images, kernels, images)
    x = jnp.moveaxis(x, dimension_numbers.lhs_spec, images)
    kernel = jnp.moveaxis(kernel, dimension_numbers.rhs_spec, kernels)
    y = conv_general_dilated_p.bind(x, kernel, dimension_numbers=layout, **settings)
    return jnp.moveaxis(y, images, dimension_numbers.out_spec)


def plain(value: Any) -> Any:
    return value.array() if isinstance(value, Marker) else value


def with_fast_convolutions(function: Callable[[Any], Any], model: Any) -> Callable[[Any], Any]:
    """`function` of a tree of arrays, replayed if `model` convolves. See `_channels_last`."""
    if not holds(model, lambda node: isinstance(node, eqx.nn.Conv | eqx.nn.ConvTranspose)):
        return function
    return lambda arrays: Replay(function, arrays)(jax.tree.leaves(arrays))


def order_of_use(function: Callable[[list[Any]], Any], weights: list[Any]) -> list[int]:
    """The numbers of the weights that `function` uses, by their first use."""
    order: dict[int, None] = {}

    class Watched(Marker):
        def __init__(self, number: int, value: Any) -> None:
            self.number, self.value = number, value

        def array(self) -> Any:
            order.setdefault(self.number)
            return self.value

    def run(weights: list[Any]) -> Any:
        return Replay(function, weights)([Watched(*each) for each in enumerate(weights)])

    jax.eval_shape(run, weights)
    return list(order)
