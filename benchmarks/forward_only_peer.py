"""evosax on 784-128-10. Run this file to tune it, a setting at a time, on validation rows."""

import time
from typing import NamedTuple

import numpy as np
from common import header, isolated, row
from images import accuracy, load


class Tuning(NamedTuple):
    algorithm: str = "Open_ES"
    population: int = 128
    rows: int = 128
    rate: float = 0.005
    sigma: float = 0.02
    generator: str = "threefry2x32"


TUNED = Tuning(population=64, rows=1024, sigma=0.005)
CHOICES = {
    "generator": ["threefry2x32", "unsafe_rbg"],
    "rate": [0.0025, 0.005, 0.01, 0.02],
    "sigma": [0.002, 0.005, 0.02, 0.05],
    "population": [32, 64, 128, 512],
    "rows": [64, 128, 256, 512, 1024],
    "algorithm": ["Open_ES", "PGPE"],
}


def evosax(tuning, seconds, seed=0, on_validation=False):
    """(seconds, generations, accuracy) along a run: jitted, scanned, Adam at a falling rate."""
    import jax
    import jax.numpy as jnp
    import optax
    from evosax import algorithms

    data, test = load("mnist", on_validation)
    jax.devices()
    began, key = time.perf_counter(), jax.random.key(seed, impl=tuning.generator)
    draw = np.random.default_rng(seed).uniform
    start = [
        (np.float32(draw(-1, 1, (a, b)) * (6 / (a + b)) ** 0.5), np.zeros(b, np.float32))
        for a, b in [(784, 128), (128, 10)]
    ]
    adam = optax.inject_hyperparams(optax.adam)(tuning.rate)
    fixed = {"std_schedule": lambda _: tuning.sigma} if tuning.algorithm == "Open_ES" else {}
    es = getattr(algorithms, tuning.algorithm)(tuning.population, start, optimizer=adam, **fixed)
    params = es.default_params if fixed else es.default_params.replace(std_init=tuning.sigma)

    def loss(layers, x, y):
        (w1, b1), (w2, b2) = layers
        logits = jax.nn.relu(x @ w1 + b1) @ w2 + b2
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    @jax.jit
    def run(state, key, rate, x, y):
        def step(state, key):
            choosing, asking, telling = jax.random.split(key, 3)
            rows = jax.random.randint(choosing, (tuning.rows,), 0, len(y))
            members, state = es.ask(asking, state, params)
            fitness = jax.vmap(loss, (0, None, None))(members, x[rows], y[rows])
            return es.tell(telling, members, fitness, state, params)[0], None

        state.opt_state.hyperparams["learning_rate"] = rate
        key, now = jax.random.split(key)
        state = jax.lax.scan(step, state, jax.random.split(now, chunk))[0]
        return state, key, es.get_mean(state)

    state = jax.jit(lambda: jax.tree.map(jnp.asarray, es.init(key, start, params)))()
    state = jax.tree.map(np.asarray, state)  # no weak types, or `run` would compile twice
    data, chunk, seen = jax.device_put(data), max(1024 // tuning.population, 1), []
    while (now := time.perf_counter() - began) < seconds:
        rate = np.float32(tuning.rate * (0.5 + 0.5 * np.cos(np.pi * now / seconds)))
        state, key, mean = run(state, key, rate, *data)
        mean = jax.device_get(mean)
        seen.append((time.perf_counter() - began, (len(seen) + 1) * chunk, mean))
    return [(at, generations, accuracy(mean, test)) for at, generations, mean in seen]


if __name__ == "__main__":
    header(*Tuning._fields, "generations", "validation accuracy")
    best, scores = Tuning(), {}
    for name, values in CHOICES.items():
        for tuning in (best._replace(**{name: value}) for value in values):
            if tuning not in scores:
                _, generations, scores[tuning] = isolated(evosax, tuning, 60, 0, True)[-1]
                row(*tuning, generations, f"{scores[tuning]:.2%}")
        best = max(scores, key=scores.get)
    print(best)
