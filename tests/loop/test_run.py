import signal

import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import classes, compilations, log_loss, mlp, same, values

import polytrain as pt
from polytrain.loop.history import COLUMNS, History
from polytrain.loop.order import Order

DATA, HELD = classes(), classes(60, 1)
NOISE = HELD[0], np.random.default_rng(0).integers(0, 2, 60)


def test_early_stopping_keeps_the_best_on_validation():
    result = pt.train(mlp(), DATA, steps=5000, validation=NOISE, check_every=10, patience=4)
    history = result.history
    assert result.stop_reason == "early_stopping"
    assert result.steps == result.best_step + 40
    assert history["step"].tolist() == list(range(10, result.steps + 1, 10))
    assert history["step"][history["validation"].argmin()] == result.best_step
    true = log_loss(pt.predict(result.model, NOISE[0]), NOISE[1])
    assert history["validation"].min() == pytest.approx(true, rel=1e-5)


def test_no_patience_runs_to_the_end_and_looks_at_the_last_step():
    result = pt.train(mlp(), DATA, steps=613, validation=NOISE, check_every=10, patience=None)
    assert result.history["step"][-2:].tolist() == [610, 613]
    assert np.isfinite(result.history["validation"]).all()


@pytest.mark.parametrize("trainer", ["adam", "pso-bp"])
def test_with_only_a_time_limit_the_clock_drives_the_run(trainer):
    pt.train(mlp(), DATA, trainer=trainer, steps=10)
    seen = []
    result = pt.train(mlp(), DATA, trainer=trainer, time_limit=0.5, callback=seen.append)
    assert result.stop_reason == "time_limit"
    assert seen[-1].progress == 1
    assert all(
        status.progress == pytest.approx(min(status.seconds / 0.5, 1), abs=0.3) for status in seen
    )


def test_a_time_limit_too_short_for_anything_still_gives_a_model():
    assert pt.train(mlp(), DATA, trainer="pso-bp", time_limit=1e-9).steps == 1


def test_ctrl_c_keeps_the_best_model():
    def press(status):
        if status.step >= 50:
            signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = pt.train(mlp(), DATA, steps=10**7, validation=HELD, callback=press)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (result.stop_reason, result.steps) == ("interrupted", 50)
    true = log_loss(pt.predict(result.model, HELD[0]), HELD[1])
    assert true == pytest.approx(result.history["validation"].min(), rel=1e-5)


@pytest.mark.parametrize(("optimiser", "rate"), [(optax.sgd, 50.0), (optax.adam, 1e5)])
@pytest.mark.parametrize("validation", [None, values(40, 1)])
def test_divergence_is_an_error_with_the_fix(optimiser, rate, validation):
    trainer, model = pt.trainers.Gradient(optimiser, rate), mlp(outputs=1, activation="relu")
    with pytest.raises(pt.DivergedError, match="smaller learning_rate"):
        pt.train(model, values(), "mse", trainer, steps=100, validation=validation)


def test_a_late_divergence_hands_back_the_best_model():
    late = pt.trainers.Gradient(optax.sgd, 0.1, schedule=lambda p: 1 + 1e30 * (p > 0.5))
    with pytest.raises(pt.DivergedError) as raised:
        pt.train(mlp(outputs=1), values(), "mse", late, steps=200, validation=values(40, 1))
    assert raised.value.result.best_step == 100
    assert np.isfinite(pt.predict(raised.value.result.model, values()[0])).all()


def test_folds_of_similar_size_share_their_programs():
    for trainer in ("adam", "de"):
        pt.train(mlp(), classes(201), trainer=trainer, steps=2, validation=classes(50))
        model = mlp()
        with compilations() as seen:
            pt.train(model, classes(203), trainer=trainer, steps=2, validation=classes(51))
        assert not seen


def test_the_bar_is_drawn_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    pt.train(mlp(), DATA, steps=30, progress=True)
    out, err = capsys.readouterr()
    assert not out and "step 30" in err


