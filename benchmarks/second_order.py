"""Levenberg-Marquardt beside torch-levenberg-marquardt, and beside Adam in equal time.

    python benchmarks/second_order.py [peer] [adam]

Both sides start from the same weights, in float32, on all rows, and are warm. The loss to reach is
the one that the peer has after 40 steps with its default damping. Its time is that of its
fastest setting: Cholesky, with its default damping or with polytrain's.
"""

import itertools
import sys
import time

import numpy as np
from common import TABLES, geometric_mean, header, isolated, row, verdict

SEEDS = 0, 1, 2
PEER_STEPS = 40


def sinc(rows, seed=0):
    x = np.random.default_rng(seed).uniform(-1, 1, (rows, 1))
    return x, np.sinc(5 * x)


def franke(rows, seed=0):
    points = np.random.default_rng(seed).uniform(-1, 1, (rows, 2))
    x, y = 4.5 * (points.T + 1)
    z = 0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
    z += 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
    z += 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
    return points, (z - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2))[:, None]


def table(name, separator=","):
    cells = np.loadtxt(TABLES / f"{name}.csv", delimiter=separator, skiprows=1)
    cells = (cells - cells.mean(0)) / cells.std(0)
    return cells[:, :-1], cells[:, -1:]


WORK = {
    "sinc": (lambda: sinc(1000), (1, 12, 13, 1)),
    "concrete": (lambda: table("concrete"), (8, 40, 1)),
    "Franke": (lambda: franke(2000), (2, 24, 24, 1)),
    "airfoil": (lambda: table("airfoil_self_noise"), (5, 32, 32, 1)),
    "white wine": (lambda: table("winequality-white", ";"), (11, 48, 48, 1)),
}


def start(sizes, seed):
    generator = np.random.default_rng(seed)
    return [
        (generator.uniform(-1, 1, (b, a)).astype("f") * (6 / (a + b)) ** 0.5, np.zeros(b, "f"))
        for a, b in itertools.pairwise(sizes)
    ]


def theirs(name):
    """For each seed, the loss to reach and the least time to it."""
    import torch
    import torch_levenberg_marquardt as tlm

    make, sizes = WORK[name]
    x, y = (torch.tensor(part, dtype=torch.float32) for part in make())

    def run(seed, damping, steps=PEER_STEPS, goal=0.0, limit=np.inf):
        layers = []
        for weight, bias in start(sizes, seed):
            layers += [torch.nn.Linear(*weight.T.shape), torch.nn.Tanh()]
            layers[-2].load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        strategy = tlm.damping.StandardDampingStrategy(*damping)
        module = tlm.training.LevenbergMarquardtModule(
            torch.nn.Sequential(*layers[:-1]), tlm.loss.MSELoss(), strategy, solve_method="cholesky"
        )
        began = time.perf_counter()
        for _ in range(steps):
            loss, seconds = float(module.training_step(x, y)[1]), time.perf_counter() - began
            if loss <= goal or seconds > limit:
                break
        return loss, seconds

    run(0, (), 2)
    results = []
    for seed in SEEDS:
        goal, seconds = run(seed, ())
        loss, other = run(seed, (0.5, 0.5, 4.0), 10_000, goal, seconds)
        results.append((goal, min(seconds, other) if loss <= goal else seconds))
    return results


def network(sizes, seed):
    import equinox as eqx
    import jax

    import polytrain as pt

    model = pt.models.MLP(sizes[0], sizes[-1], sizes[1:-1], "tanh", key=jax.random.key(0))
    weights = [jax.device_put(weight) for weight, _ in start(sizes, seed)]
    return eqx.tree_at(lambda m: [x.weight for x in m.layers], model, weights)


def ours(name, goals):
    import polytrain as pt

    make, sizes = WORK[name]
    data = make()

    def run(seed, goal):
        model, trainer = network(sizes, seed), pt.trainers.LevenbergMarquardt(goal=goal)
        began = time.perf_counter()
        result = pt.train(model, data, "mse", trainer, steps=2000, batch_size=None)
        assert result.stop_reason == "target" or goal == 1e9
        return time.perf_counter() - began

    cold = run(0, 1e9)
    return cold, [run(*each) for each in zip(SEEDS, goals, strict=True)]


def beside_the_peer():
    header("Data", "Network", "Weights", "polytrain", "Peer", "Ratio", "Compiling")
    ratios = []
    for name, (_, sizes) in WORK.items():
        goals, peer = zip(*isolated(theirs, name), strict=True)
        cold, mine = isolated(ours, name, goals)
        ratios.append(geometric_mean(peer) / geometric_mean(mine))
        weights = sum(a * b + b for a, b in itertools.pairwise(sizes))
        times = (f"{geometric_mean(x):.3f} s" for x in (mine, peer))
        row(name, "-".join(map(str, sizes)), weights, *times, f"{ratios[-1]:.1f}x", f"{cold:.1f} s")
    print()
    verdict("Geometric mean", geometric_mean(ratios), 3)
    verdict("Least", min(ratios), 2)


def beside_adam(seconds=2.0):
    """Error on new points, warm. Adam gets the best of three rates and two batch sizes."""
    import polytrain as pt
    from polytrain.api.registry import as_trainer

    header("Function", "lm", "Adam", "Ratio")
    ratios = []
    for name, function in (("sinc", sinc), ("Franke", franke)):
        (make, sizes), (x, y) = WORK[name], function(5000, seed=1)
        data = make()

        def error(trainer, batch, seed=0, sizes=sizes, data=data, x=x, y=y):
            model = network(sizes, seed)
            pt.train(model, data, "mse", trainer, steps=1, batch_size=batch)
            run = pt.train(model, data, "mse", trainer, time_limit=seconds, batch_size=batch)
            return float(np.mean((pt.predict(run.model, x) - y) ** 2))

        rates = [as_trainer("adam", learning_rate=rate) for rate in (0.001, 0.005, 0.02)]
        best = min(itertools.product(rates, (128, None)), key=lambda how: error(*how))
        lm, adam = (
            np.median([error(*how, seed) for seed in SEEDS]) for how in (("lm", None), best)
        )
        ratios.append(adam / lm)
        row(name, f"{lm:.1e}", f"{adam:.1e}", f"{ratios[-1]:,.0f}x")
    print()
    verdict("Least", min(ratios), 1000)


if __name__ == "__main__":
    for word, part in (("peer", beside_the_peer), ("adam", beside_adam)):
        if word in sys.argv or len(sys.argv) == 1:
            part()
