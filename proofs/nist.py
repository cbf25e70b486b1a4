"""`pt.curve_fit` on all 27 of NIST's nonlinear regression problems, beside SciPy.

    python proofs/nist.py [--numpy]

Prints the certified digits that the worst parameter reaches. It fails unless every problem reaches
6 from the nearer start, and as many do from the farther one as under SciPy's best method.
`--numpy` writes the models in NumPy, so that their derivatives are differences.
"""

import functools
import sys
import warnings
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

import polytrain as pt

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "nist-strd"


def rational(m, x, b):
    top = len(b) // 2 + 1
    return sum(b[i] * x**i for i in range(top)) / (
        1 + sum(b[top + i] * x ** (i + 1) for i in range(len(b) - top))
    )


def enso(m, x, b):
    waves = (12, b[1], b[2]), b[3:6], b[6:9]
    return b[0] + sum(
        c * m.cos(2 * m.pi * x / p) + s * m.sin(2 * m.pi * x / p) for p, c, s in waves
    )


def gauss(m, x, b):
    bells = (h * m.exp(-((x - at) ** 2) / width**2) for h, at, width in (b[2:5], b[5:]))
    return b[0] * m.exp(-b[1] * x) + sum(bells)


MODELS = {
    "Bennett5": lambda m, x, b: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD Misra1a": lambda m, x, b: b[0] * (1 - m.exp(-b[1] * x)),
    "Chwirut1 Chwirut2": lambda m, x, b: m.exp(-b[0] * x) / (b[1] + b[2] * x),
    "DanWood": lambda m, x, b: b[0] * x ** b[1],
    "ENSO": enso,
    "Eckerle4": lambda m, x, b: b[0] / b[1] * m.exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1 Gauss2 Gauss3": gauss,
    "Hahn1 Kirby2 Thurber": rational,
    "Lanczos1 Lanczos2 Lanczos3": lambda m, x, b: sum(
        b[i] * m.exp(-b[i + 1] * x) for i in (0, 2, 4)
    ),
    "MGH09": lambda m, x, b: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda m, x, b: b[0] * m.exp(b[1] / (x + b[2])),
    "MGH17": lambda m, x, b: b[0] + b[1] * m.exp(-x * b[3]) + b[2] * m.exp(-x * b[4]),
    "Misra1b": lambda m, x, b: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda m, x, b: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda m, x, b: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda m, x, b: b[0] - b[1] * x[0] * m.exp(-b[2] * x[1]),
    "Rat42": lambda m, x, b: b[0] / (1 + m.exp(b[1] - b[2] * x)),
    "Rat43": lambda m, x, b: b[0] / (1 + m.exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda m, x, b: b[0] - b[1] * x - m.arctan(b[2] / (x - b[3])) / m.pi,
}
PROBLEMS = {name: model for names, model in MODELS.items() for name in names.split()}


def read(name):
    """x, y, the far and near starts, the certified values and their standard errors."""
    lines = (FOLDER / f"{name}.dat").read_text().splitlines()
    table = np.loadtxt([line.partition("=")[2] for line in lines[40:60] if " = " in line[:8]])
    y, *x = np.loadtxt(lines[60:]).T
    return np.squeeze(x), np.log(y) if name == "Nelson" else y, *table.T


def digits(found, certified):
    return float(np.nan_to_num(-np.log10(np.abs(found / certified - 1).max() + 1e-11)))


def scipy_s(model, x, y, start, method):
    """With exact derivatives, by a complex step, and the tightest tolerances."""

    def jacobian(b):
        return np.transpose([model(np, x, b + 1e-100j * e).imag * 1e100 for e in np.eye(len(b))])

    tight = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": 100_000}
    return least_squares(lambda b: model(np, x, b) - y, start, jacobian, method=method, **tight).x


def main():
    import jax.numpy as jnp

    print("| Problem | Near | Far | Standard errors | SciPy trf, far | SciPy lm, far |")
    rows = []
    for name, model in PROBLEMS.items():
        x, y, far, near, certified, errors = read(name)
        f = functools.partial(model, np if "--numpy" in sys.argv else jnp)
        fits = [pt.curve_fit(f, x, y, start) for start in (near, far)]
        row = [*(digits(fit.parameters, certified) for fit in fits)]
        row += [digits(fits[0].standard_errors, errors)]
        row += [digits(scipy_s(model, x, y, far, method), certified) for method in ("trf", "lm")]
        print(f"| {name} |", " | ".join(f"{x:.1f}" for x in row), "|", flush=True)
        rows.append(row)
    counts = (np.array(rows) >= 6).sum(0)
    print("| Six digits or more |", " | ".join(map(str, counts)), "|")
    return counts[0] == 27 and counts[1] >= counts[3:].max()


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    sys.exit(not main())
