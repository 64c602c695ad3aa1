import numpy as np
import pytest

from bayesfin import gp, kernels, linear

X, COUNT = np.random.default_rng(0).normal(size=(8, 2)), 40_000
KERNELS = [
    kernels.RBF(1.3, [0.9, 2.0]),
    kernels.Exponential(1.3, 0.9),
    kernels.Matern32(1.3, 0.9, active_dims=[1]),
    kernels.Matern52(1.3, 0.9),
    kernels.Matern(1.3, 0.9, nu=0.8),
    kernels.RationalQuadratic(1.3, 0.9, 0.5),
    kernels.RBF(2.0, 3.0) * kernels.Exponential(0.5, 1.5) + kernels.Constant(0.3),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
def test_features_average_to_the_kernel(kernel):
    Phi = gp.fourier_features(kernel, COUNT, columns=2, rng=0)(X)
    tolerance = 4 * 1.3 / np.sqrt(COUNT)  # a cosine's standard deviation is at most 1
    assert np.abs(Phi @ Phi.T - kernel(X)).max() < tolerance
    assert np.abs(Phi @ Phi.T - kernel(1.2 * X)).max() > tolerance
    np.testing.assert_allclose(np.sum(Phi**2, axis=1), 1.3)


def test_regression_on_features_is_the_gp_of_their_own_kernel():
    Phi, y = gp.fourier_features(KERNELS[0], 5, columns=2, rng=0)(X), np.sin(X[:, 0])
    exact = gp.condition(kernels.Linear(1.0), Phi, y, 0.1)
    assert linear.condition(Phi, y, 1.0, 0.1).log_evidence == pytest.approx(exact.log_evidence)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="Linear part"):
        gp.fourier_features(kernels.RBF() + kernels.Linear(), 10)
    with pytest.raises(ValueError, match="columns=1"):
        gp.fourier_features(KERNELS[0], 10)
    with pytest.raises(ValueError, match=r"X has shape \(8, 2\)"):
        gp.fourier_features(kernels.RBF(), 10)(X)
