import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from kernel_zoo import ZOO, inputs

from bayesfin import gp
from bayesfin import kernels as K

X = inputs(6)


def test_sums_products_numbers_and_columns_combine_as_their_matrices_do():
    a, b, c = K.RBF(2, 3), K.Linear(0.5), K.Matern32(active_dims=[2, 0])
    np.testing.assert_allclose(((a + b) * c)(X), (a(X) + b(X)) * K.Matern32()(X[:, [2, 0]]))
    np.testing.assert_allclose((np.float64(3) * a + 2)(X), 3 * a(X) + 2)
    assert sum([a, b, c]).terms == (a, b, c)
    assert ((a + b) * c).structure == "(RBF + Linear) * Matern32[2, 0]"


def test_parameters_have_distinct_names_and_can_be_replaced():
    k = K.RBF(2, 3) + K.RBF(name="trend") * K.RBF(4, [5, 6]) + K.White(7)
    changed = k.with_parameters({"rbf_2.lengthscale": [8, 9], "trend.variance": 10})
    assert np.exp(changed.theta) == pytest.approx([2, 3, 10, 1, 4, 8, 9, 7])
    assert np.exp(k.theta) == pytest.approx([2, 3, 1, 1, 4, 5, 6, 7])
    with pytest.raises(ValueError, match="rbf_1.variance"):
        k.with_parameters({"variance": 1})


@pytest.mark.parametrize("name", ZOO)
def test_a_kernel_survives_theta_and_pickling(name):
    k = ZOO[name]
    copy = pickle.loads(pickle.dumps(k.with_theta(k.theta)))
    np.testing.assert_allclose(copy(X), k(X), atol=1e-13)
    assert repr(copy) == repr(k)


def test_kernels_are_frozen_and_matrices_are_the_callers_own():
    lengths = np.ones(3)
    k = K.RBF(lengthscale=lengths)
    lengths[0] = 5
    k(X)[0, 0] = 5
    assert k.lengthscale[0] == 1 and k(X)[0, 0] == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        k.variance = 2


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: K.RBF(variance=[1, 2]), "variance"),
        (lambda: K.RBF(lengthscale=[1, 0]), "lengthscale"),
        (lambda: K.RBF(lengthscale=[1, 2])(X), "2 entries in lengthscale"),
        (lambda: K.RBF(lengthscale=[1, 2])([1, 2, 3]), "2 entries in lengthscale"),
        (lambda: K.RBF(active_dims=3)(X), "active_dims"),
        (lambda: K.RBF(active_dims=[0, 0]), "distinct"),
        (lambda: K.RBF(name="a.b"), "name"),
        (lambda: K.RBF(name="rbf_1") + K.RBF() + K.RBF(), "name"),
        (lambda: K.RBF()(X, X[:, :2]), "Z has shape"),
        (lambda: K.Sinc()(np.eye(4)), "at most 3"),
        (lambda: K.GammaExponential(gamma=2.1), "gamma"),
        (lambda: K.Coregion.of_rank(2, active_dims=2)(X), "code 2 at row"),
        (lambda: K.Coregion.of_rank(3)(X), "active_dims"),
        (lambda: K.Precomputed([[1, 2], [2, 1]]), "eigenvalue -1"),
        (lambda: K.spectral_mixture([1, 2], [1], [1]), "lengths"),
        (lambda: -1 * K.RBF(), "positive"),
    ],
)
def test_impossible_requests_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_labelled_columns_are_matched():
    k, table = K.RBF(lengthscale=[1, 2, 3]), pd.DataFrame(X, columns=list("abc"))
    assert k(table, table[list("cab")]) == pytest.approx(k(X))
    similarity = pd.DataFrame([[1, 2], [2, 1]], index=list("ab"), columns=list("ba"))
    assert K.Precomputed(similarity)([0, 1]).tolist() == [[2, 1], [1, 2]]


@pytest.mark.parametrize("active_dims", [None, [2, 0]])
def test_labelled_lengthscales_are_never_paired_with_the_wrong_columns(active_dims):
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    spread = table.std().iloc[active_dims or slice(None)]
    right, wrong, unlabelled = (
        K.RBF(1, lengths, active_dims=active_dims) + K.White()
        for lengths in (spread, spread[::-1], spread.to_numpy())
    )
    np.testing.assert_array_equal(right(table), unlabelled(X))
    for use in (wrong, wrong.diagonal, lambda t: gp.condition(wrong, t, X[:, 0], 0.1)):
        with pytest.raises(ValueError, match="lengthscale has the labels"):
            use(table)
