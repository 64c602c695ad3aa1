"""The GPLVM of assets: places on a map whose distances give the correlations (chapter 7)."""

from typing import Any

import numpy as np
import pandas as pd

from bayesfin.finance.correlations import constant_correlation
from bayesfin.finance.gplvm_density import DAILY_SIZE, KERNELS, AssetDensity
from bayesfin.finance.gplvm_result import AssetGPLVM
from bayesfin.finance.tables import as_returns, decay, listing, pair_apart, spell
from bayesfin.results import warn
from bayesfin.validation import Array, Seed, as_count, require_choice

#: A fit holds about a dozen matrices of this order, and factorises one at every step.
MAX_ASSETS = 5000

#: With fewer days than this, an asset's risk says more about the prior than about the asset.
FEW_DAYS = 10


def fit_gplvm(
    returns: Any,
    kernel: str = "matern32",
    latent_dim: int = 4,
    *,
    likelihood: str = "student_t",
    half_life: float | None = None,
    shrink: bool | None = None,
    steps: int = 400,
    restarts: int = 0,
    rng: Seed = None,
) -> AssetGPLVM:
    r"""Learn a covariance of returns from a latent map of the assets, by mean-field ADVI.

    Days are independent, with mean zero and covariance

    .. math:: \Sigma_{ij} = s_i s_j \, k(x_i, x_j) + \delta_{ij} \sigma_i^2.

    ``likelihood="gaussian", half_life=None`` is the model of Nirwan (2020), "Bayesian machine
    learning for financial modeling", chapter 7, with its priors applied to returns rescaled to
    a pooled standard deviation of 0.02. Any other setting matches the priors of :math:`s_i` and
    :math:`\sigma_i` to the asset's own size, which matters when days are few.

    Parameters
    ----------
    returns : DataFrame
        Dates by assets, in any unit. NaN marks a missing return, which is marginalised.
    kernel : {"matern32", "matern52", "rbf", "exponential", "linear"}
        The linear kernel gives a factor model.
    latent_dim : int
        The dimension of the map, less than the number of assets.
    likelihood : {"student_t", "gaussian"}
        With a Student-t, whose degrees of freedom are learnt, wild days count less and get
        wider intervals. It refuses an asset whose returns are mostly exact zeros, and leaves
        out days on which no asset moved. On complete data the Gaussian's cost does not grow
        with the days.
    half_life : float, optional
        A day's log likelihood is halved for every ``half_life`` rows of age.
    shrink : bool, optional
        Whether to finish with :func:`shrink_correlations`. By default yes, except for the
        thesis's model.
    steps : int
        Steps in a round of ADVI. Up to two more rounds follow if the ELBO is still rising.
    restarts : int
        Further fits from perturbed starts. The highest ELBO wins.
    rng : int or Generator, optional
    """
    require_choice(kernel, "kernel", KERNELS)
    require_choice(likelihood, "likelihood", ("student_t", "gaussian"))
    require_choice(shrink, "shrink", (None, True, False))
    table = as_returns(returns)
    latent_dim, (T, N) = as_count(latent_dim, "latent_dim"), table.shape
    if not latent_dim < N <= MAX_ASSETS:
        raise ValueError(
            f"returns has {N:,} assets (columns), and latent_dim is {latent_dim}. Pass more "
            f"assets than dimensions, and at most {MAX_ASSETS:,}; beyond that, use ledoit_wolf."
        )
    if T >= FEW_DAYS and (table.mean().abs() / table.std()).median() > 3:
        raise ValueError(
            "returns have means far larger than their spread, but the model's mean is zero. "
            "If they are ratios of prices, subtract 1. Otherwise subtract their means."
        )
    steps = as_count(steps, "steps", minimum=50)
    restarts = as_count(restarts, "restarts", minimum=0)
    weights = decay(T, half_life) * table.notna().any(axis=1).to_numpy()
    if likelihood == "student_t":
        weights = _without_standstills(table, weights)
    _check_evidence(table, weights)

    # Sorting by size makes a seeded fit the same for any order of the columns.
    order = np.argsort(table.std().to_numpy(), kind="stable")
    unit, back = float(np.nanstd(table)) / DAILY_SIZE, np.argsort(order)
    R = table.to_numpy()[:, order] / unit
    thesis, generator = likelihood == "gaussian" and half_life is None, np.random.default_rng(rng)
    density = AssetDensity(
        R, weights, kernel, latent_dim, student_t=likelihood == "student_t", wide_priors=thesis
    )
    q = density.fit(steps, restarts, generator)
    assets, centre = table.columns, density.model.unpack(q.mean)
    covariance, noise = density.posterior_means(q, generator)
    inflation = float(np.median(np.sqrt(covariance.diagonal() / np.nanmean(R**2, axis=0))))
    if thesis and inflation > 1.3:
        warn(
            f"The model's volatilities are typically {inflation:.1f} times the observed ones: with "
            f"{T} days for {N} assets, the thesis's wide priors win. Use the default likelihood."
        )
    elif not q.converged:
        warn(
            f"The ELBO was still rising after three rounds of {steps} steps. Raise steps, and look "
            "for assets that are copies or sums of others."
        )

    covariance, noise = unit**2 * covariance[np.ix_(back, back)], unit**2 * noise[back]
    shrinkage = 0.0
    if shrink or (shrink is None and not thesis):
        days = weights.sum() ** 2 / (weights @ weights)
        shrinkage, target, target_noise = constant_correlation(covariance, days)
        covariance += shrinkage * (target - covariance)
        noise += shrinkage * (target_noise - noise)
    return AssetGPLVM(
        kernel=kernel,
        covariance=pd.DataFrame(covariance, assets, assets),
        noise_variance=pd.Series(noise, assets),
        positions=pd.DataFrame(centre["positions"][back], assets),
        lengthscale=float(centre.get("lengthscale", np.nan)),
        nu=float(centre.get("nu", np.inf)),
        shrinkage=shrinkage,
        elbo=q.elbo - float(weights @ np.isfinite(R).sum(axis=1) * np.log(unit)),
        elbo_error=q.elbo_error,
        gaps=table.isna().sum(),
        converged=q.converged,
    )


