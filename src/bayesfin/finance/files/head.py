"""Find, in the first rows of a file, its separator and the cell where its dates begin."""

import csv
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from bayesfin.finance.files.spelling import is_date, is_date_count, tidy
from bayesfin.finance.tables import listing

Row = list[str]

HEAD_ROWS, HEAD_CHARACTERS = 200, 2**23
#: Names for the column of dates, in order of preference, as :func:`key` spells them.
DATES = ["date", "dates", "tradedate", "pricedate", "datetime", "timestamp", "datum", "fecha",
         "data", "time", "day"]  # fmt: skip


class Head(NamedTuple):
    """The first rows of a stream, padded to one length. ``rows[first][date]`` is its first date."""

    stream: IO[str]
    separator: str
    rows: list[Row]
    first: int
    date: int

    def dated_rows(self) -> list[Row]:
        return [row for row in self.rows[self.first :] if re.search(r"\d", row[self.date])]


def key(text: str) -> str:
    """A name without case, punctuation, numbering or unit: "5. Adj Close ($)" is "adjclose"."""
    return re.sub(r"^\d\. |(?<=\w)\s*[(\[].*|[\W_]", "", text[:60].lower())


def filled(row: Row, date: int) -> int:
    """The number of cells beside the date that hold anything."""
    return sum(bool(text) for c, text in enumerate(row) if c != date)


def names_dates(row: Row, column: int) -> bool:
    """Whether this cell is a header of dates. A title such as "Date:, 2024-03-25" is none."""
    return key(row[column]) in DATES and not any(map(is_date, row[:20]))


def find_head(sheets: dict[Any, IO[str]], date_format: str | None) -> Head:
    """Of the one sheet that holds dates, with the separator that splits most of its rows."""
    found = {name: list(_readings(stream, date_format)) for name, stream in sheets.items()}
    dated = [name for name in found if found[name]]
    if len(dated) > 1:
        raise ValueError(f"the sheets {listing(map(repr, dated))} all hold dates. Pass sheet.")
    if not dated:
        raise ValueError(
            "it has no column of dates with prices beside it. Put one date in each row. If they "
            "are spelt in an unusual way, pass date_format, such as '%Y%m'."
        )
    return max(found[dated[0]], key=lambda reading: reading[0])[1]


def _readings(stream: IO[str], date_format: str | None) -> Iterator[tuple[int, Head]]:
    """For each separator that sets dates apart: how many rows it splits, and the head."""
    lines = stream.readlines(HEAD_CHARACTERS)[:HEAD_ROWS]
    for separator in "\t;|,":
        try:
            cells = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:  # with the wrong separator, a wide row is one cell of absurd length
            continue
        if any(len(row) > 3 and all(is_date(tidy(t)) for t in row[-3:]) for row in cells[:5]):
            raise ValueError("its dates run across the top. Transpose it, to one date a row.")
        width = max(map(len, cells), default=0)
        rows = [[*map(tidy, row), *[""] * (width - len(row))] for row in cells]
        if width > 1 and (place := min(_date_columns(rows, date_format), default=None)):
            *_, date, first = place
            if split := sum(len(row) > 1 for row in cells[first:]):
                yield split, Head(stream, separator, rows, first, date)


def _date_columns(rows: list[Row], date_format: str | None) -> Iterator[tuple[int, int, int, int]]:
    """For each column with dates: its name's rank, minus their count, itself and its first row."""
    width = len(rows[0])
    for c in {*range(min(width, 20)), width - 1}:
        top = next((r + 1 for r, row in enumerate(rows) if names_dates(row, c)), 0)
        dated = [
            r
            for r in range(top, len(rows))
            if is_date(rows[r][c], date_format) or (top and is_date_count(rows[r][c]))
        ]
        while not top and len(dated) > 1 and _header_between(rows, dated[0], dated[1], c):
            dated.pop(0)  # a title may hold a date too
        if dated:
            rank = DATES.index(key(rows[top - 1][c])) if top else len(DATES)
            yield rank, -len(dated), c, dated[0]


def _header_between(rows: list[Row], first: int, second: int, date: int) -> bool:
    """Whether the names of the columns stand between two dated rows, and not above both."""
    width = max((filled(row, date) for row in rows[first + 1 : second]), default=0)
    return width > max((filled(row, date) for row in rows[:first]), default=0)
