"""Each peer's seconds per generation on a workload, by algorithm. Set-up is never timed."""

import contextlib
import tempfile
import time

import numpy as np
from common import fastest, random_table


def evosax(work, generations):
    """Jitted and scanned, with the population under vmap, as in its documentation."""
    import jax
    import jax.numpy as jnp
    import optax
    from evosax import algorithms

    data = jax.device_put(random_table(work.sizes, work.rows))
    solution = [(jnp.zeros((a, b)), jnp.zeros(b)) for a, b in work.shapes]
    key = jax.random.key(0)

    def loss(layers, x, y):
        for weight, bias in layers[:-1]:
            x = jnp.tanh(x @ weight + bias)
        logits = x @ layers[-1][0] + layers[-1][1]
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    def measure(kind):
        es = kind(population_size=work.population, solution=solution)
        params, score = es.default_params, jax.vmap(loss, (0, None, None))
        if kind is algorithms.Open_ES:
            state = es.init(key, solution, params)
        else:
            draw = lambda x: 0.1 * jax.random.normal(key, (work.population, *x.shape))  # noqa: E731
            members = jax.tree.map(draw, solution)
            state = es.init(key, members, score(members, *data), params)

        @jax.jit
        def run(state, data):
            def step(state, key):
                asking, telling = jax.random.split(key)
                members, state = es.ask(asking, state, params)
                return es.tell(telling, members, score(members, *data), state, params)[0], None

            return jax.lax.scan(step, state, jax.random.split(key, generations))[0]

        compiled = run.lower(state, data).compile()
        return fastest(lambda: jax.block_until_ready(compiled(state, data)), 2) / generations

    kinds = (
        algorithms.PSO,
        algorithms.SimpleGA,
        algorithms.DifferentialEvolution,
        algorithms.Open_ES,
    )
    return dict(zip(["PSO", "GA", "DE", "ES"], map(measure, kinds), strict=True))


def _numpy_loss(work):
    """One candidate's loss in float32. A loop over these beats a batched product in NumPy."""
    inputs, labels = random_table(work.sizes, work.rows)
    rows = np.arange(work.rows)

    def loss(genes):
        *hidden, (weight, bias) = work.layers(genes.astype(np.float32))
        x = inputs
        for w, b in hidden:
            x = np.tanh(x @ w + b)
        logits = np.ascontiguousarray((x @ weight + bias).T)
        logits -= logits.max(0)
        return float(np.mean(np.log(np.exp(logits).sum(0)) - logits[labels, rows]))

    return loss


def pyswarms(work, generations):
    with contextlib.chdir(tempfile.mkdtemp()):  # it writes a log where it runs
        from pyswarms.single import GlobalBestPSO

        loss, options = _numpy_loss(work), {"w": 0.7298, "c1": 1.49618, "c2": 1.49618}
        swarm = GlobalBestPSO(work.population, work.weights, options)

        def run():
            swarm.optimize(lambda xs: np.array([loss(x) for x in xs]), generations, verbose=False)

        return {"PSO": fastest(run, 2) / generations}


def mealpy(work, generations):
    import mealpy

    bounds = mealpy.FloatVar(lb=[-1.0] * work.weights, ub=[1.0] * work.weights)
    problem = {"obj_func": _numpy_loss(work), "bounds": bounds, "minmax": "min", "log_to": None}

    def measure(kind, **settings):
        optimiser = kind(epoch=generations, pop_size=work.population, **settings)
        optimiser.solve(problem, seed=0)
        return min(optimiser.history.list_epoch_time)

    return {
        "PSO": measure(mealpy.PSO.OriginalPSO),
        "GA": measure(mealpy.GA.BaseGA),
        "DE": measure(mealpy.DE.OriginalDE),
        "ES": measure(mealpy.ES.OriginalES) / 0.75,  # it scores 3/4 of its population
    }


def _torch_losses(work):
    import torch

    inputs, labels = map(torch.as_tensor, random_table(work.sizes, work.rows))

    def losses(genes):
        *hidden, (weight, bias) = work.layers(genes)
        x = inputs.T
        for w, b in hidden:
            x = torch.tanh(w.mT @ x + b.mT)
        logits, each = weight.mT @ x + bias.mT, labels.expand(len(genes), -1)
        return torch.nn.functional.cross_entropy(logits, each, reduction="none").mean(1)

    return losses


def _per_call(step, generations):
    step()
    start = time.perf_counter()
    for _ in range(generations):
        step()
    return (time.perf_counter() - start) / generations


def evox(work, generations):
    """The faster of eager and `torch.compile`, for PSO alone: compiling takes half a minute."""
    import torch
    from evox.algorithms import PSO
    from evox.core import Problem, compile
    from evox.workflows import StdWorkflow

    losses, ones = _torch_losses(work), torch.ones(work.weights)

    class Network(Problem):
        def evaluate(self, genes):
            return losses(genes)

    workflow = StdWorkflow(PSO(work.population, -ones, ones), Network())
    workflow.init_step()
    steps = workflow.step, compile(workflow.step)
    return {"PSO": min(_per_call(step, generations) for step in steps)}


def evotorch(work, generations):
    """Vectorised. Its mirrored ES is PGPE."""
    import logging

    from evotorch import Problem, algorithms, operators

    logging.getLogger("evotorch").setLevel(logging.ERROR)
    size = {"solution_length": work.weights, "initial_bounds": (-0.1, 0.1)}
    problem = Problem("min", _torch_losses(work), vectorized=True, **size)
    parts = [
        operators.OnePointCrossOver(problem, tournament_size=4),
        operators.GaussianMutation(problem, stdev=0.1),
    ]
    ga = algorithms.GeneticAlgorithm(
        problem, popsize=work.population, operators=parts, re_evaluate=False
    )
    rates = {"center_learning_rate": 0.01, "stdev_learning_rate": 0.1, "stdev_init": 0.1}
    es = algorithms.PGPE(problem, popsize=work.population, **rates)
    return {"GA": _per_call(ga.step, generations), "ES": _per_call(es.step, generations)}
