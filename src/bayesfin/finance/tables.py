"""Checks of tables of dates by assets. Each error names the asset and the date."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayesfin.validation import Array, as_matrix, as_number, as_positive, require_dense

#: Rows a year of daily (with and without weekends), weekly, monthly, quarterly and yearly data.
CALENDARS = np.array([365, 250, 52, 12, 4, 1])


def as_table(values: Any, name: str) -> pd.DataFrame:
    """Return floats with one asset a column, oldest date first. Gaps stay NaN."""
    if not isinstance(values, pd.DataFrame | pd.Series):
        return pd.DataFrame(as_matrix(values, name, allow_nan=True))
    table = pd.DataFrame(values)
    if table.empty:
        raise ValueError(f"{name} has shape {table.shape}. Pass at least one date and one asset.")
    if isinstance(table.index, pd.PeriodIndex):
        table = table.to_timestamp(how="end").rename(index=pd.Timestamp.normalize)
    elif table.index.inferred_type in ("date", "datetime"):
        table.index = pd.DatetimeIndex(table.index)
    elif table.index.inferred_type == "string":
        try:
            table.index = pd.to_datetime(table.index, format="ISO8601")
        except ValueError:
            raise ValueError(
                f"The rows of {name} are labelled with text, such as {table.index[0]!r}. Pass "
                "dates in rows and assets in columns; pandas.to_datetime converts text to dates."
            ) from None
    if table.index.hasnans:
        raise ValueError(f"Row {table.index.isna().argmax()} of {name} has no date. Remove it.")
    for labels, kind in ((table.index, "date"), (table.columns, "asset")):
        if not labels.is_unique:
            repeated = listing(map(spell, labels[labels.duplicated()].unique()))
            raise ValueError(f"{name} repeats the {kind} {repeated}. Keep one of each.")
    if isinstance(table.index, pd.DatetimeIndex):
        table = table.sort_index()
    for asset, dtype in table.dtypes.items():
        if dtype.kind not in "fiu" and pd.api.types.infer_dtype(table[asset]) not in (
            "floating", "integer", "mixed-integer-float", "decimal", "empty",
        ):  # fmt: skip
            raise ValueError(
                f"Column {asset!r} of {name} has type {dtype}. Pass numbers, indexed by date."
            )
    numbers = table.to_numpy(dtype=float, na_value=np.nan, copy=True)
    table = pd.DataFrame(numbers, table.index, table.columns)
    if np.isinf(numbers).any():
        raise ValueError(f"{name} has {places(table, np.isinf(numbers))}. Remove that value.")
    return table


def as_returns(returns: Any, name: str = "returns") -> pd.DataFrame:
    """Return a table of returns in any unit; refuse prices, and assets that never move."""
    table = as_table(returns, name)
    require_dense(table.shape[1], f"The covariance of {name}", "fewer assets")
    values = table.to_numpy()
    few = np.isfinite(values).sum(axis=0) < 2
    if few.any():
        raise ValueError(
            f"{name} has fewer than two values for {listing(map(spell, table.columns[few]))}. "
            "Pass more dates, or drop those assets."
        )
    spread = np.nanmax(values, axis=0) - np.nanmin(values, axis=0)
    constant = spread <= 1e-12 * np.nanmax(np.abs(values))
    if constant.any():
        raise ValueError(
            f"{name} is constant for {listing(map(spell, table.columns[constant]))}. A frozen "
            "price would look free of risk. Drop those assets, or mend their prices."
        )
    # Successive returns differ by twice their variance; successive prices by far less.
    if (
        len(table) >= 20
        and np.nanmin(values) > 0
        and (table.diff().var() / table.var()).median() < 0.7
    ):
        raise ValueError(
            f"{name} are all positive and move slowly, like prices. Use finance.to_returns."
        )
    return table


def as_label(value: Any, name: str, index: pd.Index) -> Any:
    """Return a date in the time zone of ``index``, or a number if the rows have no dates."""
    if not isinstance(index, pd.DatetimeIndex):
        return as_number(value, name)
    date = pd.to_datetime(str(value), errors="coerce")
    if date is pd.NaT:
        raise ValueError(f"{name} is {value!r}. Pass a date, such as '2020-03-25'.")
    return date.tz_localize(index.tz) if date.tz is None else date


def require_complete(table: pd.DataFrame, name: str, policies: str) -> None:
    """Refuse gaps, counted for each asset, and offer the ``policies`` that deal with them."""
    gaps = table.isna().sum()
    if gaps.any():
        counts = listing(f"{count} for {asset!r}" for asset, count in gaps[gaps > 0].items())
        raise ValueError(
            f"{name} has gaps in its {len(table)} rows: {counts}. A gap is not a zero. {policies}"
        )


def pair_apart(table: pd.DataFrame, dates: int) -> str:
    """Name two assets that share fewer than this many dates, if there are any."""
    seen = table.loc[:, table.isna().any()].notna().astype(float)
    apart = np.argwhere((seen.T @ seen).to_numpy() < dates)
    return " and ".join(map(spell, seen.columns[apart[0]])) if len(apart) else ""


def decay(rows: int, half_life: float | None) -> Array:
    """A weight for each row: 1 for the last, and half as much for every ``half_life`` of age."""
    memory = np.inf if half_life is None else as_positive(half_life, "half_life")
    return 0.5 ** (np.arange(rows)[::-1] / memory)


def require_decimals(returns: pd.DataFrame, periods_per_year: float) -> None:
    """Refuse returns that cannot be compounded, because they are not decimals."""
    values = returns.to_numpy()
    advice = "Are they percentages? Then divide by 100. Are they prices? Use finance.to_returns."
    if (values < -1).any():
        raise ValueError(
            f"returns has {places(returns, values < -1)}, but a simple return cannot lie below "
            f"-1. {advice}"
        )
    # A typical move of this size would mean a volatility of about 300% a year.
    typical = np.nanmedian(np.abs(values))
    if typical * np.sqrt(periods_per_year) > 2:
        raise ValueError(
            f"The typical size of returns is {typical:.3g}, or {typical:.0%}. {advice}"
        )


def rows_per_year(index: pd.Index) -> float:
    """The number of rows in a year: 250 for trading days, and for rows without dates."""
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 2:
        return 250.0
    steps = np.asarray((index[1:] - index[:-1]) / pd.Timedelta(days=365.25))
    # A long hole in the data says nothing about their frequency.
    rate = 1 / steps[steps <= max(5 * np.median(steps), 5 / 365.25)].mean()
    nearest = CALENDARS[np.abs(np.log(CALENDARS / rate)).argmin()]
    return float(nearest if abs(nearest / rate - 1) < 0.2 else rate)


def places(table: pd.DataFrame, where: Array) -> str:
    """Describe the marked cells, as in "0 for 'AAA' on 2024-01-15"."""
    rows, columns = np.nonzero(where)
    cells = (
        f"{table.iat[t, n]:.6g} for {spell(table.columns[n])} "
        f"{'on' if isinstance(table.index, pd.DatetimeIndex) else 'in row'} {spell(table.index[t])}"
        for t, n in zip(rows[:5], columns[:5])
    )
    return listing(cells, total=len(rows))


def listing(items: Iterable[str], total: int | None = None) -> str:
    """Join the first five items, and count the rest."""
    words = list(items)
    more = (total or len(words)) - 5
    return ", ".join(words[:5]) + (f" and {more:,} more" if more > 0 else "")


def spell(label: Any) -> str:
    """A date or an asset's name, as a message shows it."""
    if isinstance(label, pd.Timestamp):
        return str(label.date() if label == label.normalize() else label)
    return repr(label) if isinstance(label, str) else str(label)
