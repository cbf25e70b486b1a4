import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import classes, people, python

import polytrain as pt
from polytrain.storage.atomic import replacing

RELEASED = Path(__file__).parent / "version-1"


@pytest.mark.parametrize("task", ["classifier", "regressor"])
def test_a_version_1_file_predicts_what_it_did(task):
    """These files must never be written again: they stand for the ones that users hold."""
    model, table = pt.load(RELEASED / f"{task}.ptm"), pd.read_csv(RELEASED / "expected.csv")
    if task == "classifier":
        assert model.classes_.tolist() == ["no", "yes"]
        np.testing.assert_allclose(model.predict_proba(table)[:, 1], table["p_yes"], atol=1e-5)
    else:
        np.testing.assert_allclose(model.predict(table), table[["y0", "y1"]], rtol=1e-5)
    assert model.history_["step"][-1] == model.n_steps_ == 100


def test_a_moved_file_predicts_the_same_in_a_new_process(tmp_path):
    frame, settings = people(), {"hidden": (5, 3), "batch_norm": True, "dropout": 0.1}
    fitted = pt.NeuralClassifier(
        **settings, max_steps=50, class_weight={"no": 2}, callback=lambda status: None
    ).fit(frame[["age", "visits", "city"]], frame["bought"])
    fitted.save(tmp_path / "a.ptm")
    moved = shutil.move(tmp_path / "a.ptm", tmp_path / "b")
    code = "import sys, polytrain, support; model = polytrain.load(sys.argv[1])\n"
    code += "print(model.predict_proba(support.people()).tolist())"
    assert json.loads(python(code, moved)) == fitted.predict_proba(frame).tolist()
    loaded = pt.load(moved)
    assert loaded.get_params() | {"random_state": None} == fitted.get_params() | {"callback": None}
    assert loaded.feature_names_in_.tolist() == ["age", "visits", "city"]
    np.testing.assert_equal(loaded.history_, fitted.history_)


def test_a_model_trained_with_objects_loads_without_them(tmp_path):
    x, y = classes()
    own = {"trainer": pt.search.DE(8), "objective": lambda o, t: (o[:, 0] - t) ** 2}
    fitted = pt.NeuralClassifier(**own, max_steps=2, class_weight={0: 2}).fit(x, y)
    fitted.save(tmp_path / "a.ptm")
    loaded = pt.load(tmp_path / "a.ptm")
    assert (loaded.trainer, loaded.class_weight) == ("<DE>", {0: 2})
    assert np.array_equal(loaded.predict_proba(x), fitted.predict_proba(x))


def rewritten(path, change, sealed=True):
    with zipfile.ZipFile(RELEASED / "classifier.ptm") as old, zipfile.ZipFile(path, "w") as new:
        facts, packed = json.loads(old.read("facts.json")), old.read("arrays.safetensors")
        seal = facts.pop("sha256")
        change(facts)
        if sealed:
            seal = hashlib.sha256(json.dumps(facts).encode() + packed).hexdigest()
        new.writestr("facts.json", json.dumps(facts | {"sha256": seal}))
        new.writestr("arrays.safetensors", packed)
    return path


def test_an_edited_file_fails_its_checksum(tmp_path):
    assert pt.load(rewritten(tmp_path / "a", lambda f: None, sealed=False)).n_steps_ == 100
    with pytest.raises(pt.InputError, match="checksum"):
        pt.load(rewritten(tmp_path / "a", lambda f: f["target"]["labels"].reverse(), sealed=False))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.update(version=2), "Upgrade polytrain"),
        (lambda f: f.update(format="polytrain checkpoint"), "not a polytrain model"),
        (lambda f: f["network"].update(name="os.system"), "Register that name"),
        (lambda f: f["network"]["settings"].update(hidden=[10**9]), "not a whole"),
        (lambda f: f["network"]["settings"].update(hidden=[2] * 10**5), "not a whole"),
        (lambda f: f["network"].update(inputs=10**12), "not a whole"),
        (lambda f: f["target"].update(dtype="U999999999"), "not a whole"),
        (lambda f: f["features"]["numbers"].pop(), "not a whole"),
        (lambda f: f.pop("target"), "not a whole"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused_even_with_a_good_checksum(change, message, tmp_path):
    with pytest.raises(pt.InputError, match=message):
        pt.load(rewritten(tmp_path / "a.ptm", change))


def test_a_cut_or_flipped_file_is_refused(tmp_path):
    whole, path = (RELEASED / "classifier.ptm").read_bytes(), tmp_path / "a.ptm"
    for at in range(100, len(whole) - 200, 397):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(content)
            with pytest.raises(pt.InputError, match="cut short or altered"):
                pt.load(path)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="No space") as raised, replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert raised.value.filename == str(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
