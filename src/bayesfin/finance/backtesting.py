"""Walk forward through history: estimate on the past, hold through what came next."""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from bayesfin.finance.performance import Backtest
from bayesfin.finance.portfolios import Allocation, as_bounds
from bayesfin.finance.schedule import Span, schedule
from bayesfin.finance.tables import (
    as_table,
    listing,
    require_complete,
    require_decimals,
    rows_per_year,
    spell,
)
from bayesfin.results import DoubtfulResult, progress_bar, warn
from bayesfin.validation import Array, as_positive, as_vector, require_choice

Estimator = Callable[[pd.DataFrame], Any]

EQUAL_WEIGHT = "equal weight"


class Decision(NamedTuple):
    """One estimator's portfolio for one period, and the volatility that it expects."""

    weights: pd.Series
    forecast: float
    doubts: list[str]


def backtest(
    returns: Any,
    estimators: Mapping[str, Estimator],
    *,
    learn: Span = "200D",
    hold: Span = "100D",
    max_weight: float | None = None,
    min_weight: float | None = 0.0,
    cost: float = 0.0,
    gaps: str = "refuse",
    start: Any = None,
    periods_per_year: float | None = None,
    n_jobs: int | None = None,
) -> Backtest:
    """Hold each estimator's minimum-variance portfolio through days that it has not seen.

    A window includes its start and excludes its end, and only whole holding periods count.
    Weights stay constant within a period, so each day's drift is traded back; turnover and
    costs include those trades. An ``"equal weight"`` portfolio is always added.

    Parameters
    ----------
    returns : DataFrame
        Simple returns as decimals, dates by assets.
    estimators : dict
        Names, and functions from a window of returns to a covariance. A function that returns
        one number an asset is taken to give the weights themselves.
    learn, hold : int or str
        A number of rows, or a calendar span such as ``"200D"``, ``"4W"``, ``"6M"`` or ``"1Y"``.
    max_weight, min_weight : float, optional
        Bounds on each weight, as in :func:`minimum_variance`.
    cost : float
        The fraction lost on each purchase or sale: 0.001 is ten basis points.
    gaps : {"refuse", "drop_assets", "keep"}
        The first raises an error at any gap. The other two invest only in assets that moved on
        over half of the window's days. ``"drop_assets"`` also demands a window without gaps.
        ``"keep"`` demands a return on one of its last five days, and passes NaN to the
        estimators. On a day when a held asset has no return, the others share its weight, so a
        loss at delisting goes unseen.
    start : date, optional
        The first rebalancing, by default ``learn`` after the first date.
    periods_per_year : float, optional
        By default inferred from the dates: 250 for trading days, 52 for weeks, 12 for months.
    n_jobs : int, optional
        Workers for joblib. Inside ``joblib.parallel_config(backend="dask")`` the windows go to
        a Dask cluster. Give a random estimator a seed, so that their order cannot matter.
    """
    require_choice(gaps, "gaps", ("refuse", "drop_assets", "keep"))
    if not isinstance(estimators, Mapping) or not all(map(callable, estimators.values())):
        raise ValueError(
            "estimators must map names to functions, as in {'LW': finance.ledoit_wolf}."
        )
    if EQUAL_WEIGHT in estimators:
        raise ValueError(f"estimators has {EQUAL_WEIGHT!r}, which is always added. Rename it.")
    if as_positive(cost, "cost", allow_zero=True) >= 0.1:
        raise ValueError(f"cost is {cost}, but it is a fraction: ten basis points are 0.001.")
    table = as_table(returns, "returns")
    if not table.index.is_monotonic_increasing:
        raise ValueError("The rows of returns have no dates and are out of order. Sort them.")
    if gaps == "refuse":
        require_complete(table, "returns", "Pass gaps='drop_assets' or gaps='keep'.")
    per_year = rows_per_year(table.index) if periods_per_year is None else periods_per_year
    per_year = as_positive(per_year, "periods_per_year")
    require_decimals(table, per_year)
    as_bounds(min_weight, max_weight, table.shape[1])

    periods = schedule(table.index, learn, hold, start)
    rules = {**estimators, EQUAL_WEIGHT: _equal_weights}
    windows = (_investable(table.iloc[period.learn], gaps) for period in periods)
    jobs = (delayed(_decide_all)(rules, window, min_weight, max_weight) for window in windows)
    finished = Parallel(n_jobs, return_as="generator")(jobs)
    decisions = list(progress_bar(finished, "Backtest", len(periods)))

    held = table.iloc[periods[0].hold.start : periods[-1].hold.stop]
    lengths = [period.hold.stop - period.hold.start for period in periods]
    dates = table.index[[period.hold.start for period in periods]]
    weights, forecasts, earned, traded, unobserved = {}, {}, {}, {}, {}
    for name in rules:
        made = [decision[name] for decision in decisions]
        rows = [decision.weights.reindex(table.columns, fill_value=0.0) for decision in made]
        weights[name] = pd.DataFrame(np.array(rows), dates, table.columns)
        forecasts[name] = np.repeat([decision.forecast for decision in made], lengths)
        daily = np.repeat(weights[name].to_numpy(), lengths, axis=0)
        gross, traded[name], unobserved[name] = _hold(daily, held)
        earned[name] = gross - cost * traded[name]
        _report_doubts(name, made, dates)
    known = pd.DataFrame(earned).notna().all(axis=1).to_numpy()
    if not known.all():
        warn(
            f"On {listing(map(spell, held.index[~known]))}, nothing that one portfolio holds has "
            "a return. Those dates are left out for all."
        )
    tables = (earned, traded, forecasts, unobserved)
    return Backtest(weights, per_year, *(pd.DataFrame(each, held.index)[known] for each in tables))


