"""Convergence diagnostics, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

Each takes samples of shape (chains, draws, ...) and returns an array of the trailing shape.
A flat array or a column is one chain. A quantity that never varies gives NaN.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import fft, special, stats

from bayesfin.validation import Array, as_array, require_choice

MIN_DRAWS = 10


def _as_chains(samples: ArrayLike) -> Array:
    chains = as_array(samples, "samples")
    if chains.shape[1:] in ((), (1,)):
        chains = chains.reshape(1, -1)
    if chains.shape[1] < MIN_DRAWS:
        raise ValueError(
            f"samples has shape {chains.shape}. Pass (chains, draws, ...) with at least "
            f"{MIN_DRAWS} draws; for a single chain, samples[None]."
        )
    if chains.ndim == 2 and len(chains) > chains.shape[1]:
        raise ValueError(
            f"samples has shape {chains.shape}, with more chains than draws. If rows are draws "
            "of one chain, pass samples[None]; if they are chains, samples[..., None]."
        )
    return chains


def _split(chains: Array) -> Array:
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def _normal_scores(chains: Array) -> Array:
    count = chains.shape[0] * chains.shape[1]
    ranks = stats.rankdata(chains.reshape(count, -1), axis=0)
    return special.ndtri((ranks - 3 / 8) / (count + 1 / 4)).reshape(chains.shape)


def _variances(chains: Array) -> tuple[Array, Array]:
    """The variance within chains, and an estimate that adds the variance between them."""
    draws = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (draws - 1) / draws + chains.mean(axis=1).var(axis=0, ddof=1)


def _autocovariance(chains: Array) -> Array:
    draws = chains.shape[1]
    size = fft.next_fast_len(2 * draws, real=True)
    spectrum = fft.rfft(chains - chains.mean(axis=1, keepdims=True), size, axis=1)
    return fft.irfft((np.abs(spectrum) ** 2).mean(axis=0), size, axis=0)[:draws] / draws


@np.errstate(all="ignore")
def _effective_size(chains: Array) -> Array:
    count, draws = chains.shape[0] * chains.shape[1], chains.shape[1]
    within, pooled = _variances(chains)
    correlation = 1 - (within - _autocovariance(chains)) / pooled
    correlation[0] = 1
    # Geyer: sums of neighbouring lags are positive and falling, so what is not is noise.
    length = 2 * ((draws - 1) // 2)
    even = correlation[0:length:2]
    pairs = even + correlation[1:length:2]
    kept = np.logical_and.accumulate(pairs > 0, axis=0)
    kept[-1] = False
    first_dropped = np.take_along_axis(even, kept.sum(axis=0, keepdims=True), axis=0)[0]
    time = 2 * (np.minimum.accumulate(pairs, axis=0) * kept).sum(axis=0) - 1
    time = np.maximum(time + first_dropped.clip(min=0), 1 / np.log10(count))
    return np.where(np.ptp(chains, axis=(0, 1)) > 0, count / time, np.nan)[()]


@np.errstate(all="ignore")
def autocorrelation(samples: ArrayLike) -> Array:
    """The correlation between draws of one chain at each lag (first axis), pooled over chains."""
    covariance = _autocovariance(_as_chains(samples))
    return covariance / covariance[0]


@np.errstate(all="ignore")
def rhat(samples: ArrayLike) -> Array:
    r"""Rank-normalised split :math:`\hat R`. Above 1.01, the chains have not mixed.

    It is the root of the pooled variance over the variance within half-chains, taken of the
    draws' normal scores and of those of their distances from the median, whichever is larger.
    """
    halves = _split(_as_chains(samples))
    folded = np.abs(halves - np.median(halves, axis=(0, 1)))
    variances = (_variances(_normal_scores(chains)) for chains in (halves, folded))
    return np.fmax(*(np.sqrt(pooled / within) for within, pooled in variances))


def effective_sample_size(samples: ArrayLike, kind: str = "bulk") -> Array:
    r"""The number of independent draws that would be as informative: :math:`S / \tau`.

    Here :math:`\tau = 1 + 2 \sum_t \rho_t` sums the autocorrelations: of the normal scores for
    ``kind="bulk"``, of the draws themselves for ``"mean"``, and for ``"tail"`` of being below the
    5% or the 95% quantile, whichever is worse.
    """
    require_choice(kind, "kind", ("bulk", "tail", "mean"))
    chains = _as_chains(samples)
    halves = _split(chains)
    if kind == "tail":
        limits = np.quantile(chains, [0.05, 0.95], axis=(0, 1))
        return np.fmin(*(_effective_size((halves <= limit).astype(float)) for limit in limits))
    return _effective_size(_normal_scores(halves) if kind == "bulk" else halves)


def monte_carlo_error(samples: ArrayLike) -> Array:
    """The standard error of the mean of the draws, allowing for their correlation."""
    chains = _as_chains(samples)
    return chains.std(axis=(0, 1), ddof=1) / np.sqrt(effective_sample_size(chains, "mean"))


def describe(draws: Array, names: Sequence[str] | None) -> pd.DataFrame:
    """Mean, standard deviation and 90% interval of each column of ``draws``."""
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    columns = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "5%": low, "95%": high}
    return pd.DataFrame(columns, index=names)


def summarise(samples: ArrayLike, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each quantity: mean, sd, 90% interval, Monte Carlo error and diagnostics."""
    chains = _as_chains(samples)
    chains = chains.reshape(*chains.shape[:2], -1)
    if names is not None and len(names) != chains.shape[2]:
        raise ValueError(f"names has {len(names)} entries. Pass {chains.shape[2]}, one a quantity.")
    return describe(np.concatenate(chains), names).assign(
        mcse=monte_carlo_error(chains),
        ess_bulk=effective_sample_size(chains),
        ess_tail=effective_sample_size(chains, "tail"),
        rhat=rhat(chains),
    )
