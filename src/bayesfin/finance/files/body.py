"""Parse the rows under a price file's header with pandas, a chunk at a time."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesfin.finance.files import sources, spelling
from bayesfin.finance.files.head import Head
from bayesfin.finance.files.layouts import Layout
from bayesfin.finance.tables import listing, spell
from bayesfin.results import warn
from bayesfin.validation import Array

CHUNK_CELLS = 4_000_000
SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|average|mean|median|min|max|count)\W*", re.I)
UNNAMED = (
    "line {} has a value in a column without a name. Name the column, or put quotation marks "
    "around numbers that contain the separator."
)


def read_body(
    head: Head, layout: Layout, to_dates: Callable[[pd.Index], pd.Index], mark: str | None
) -> pd.DataFrame:
    """Return dates by assets. ``mark`` is the decimal mark, if the user gave it."""
    mark = mark or spelling.decimal_mark(_cells(head, layout), head.separator == ",")
    labels = [head.date] if layout.ticker is None else [head.date, layout.ticker]
    last = max(c for c, name in enumerate(layout.header) if name or c in labels)
    dtypes = dict.fromkeys(labels, object)  # so that the ticker 0700 does not become 700
    gaps = dict.fromkeys(layout.assets, ["", "NA", "NaN", "null"])
    days: dict[str, int] = {}
    tickers: dict[str, int] = {}
    faults: dict[int, str] = {}
    parts, ends_empty = [], False
    for chunk in _chunks(head, layout, dtype=dtypes, decimal=mark, na_values=gaps):
        values = _numbers(chunk, layout, mark, faults)
        codes = [_numbered(chunk[c], seen) for c, seen in zip(labels, (days, tickers))]
        parts.append((values, chunk.index, *codes))
        ends_empty |= _is_empty(chunk[last]).any()
        if len(days) * len(tickers) > sources.MAX_CELLS:  # several texts may spell one date
            sources.require_size(to_dates(pd.Index(days)).nunique(), len(tickers))
    values, lines, day, *ticker = map(np.concatenate, zip(*parts))
    if ends_empty:
        _report_short_rows(head, lines, last + 1)
    priced = ~np.isnan(values)
    for column, fault in faults.items():  # a column of words alone holds weekdays or notes
        if len(faults) == len(layout.assets) or priced[:, column].any():
            raise ValueError(fault)

    row_of_day, dates = pd.factorize(to_dates(pd.Index(days)), sort=True)
    if (undated := priced.any(axis=1) & (row_of_day[day] < 0)).any():
        raise ValueError(
            f"line {lines[undated][0]} has prices, but {list(days)[day[undated][0]]!r} is no date. "
            "Correct or delete the line, or pass date_format."
        )
    if layout.ticker is None:
        assets = pd.Index(layout.assets.values())
        table = _place(values, row_of_day[day], np.arange(len(assets)), dates, assets)
        return table.drop(columns=assets[list(faults)])
    if (unnamed := priced[:, 0] & (ticker[0] == tickers.get("", -1))).any():
        raise ValueError(f"line {lines[unnamed][0]} has a price but no ticker. Fill it in.")
    table = _place(values, row_of_day[day], ticker[0][:, None], dates, pd.Index(tickers))
    return _one_spelling(table.dropna(axis=1, how="all").sort_index(axis=1))


def _chunks(head: Head, layout: Layout, **options: Any) -> Iterator[pd.DataFrame]:
    """The rows of data, labelled by their line. A spare column catches surplus cells."""
    names = [*layout.header, ""]
    head.stream.seek(0)
    try:
        for chunk in pd.read_csv(
            head.stream, sep=head.separator, skiprows=head.first, names=range(len(names)),
            index_col=False, skipinitialspace=True, skip_blank_lines=False, keep_default_na=False,
            low_memory=False, chunksize=CHUNK_CELLS // len(names) + 1, **options,
        ):  # fmt: skip
            chunk = _without_clutter(chunk.set_axis(chunk.index + head.first + 1), head, layout)
            for c in range(head.date + 1, len(names)):
                if not names[c] and not (empty := _is_empty(chunk[c])).all():
                    raise ValueError(UNNAMED.format(empty.idxmin()))
            yield chunk
    except pd.errors.ParserError as error:
        if place := re.search(r"in line (\d+), saw", str(error)):
            raise ValueError(UNNAMED.format(place[1])) from None
        raise ValueError(f"the rows cannot be split. Is a quote missing? {error}") from None


def _without_clutter(chunk: pd.DataFrame, head: Head, layout: Layout) -> pd.DataFrame:
    """Leave out footnotes, totals and repeats of the header."""
    label = chunk[head.date]
    worded = [text for text in label.unique() if not re.match(r"[^#]{0,20}\d", str(text))]
    if not worded:
        return chunk
    undated, clutter = chunk[label.isin(worded)], []
    for line, cells in zip(undated.index, undated.to_numpy(dtype=object)):
        row = ["" if pd.isna(cell) else spelling.tidy(str(cell)) for cell in cells]
        is_header = row[head.date] == layout.header[head.date] != ""
        if is_header and any(row[c] != layout.header[c] for c in layout.assets):
            raise ValueError(f"line {line} starts another table. Put it in a file of its own.")
        priced = any(spelling.is_number(row[c]) for c in layout.assets)
        if is_header or SUMMARY_ROW.fullmatch(row[0]) or not priced:
            clutter.append(line)
    return chunk.drop(index=clutter)


def _is_empty(cells: pd.Series) -> pd.Series:
    return cells.isna() | cells.eq("")


def _cells(head: Head, layout: Layout) -> Iterator[str]:
    """Cells that may show the decimal mark: the first prices, all prices, then other numbers."""
    rows, labels = head.dated_rows(), (head.date, layout.ticker)
    yield from (row[c] for row in rows for c in layout.assets)
    for chunk in _chunks(head, layout, dtype=object, na_filter=False):
        yield from pd.unique(chunk[list(layout.assets)].to_numpy().ravel())
    yield from (cell for row in rows for c, cell in enumerate(row) if c not in labels)


def _numbered(texts: pd.Series, numbers: dict[str, int]) -> Array:
    """The number of each text. ``numbers`` gains those that it has not met."""
    codes, distinct = pd.factorize(texts.fillna(""))
    found = [numbers.setdefault(spelling.tidy(text), len(numbers)) for text in distinct]
    return np.array(found, dtype=np.int32)[codes]


def _numbers(chunk: pd.DataFrame, layout: Layout, mark: str, faults: dict[int, str]) -> Array:
    """The prices; ``faults`` gains the first cell of each column that is no number."""
    prices = chunk[list(layout.assets)]
    plain = np.array([dtype.kind in "fiu" for dtype in prices.dtypes])
    values = np.empty(prices.shape)
    values[:, plain] = prices.loc[:, plain].to_numpy(dtype=float)
    for position in np.flatnonzero(~plain):
        codes, cells = pd.factorize(prices.iloc[:, position])
        numbers = [spelling.to_number(str(cell), mark) for cell in cells]
        values[:, position] = np.array([*numbers, None], dtype=float)[codes]
        if None in numbers and position not in faults:
            row, name = np.argmax(codes == numbers.index(None)), prices.columns[position]
            asset = layout.assets[name] if layout.ticker is None else chunk[layout.ticker].iat[row]
            faults[int(position)] = (
                f"line {chunk.index[row]} has {prices.iat[row, position]!r} for {asset!r}, which "
                f"is no number with the decimal mark {mark!r}. Correct or empty the cell."
            )
    return values


def _report_short_rows(head: Head, lines: Array, width: int) -> None:
    """pandas pads a short row, so only a count of its cells tells it from a row with gaps."""
    head.stream.seek(0)
    rows = csv.reader(head.stream, delimiter=head.separator, skipinitialspace=True)
    short = lines[np.fromiter(map(len, rows), int)[lines - 1] < width]
    if short.tolist() == [lines[-1]]:
        raise ValueError(
            f"line {lines[-1]}, the last with a date, has fewer cells than the header. Was the "
            "file cut off? Fetch it again, or complete or delete that line."
        )
    if len(short):  # some programs leave out the empty cells that end a row
        warn(
            f"There are fewer cells than in the header on line {listing(map(str, short))}. "
            "The last columns were read as gaps there. Check that no other cell was lost."
        )


def _place(
    values: Array, rows: Array, columns: Array, dates: pd.Index, assets: pd.Index
) -> pd.DataFrame:
    """Put each price at its row and column, and name the cells that get several."""
    priced, grid = ~np.isnan(values), np.full((len(dates), len(assets)), np.nan)
    cells, prices = (rows[:, None] * len(assets) + columns)[priced], values[priced]
    grid.put(cells, prices)
    if np.count_nonzero(~np.isnan(grid)) < len(cells):
        conflicts = cells[grid.take(cells) != prices]
        named = np.unique(conflicts if len(conflicts) else cells[pd.Index(cells).duplicated()])
        pairs = zip(dates[named[:5] // len(assets)], assets[named[:5] % len(assets)])
        places = listing((f"{spell(a)} on {spell(d)}" for d, a in pairs), len(named))
        if len(conflicts):
            raise ValueError(
                f"duplicate dates have different prices: {places}. Keep one price a day. "
                "A long table needs a column called ticker."
            )
        warn(f"Duplicate dates repeat the same price, which was kept once: {places}.")
    return pd.DataFrame(grid, dates, assets, copy=False)


def _one_spelling(table: pd.DataFrame) -> pd.DataFrame:
    """Join "aaa" on some dates with "AAA" on the others. On the same date they are two assets."""
    assets = table.columns
    for names in assets.groupby(assets.str.normalize("NFKC").str.upper().str.rstrip(".")).values():
        if len(names) > 1 and table[names].count(axis=1).max() == 1:
            usual = table[names].count().idxmax()
            table[usual] = table[names].max(axis=1)
            table = table.drop(columns=names.drop(usual))
    return table
