"""The linear system of a second-order step.

Forming JᵀJ squares the condition number, so the matrix is held in float64. The two costly parts,
the product and the factorisation, run in float64 only when `wide` says so. Nothing here changes
the precision that the model, or any other code, sees.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.compiled import in_64_bits
from polytrain.core.protocols import Objective

_CHUNK_FLOATS = 1 << 21
_STRIP, _MOST_STRIPS = 160, 6


def _in_float64(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any) -> Any:
        with jax.enable_x64():
            return function(*args)

    return call


class System(NamedTuple):
    """The curvature H and the gradient g, for weights measured in units of 1/√`scales`."""

    matrix: Array  # the upper triangle of H; in sample space, of JJᵀ
    vector: Array  # g; in sample space, r
    scales: Array
    jacobian: Array | None = None  # only in sample space

    @staticmethod
    @_in_float64
    def of(matrix: Array, gradient: Array, scales: Array) -> "System":
        """From H and g in the weights' own units. One scale stands for the identity."""
        matrix, gradient = matrix.astype(float), gradient.astype(float)
        if not scales.ndim:
            return System(matrix, gradient, scales)
        scales = _raised(scales, jnp.diagonal(matrix))
        unit = _unit(scales).astype(float)
        return System(unit[:, None] * matrix * unit, unit * gradient, scales)

    @_in_float64
    def trace(self) -> Array:
        return jnp.abs(jnp.diagonal(self.matrix)).sum().astype(self.scales.dtype)

    @_in_float64
    def gradient(self) -> Array:
        scaled = self.vector if self.jacobian is None else self.vector @ self.jacobian
        return scaled.astype(self.scales.dtype) / _unit(self.scales)

    @_in_float64
    def factorised(self, shift: Array, wide: Any) -> "Factor":
        """Of H + shift·I. It holds NaN unless that is positive definite."""

        def cholesky(dtype: Any) -> Array:
            damped = self.matrix + shift * jnp.eye(len(self.matrix))
            # LAPACK reads by columns, so these transposes save two copies and cost nothing.
            return jax.lax.linalg.cholesky(damped.astype(dtype).T, symmetrize_input=False).T

        return Factor(self, _in_either(wide, cholesky), shift)


class Factor(NamedTuple):
    system: System
    upper: Array
    shift: Array

    @_in_float64
    def solve(self, extra: Array, own: Any) -> Array:
        """(H + shift·I)⁻¹(own·g + extra), in the weights' own units."""
        _, vector, scales, jacobian = self.system
        unit = _unit(scales)
        if jacobian is None:
            step = self._divide(own * vector + unit * extra)
        else:  # by the Woodbury identity
            direct = jnp.where(extra == 0, 0, unit * extra / self.shift)
            step = direct + self._divide(own * vector - jacobian @ direct) @ jacobian
        return (unit * step).astype(extra.dtype)

    @_in_float64
    def effective_size(self) -> Array:
        """The sum of e/(e + shift) over the eigenvalues e of H."""
        size = len(self.upper)
        inverse = jax.scipy.linalg.solve_triangular(self.upper.T, jnp.eye(size), lower=True)
        return (size - self.shift * jnp.sum(inverse**2)).astype(self.shift.dtype)

    def _divide(self, vector: Array) -> Array:
        return jax.scipy.linalg.cho_solve((self.upper.T, True), vector)


def gauss_newton(
    objective: Objective, model: Any, batch: Batch, scales: Array, wide: Any
) -> System:
    """H = JᵀJ and g = Jᵀr. With fewer residuals than weights, the smaller JJᵀ serves instead."""
    size, per_row = trees.count_weights(model), objective.residuals_per_row(model, batch)
    if batch.rows * per_row < size:
        return _in_sample_space(*objective.linearise(model, batch), scales, wide)
    precision = in_64_bits()

    def products(chunk: Batch) -> Array:
        with jax.enable_x64(precision):
            jacobian, residuals = objective.linearise(model, chunk)
        return _gram(jacobian.T, wide, residuals[None])

    rows = max(_CHUNK_FLOATS // size, 2 * size) // per_row
    with jax.enable_x64():
        total = summed(products, batch, rows)
        return System.of(total[:size, :size], total[:size, size], scales)


def summed(function: Callable[[Batch], Array], batch: Batch, most: int) -> Array:
    """The sum of `function` over equal chunks of at most `most` rows."""
    chunks = -(-batch.rows // max(most, 1))
    if chunks == 1:
        return function(batch)
    rows = -(-batch.rows // chunks)

    @functools.partial(jax.jit, inline=True)  # traced once, for its shape and for the loop
    def part(i: Array) -> Array:
        index = i * rows + jnp.arange(rows, dtype=np.int32)
        chunk = batch.take(jnp.minimum(index, batch.rows - 1))
        return function(chunk._replace(weights=jnp.where(index < batch.rows, chunk.weights, 0)))

    zeros = jnp.zeros_like(part.eval_shape(np.int32(0)))
    return jax.lax.fori_loop(np.int32(0), np.int32(chunks), lambda i, x: x + part(i), zeros)


@_in_float64
def _in_sample_space(jacobian: Array, residuals: Array, scales: Array, wide: Any) -> System:
    if scales.ndim:
        scales = _raised(scales, jnp.sum(jacobian**2, 0))
        jacobian *= _unit(scales)
    return System(_gram(jacobian, wide), residuals.astype(float), scales, jacobian)


def _gram(rows: Array, wide: Any, *more: Array) -> Array:
    """The upper triangle of A·Aᵀ, where A is `rows` and then `more`, a block at a time."""
    count = min(max(len(rows) // _STRIP, 1), _MOST_STRIPS)
    *strips, last = jnp.split(rows, [len(rows) * i // count // 16 * 16 for i in range(1, count)])
    strips.append(jnp.concatenate([last, *more]))

    def product(dtype: Any) -> Array:
        def block(i: int, j: int) -> Array:
            if j < i:
                return jnp.zeros((len(cast[i]), len(cast[j])), dtype)
            return jnp.matmul(cast[i], cast[j].T, precision="highest")

        cast = [strip.astype(dtype) for strip in strips]
        return jnp.block([[block(i, j) for j in range(count)] for i in range(count)])

    return _in_either(wide, product)


def _in_either(wide: Any, function: Callable[[Any], Array]) -> Array:
    """`function(float64)` if `wide` holds, and otherwise `function(float32)`, as float64."""
    branches = [lambda d=d: function(d).astype(float) for d in (np.float32, np.float64)]
    return branches[wide]() if isinstance(wide, bool) else jax.lax.cond(wide, *branches[::-1])


def _raised(scales: Array, diagonal: Array) -> Array:
    """Moré's rule (1978): a scale never falls, so a weight that stops mattering cannot run away."""
    return jnp.maximum(scales, jnp.abs(diagonal).astype(scales.dtype))


def _unit(scales: Array) -> Array:
    return jax.lax.rsqrt(jnp.where(scales > 0, scales, 1))
