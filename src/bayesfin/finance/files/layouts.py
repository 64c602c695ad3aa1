"""Read the header of a price file: which columns hold its prices, and whose they are."""

import re
from collections import Counter
from itertools import accumulate, pairwise
from typing import NamedTuple

from bayesfin.finance.files.head import DATES, Head, Row, filled, key, names_dates
from bayesfin.finance.files.spelling import MISSING, is_date, is_number
from bayesfin.finance.tables import listing

#: The field and the asset of each column.
Levels = dict[int, tuple[str, str]]

# Names as `key` spells them. Tickers and prices are in order of preference.
# fmt: off
TICKERS = ["ticker", "symbol", "tickers", "symbols", "tic", "ric", "asset", "stock", "code",
           "security", "instrument", "isin", "permno", "id", "name", "company", "variable"]
ADJUSTED = ["adjclose", "adjustedclose", "closeadj", "closeadjusted", "adjustedclosingprice",
            "adjusted", "adjcloseprice", "adjustedcloseprice", "adjprice", "adjustedprice"]
CLOSES = ["close", "closelast", "closeprice", "closingprice", "closing", "lastprice", "pxlast",
          "schlusskurs"]
VAGUE = ["price", "last", "prc", "nav", "value", "schluss", "kurs"]  # these may also be tickers
OTHERS = ["open", "high", "low", "volume", "vol", "change", "dividends", "stocksplits", "vwap",
          "capitalgains", "currency", "adjopen", "adjhigh", "adjlow", "adjvolume", "openint"]
# fmt: on
PRICES = ADJUSTED + CLOSES + VAGUE
FIELDS = frozenset(PRICES + OTHERS)


class Layout(NamedTuple):
    """The columns of prices. A long table has a ``ticker`` column, and one entry in ``assets``."""

    header: Row
    assets: dict[int, str]
    ticker: int | None = None
    field: str | None = None


def find_layout(head: Head, name: str, field: str | None) -> Layout:
    """Tell a wide table, a long one, a single asset's and one with two levels of names apart."""
    date, body, ticker = head.date, head.dated_rows(), None
    header, levels = _header(head)
    names = {c: text for c, text in enumerate(header) if text and c != date}
    levels = levels or _joined_levels(names)
    if not levels:
        has_fields = field is not None or _has_fields(names, body)
        ticker = _ticker_column(names, body, date, has_fields)
        if ticker is None and not has_fields:
            return Layout(header, _wide_assets(names, body, date))
        levels = {c: (text, name) for c, text in names.items() if c != ticker}
    taken = _choose_field([each for each, _ in levels.values()], field)
    assets = {c: asset for c, (each, asset) in levels.items() if key(each) == key(taken)}
    if list(assets.values()).count(name) > 1:
        raise ValueError(f"several columns are called {taken!r}. Name each after its asset.")
    return Layout(header, assets, ticker, taken)


def _header(head: Head) -> tuple[Row, Levels | None]:
    """The row of names, and the levels if the names take two rows."""
    date = head.date
    above = [row for row in head.rows[: head.first] if filled(row, date)]
    if not above:
        raise ValueError("no header stands above the dates. Add a row such as Date,AAA,BBB.")
    for upper, lower in reversed(list(pairwise(above[-3:]))):
        full = filled(lower, date) >= filled(above[-1], date)
        if full and (levels := _two_levels(upper, lower, date)):
            return [b or a for a, b in zip(upper, lower)], levels
    # A row of units may stand between the names and the prices.
    header = ([row for row in above if names_dates(row, date)] or above)[-1]
    spare = not header[-1] and any(row[-1] for row in head.dated_rows())
    if spare and date == 0 and header[0] and key(header[0]) not in DATES:
        return ["", *header[:-1]], None  # R gives the row labels no name
    return header, None


def _two_levels(upper: Row, lower: Row, date: int) -> Levels | None:
    """Each column's field and ticker, if one of two rows holds fields and the other tickers."""
    labels = {date, 0} if {key(upper[0]), key(lower[0])} & {"ticker", "symbols"} else {date}
    columns = [c for c, text in enumerate(lower) if text and c not in labels]
    # A spreadsheet merges equal cells of the upper row, and keeps only the first.
    over = list(accumulate([upper[c] for c in columns], _filled_from_left))
    under = [lower[c] for c in columns]
    headers = [row for row in (upper, lower) if key(row[date]) in DATES]
    if not all(over) or any(key(text) in ("ticker", "symbol") for row in headers for text in row):
        return None
    one_ticker = len(set(under)) == 1 and key(under[0])
    if key(upper[date]) in DATES and len(set(over)) == len(over) and not one_ticker:
        return None  # one asset's fields, above their units
    if _field_share(over) > 0.5 and _field_share(over) >= _field_share(under):
        return dict(zip(columns, zip(over, under)))
    repeated = len(set(under)) < len(under) or (len(over) > 1 and all(upper[c] for c in columns))
    if _field_share(under) > 0.5 and (repeated or key(upper[date]) in TICKERS):
        return dict(zip(columns, zip(under, over)))
    return None


