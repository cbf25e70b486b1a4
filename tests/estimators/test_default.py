"""The default model: what it chooses, what each member sees, and its intervals."""

import json
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge
from support import arrays, classes, key, log_loss, mlp, people, same, values

import polytrain as pt
from polytrain.api import registry
from polytrain.core.compiled import map_arrays
from polytrain.core.trees import weight_leaves, with_weights
from polytrain.data.split import split
from polytrain.estimators.choosing import Sizes, default_trainer
from polytrain.estimators.holding import Folds
from polytrain.estimators.recipe import Recipe
from polytrain.layers.embedding import knots_for
from polytrain.loop.run import _Run
from polytrain.objectives import CrossEntropy
from polytrain.objectives.bags import dealt

pytestmark = pytest.mark.xdist_group("default")


def member(model, number):
    return map_arrays(lambda x: x[number], model.members)


def test_an_ensemble_by_hand():
    draw = np.random.default_rng(0).normal
    rows, x, total = draw(size=(201, 3)), draw(size=3), 0
    model = pt.models.ensemble(3, 2, 2, 5, ramps=4, waves=2, numbers=2, key=key()).primed(rows)
    model = with_weights(model, [w + 0.1 * draw(size=w.shape) for w in weight_leaves(model)])
    rows, clipped = (5 * v / np.sqrt(25 + v**2) for v in (rows[:, :2], x))
    for i, shift in enumerate((-0.25, 0.25)):
        scales, frequency, phase, w1, b1, w2, b2, direct = map(
            np.asarray, weight_leaves(member(model, i))
        )
        edges = np.quantile(
            rows, np.clip((np.arange(5) + shift) / 4, 0, 1), 0, method="inverted_cdf"
        )

        def ramps(v, edges=edges):
            return np.clip((v[..., None, :2] - edges[:-1]) / np.diff(edges, axis=0), 0, 1)

        rising = scales[3:5, 0] * (ramps(clipped) - ramps(rows).mean(0))
        t = (frequency * clipped[[0, 1, 0, 1]] + phase) % 1
        wave = np.where(t < 0.5, 16 * t * (0.5 - t), -16 * (t - 0.5) * (1 - t))
        np.testing.assert_allclose(wave, np.sin(2 * np.pi * t), atol=0.06)
        inputs = np.r_[scales[:3, 0] * clipped, rising.ravel(), scales[[5, 6, 5, 6], 0] * wave / 2]
        total += w2 @ np.maximum(w1 @ inputs + b1, 0) + b2 + direct @ x
    np.testing.assert_allclose(pt.predict(model, x[None])[0], total / 2, atol=1e-5)


def test_the_zeros_of_a_sparse_column_leave_ramps_for_the_rest():
    middles = knots_for(np.r_[np.zeros(900), np.linspace(1, 2, 90)], 8, np.zeros(1))[0, 0]
    assert np.sum(middles > 0.9) == 5  # of 8: the zeros weigh √900 against 90


def test_scaled_adam_settles_on_ridge_regression_with_the_noise_that_is_left():
    x, y = values(40)
    y = y + np.random.default_rng(3).normal(0, 0.5, 40)
    trainer = registry.as_trainer("scaled-adam", learning_rate=0.02, prior=10.0)
    result = pt.train(mlp(4, 1, ()), (x, y), "mse", trainer, steps=3000)
    ridge = Ridge(10 * min(result.history["loss"][-1], 0.6) / 2 / (2 / 4) * 40 / 140).fit(x, y)
    np.testing.assert_allclose(result.model.layers[0].weight[0], ridge.coef_, atol=1e-3)


