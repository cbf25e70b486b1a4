"""The objectives without a gradient, against scikit-learn, and how "auto" trains on them."""

import equinox as eqx
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support import classes, mlp, same, values

import polytrain as pt
from polytrain.api.training import as_loss
from polytrain.objectives import AUCShortfall, Cost, PrecisionShortfall
from polytrain.trainers import Search, Then
from polytrain.trainers.first_order import adam


def value(objective, outputs, targets, weights):
    output = jax.ShapeDtypeStruct(outputs.shape[1:], np.float32)
    loss = as_loss(objective, output, targets)
    arrays = np.float32(outputs), loss.prepare(targets, output), np.float32(weights / weights.sum())
    return float(eqx.filter_jit(lambda loss, *arrays: loss(*arrays))(loss, *arrays))


def sample(count, seed=0, rows=400):
    """Logits with ties, labels that they partly explain, and weights."""
    random = np.random.default_rng(seed)
    logits = random.normal(size=(rows, count)).round(1)
    labels = (3 * logits + random.gumbel(size=logits.shape)).argmax(1)
    return logits, labels, random.uniform(0.5, 2, rows)


@pytest.mark.parametrize("count", [2, 3, 40])
def test_each_equals_scikit_learn(count):
    logits, y, w = sample(count)
    said, costs = logits.argmax(1), np.random.default_rng(1).normal(size=(count, count))
    p = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    ranked = np.float32(logits[:, 1]) - np.float32(logits[:, 0]) if count == 2 else p
    expected = {
        "balanced_accuracy": 1 - metrics.balanced_accuracy_score(y, said, sample_weight=w),
        "mcc": 1 - metrics.matthews_corrcoef(y, said, sample_weight=w),
        "auc": 1 - metrics.roc_auc_score(y, ranked, multi_class="ovr", sample_weight=w),
        "f1_weighted": -metrics.f1_score(y, said, average="weighted", sample_weight=w),
    }
    for name, oracle in expected.items():
        assert value(name, logits, y, w) == pytest.approx(oracle, abs=1e-4), name
    mean_cost = np.sum(metrics.confusion_matrix(y, said, sample_weight=w) * costs) / w.sum()
    assert value(Cost(costs), logits, y, w) == pytest.approx(mean_cost, abs=1e-5)


@given(st.integers(0, 1000), st.sampled_from([0.1, 0.5, 0.8, 1.0]))
def test_precision_at_a_recall_is_the_best_on_the_curve_and_its_threshold_gives_it(seed, recall):
    logits, y, _ = sample(2, seed, 60)
    margin = logits[:, 1] - logits[:, 0]
    precisions, recalls, _ = metrics.precision_recall_curve(y, margin)
    best, threshold = PrecisionShortfall(recall).best(logits, y, np.ones(60))
    assert best == pytest.approx(precisions[recalls >= recall - 1e-9].max())
    assert metrics.recall_score(y, margin >= threshold) >= recall - 1e-9


@given(st.integers(0, 1000))
def test_rows_that_weigh_nothing_do_not_move_a_ranking(seed):
    logits, y, w = sample(2, seed, 60)
    w[40:] = 0
    for loss in (AUCShortfall(), PrecisionShortfall()):
        assert loss.score(logits, y, w) == pytest.approx(loss.score(logits[:40], y[:40], w[:40]))


@pytest.mark.parametrize("name", ["mcc", "auc", "f1_macro"])
def test_a_nan_output_is_not_a_score(name):
    logits, y, w = sample(2)
    logits[7, 0] = np.nan
    assert np.isnan(value(name, logits, y, w))


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ("cost", "needs its matrix"),
        (Cost(1 - np.eye(3)), "for 3 classes, and there are 2"),
        (metrics.f1_score, r"make_scorer\(f1_score\)"),
        (metrics.make_scorer(metrics.f1_score, pos_label="yes"), "scorer .* failed"),
        ("f1_wieghted", "Did you mean 'f1_weighted'"),
        ("acuracy", "Did you mean 'accuracy'"),
    ],
)
def test_a_mistaken_objective_is_explained(objective, message):
    with pytest.raises(pt.InputError, match=message):
        pt.train(mlp(), classes(), objective)


@pytest.mark.parametrize("costs", [[[0, 1]], [[0, np.nan], [1, 0]], [[1, 1], [2, 2]], "a"])
def test_costs_that_mean_nothing_are_refused(costs):
    with pytest.raises(pt.InputError, match="costs"):
        Cost(costs)


