from sklearn.utils.estimator_checks import parametrize_with_checks

import polytrain as pt

QUICK = {"model": "mlp", "max_steps": 300}  # proofs/conformance.py checks the defaults
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "It wants a weight of 2 and a repeated row to give predictions equal to 1e-7, which is "
        "below float32 rounding, and mini-batches and the validation split are drawn over rows. "
        "The losses are equal; test_weights_equal_repeated_rows checks that."
    )
}


@parametrize_with_checks(
    [pt.NeuralClassifier(**QUICK), pt.NeuralRegressor(**QUICK)],
    expected_failed_checks=lambda estimator: EXCEPTIONS,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