def _filled_from_left(left: str, text: str) -> str:
    return text or left


def _joined_levels(names: dict[int, str]) -> Levels | None:
    """The same, from names such as "AAA.Close" or "Adj Close_AAA"."""
    levels = {}
    for column, text in names.items():
        cuts = [(text[: m.start()], text[m.end() :]) for m in re.finditer(r"[ ._:]+", text)]
        pairs = [pair for cut in cuts for pair in (cut, cut[::-1]) if key(pair[0]) in FIELDS]
        if not pairs or key(text) in FIELDS:
            return None
        levels[column] = max(pairs, key=lambda pair: len(pair[0]))
    return levels if _field_share([field for field, _ in levels.values()]) > 0.5 else None


def _field_share(texts: Row) -> float:
    """The share of these names that are known fields; zero if none is a price."""
    keys = set(map(key, texts))
    return len(keys & FIELDS) / len(keys) if keys & {*PRICES} else 0.0


def _choose_field(fields: Row, wanted: str | None) -> str:
    """The field asked for, or else the most preferred of those that the most assets have."""
    counts = Counter(fields)
    order = PRICES if wanted is None else [key(wanted)]
    usable = [field for field in counts if key(field) in order]
    if usable:
        return min(usable, key=lambda field: (-counts[field], order.index(key(field))))
    if wanted is None and len(counts) == 1 and key(fields[0]) not in OTHERS:
        return fields[0]
    cause = "no column is named like a close" if wanted is None else f"no column is {wanted!r}"
    raise ValueError(f"{cause}. Pass one of {listing(map(repr, counts))} as field.")


def _has_fields(names: dict[int, str], body: list[Row]) -> bool:
    """Whether the columns are fields and not assets. LOW, OPEN and NAV are real tickers."""
    keys = {key(text) for text in names.values()}
    if keys & {*ADJUSTED, *CLOSES, "ticker", "symbol", "permno"} or len(keys & {*OTHERS}) > 2:
        return True
    named = any(key(text) in TICKERS and _is_text(c, body) for c, text in names.items())
    telling = len(keys) == 1 or named or keys & {"high", "volume", "change", "currency"}
    return bool(keys & {*VAGUE} and telling)


def _ticker_column(names: dict[int, str], body: list[Row], date: int, fields: bool) -> int | None:
    """The column of a long table that names the asset: by its header, or else by its content."""
    if not (fields or len(names) == 2):
        return None
    repeats = len({row[date] for row in body}) < len(body)
    for _, c in sorted((TICKERS.index(key(t)), c) for c, t in names.items() if key(t) in TICKERS):
        if (fields or repeats or _is_text(c, body)) and not _counts_rows(c, body):
            return c
    texts = [c for c in names if key(names[c]) not in FIELDS and _is_text(c, body)]
    if repeats:
        return max(texts, key=lambda c: len({(row[date], row[c]) for row in body}), default=None)
    # A file sorted by asset shows a single ticker in its first rows, unlike a column of weekdays.
    return next((c for c in texts if c < max(names) and len({row[c] for row in body}) == 1), None)


def _wide_assets(names: dict[int, str], body: list[Row], date: int) -> dict[int, str]:
    for c in range(len(body[0])):
        if any(is_date(row[c]) and row[c] != row[date] for row in body[:3] + body[-1:]):
            raise ValueError(
                f"column {c + 1} holds dates of its own. Keep one column of dates, or save each "
                "asset as a file and pass their folder."
            )
    counter = [c for c in names if c < date and _counts_rows(c, body)]
    assets = {c: text for c, text in names.items() if c not in counter and key(text) != "volume"}
    if not assets:
        raise ValueError("no column beside the dates has a name. Add a row such as Date,AAA,BBB.")
    return assets


def _is_text(column: int, body: list[Row]) -> bool:
    cells = [row[column] for row in body]
    worded = any(cell.lower() not in MISSING for cell in cells)
    return worded and all(cell and not is_number(cell) and not is_date(cell) for cell in cells)


def _counts_rows(column: int, body: list[Row]) -> bool:
    cells = [row[column] for row in body]
    steps = (abs(int(b) - int(a)) for a, b in pairwise(cells))
    return all(map(str.isdecimal, cells)) and all(step == 1 for step in steps)
