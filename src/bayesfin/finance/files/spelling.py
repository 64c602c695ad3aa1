"""The ways in which people and spreadsheets write dates and numbers."""

import re
import unicodedata
from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

_TIME = r"(?:(?:T|,?\s+)\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR, _GAP = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:\d\d|\d{4})", r"[-/ ,]*"
_YEAR_LAST = r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)\.?"
_SPELLINGS = [
    r"\d{4}[-/. ]+\d\d?[-/. ]+\d\d?\.?|\d{4}[-/]\d\d?|\d\d?[-/]\d{4}",
    r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d",
    _YEAR_LAST,
    rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}|{_MONTH}{_GAP}{_DAY}[-/ ,]+{_YEAR}",
    rf"{_MONTH}{_GAP}\d{{4}}|\d{{4}}{_GAP}{_MONTH}{_GAP}\d\d?",
]
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DATE = re.compile(rf"{_WEEKDAY}(?P<day>{'|'.join(_SPELLINGS)}){_TIME}", re.IGNORECASE)
#: Dates as counts: a spreadsheet's days since 1899, and Unix seconds or milliseconds.
_COUNTS = {
    r"[1-6]\d{4}(?:[.,]\d+)?": ("D", "1899-12-30"),
    r"\d{9,10}": ("s", "unix"),
    r"\d{12,13}": ("ms", "unix"),
}

MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "#n/a n/a", "#na", "<na>", "nan", "null", "none", "nd"]
    + ["missing", "-", "--", "–", "—", ".", "..", "?", "#value!", "#div/0!", "#ref!"]
)
_SIGN = r"(?:[A-Z]{0,2}[$€£¥₹₩]|[A-Z]{3}|kr\.?|zł)"
_CURRENCY = re.compile(rf"^'|^{_SIGN}\s*(?=[-.\d])|(?<=\d)\s*{_SIGN}$")


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    mark = rf"[{group}'’\s]"
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{mark}\d\d)*|(?:{mark}\d{{3}})*){mark}\d{{3}}"
    return re.compile(
        rf"[-+]?(?=[{decimal}]?\d)(?:{grouped}|\d*)(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"
    )


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def tidy(cell: str) -> str:
    """A cell without its padding, or the ="..." with which exports protect text."""
    text = cell.strip().strip("\ufeff\u200b\0")
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def is_date(text: str, date_format: str | None = None) -> bool:
    if date_format is not None:
        return pd.notna(pd.to_datetime(text, format=date_format, errors="coerce"))
    return _DATE.fullmatch(text) is not None


def is_date_count(text: str) -> bool:
    return any(re.fullmatch(pattern, text) for pattern in _COUNTS)


def to_number(text: str, decimal: str) -> float | None:
    """The value of a cell: NaN if it says that it is missing, and None if it is no number."""
    text = tidy(text)
    if text.lower() in MISSING:
        return np.nan
    text = _CURRENCY.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-")
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))


def is_number(text: str) -> bool:
    return text.lower() not in MISSING and any(to_number(text, d) is not None for d in _NUMBER)


def decimal_mark(cells: Iterable[str], comma_separated: bool) -> str:
    """The mark that the first telling cell uses. ``1,234`` does not tell; ``1,23`` does."""
    unclear = ""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in _NUMBER if to_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
            if marks and is_number(tidy(cell)) and not (comma_separated and "." in cell):
                unclear = unclear or cell
    if unclear:
        raise ValueError(
            f"{unclear!r} could be {to_number(unclear, '.'):g} or {to_number(unclear, ','):g}, "
            "and no other number settles it. Pass decimal='.' or decimal=','."
        )
    return "."


def to_dates(texts: pd.Index, dayfirst: bool | None, date_format: str | None) -> pd.DatetimeIndex:
    """Calendar dates, without their times and time zones; NaT for a text that is none."""
    if date_format is not None:
        parsed = [pd.to_datetime(text, format=date_format, errors="coerce") for text in texts]
        local = [date.tz_localize(None) for date in parsed]
        return pd.DatetimeIndex(local).normalize().as_unit("us")
    days = pd.Series([m["day"] if (m := _DATE.fullmatch(t)) else "" for t in texts], dtype=object)
    dates = pd.Series(pd.NaT, days.index, dtype="datetime64[us]")
    year_last = days.str.fullmatch(_YEAR_LAST).astype(bool)
    dates[~year_last] = pd.to_datetime(days[~year_last], format="mixed", errors="coerce")
    if year_last.any():
        dates[year_last] = _in_one_order(days[year_last], dayfirst)
    # A year of two digits that lands in the future belongs to the last century.
    future = ~days.str.contains(r"\d{4}") & (dates.dt.year > pd.Timestamp.now().year + 1)
    dates[future] -= pd.DateOffset(years=100)
    for pattern, (unit, origin) in _COUNTS.items():
        counted = texts.str.fullmatch(pattern)
        counts = texts[counted].str.extract(r"(\d+)", expand=False).astype("int64")
        dates[counted] = pd.to_datetime(counts, unit=unit, origin=origin).normalize()
    return pd.DatetimeIndex(dates)


def _in_one_order(days: pd.Series, dayfirst: bool | None) -> pd.Series:
    """Read dates like 03/04/2024 in the one order of day and month that fits them all."""
    texts = days.str.replace(_YEAR_LAST, r"\1/\2/\3", regex=True)
    read = partial(pd.to_datetime, texts, errors="coerce")
    by_day = read(format="%d/%m/%Y").fillna(read(format="%d/%m/%y"))
    by_month = read(format="%m/%d/%Y").fillna(read(format="%m/%d/%y"))
    if dayfirst is not None:
        return by_day if dayfirst else by_month
    only_day, only_month = by_day.notna() & by_month.isna(), by_month.notna() & by_day.isna()
    if only_day.any() and only_month.any():
        raise ValueError(
            f"{days[only_day].iloc[0]!r} has the day first, but {days[only_month].iloc[0]!r} has "
            "the month first. Spell all dates alike, best as 2024-03-25."
        )
    dates, by_year = by_day if only_day.any() else by_month, read(format="%y/%m/%d")
    if by_year.notna().all() and not np.ptp(by_year) >= np.ptp(dates):
        raise ValueError(
            f"{days.iloc[0]!r} may begin with the year. If so, pass its date_format, such as "
            "'%y/%m/%d'. If not, pass dayfirst=True or dayfirst=False."
        )
    unclear = by_day.notna() & (by_day != by_month)
    if unclear.any() and not (only_day | only_month).any():
        row = unclear.idxmax()
        raise ValueError(
            f"{days[row]!r} could be {by_day[row]:%d %B} or {by_month[row]:%d %B}, and no other "
            "date settles it. Pass dayfirst=True or dayfirst=False."
        )
    return dates
