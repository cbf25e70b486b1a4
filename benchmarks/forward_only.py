"""Training from forward passes alone, on MNIST and Fashion-MNIST, beside evosax.

Every run is in a new process with no compilation cache, and its clock starts before the model is
built. Name parts to run only those: mnist, fashion, wide, low-rank, discrete, memory.
"""

import functools
import math
import resource
import sys
import time

import numpy as np
from common import header, isolated, row, verdict
from forward_only_peer import TUNED, evosax
from images import load

SEEDS = range(3)
WIDE = {"pairs": 64, "sigma": 0.3}  # chosen on validation rows
RESERVE = 2  # seconds of each limit, for building the model and the last look at the loss


def ours(trainer, seconds, seed, data="mnist", hidden=128, model="mlp", options=None, **settings):
    """(seconds, steps, test accuracy) along a run."""
    import polytrain as pt  # isort: skip
    import jax

    from polytrain.api.registry import as_trainer

    rows, test = load(data)
    train, _ = pt.train, jax.devices()  # imports are on neither side's clock
    began, seen = time.perf_counter(), []

    def note(status):
        if status.seconds < 10:
            seen.append((time.perf_counter() - began, status.step, status.model))

    activation = settings.pop("activation", "relu")
    build = pt.models.ternary if model == "ternary" else pt.models.MLP
    network = build(784, 10, hidden, activation, key=jax.random.key(seed))
    chosen = as_trainer(trainer, **options or {})
    limits = {"time_limit": seconds - RESERVE, "seed": seed, "callback": note, "check_every": 100}
    result = train(network, rows, trainer=chosen, **limits, **settings)
    seen.append((time.perf_counter() - began, result.steps, result.model))
    return [
        (at, step, np.mean(pt.predict(each, test[0]).argmax(1) == test[1]))
        for at, step, each in seen
    ]


def run(*arguments, **settings):
    return isolated(functools.partial(ours, *arguments, **settings))


def time_to(level, curve):
    return next((at for at, _, score in curve if score >= level), math.inf)


def final(curves):
    return np.median([curve[-1] for curve in curves], axis=0)


@functools.cache
def peer_runs(seconds):
    return [isolated(evosax, TUNED, seconds, seed) for seed in SEEDS]


def mnist():
    curves = [run("node-perturbation", 20, seed) for seed in SEEDS]
    seconds, steps, score = final(curves)
    verdict(f"MNIST after {seconds:.1f} s and {steps:,.0f} steps", 100 * score, 97, "%")
    print(f"97% is reached after {np.median([time_to(0.97, x) for x in curves]):.1f} s")
    peers = peer_runs(60)
    best = np.median([max(score for *_, score in curve) for curve in peers])
    theirs, own = (np.median([time_to(best, x) for x in each]) for each in (peers, curves))
    print(f"evosax's best is {best:.2%}, after {theirs:.1f} s. We pass it after {own:.2f} s.")
    verdict("Sooner than evosax", theirs / own, 20)


def fashion():
    seconds, _, score = final([run("node-perturbation", 60, 0, "fashion")])
    verdict(f"Fashion-MNIST after {seconds:.1f} s", 100 * score, 86, "%")


def wide():
    seconds, _, score = final([run("node-perturbation", 300, 0, hidden=512, options=WIDE)])
    verdict(f"784-512-10 after {seconds:.1f} s", 100 * score, 98, "%")


def low_rank():
    """Each side's falling rate is tried at several budgets, and the earliest crossing counts."""
    shape = {"options": {"population": TUNED.population}, "batch_size": TUNED.rows}
    peers = {s: peer_runs(s) for s in (30, 60)}
    own = {s: [run("low-rank-es", s, seed) for seed in SEEDS] for s in (6, 9, 14)}

    def pace(curve):
        return (curve[-1][0] - curve[0][0]) / (curve[-1][1] - curve[0][1])

    paces = np.median(list(map(pace, peers[60]))), pace(run("low-rank-es", 10, 0, **shape))
    print(f"A generation: evosax {1e3 * paces[0]:.1f} ms, polytrain {1e3 * paces[1]:.2f} ms")
    verdict("Per generation", paces[0] / paces[1], 10)
    theirs, sooner = (
        min(np.median([time_to(0.9, x) for x in curves]) for curves in side.values())
        for side in (peers, own)
    )
    print(f"To 90%: evosax {theirs:.1f} s, polytrain {sooner:.1f} s")
    verdict("In time to 90%", theirs / sooner, 5)
    print(f"After 60 s: {final([run('low-rank-es', 60, 0)])[2]:.2%}")


def discrete():
    header("784-128-10, 20 s", "Test accuracy")
    for name, settings in {
        "adam": {},
        "step activations": {"activation": "step"},
        "ternary weights": {"model": "ternary"},
        "the error rate as the objective": {"objective": "accuracy"},
    }.items():
        trainer = "node-perturbation" if settings else "adam"
        row(name, f"{final([run(trainer, 20, 0, **settings)])[2]:.2%}")


def peak_bytes():
    ours("low-rank-es", 10, 0, hidden=1260, options={"population": 4096})
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def memory():
    what = "The whole process, with 1,001,710 weights and 4,096 members"
    verdict(what, isolated(peak_bytes) / 1e9, 2, " GB", at_most=True)


if __name__ == "__main__":
    parts = {
        f.__name__.replace("_", "-"): f for f in (mnist, fashion, wide, low_rank, discrete, memory)
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