def _equal_weights(window: pd.DataFrame) -> Array:
    return np.full(window.shape[1], 1 / window.shape[1])


def _investable(window: pd.DataFrame, gaps: str) -> pd.DataFrame:
    """The assets that may be bought, judged from the learning window alone."""
    if gaps == "refuse":
        return window
    seen, moving = window.notna(), (window.fillna(0) != 0).mean() > 0.5
    enough = moving & (seen.all() if gaps == "drop_assets" else seen.iloc[-5:].any())
    if not enough.any():
        raise ValueError(
            f"With gaps={gaps!r}, no asset has enough returns in the window up to "
            f"{spell(window.index[-1])}. Start later, or choose another policy."
        )
    return window.loc[:, enough]


def _decide_all(
    rules: Mapping[str, Estimator], window: pd.DataFrame, low: float | None, high: float | None
) -> dict[str, Decision]:
    decisions = {}
    for name, rule in rules.items():
        try:
            with _collected_doubts() as doubts:
                estimate = rule(window.copy())
            decisions[name] = _decide(estimate, window.columns, low, high, doubts)
        except ValueError as error:
            place = f"For {name!r}, in the window up to {spell(window.index[-1])}"
            raise ValueError(f"{place}: {error}") from error
    return decisions


def _decide(
    estimate: Any, assets: pd.Index, low: float | None, high: float | None, doubts: list[str]
) -> Decision:
    N = len(assets)
    if np.shape(estimate) not in ((N,), (N, N)):
        raise ValueError(
            f"the estimator gave a {type(estimate).__name__} of shape {np.shape(estimate)}. "
            f"Return a covariance of shape {(N, N)}, such as model.covariance, or {N} weights."
        )
    labels = estimate.keys() if isinstance(estimate, pd.Series | pd.DataFrame) else assets
    if set(labels) != set(assets):
        raise ValueError("the estimator renamed the assets. Keep their labels, or return an array.")
    if np.ndim(estimate) == 1:
        w, (floor, cap) = as_vector(estimate, "A weight"), as_bounds(low, high, N)
        if abs(w.sum() - 1) > 1e-6 or w.min() < floor - 1e-6 or w.max() > cap + 1e-6:
            raise ValueError(f"the estimator's weights must sum to 1 and lie in [{floor}, {cap}].")
        return Decision(pd.Series(w, labels), np.nan, doubts)
    problem = Allocation(pd.DataFrame(estimate, labels, labels), low, high)
    w = problem.solve()
    doubts = [*doubts, problem.doubt] if problem.doubt else doubts
    return Decision(pd.Series(w, labels), problem.volatility(w), doubts)


@contextmanager
def _collected_doubts() -> Iterator[list[str]]:
    """Catch an estimator's doubts, which a worker process would lose, to report them once."""
    doubts: list[str] = []
    if threading.current_thread() is not threading.main_thread():
        yield doubts  # catching warnings is not safe in threads, so there they pass as usual
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DoubtfulResult)
        yield doubts
    for each in caught:
        if issubclass(each.category, DoubtfulResult):
            doubts.append(str(each.message))
        else:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _report_doubts(name: str, decisions: list[Decision], dates: pd.Index) -> None:
    doubtful = [(date, made.doubts[0]) for date, made in zip(dates, decisions) if made.doubts]
    if doubtful:
        date, doubt = doubtful[0]
        warn(
            f"{name!r} was doubtful in {len(doubtful)} of {len(dates)} windows, "
            f"first on {spell(date)}: {doubt}"
        )


def _hold(W: Array, held: pd.DataFrame) -> tuple[Array, Array, Array]:
    """Each day's return, the trades that set its weights, and the weight that had no return."""
    missing, R = held.isna().to_numpy(), held.fillna(0.0).to_numpy()
    observed = np.sum(W * ~missing, axis=1)
    gross = np.sum(W * R, axis=1) / np.where(observed > 1e-9, observed, np.nan)
    growth = np.where(missing, np.nan, 1 + R) / np.maximum(1 + gross, 1e-12)[:, None]
    traded = np.r_[0.0, np.abs(W[1:] - (W * np.nan_to_num(growth, nan=1.0))[:-1]).sum(axis=1)]
    return gross, traded, np.sum(np.abs(W) * missing, axis=1)