def _without_standstills(table: pd.DataFrame, weights: Array) -> Array:
    """Refuse frozen assets, and return the weights with none for days when nothing moved.

    A Student-t gains without limit by fitting exact zeros with a variance near zero, and it can
    write off all other days as outliers.
    """
    moved = table.fillna(0).to_numpy() != 0
    closed = ~moved.any(axis=1) & (weights > 0)
    weights = np.where(closed, 0.0, weights)
    frozen = weights @ moved < 0.5 * (weights @ table.notna().to_numpy())
    if frozen.any():
        raise ValueError(
            f"returns of {listing(map(spell, table.columns[frozen]))} are exactly zero on most "
            "days that count. A frozen price would look free of risk. Drop those assets, or set "
            "the returns of days without a trade to NaN."
        )
    if closed.any():
        warn(
            f"No asset moved on {listing(map(spell, table.index[closed]))}, so the fit leaves "
            "out those rows, and its covariance is that of a trading day. Remove the days on "
            "which the market was closed."
        )
    return weights


def _check_evidence(table: pd.DataFrame, weights: Array) -> None:
    """Name the assets and pairs about which the weighted returns say too little."""
    seen = table.notna().to_numpy()
    days, moves = weights @ seen, weights @ (table.fillna(0).to_numpy() != 0)
    if (moves < 1).any():
        raise ValueError(
            f"At this half_life, {listing(map(spell, table.columns[moves < 1]))} moved on less "
            "than one day's worth of returns. Drop those assets, or lengthen half_life."
        )
    if (days < FEW_DAYS).any():
        warn(
            f"{listing(map(spell, table.columns[days < FEW_DAYS]))}: fewer than {FEW_DAYS} days' "
            "worth of returns, so the risk rests largely on the prior. Pass more recent days."
        )
    if pair := pair_apart(table, 1):
        warn(
            f"returns of {pair} share no date, so their covariance is inferred from their places "
            "among the other assets alone."
        )