@pytest.mark.parametrize("name", ["gd", "lm"])
def test_each_member_trains_and_is_judged_on_its_own_rows_alone(name):
    (x, y), w = classes(60), np.linspace(1, 3, 60)
    kept, aside = [np.arange(45), np.arange(12, 60)], [np.arange(45, 60), np.arange(12)]
    model = pt.models.ensemble(4, 2, 2, 6, "tanh", ramps=0, waves=0, key=key())
    folds = Folds((x, y, w), kept, aside)
    job = folds.job(model, CrossEntropy(), registry.as_trainer(name), 0)
    result, scores = pt.train(**job, steps=4, check_every=4), []
    outputs = folds.outputs(result.model)[0]
    for i, (rows, held) in enumerate(zip(kept, aside, strict=True)):
        data, validation = ((x[r], y[r], w[r]) for r in (rows, held))
        alone = pt.train(
            member(model, i), data, "auto", name, steps=4, validation=validation, check_every=4
        )
        for ours, theirs in zip(arrays(member(result.model, i)), arrays(alone.model), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-4)
        own = outputs[12:] if i == 0 else outputs[:12]
        np.testing.assert_allclose(own, pt.predict(alone.model, x[held]), atol=1e-3)
        scores.append(alone.history["validation"][-1])
    assert result.history["validation"][-1] == pytest.approx(np.mean(scores), rel=1e-3)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4))
def test_dealing_keeps_each_row_s_share_of_its_bag(sizes):
    weights, bags = np.arange(1.0, 61), [np.arange(size, 2 * size) for size in sizes]
    rows, shares = dealt(bags, weights, 0)
    for bag, own, share in zip(bags, rows.T, shares.T, strict=True):
        assert set(own) == set(bag)
        totals = np.bincount(own, share)[bag] / len(own)
        np.testing.assert_allclose(totals, weights[bag] / weights[bag].sum())


def test_turns_set_aside_nearly_every_row_once_and_divide_no_group():
    groups = np.arange(4000) // 2
    aside = [split(groups, 0.125, (0,), groups % 3, turn)[1] for turn in range(8)]
    assert np.mean(np.bincount(np.concatenate(aside), minlength=4000) == 1) > 0.9
    assert all(set(np.bincount(groups[rows])) <= {0, 2} for rows in aside)


def test_only_a_smooth_function_gets_bayesian_lm_and_intervals_cover():
    (x, y), (new, truth) = values(300), values(3000, 1)
    x, new, noise = x.clip(-2, 2), new.clip(-2, 2), np.random.default_rng(5).normal(0, 0.3, 3300)
    y, truth = (np.sin(v[:, 0]) + 0.5 * v[:, 1] for v in (x, new))
    smooth = pt.NeuralRegressor(random_state=0).fit(x, y)
    assert "by bayesian-lm, because the table is small" in smooth.choice_
    assert np.std(smooth.predict(new) - truth) < 2e-3
    sizes, stairs = Sizes(300, 4, 4, 1), np.sign(x[:, :1]) + x[:, 1:2] / 10
    assert default_trainer("mse", (x[:, :2], stairs), sizes)[0] == "scaled-adam"
    noisy = pt.NeuralRegressor(random_state=0).fit(x, y + noise[:300])
    assert "by scaled-adam" in noisy.choice_ and np.std(noisy.predict(new) - truth) < 0.15
    for coverage in (0.5, 0.9):
        low, high = noisy.predict_interval(new, coverage)
        inside = np.mean((low <= truth + noise[300:]) & (truth + noise[300:] <= high))
        assert coverage - 0.05 < inside < coverage + 0.08


def test_the_default_beats_one_network_on_sharp_turns_and_repeats_by_seed():
    (x, y), (new, truth) = classes(300), classes(3000, 1)
    y, truth = (np.sin(5 * v[:, 0]) + v[:, 1] > 0 for v in (x, new))
    truth = truth.astype(int)
    fits = [pt.NeuralClassifier(model=m, random_state=0).fit(x, y) for m in ("auto", "auto", "mlp")]
    unhurried = pt.NeuralClassifier(time_limit=1e9, random_state=0).fit(x, y)
    assert np.abs(unhurried.predict_proba(new) - fits[0].predict_proba(new)).mean() < 0.01
    assert same(fits[0].model_, fits[1].model_) and fits[2].choice_ is None
    losses = [log_loss(np.log(fit.predict_proba(new) + 1e-300), truth) for fit in fits]
    assert losses[0] < losses[2]


