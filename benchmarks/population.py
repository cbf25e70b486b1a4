"""Milliseconds per generation of a tanh MLP on cross-entropy, beside the peers.

    python benchmarks/population.py [PEER ...]

Our time is a whole warm `pt.train` call over its generations, set-up included.
"""

import sys

import numpy as np
import population_peers
from common import Workload, fastest, geometric_mean, header, isolated, random_table, row, verdict

WORKLOADS = [
    Workload((4, 8, 3), 50, 150),
    Workload((8, 16, 16, 2), 64, 1030),
    Workload((57, 32, 2), 128, 4601),
    Workload((16, 64, 64, 26), 128, 1024),
    Workload((784, 128, 10), 256, 256),
    Workload((20, 32, 32, 5), 200, 2000),
    Workload((105, 16, 2), 64, 10_000),
    Workload((10, 128, 3), 32, 500),
]
ALGORITHMS = ["PSO", "GA", "DE", "ES"]
PEERS = ["evosax", "pyswarms", "mealpy", "evox", "evotorch"]


def ours(work, generations):
    import equinox as eqx
    import jax

    import polytrain as pt

    data, key = random_table(work.sizes, work.rows), jax.random.key(0)
    first, *hidden, last = work.sizes
    own = eqx.nn.MLP(first, last, hidden[0], len(hidden), jax.numpy.tanh, key=key)

    def measure(model, name):
        def run(steps=generations):
            trainer = pt.trainers.Search(getattr(pt.search, name)(population=work.population))
            pt.train(model, data, "cross_entropy", trainer, steps=steps, batch_size=None)

        run(1)
        return fastest(run, 2) / generations

    mlp = pt.models.MLP(first, last, hidden, "tanh", key=key)
    return {name: measure(mlp, name) for name in ALGORITHMS} | {"own": measure(own, "PSO")}


def matrix_flops():
    square = np.ones((2048, 2048), np.float32)
    return 2 * 2048**3 / fastest(lambda: square @ square, 10)


def main(peers):
    peak, ratios = isolated(matrix_flops), {peer: [] for peer in peers}
    print(f"A float32 matrix product reaches {peak / 1e9:.0f} GFLOP/s.")
    header("Network, population, rows", "Algorithm", "polytrain", "Of peak", *peers)
    own = []
    for work in WORKLOADS:
        generations = int(np.clip(6e10 / work.flops, 40, 2000))
        mine = isolated(ours, work, generations)
        counts = {peer: generations if peer == "evosax" else generations // 16 for peer in peers}
        theirs = {p: isolated(getattr(population_peers, p), work, counts[p]) for p in peers}
        for name in ALGORITHMS:
            cells = []
            for peer, times in theirs.items():
                if name in times:
                    ratios[peer].append(times[name] / mine[name])
                cells.append(
                    f"{times[name] * 1e3:.3g} ({ratios[peer][-1]:.1f}x)" if name in times else ""
                )
            row(
                work,
                name,
                f"{mine[name] * 1e3:.3g}",
                f"{work.flops / mine[name] / peak:.0%}",
                *cells,
            )
        if "evosax" in theirs:
            own.append(theirs["evosax"]["PSO"] / mine["own"])
    print()
    for peer, values in ratios.items():
        target = {"evosax": 3, "pyswarms": 10, "mealpy": 10}.get(peer, 1)
        verdict(f"Against {peer}, geometric mean", geometric_mean(values), target)
    if own:
        verdict("Against evosax, least", min(ratios["evosax"]), 1.5)
        verdict("eqx.nn.MLP by PSO against evosax, geometric mean", geometric_mean(own), 1)


if __name__ == "__main__":
    main(sys.argv[1:] or PEERS)
