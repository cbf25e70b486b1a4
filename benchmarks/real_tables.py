"""The real tables, their splits, and the error that models of them are compared by."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from common import TABLES
from sklearn.model_selection import train_test_split


class Job(NamedTuple):
    files: str
    target: str | list[str]
    classes: bool
    dropped: tuple[str, ...] = ()
    separator: str = ","


# The default recipe was developed on the first half, with splits other than the benchmark's.
DEVELOPED_ON = {
    "airfoil": Job("airfoil_self_noise", "sound_pressure", False),
    "bank": Job("bank-additional", "y", True, ("duration",), ";"),
    "california": Job("california_housing", "median_house_value", False),
    "energy": Job("energy_efficiency", ["Y1", "Y2"], False),
    "letter": Job("letter", "letter", True),
    "pima": Job("pima", "diabetes", True),
    "red wine": Job("winequality-red", "quality", False, (), ";"),
    "spambase": Job("spambase", "spam", True),
    "wdbc": Job("breast_cancer_wdbc", "diagnosis", True, ("id",)),
}
CONFIRMED_ON = {
    "abalone": Job("abalone", "rings", False),
    "adult": Job("adult_*", "income", True),
    "concrete": Job("concrete", "strength", False),
    "iris": Job("iris", "species", True),
    "mammography": Job("mammography", "class", True),
    "titanic": Job("titanic", "Survived", True, ("PassengerId", "Name", "Ticket")),
    "white wine": Job("winequality-white", "quality", False, (), ";"),
    "wisconsin": Job("breast_cancer_wisconsin_original", "class", True, ("id",)),
}
JOBS = DEVELOPED_ON | CONFIRMED_ON


def split(name, seed):
    """Training inputs, test inputs, and their targets: 80% and 20% of the rows, at random."""
    job = JOBS[name]
    options = {"sep": job.separator, "na_values": "?", "skipinitialspace": True}
    files = sorted(TABLES.glob(f"{job.files}.csv"))
    table = pd.concat([pd.read_csv(file, **options) for file in files], ignore_index=True)
    x, y = table.drop(columns=job.target).drop(columns=list(job.dropped)), table[job.target]
    x.columns = [f"x{i}" for i in range(x.shape[1])]  # LightGBM refuses some of the names
    for column in text_columns(x):
        x[column] = x[column].fillna("missing").astype("category")
    if job.classes:
        y = np.unique(y.astype(str).str.rstrip("."), return_inverse=True)[1]
    else:
        y = y.to_numpy(float)
    return train_test_split(
        x, y, test_size=0.2, random_state=seed, stratify=y if job.classes else None
    )


def text_columns(x):
    return [name for name in x if not pd.api.types.is_numeric_dtype(x[name])]


def error(name, predicted, y):
    """Log loss, or RMSE over the target's standard deviation."""
    if JOBS[name].classes:
        return float(-np.log(predicted[np.arange(len(y)), y].clip(1e-15)).mean())
    return float(np.mean(np.sqrt(((predicted.reshape(y.shape) - y) ** 2).mean(0)) / y.std(0)))
