"""What a constant and a linear model achieve on the same inputs.

The linear ones are scikit-learn's default `Ridge` and multinomial `LogisticRegression`, solved
here because importing scikit-learn takes longer than a whole small fit.
"""

import numpy as np

from polytrain.core.seeds import generator
from polytrain.data.targets import Classes, Target

_MOST_CELLS = 1 << 24  # a linear model has learned all it can long before this
_ITERATIONS = 200


def predict_baselines(
    target: Target, inputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, new: np.ndarray
) -> dict[str, np.ndarray]:
    """Each baseline's probabilities or values for the inputs `new`."""
    weights = weights / weights.mean()
    most = max(_MOST_CELLS // (inputs.shape[1] + target.outputs), 20 * inputs.shape[1])
    rows = generator().permutation(len(truth))[:most]
    sample = inputs[rows].astype(float), truth[rows], weights[rows]
    if isinstance(target, Classes):
        constant = np.bincount(truth, weights, target.outputs) / weights.sum()
        slopes, intercept = _logistic(*sample, target)
        linear = target.decode(new @ slopes + intercept)
    else:
        constant = np.average(truth, 0, weights)
        slopes, intercept = _ridge(*sample)
        linear = new @ slopes + intercept
    return {"linear": linear, "constant": np.broadcast_to(constant, linear.shape)}


def _ridge(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre, mean = np.average(x, 0, weights), np.average(y, 0, weights)
    x, y = (np.sqrt(weights)[:, None] * values for values in (x - centre, y - mean))
    if len(x) < x.shape[1]:
        slopes = x.T @ np.linalg.solve(x @ x.T + np.eye(len(x)), y)
    else:
        slopes = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y)
    return slopes, mean - centre @ slopes


def _logistic(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: Classes
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import minimize

    rows, shape = np.arange(len(y)), (x.shape[1] + 1, classes.outputs)
    penalty = 2 if classes.outputs == 2 else 1  # two classes share one vector of slopes

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, intercept = np.split(flat.reshape(shape), [-1])
        errors = classes.decode(x @ slopes + intercept)
        value = penalty * np.sum(slopes**2) / 2 - weights @ np.log(errors[rows, y] + 1e-300)
        errors[rows, y] -= 1
        errors *= weights[:, None]
        gradient = np.vstack([x.T @ errors + penalty * slopes, errors.sum(axis=0)])
        return value / len(y), gradient.ravel() / len(y)

    options = {"maxiter": _ITERATIONS, "gtol": 1e-4}
    best = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options).x
    return best.reshape(shape)[:-1], best.reshape(shape)[-1]
