"""Every public function of ``kernels`` follows the rules for inputs."""

import numpy as np
import pytest
from input_rules import Call, trials, untried
from kernel_zoo import ARD, LOADINGS, ZOO, inputs

from bayesfin import kernels as K

X, Z, CODES, LENGTHS = inputs(6), inputs(4, seed=1), np.array([0, 2, 1, 2]), np.array(ARD)
BOTH = K.Matern32(1.3, ARD) + K.Linear(0.2) * K.Periodic(period=3)
VARIANCE, LENGTH = ({"variance": 2}, (2,)), {"X": 1, "Z": 1}


def built(kind, units=(), shifts=False, data=None, **parameters):
    """A kernel made of its parameters and then called, so that both steps are tried."""

    def matrix(X, Z, **parameters):
        return kind(**parameters)(X, Z)

    arguments = (data or dict(X=X, Z=Z)) | parameters
    shifts = [(["X", "Z"], (0,))] if shifts else []
    return Call(matrix, arguments, units=units, shifts=shifts, covers=[kind], label=kind.__name__)


def stationary(kind, **shape):
    units = [VARIANCE, (LENGTH | {"lengthscale": 1}, (0,))]
    return built(kind, units, True, variance=1.3, lengthscale=LENGTHS, **shape)


def inner(function, label, covers=(), read=lambda result: result, **arguments):
    exempt = dict.fromkeys(arguments, "an inner-loop method, which is given checked arrays")
    return Call(function, arguments, read, exempt=exempt, covers=covers, label=label)


CODED, PERIOD = dict(X=CODES, Z=CODES[:2]), (LENGTH | {"period": 1}, (0,))
CALLS = [
    *map(stationary, [K.RBF, K.Exponential, K.Matern32, K.Matern52, K.Sinc]),
    stationary(K.Matern, nu=0.8),
    stationary(K.RationalQuadratic, alpha=0.6),
    stationary(K.GammaExponential, gamma=1.4),
    built(K.Periodic, [VARIANCE, PERIOD], True, variance=1.3, lengthscale=0.9, period=LENGTHS),
    built(K.Cosine, [VARIANCE, PERIOD], True, variance=1.3, period=2.5),
    built(
        K.spectral_mixture,
        [({"variances": 2}, (2,)), (LENGTH | {"lengthscales": 1, "periods": 1}, (0,))],
        True,
        variances=LENGTHS,
        lengthscales=2 * LENGTHS,
        periods=3 * LENGTHS,
    ),
    built(K.Constant, [VARIANCE], True, variance=1.3),
    Call(
        lambda variance: K.White(variance)(X), dict(variance=1.3), units=[VARIANCE], label="White"
    ),
    built(K.Linear, [(LENGTH | {"variance": -2}, (0,))], variance=LENGTHS),
    built(K.Polynomial, [(LENGTH | {"offset": 2}, (6,))], variance=0.3, offset=0.7, degree=3),
    built(
        K.NeuralNetwork,
        [VARIANCE, (LENGTH | {"weight_variance": -2}, (0,))],
        variance=1.3,
        weight_variance=LENGTHS,
        bias_variance=0.5,
    ),
    built(K.Categorical, [VARIANCE], True, CODED, variance=1.3),
    built(
        K.Coregion, [({"W": 1, "kappa": 2}, (2,))], data=CODED, W=np.array(LOADINGS), kappa=LENGTHS
    ),
    built(K.Coregion.of_rank, data=CODED, outputs=3, rank=2),
    built(
        K.Precomputed,
        [({"similarity": 2}, (2,))],
        data=CODED,
        similarity=np.cov(LOADINGS),
        variance=1.3,
    ),
    Call(
        lambda active_dims: K.RBF(active_dims=active_dims)(X),
        dict(active_dims=1),
        label="one column",
    ),
    Call(
        lambda active_dims: K.RBF(active_dims=active_dims)(X),
        dict(active_dims=CODES[:2]),
        label="columns",
    ),
    Call(BOTH, dict(X=X), label="k(X)"),
    Call(BOTH.diagonal, dict(X=X)),
    Call(BOTH.checked, dict(X=X)),
    Call(ZOO["matern32"].spectral_density, dict(omega=X)),
    Call(
        lambda **values: BOTH.with_parameters({f"matern32.{n}": v for n, v in values.items()})(X),
        dict(variance=2.0, lengthscale=2 * LENGTHS),
        covers=[BOTH.with_parameters],
        label="with_parameters",
    ),
    Call(
        BOTH.ranges,
        dict(X=X, variance=2.0),
        lambda ranges: (ranges["matern32.variance"].low, ranges["matern32.lengthscale"].low),
        units=[({"variance": 2}, (2, 0)), ({"X": 1}, (0, 1))],
        shifts=[(["X"], (0, 0))],
        rows=[["X"]],
    ),
    inner(BOTH.forward, "forward", [K.Kernel.forward, K.Formula.forward], lambda r: r[0], X=X, Z=Z),
    inner(
        BOTH.forward_diagonal,
        "forward_diagonal",
        [K.Kernel.forward_diagonal, K.Formula.forward_diagonal],
        lambda result: result[0],
        X=X,
    ),
    inner(BOTH.with_theta, "with_theta", read=lambda kernel: kernel(X), theta=BOTH.theta),
    inner(BOTH.named, "named", read=lambda named: tuple(named.values()), vector=BOTH.theta),
]


@pytest.mark.parametrize("trial", trials(CALLS))
def test_rule(trial):
    trial()


def test_no_public_function_is_left_out():
    assert untried(CALLS, K) == []


def test_a_matrix_too_large_for_memory_is_refused():
    many = np.arange(1e5)
    for arguments in ([many], [many, many[:10_000]]):
        with pytest.raises(ValueError, match="The limit is"):
            K.RBF()(*arguments)
    assert K.RBF()(many, many[:2]).shape == (100_000, 2)