def test_a_checkpoint_is_never_resumed_or_replaced_by_another_run(tmp_path):
    path = tmp_path / "run.ptc"
    first = pt.train(mlp(), DATA, steps=9, checkpoint=path)
    with pytest.raises(pt.InputError, match="earlier run"):
        pt.train(mlp(), DATA, steps=9, checkpoint=path)
    changes = {
        "data": classes(seed=1),
        "model": mlp(seed=1),
        "trainer": "sgd",
        "steps": 8,
        "seed": 1,
    }
    original = {"model": mlp(), "data": DATA, "steps": 9, "checkpoint": path, "resume": True}
    for what, change in changes.items():
        with pytest.raises(pt.InputError, match=f"differs in: {what}"):
            pt.train(**original | {what: change})
    pt.train(mlp(outputs=1), values(), "mse", steps=1, checkpoint=tmp_path / "b")
    with pytest.raises(pt.InputError, match="differs in: model or objective"):
        pt.train(mlp(outputs=1), values(), "mae", steps=1, checkpoint=tmp_path / "b", resume=True)
    assert same(pt.train(**original).model, first.model)


@pytest.mark.parametrize("stop", [2, 4, 6])
def test_a_hybrid_resumes_before_at_and_after_its_hand_over(stop, tmp_path):
    run = {"model": mlp(), "data": DATA, "trainer": "pso-bp", "steps": 20, "check_every": 2}
    pt.train(**run, checkpoint=tmp_path / "c", callback=lambda status: status.step >= stop)
    resumed, whole = pt.train(**run, checkpoint=tmp_path / "c", resume=True), pt.train(**run)
    assert (resumed.resumed_from, resumed.evaluations) == (stop, whole.evaluations)
    assert same(resumed.model, whole.model)
    assert np.array_equal(resumed.history["loss"], whole.history["loss"])


@given(st.integers(2, 50), st.integers(1, 49), st.integers(0, 2000))
def test_each_row_comes_once_an_epoch_wherever_the_stream_is_entered(rows, batch, skipped):
    order, first = Order(rows, batch, (0,)), skipped * rows
    stream = order.batches(first, 2 * rows).reshape(-1, rows)
    assert (np.sort(stream, axis=1) == np.arange(rows)).all()
    assert np.array_equal(
        Order(rows, batch, (0,)).batches(first + 1, 1)[0], stream.ravel()[batch : 2 * batch]
    )
    assert rows < 12 or not np.array_equal(stream[0], stream[1])


@given(st.sets(st.integers(1, 4998), max_size=6))
def test_the_history_is_thinned_and_averaged_whatever_the_chunks(cuts):
    history = History(list(COLUMNS))
    for steps in np.split(np.arange(1, 5000), sorted(cuts - {4999})):
        if len(steps):
            history.add({"step": steps, "loss": 1.0 * steps}, thin=True, averaged=True)
    history.close()
    steps, losses = history.columns()["step"], history.columns()["loss"]
    assert len(steps) == 1024 + 512 + 512 + 112 + 1
    assert losses.tolist() == ((np.r_[0, steps[:-1]] + 1 + steps) / 2).tolist()


def test_an_easy_first_batch_does_not_make_a_sound_run_look_diverged():
    y = np.where(np.arange(5000) % 1000 == 0, 1000.0, 0)
    runs = [pt.train(mlp(outputs=1), (values(5000)[0], y), steps=50, seed=s) for s in range(3)]
    assert min(run.history["loss"][0] for run in runs) < 10
    assert [run.history["loss"][-1] for run in runs] == pytest.approx([1000] * 3, rel=0.01)


def test_only_a_boolean_from_the_callback_stops_the_run():
    assert pt.train(mlp(), DATA, steps=9, callback=lambda s: np.True_).steps == 1
    assert pt.train(mlp(), DATA, steps=9, callback=lambda s: 7).steps == 9