def test_few_rows_for_each_class_do_not_collapse_it():
    x, y = make_blobs(600, 5, centers=20, random_state=0)
    fitted = pt.NeuralClassifier(random_state=0).fit(x[:300], y[:300])
    assert log_loss(np.log(fitted.predict_proba(x[300:])), y[300:]) < 0.15
    tiny = pt.NeuralClassifier(random_state=0).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert np.abs(tiny.predict_proba([[0, 0], [0, 1]])[:, 1] - [0, 1]).max() < 0.2


def test_a_trend_carries_on_past_the_training_rows():
    (x, _), noise = values(400), np.random.default_rng(1).normal(size=400)
    x[:, 0] = np.arange(400) / 40
    fitted = pt.NeuralRegressor(random_state=0).fit(x[:300], (x[:, 0] + noise)[:300])
    assert np.abs(fitted.predict(x[300:]) - x[300:, 0]).mean() < 0.8  # levelling off gives 1.25


@pytest.mark.parametrize(
    "setting", [{"hidden": 4}, {"learning_rate": 0.01}, {"trainer": "sgd"}, {"objective": "f1"}]
)
def test_any_setting_of_the_network_or_trainer_means_one_mlp(setting):
    assert (Recipe(**setting).model_name, Recipe(max_steps=9).model_name) == ("mlp", "ensemble")


@pytest.mark.parametrize("how", [{"trainer": "pso-bp"}, {"objective": "f1"}])
def test_an_ensemble_takes_other_trainers_and_objectives(how):
    fitted = pt.NeuralClassifier(model="ensemble", hidden=8, options={"members": 2}, **how)
    fitted.set_params(max_steps=400, random_state=0).fit(*classes(300))
    assert fitted.score(*classes(seed=1)) > 0.85


def test_given_validation_rows_judge_and_are_never_trained_on():
    (x, y), (held, truth) = values(300), values(40, 1)
    fits = [
        pt.NeuralRegressor(model="ensemble", max_steps=5, random_state=0).fit(
            x, y, X_val=held, y_val=v
        )
        for v in (truth, truth + 100)
    ]
    assert same(*(fit.model_ for fit in fits))
    misses = np.sort(np.abs(fits[0].predict(held) - truth))
    low, high = fits[0].predict_interval(held, 0.9)
    np.testing.assert_allclose((high - low) / 2, misses[36], rtol=1e-4)


def test_the_command_explains_itself_resumes_exactly_and_writes_intervals(command, monkeypatch):
    people().to_csv("a.csv", index=False)
    fit = ["fit", "a.csv", "--target", "spend", "--drop", "bought"]
    status, _, err = command(*fit, "--out", "whole")
    metrics = json.loads(Path("whole/metrics.json").read_text())
    assert status == 0 and metrics["choice"] in err and metrics["model"] == "ensemble"
    assert list(metrics["importance"]) == ["age", "city", "visits"] and not metrics["diagnoses"]
    assert all(row["holds"] for row in metrics["intervals"]) and len(metrics["intervals"]) == 4
    command("predict", "whole", "a.csv", "--interval", "0.9", "--out", "p.csv")
    written, loaded = pd.read_csv("p.csv"), pt.load("whole/model.ptm")
    np.testing.assert_allclose(written[["lower", "upper"]].T, loaded.predict_interval(people()))
    assert "at most 0.99" in command("predict", "whole", "a.csv", "--interval", "0.9999")[2]

    with monkeypatch.context() as patch:
        patch.setattr(
            _Run, "_tell_user", lambda run, _: "interrupted" * (run.ledger.counts.step > 50)
        )
        assert command(*fit, "--out", "cut")[0] == 130
    assert json.loads(command(*fit, "--out", "cut", "--resume", "--json")[1])["resumed_from"] > 50
    assert same(jax.device_get(pt.load("cut/model.ptm").model_), loaded.model_)


def test_no_validation_rows_means_no_intervals():
    fitted = pt.NeuralRegressor(hidden=4, max_steps=5, validation_fraction=0).fit(*values())
    with pytest.raises(pt.InputError, match="no rows were held out"):
        fitted.predict_interval(values()[0])