def noisy(rows, seed):
    """Class 1 has the probability sigmoid(2x₀ − 2)."""
    random = np.random.default_rng(seed)
    x = np.float32(random.normal(size=(rows, 4)))
    return x, (random.logistic(size=rows) < 2 * x[:, 0] - 2).astype(int)


def test_auto_finds_the_decision_that_bayes_gives_for_the_costs():
    costs, (x, y) = np.array([[0, 1], [9, 0]]), noisy(20_000, 2)
    result = pt.train(mlp(), noisy(3000, 0), Cost(costs), validation=noisy(1000, 1))
    ours = costs[y, pt.predict(result.model, x).argmax(1)].mean()
    bayes, plain = (costs[y, 1 * (2 * x[:, 0] - 2 > at)].mean() for at in (-np.log(9), 0))
    assert ours < 1.07 * bayes < 0.7 * plain
    history = result.history
    assert history["smooth"][0] == 1 and history["smooth"][-1] == 0
    held = noisy(1000, 1)
    kept = costs[held[1], pt.predict(result.model, held[0]).argmax(1)].mean()
    assert kept == pytest.approx(history["validation"][history["smooth"] == 0].min(), abs=1e-5)


def test_the_smooth_model_is_kept_if_refining_does_harm_on_validation_rows():
    costs, x = Cost([[0, 1], [9, 0]]), noisy(1000, 1)[0]
    held = x, (x[:, 0] > 1).astype(int)  # here, moving the threshold is all loss
    result = pt.train(mlp(), noisy(3000, 0), costs, validation=held)
    assert result.history["smooth"][result.history["step"] == result.best_step] == 1
    assert result.history["smooth"][-1] == 0


def test_auto_trains_on_plain_numpy_from_a_smooth_start():
    def upper_quantile(outputs, targets):
        errors = targets - np.asarray(outputs)[:, 0]
        return np.maximum(0.9 * errors, -0.1 * errors).mean()

    x, y = values(600)
    y = y + np.random.default_rng(0).normal(0, 0.5, 600)
    result = pt.train(mlp(outputs=1), (x, y), upper_quantile, steps=400)
    assert np.mean(y < pt.predict(result.model, x)[:, 0]) == pytest.approx(0.9, abs=0.03)
    assert result.history["loss"][-1] < 0.1 and result.steps == 400


def test_a_run_stopped_on_either_loss_resumes_exactly(tmp_path):
    def fit(**settings):
        looks = {"validation": classes(60, 4), "check_every": 2}
        return pt.train(mlp(), classes(), "f1", steps=60, **looks, **settings)

    whole = fit()
    for step in (48, 52):
        fit(checkpoint=tmp_path / str(step), callback=lambda status, at=step: status.step >= at)
        resumed = fit(checkpoint=tmp_path / str(step), resume=True)
        assert same(resumed.model, whole.model) and resumed.best_step == whole.best_step


def test_a_smooth_stage_cannot_follow_a_true_one():
    with pytest.raises(pt.InputError, match="must come before"):
        Then(Search(pt.search.ES()), Then(adam(), Search(pt.search.ES()), smooth=True))


def test_a_scorer_that_cannot_take_the_weights_or_the_rows_says_so_at_once():
    x, y = classes()
    with pytest.raises(pt.InputError, match="sample_weight"):
        pt.train(mlp(), (x, y, 1 + y), lambda model, x, y: np.mean(model.predict(x) == y))
    with pytest.raises(pt.InputError, match="lack a class"):
        pt.train(mlp(), (x, y), "roc_auc", validation=(x, 0 * y))


def test_a_scorer_reads_one_output_as_a_logit():
    logits, y, _ = sample(2)
    scorer = metrics.make_scorer(lambda true, said: np.mean(true == said))
    margin = np.diff(logits) - 0.05
    assert value(scorer, margin, y, np.ones(400)) == pytest.approx(-np.mean((margin.T > 0) == y))


def test_a_candidate_that_divides_by_zero_has_lost():
    def precision(outputs, targets):
        said = np.asarray(outputs).argmax(1) == 1
        return -int(targets[said].sum()) / int(said.sum())

    assert np.isnan(value(precision, np.zeros((200, 2)), classes()[1], np.ones(200)))


def test_a_ranking_leaves_the_thresholds_near_those_of_the_smooth_model():
    x, y = noisy(1000, 0)
    result = pt.train(mlp(), (x, y), "auc", steps=300)
    assert np.mean(pt.predict(result.model, x).argmax(1) == y) > 0.8 and result.steps == 300
