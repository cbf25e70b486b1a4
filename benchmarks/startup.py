"""Whole-process seconds of the command, and the peak memory of a large population.

python benchmarks/startup.py
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile

from common import TABLES, fastest, isolated, random_table, verdict


def seconds(folder, *words, runs=5):
    """The median of several runs, with the compilation cache in `folder`."""
    command, env = (
        [sys.executable, "-m", "polytrain", *words],
        os.environ | {"XDG_CACHE_HOME": folder},
    )

    def run():
        subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)

    return statistics.median(fastest(run, 1) for _ in range(runs))


def population_gigabytes(name):
    import jax

    import polytrain as pt

    model = pt.models.MLP(57, 2, (32,), "tanh", key=jax.random.key(0))
    searcher, data = getattr(pt.search, name)(population=1000), random_table((57, 2), 100_000)
    pt.train(model, data, "cross_entropy", searcher, steps=2, batch_size=None)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main():
    default = ["fit", TABLES / "spambase.csv", "--target", "spam"]
    fit = [*default, "--model", "mlp", "--trainer", "adam"]
    with tempfile.TemporaryDirectory() as folder:
        first, later = seconds(folder, *default, runs=1), seconds(folder, *default)
        print(f"The default model: {first:.2f} s at first, and then {later:.2f} s")
        print(f"First fit of one MLP: {seconds(folder, *fit, runs=1):.2f} s")
        verdict("Later fits", seconds(folder, *fit), 4, " s", at_most=True)
        verdict("--help", seconds(folder, "--help"), 0.3, " s", at_most=True)
    peak = max(isolated(population_gigabytes, name) for name in ("PSO", "GA", "DE", "ES"))
    verdict("1,000 members on 100,000 rows", peak, 2, " GB", at_most=True)


if __name__ == "__main__":
    main()
