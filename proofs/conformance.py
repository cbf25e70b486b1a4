"""scikit-learn's `check_estimator` on both estimators at their defaults. It takes a few minutes.

python proofs/conformance.py
"""

from sklearn.utils.estimator_checks import check_estimator

import polytrain as pt

EXCEPTIONS = {"check_sample_weight_equivalence_on_dense_data": "docs/python.md gives the reason"}

if __name__ == "__main__":
    for estimator in (pt.NeuralClassifier(), pt.NeuralRegressor()):
        results = check_estimator(estimator, expected_failed_checks=EXCEPTIONS, on_skip=None)
        print(estimator, sum(x["status"] == "passed" for x in results), "checks passed")
