"""Milliseconds per step of a ReLU MLP under Adam, beside PyTorch with fused Adam.

    python benchmarks/adam.py

Both sides shuffle every epoch and slice batches from arrays in memory. Our time is a whole warm
`pt.train` call over its steps, set-up included. The two take turns, and each keeps its best.
"""

import itertools

from common import fastest, geometric_mean, header, isolated, random_table, row, verdict

NETWORKS = [(57, 64, 64, 2), (16, 128, 128, 26), (784, 128, 10), (784, 256, 128, 10)]
BATCHES = [32, 128, 256]
CASES = list(itertools.product(NETWORKS, BATCHES))
ROWS, STEPS = 8192, 2048


def ours():
    import jax

    import polytrain as pt

    def measure(sizes, batch):
        data = random_table(sizes, ROWS)
        model = pt.models.MLP(sizes[0], sizes[-1], sizes[1:-1], key=jax.random.key(0))

        def run(steps=STEPS):
            pt.train(model, data, "cross_entropy", "adam", steps=steps, batch_size=batch)

        run(1)
        return fastest(run, 2) / STEPS

    return [measure(*case) for case in CASES]


def pytorch():
    import torch

    torch.set_flush_denormal(True)  # as XLA does

    def measure(sizes, batch):
        inputs, labels = map(torch.as_tensor, random_table(sizes, ROWS))
        layers = [(torch.nn.Linear(*s), torch.nn.ReLU(True)) for s in itertools.pairwise(sizes)]
        model = torch.nn.Sequential(*list(itertools.chain(*layers))[:-1])
        adam = torch.optim.Adam(model.parameters(), 0.005, fused=True)

        def run():
            for _ in range(STEPS * batch // ROWS):
                for index in torch.randperm(ROWS).split(batch):
                    adam.zero_grad()
                    outputs = model(inputs.index_select(0, index))
                    torch.nn.functional.cross_entropy(outputs, labels[index]).backward()
                    adam.step()

        return fastest(run, 2) / STEPS

    return [measure(*case) for case in CASES]


def main():
    turns = [(isolated(ours), isolated(pytorch)) for _ in range(2)]
    mine, theirs = (list(map(min, *side)) for side in zip(*turns, strict=True))
    ratios = [b / a for a, b in zip(mine, theirs, strict=True)]
    header("Network", "Batch", "polytrain", "PyTorch", "Ratio")
    for (sizes, batch), a, b in zip(CASES, mine, theirs, strict=True):
        row("-".join(map(str, sizes)), batch, f"{a * 1e3:.3g}", f"{b * 1e3:.3g}", f"{b / a:.1f}x")
    print()
    verdict("Geometric mean", geometric_mean(ratios), 3)
    verdict("Least", min(ratios), 2)


if __name__ == "__main__":
    main()
