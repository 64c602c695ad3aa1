"""Every public function of ``latent`` follows the rules for inputs."""

import numpy as np
import pandas as pd
import pytest
from helpers import relative_error, wavy_matrix
from input_rules import Call, trials, untried

from bayesfin import kernels, latent

pytestmark = pytest.mark.filterwarnings("ignore::bayesfin.results.DoubtfulResult")  # short chains

Y = wavy_matrix()[:8, :4]
GAPPY = np.where(np.eye(8, 4, k=-1) * [1, 0, 1, 0], np.nan, Y)
X = np.random.default_rng(0).normal(size=(8, 2))
K = kernels.RBF()(X) + 0.1 * np.eye(8)
WEIGHTS = np.array([0.5, 1.0, 2.0, 0.1])
components = latent.pca(Y)
fitted = latent.fit_gplvm(GAPPY, method="map", starts=1)

# Round-off grows along a chain, so only short chains match draw by draw.
CHAINS = dict(draws=10, warmup=2, rng=0)
UNCHECKED = {"K-text": "An inner-loop method, so NumPy's own error must do."}


def likelihood_at_K(**arguments):
    return latent.ColumnLikelihood(**arguments)(K)


def bayesian_pca(label, **options):
    return Call(
        latent.bayesian_pca,
        dict(Y=Y, latent_dim=2, chains=1, **CHAINS, **options),
        lambda fit: (fit.loadings, fit.noise_variance, fit.mean),
        units=[({"Y": 1}, (1, 2, 1))],
        shifts=[(["Y"], (0, 0, 1))],
        rows=[["Y"]],
        signed=["jobs"],
        rtol=1e-5,
        label=f"bayesian_pca, {label}",
    )


def gplvm(method, label="", **options):
    return Call(
        latent.fit_gplvm,
        dict(Y=GAPPY, method=method, starts=1, rng=0) | options,
        lambda fit: (fit.covariance, fit.impute()),
        units=[({"Y": 1}, (2, 1))],
        shifts=[(["Y"], (0, 1))],
        gaps=["Y"],
        rtol=1e-5,  # L-BFGS-B stops at gains of 1e-12, so about 1e-6 from the mode
        label=f"fit_gplvm, {method} {label}",
    )


CALLS = [
    Call(
        latent.pca,
        dict(Y=Y, latent_dim=2),
        lambda fit: (fit.loadings, fit.covariance, fit.mean),
        units=[({"Y": 1}, (1, 2, 1))],
        shifts=[(["Y"], (0, 0, 1))],
        rows=[["Y"]],
    ),
    Call(components.scores, dict(Y=Y)),
    Call(components.log_density, dict(Y=Y)),
    Call(latent.kernel_pca, dict(Y=Y, kernel=kernels.RBF(), latent_dim=2), shifts=[(["Y"], (0,))]),
    bayesian_pca("continuous", prior="wishart", target_acceptance=0.8, max_depth=3, jobs=1),
    bayesian_pca("thesis", parameterisation="thesis", prior="shrinkage", max_depth=3),
    bayesian_pca("plain", parameterisation="plain", max_depth=3),
    bayesian_pca("pulled", preferred_direction=WEIGHTS, concentration=3.0, max_depth=3),
    gplvm("map", kernel=kernels.Matern52(), latent_dim=2, mean="constant"),
    gplvm("advi", draws=5),
    gplvm("nuts", parameterisation="continuous", **CHAINS),
    Call(fitted.predict, dict(X_new=X)),
    Call(
        latent.gplvm_log_likelihood,
        dict(kernel=kernels.RBF(), X=X, Y=GAPPY, noise_variance=0.1),
        lambda result: (result[0], result[1]["lengthscale"]),
        shifts=[(["X"], (0, 0))],
        rows=[("X", "Y")],
        gaps=["Y"],
    ),
    Call(likelihood_at_K, dict(Y=GAPPY, weights=WEIGHTS, nu=5.0), gaps=["Y"]),
    Call(latent.ColumnLikelihood(GAPPY), dict(K=K), exempt=UNCHECKED, label="likelihood"),
    Call(latent.ColumnLikelihood(Y, nu=5).with_nu, dict(K=K, nu=4.0), exempt=UNCHECKED),
    Call(latent.householder_frame, dict(vectors=X), units=[({"vectors": 1}, (0,))]),
    Call(latent.sample_frames, dict(D=4, Q=2, n=3, rng=0)),
]


@pytest.mark.parametrize("trial", trials(CALLS))
def test_rule(trial):
    trial()


def test_no_public_function_is_left_out():
    assert untried(CALLS, latent) == []


def test_weights_are_matched_to_columns_by_label():
    by_label = likelihood_at_K(Y=pd.DataFrame(Y), weights=pd.Series(WEIGHTS)[::-1])
    assert relative_error(by_label[1], likelihood_at_K(Y=Y, weights=WEIGHTS)[1]) < 1e-12


TALL, WIDE = np.zeros((20_000, 2)), np.zeros((2, 20_000))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: latent.kernel_pca(TALL, kernels.RBF()), "limit.*latent.pca"),
        (lambda: latent.bayesian_pca(WIDE), "limit.*latent.pca"),
        (lambda: latent.gplvm_log_likelihood(kernels.RBF(), TALL, TALL, noise_variance=1), "limit"),
        (lambda: latent.gplvm_log_likelihood(kernels.RBF(), X, Y[1:], noise_variance=1), "X has"),
        (lambda: latent.kernel_pca(Y, kernels.RBF(), 8), "latent_dim"),
        (lambda: components.scores(Y[:, 1:]), "Y has shape"),
        (lambda: fitted.predict(X[:, 0]), "X_new has shape"),
        (lambda: latent.householder_frame(X.T), "vectors has shape"),
        (lambda: latent.sample_frames(2, 3, 1), "D is 2"),
        (lambda: latent.ColumnLikelihood(Y, nu=5).with_nu(K, 2.0), "nu is 2"),
    ],
)
def test_impossible_requests_are_refused(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()
