"""MNIST and Fashion-MNIST as rows of 784 pixels between 0 and 1."""

import gzip
from pathlib import Path

import numpy as np
from common import TABLES

FOLDERS = {
    "mnist": TABLES.parent / "images" / "mnist",
    "fashion": Path("/usr/share/datasets/fashion-mnist"),  # Debian's dataset-fashion-mnist
}


def load(name, tuning=False):
    """Training and test rows. For `tuning`, the last 10,000 training rows stand in for the test."""

    def read(file, header):
        return np.frombuffer(gzip.decompress((FOLDERS[name] / file).read_bytes()), np.uint8)[
            header:
        ]

    def part(prefix):
        pixels = read(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 784)
        return pixels / np.float32(255), read(f"{prefix}-labels-idx1-ubyte.gz", 8).astype(np.int32)

    x, y = part("train")
    return (
        ((x[:50_000], y[:50_000]), (x[50_000:], y[50_000:])) if tuning else ((x, y), part("t10k"))
    )


def accuracy(layers, rows):
    """Of a ReLU network, given as `(weight, bias)` pairs with a column for each unit."""
    x, y = rows
    for weight, bias in layers[:-1]:
        x = np.maximum(x @ np.asarray(weight) + np.asarray(bias), 0)
    return float(
        np.mean((x @ np.asarray(layers[-1][0]) + np.asarray(layers[-1][1])).argmax(1) == y)
    )
