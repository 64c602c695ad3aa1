"""Reported quantiles: the ranks that they stand for, and whether any sample could give them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bayesfin.validation import (
    Array,
    as_array,
    as_count,
    as_regression_data,
    as_vector,
    require_choice,
)

#: The log likelihood has a rounding error of about N times 1e-15, which must stay well below 1.
MAX_SAMPLE_SIZE = 10**11

_RANK: dict[str, Callable[[Array, int], Array]] = {
    "inverted_cdf": lambda q, N: np.ceil(q * N),
    "averaged_inverted_cdf": lambda q, N: (np.ceil(q * N) + np.floor(q * N) + 1) / 2,
    "closest_observation": lambda q, N: np.rint(q * N),
    "interpolated_inverted_cdf": lambda q, N: q * N,
    "hazen": lambda q, N: q * N + 1 / 2,
    "weibull": lambda q, N: q * (N + 1),
    "linear": lambda q, N: q * (N - 1) + 1,
    "median_unbiased": lambda q, N: q * (N + 1 / 3) + 1 / 3,
    "normal_unbiased": lambda q, N: q * (N + 1 / 4) + 3 / 8,
    "lower": lambda q, N: np.floor(q * (N - 1)) + 1,
    "higher": lambda q, N: np.ceil(q * (N - 1)) + 1,
    "midpoint": lambda q, N: (np.floor(q * (N - 1)) + np.ceil(q * (N - 1))) / 2 + 1,
    "nearest": lambda q, N: np.rint(q * (N - 1)) + 1,
}


def ranks(levels: ArrayLike, sample_size: int, method: str = "linear") -> Array:
    """The rank, from 1 to N, that :func:`numpy.quantile` reads off for each level.

    ``method`` is any of NumPy's definitions (Hyndman and Fan, 1996). The default gives
    k = 1 + q (N - 1), and ``"interpolated_inverted_cdf"`` gives the thesis's k = qN.
    A fractional rank stands for an interpolation between two neighbours.
    """
    require_choice(method, "method", _RANK)
    N = as_count(sample_size, "sample_size")
    return np.clip(_RANK[method](as_levels(levels, "levels"), N), 1, N)


def as_levels(levels: ArrayLike, name: str) -> Array:
    """Return levels of any shape, all strictly between 0 and 1."""
    q = as_array(levels, name)
    outside = np.flatnonzero((q <= 0) | (q >= 1))
    if outside.size:
        mend = "Divide percentages by 100." if q.max() > 1 else "Leave that quantile out."
        raise ValueError(
            f"{name} is {q.flat[outside[0]]:g} at row {outside[0]}, "
            f"but a level lies strictly between 0 and 1. {mend}"
        )
    return q


def as_quantiles(levels: ArrayLike, values: ArrayLike) -> tuple[Array, Array]:
    """Return levels and values sorted, without repeated pairs; values may still be tied."""
    q, x = as_regression_data(levels, values, names=("levels", "values"))
    q, x = np.unique(np.c_[as_levels(as_vector(q, "levels"), "levels"), x], axis=0).T
    _refuse(np.diff(q) == 0, q, x, "One level has one value. Keep one of the two.")
    _refuse(np.diff(x) < 0, q, x, "Values must rise with their levels. Check the pairing.")
    return q, x


def refuse_ties(levels: Array, values: Array) -> None:
    """Refuse equal values at different levels."""
    reason = "A continuous distribution gives no ties. Use unrounded values, or leave these out."
    _refuse(np.diff(values) == 0, levels, values, reason)


def as_report(
    levels: ArrayLike, values: ArrayLike, sample_size: int, method: str
) -> tuple[Array, Array, Array, int]:
    """Return levels, values and ranks, all strictly increasing, and the sample size."""
    q, x = as_quantiles(levels, values)
    N = as_count(sample_size, "sample_size")
    if N > MAX_SAMPLE_SIZE:
        raise ValueError(
            f"sample_size is {N:.3g}, where rounding swamps the likelihood. "
            f"Pass {MAX_SAMPLE_SIZE:.0e} at most."
        )
    k = ranks(q, N, method)
    advice = f"with sample_size = {N} and method = {method!r}. Check those, or leave one value out."
    _refuse((np.diff(k) == 0) & (np.diff(x) > 0), q, x, f"Both name one observation {advice}")
    first = np.unique(k, return_index=True)[1]
    q, x, k = q[first], x[first], k[first]
    refuse_ties(q, x)

    slopes = np.diff(x) / np.diff(k)
    between_neighbours = k[2:] <= np.floor(k[:-2]) + 1
    bent = between_neighbours & ~np.isclose(slopes[1:], slopes[:-1], rtol=1e-4, atol=0)
    _refuse(bent, q, x, f"These and the next must lie on one line between two neighbours {advice}")
    return q, x, k, N


def _refuse(faulty: Array, q: Array, x: Array, reason: str) -> None:
    if faulty.any():
        m = faulty.argmax()
        raise ValueError(
            f"values has {x[m]:.10g} at level {q[m]:.10g} and {x[m + 1]:.10g} at level "
            f"{q[m + 1]:.10g}. {reason}"
        )
