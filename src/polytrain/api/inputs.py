"""Turns what users pass as models and arrays into what the loop takes, or says why it cannot."""

from typing import Any

import equinox as eqx
import jax
import numpy as np

from polytrain.core import trees
from polytrain.core.batch import Batch
from polytrain.core.errors import InputError
from polytrain.data.weights import as_weights
from polytrain.layers import Stateful
from polytrain.objectives.supervised import output_shape


def as_model(model: Any) -> Any:
    """The model in inference mode. One that keeps an Equinox state is wrapped with it."""
    if isinstance(model, tuple) and len(model) == 2 and isinstance(model[1], eqx.nn.State):
        model = Stateful(*model)
    elif not callable(model):
        raise InputError(f"The model must be an Equinox module, not {type(model).__name__}.")
    elif indices := _loose_state(model):
        if not any(eqx.is_array(x) for x in jax.tree.leaves([index.init for index in indices])):
            raise InputError(
                "This model keeps its state apart. Pass both, as make_with_state returned them: "
                "(model, state)."
            )
        model = Stateful(eqx.nn.delete_init_state(model), eqx.nn.State(model))
    return trees.set_inference(model, True)


def _loose_state(model: Any) -> list[eqx.nn.StateIndex]:
    nodes = jax.tree.leaves(model, lambda x: isinstance(x, eqx.nn.StateIndex | Stateful))
    return [node for node in nodes if isinstance(node, eqx.nn.StateIndex)]


def as_batch(data: Any, kind: str = "") -> Batch:
    """Checked rows, less those that weigh nothing."""
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise InputError(
            f"The {kind}data must be (inputs, targets) or (inputs, targets, sample_weights)."
        )
    inputs = as_rows(data[0], f"{kind}inputs")
    if inputs is None or not (rows := count_rows(inputs)):
        raise InputError(f"The {kind}data has no rows.")
    weights = as_weights(data[2] if len(data) == 3 else None, rows)
    shares = (weights / weights.sum()).astype(jax.dtypes.canonicalize_dtype(float))
    batch = Batch(inputs, as_rows(data[1], f"{kind}targets", rows), shares)
    return batch if shares.all() else batch.take(shares > 0)


def as_rows(value: Any, what: str, rows: int | None = None) -> Any:
    """Finite numeric arrays of equal length: one, or a tuple or dict of them."""

    def convert(x: Any) -> np.ndarray:
        nonlocal rows
        array = _numeric(x, what)
        if array.ndim == 0 or len(array) != (len(array) if rows is None else rows):
            wanted = "one row per example" if rows is None else f"{rows:,} rows, like the inputs"
            raise InputError(f"The {what} must have {wanted}, not shape {array.shape}.")
        rows = len(array)
        return array

    return jax.tree.map(convert, value, is_leaf=lambda x: isinstance(x, list))


def _numeric(value: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(value)
        array = array.astype(float) if array.dtype.kind in "OSU" else array
        dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {what} must be an array of numbers ({error}). NeuralClassifier and "
            "NeuralRegressor take text, gaps and labels of any kind."
        ) from error
    if array.dtype.kind in "iu" and array.size and array.dtype != dtype:
        limits = np.iinfo(dtype)
        if array.min() < limits.min or array.max() > limits.max:
            dtype = jax.dtypes.canonicalize_dtype(float)
    with np.errstate(over="ignore"):
        array = array.astype(dtype, copy=False)
    if array.dtype.kind == "f" and array.size and not np.isfinite([array.min(), array.max()]).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise InputError(
            f"Row {row} of the {what} holds NaN, infinity or a number too large for {dtype}. "
            "Fill or drop such rows; NeuralClassifier and NeuralRegressor fill gaps for you."
        )
    return array


def count_rows(rows: Any) -> int:
    return len(jax.tree.leaves(rows)[0])


def output_of(model: Any, inputs: Any) -> Any:
    """The shape of one output, or an error if the model cannot take these inputs."""
    try:
        return output_shape(model, inputs)
    except (TypeError, ValueError, IndexError) as error:
        shapes = jax.tree.map(lambda x: x.shape[1:], inputs)
        raise InputError(
            f"The model cannot take one example of shape {shapes}: {error} A module must map one "
            "example, not a batch, to one output."
        ) from error
