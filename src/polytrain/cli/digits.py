"""`polytrain demo`."""

import shlex
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from polytrain.cli.fitting import FitOptions, fit
from polytrain.cli.folder import Folder
from polytrain.cli.terminal import tell


def demo(out: Path | None, as_json: bool) -> None:
    """Fit the UCI digits (Alpaydin and Kaynak, 1998) that come with scikit-learn."""
    folder = Folder(out, "polytrain-demo").path
    digits, table = load_digits(), folder / "digits.csv"
    header = ",".join([*digits.feature_names, "digit"])
    if not table.exists():
        rows = np.column_stack([digits.data, digits.target])
        np.savetxt(table, rows, "%d", ",", header=header, comments="")
    tell(
        "Running: "
        + shlex.join(["polytrain", "fit", str(table), "--target", "digit", "--out", str(folder)])
    )
    fit(FitOptions(str(table), ["digit"], out=folder, as_json=as_json))
