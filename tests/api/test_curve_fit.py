import math

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize
from support import compilations

import polytrain as pt

# NIST's Misra1a, a work of the US government, with its certified values.
PRESSURE = np.array(
    [77.6, 114.9, 141.1, 190.8, 239.9, 289, 332.8, 378.4, 434.8, 477.3, 536.8, 593.1, 689.1, 760]
)
VOLUME = np.array(
    [
        10.07,
        14.73,
        17.94,
        23.93,
        29.61,
        35.18,
        40.02,
        44.82,
        50.76,
        55.05,
        61.01,
        66.4,
        75.47,
        81.78,
    ]
)
CERTIFIED, ERRORS = [238.94212918, 5.5015643181e-4], [2.7070075241, 7.2668688436e-6]
FORMS = {
    "jax": lambda x, a, b: a * (1 - jnp.exp(-b * x)),
    "numpy": lambda x, a, b: a * (1 - np.exp(-b * x)),
    "one vector, plain Python": lambda x, p: [p[0] * (1 - math.exp(-p[1] * v)) for v in x],
}


@pytest.mark.parametrize("form", FORMS)
def test_misra1a_from_both_starts(form):
    for start in ([500, 1e-4], [250, 5e-4]):
        fit = pt.curve_fit(FORMS[form], PRESSURE, VOLUME, start)
        np.testing.assert_allclose(fit.parameters, CERTIFIED, rtol=1e-7)
        np.testing.assert_allclose(fit.standard_errors, ERRORS, rtol=1e-6)
        assert fit.residual_sum == pytest.approx(0.12455138894, rel=1e-9)
        assert fit.converged and fit.degrees_of_freedom == 12
    assert jnp.zeros(1).dtype == np.float32


@pytest.mark.parametrize("absolute", [False, True])
def test_sigma_means_what_it_does_in_scipy(absolute):
    arguments = PRESSURE, VOLUME, [250, 5e-4], VOLUME / 100, absolute
    ours, theirs = (
        pt.curve_fit(FORMS["jax"], *arguments),
        optimize.curve_fit(FORMS["numpy"], *arguments),
    )
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4)


def test_new_data_share_a_program_and_a_changed_global_does_not():
    x, power = np.arange(1.0, 9), 1

    def f(x, a):
        return a * x**power

    assert pt.curve_fit(f, x, 3 * x, 1).parameters == pytest.approx([3])
    with compilations() as seen:
        assert pt.curve_fit(f, x + 1, 5 * (x + 1), 2).parameters == pytest.approx([5])
    power = 2
    assert pt.curve_fit(f, x, 7 * x**2, 1).parameters == pytest.approx([7]) and not seen


def test_only_what_the_data_cannot_tell_has_an_infinite_error():
    x = np.linspace(0, 1, 14)
    y = 2 * x + 1 + np.cos(40 * x) / 10
    fit = pt.curve_fit(lambda x, a, b, c: a * b * x + c, x, y, [1, 1, 0])
    assert np.isinf(fit.standard_errors).tolist() == [True, True, False]
    assert fit.parameters[2] == pytest.approx(np.polyfit(x, y, 1)[1])


def test_it_warns_when_the_steps_run_out():
    with pytest.warns(UserWarning, match="had not converged after 2 steps"):
        assert not pt.curve_fit(FORMS["jax"], PRESSURE, VOLUME, [500, 1e-4], max_steps=2).converged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p0": [1, 2, 3]}, "3 parameters, which do not fit"),
        ({"y": VOLUME[:5]}, r"y's shape \(5,\)"),
        ({"y": VOLUME * np.nan}, "y holds NaN"),
        ({"p0": [1, -10]}, "not finite at p0"),
        ({"sigma": 0}, "sigma must be positive"),
        ({"x": [1], "y": [1]}, "1 observations cannot determine 2"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(pt.InputError, match=message):
        pt.curve_fit(FORMS["numpy"], **{"x": PRESSURE, "y": VOLUME, "p0": [250, 5e-4]} | change)


@pytest.mark.parametrize(
    ("origin", "width", "height"), [(1.7e9, 60, 1), (0, 1e-9, 1), (0, 1, 1e12), (1e6, 1, 1)]
)
def test_differences_suit_parameters_of_any_size(origin, width, height):
    x = np.linspace(-5, 5, 50)
    y = 2 * np.exp(-((x - 0.3) ** 2) / 2) + 0.5 + np.random.default_rng(0).normal(0, 0.02, 50)
    expected, covariance = optimize.curve_fit(peak, x, y, [1, 0.1, 1.5, 0.1])
    fit = pt.curve_fit(peak, origin + width * x, height * y, [height, origin, 1.5 * width, 0])
    units = np.array([height, width, width, height])
    np.testing.assert_allclose((fit.parameters - [0, origin, 0, 0]) / units, expected, rtol=1e-5)
    np.testing.assert_allclose(fit.standard_errors / units, np.diag(covariance) ** 0.5, rtol=1e-3)


def peak(x, a, centre, spread, floor):
    return a * np.exp(-((x - centre) ** 2) / 2 / spread**2) + floor


@pytest.mark.parametrize("f", [lambda x, a: a, lambda x, a: float(a)])
def test_a_constant_is_the_mean(f):
    assert pt.curve_fit(f, PRESSURE, VOLUME, 1).parameters == pytest.approx([VOLUME.mean()])
