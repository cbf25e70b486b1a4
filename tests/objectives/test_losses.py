import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn import metrics

from polytrain.objectives import AbsoluteError, CrossEntropy, ErrorRate, F1Shortfall, SquaredError


@pytest.mark.parametrize("count", [2, 5, 40])
def test_class_losses_equal_scikit_learn(count):
    generator = np.random.default_rng(count)
    logits, y = generator.normal(size=(300, count)), np.arange(300, dtype=np.int32) % count
    w, said = generator.dirichlet(np.ones(300)), logits.argmax(1)
    average = "binary" if count == 2 else "macro"
    expected = {
        CrossEntropy: metrics.log_loss(y, special.softmax(logits, 1), sample_weight=w),
        ErrorRate: 1 - metrics.accuracy_score(y, said, sample_weight=w),
        F1Shortfall: 1 - metrics.f1_score(y, said, average=average, sample_weight=w),
    }
    for loss, value in expected.items():
        assert loss()(*map(jnp.asarray, (logits, y, w))) == pytest.approx(value, rel=1e-5)
        assert np.isnan(loss()(jnp.asarray(logits).at[0, 0].set(np.nan), y, jnp.asarray(w)))


def test_value_losses_by_hand():
    outputs, targets, w = (
        jnp.array([[1.0, 2], [0, 0]]),
        jnp.array([[0.0, 5], [2, 0]]),
        jnp.array([0.25, 0.75]),
    )
    assert SquaredError()(outputs, targets, w) == 0.25 * 5 + 0.75 * 2
    assert AbsoluteError()(outputs, targets, w) == 0.25 * 2 + 0.75 * 1


def test_cross_entropy_is_finite_at_huge_logits_and_takes_one_logit_or_shares():
    value, slope = jax.value_and_grad(CrossEntropy().example)(jnp.array([1e3, -1e3]), jnp.int32(1))
    assert (value, slope.tolist()) == (2000, [1, -1])
    assert CrossEntropy().example(jnp.log(jnp.array([3.0])), jnp.int32(1)) == pytest.approx(
        np.log(4 / 3)
    )
    assert CrossEntropy().example(jnp.zeros(2), jnp.array([0.3, 0.7])) == pytest.approx(np.log(2))


@given(
    st.sampled_from([1, 2, 4]).flatmap(lambda n: st.tuples(*[st.floats(-60, 60)] * n)), st.data()
)
def test_gauss_newton_factors_give_the_gradient_and_hessian(logits, data):
    output = jnp.array(logits)
    label = jnp.int32(data.draw(st.integers(0, max(len(logits) - 1, 1))))
    for loss, target in [(CrossEntropy(), label), (SquaredError(), jnp.ones_like(output))]:
        factor, residuals, gradient, hessian = _derivatives(loss, output, target)
        np.testing.assert_allclose(factor.T @ residuals, gradient, atol=1e-5, rtol=1e-5)
        np.testing.assert_allclose(factor.T @ factor, hessian, atol=1e-5)


@jax.jit
def _derivatives(loss, output, target):
    exact = (derive(loss.example)(output, target) for derive in (jax.grad, jax.hessian))
    return *loss.gauss_newton(output, target), *exact
