"""Real processes, stopped by real signals."""

import json
import signal
import subprocess
import sys
import time

import pytest
from support import people, same

import polytrain as pt

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
FIT = [
    "fit",
    "a.csv",
    "--target",
    "spend",
    "--trainer",
    "pso-bp",
    "--max-steps",
    "4000",
    "--set",
    "patience=none",
]
# A job that was started in the background inherits an order to ignore Ctrl-C.
MAIN = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import polytrain.__main__"


@pytest.mark.parametrize("sent", ["SIGKILL", "SIGINT"])
def test_a_stopped_fit_resumes_to_the_same_model(sent, command, tmp_path):
    people().to_csv("a.csv", index=False)
    child = subprocess.Popen(
        [sys.executable, "-c", MAIN, *FIT, "--out", "run", "--checkpoint-every", "0"]
    )
    while not (tmp_path / "run/checkpoint.ptc").exists() and child.poll() is None:
        time.sleep(0.01)
    time.sleep(0.1)
    child.send_signal(getattr(signal, sent))
    assert child.wait(120) == (130 if sent == "SIGINT" else -9)
    if sent == "SIGINT":
        assert pt.load("run/model.ptm").stop_reason_ == "interrupted"
    assert "unfinished run" in command(*FIT, "--out", "run")[2]
    assert "differs in" in command(*FIT, "--out", "run", "--resume", "--seed", "1")[2]
    assert (
        0
        < json.loads(command(*FIT, "--out", "run", "--resume", "--json")[1])["resumed_from"]
        < 4000
    )
    assert command(*FIT, "--out", "whole")[0] == 0
    assert same(pt.load("run/model.ptm").model_, pt.load("whole/model.ptm").model_)
    assert len(list((tmp_path / "run").iterdir())) == 3
