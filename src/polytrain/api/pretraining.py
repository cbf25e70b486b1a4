"""`polytrain.pretrain`."""

from typing import Any

import equinox as eqx

from polytrain.api.inputs import as_batch
from polytrain.api.prediction import predict
from polytrain.api.training import train
from polytrain.core.errors import InputError
from polytrain.core.random import as_key, key_words
from polytrain.layers import dense
from polytrain.models import MLP


def pretrain(
    model: MLP,
    data: Any,
    objective: Any = "auto",
    trainer: Any = "auto",
    *,
    validation: Any = None,
    seed: int = 0,
    **settings: Any,
) -> MLP:
    """Greedy supervised pretraining (Bengio, 2007). Pass the result to `train` to fine-tune it.

    Each hidden layer in turn learns under a temporary output layer, from what the layers before it
    make of the inputs. The last learns under the model's own. The other arguments are `train`'s,
    and apply to each layer.
    """
    if not (isinstance(model, MLP) and all(isinstance(x, eqx.nn.Linear) for x in model.layers)):
        raise InputError("pretrain takes a polytrain.models.MLP whose layers are all plain.")
    if "checkpoint" in settings:
        raise InputError("pretrain keeps no checkpoint.")
    rows = {"data": as_batch(data)}
    rows |= {} if validation is None else {"validation": as_batch(validation, "validation ")}
    (*hidden, head), trained = model.layers, model
    layers: list[Any] = []
    norms: list[Any] = []
    for depth, layer in enumerate(hidden):
        if depth:
            below = _with(trained, (layers[-1], eqx.nn.Identity()), trained.norms)
            rows = {k: x._replace(inputs=predict(below, x.inputs)) for k, x in rows.items()}
        temporary = dense(
            len(layer.weight), len(head.weight), key=as_key(key_words(seed, 3, depth))
        )
        top = head if depth == len(hidden) - 1 else temporary
        shallow = _with(model, (layer, top), model.norms[depth : depth + 1])
        arguments: dict = {"objective": objective, "trainer": trainer, "seed": seed, **rows}
        trained = train(shallow, **arguments, **settings).model
        layers, norms = [*layers, trained.layers[0]], [*norms, *trained.norms]
    return _with(model, (*layers, trained.layers[-1]), tuple(norms))


def _with(model: MLP, layers: tuple[Any, ...], norms: tuple[Any, ...]) -> MLP:
    model = eqx.tree_at(lambda m: m.layers, model, layers)
    return eqx.tree_at(lambda m: m.norms, model, norms) if norms else model
