"""Open a CSV, a gzipped CSV or a workbook as text, within the limits on size."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from bayesfin.validation import require_choice

#: 5,000 assets over 30 years take 0.7 GB as a wide table, and 4 GB with all of a day's fields.
MAX_BYTES = 10**10
#: Dates times assets. They take 1.6 GB, and 5,000 assets over 30 years are 38 million.
MAX_CELLS = 200_000_000
WORKBOOKS = (".xlsx", ".xlsm")


def require_size(dates: int, assets: int) -> None:
    if dates * assets > MAX_CELLS:
        raise ValueError(
            f"{dates:,} rows by {assets:,} columns are more than the limit of {MAX_CELLS:,} "
            "cells. Export fewer assets or dates, and delete unused rows and columns."
        )


def count_lines(path: Path) -> int:
    """Refuse a file past the limit before parsing any of it; return its lines, 0 for a workbook."""
    size = lines = 0
    if path.suffix.lower() in WORKBOOKS:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
    elif (size := path.stat().st_size) <= MAX_BYTES:
        with _open(path, "rb") as stream:
            while (size := stream.tell()) <= MAX_BYTES and (block := stream.read(2**20)):
                lines += block.count(b"\n")
    if size > MAX_BYTES:
        raise ValueError(
            f"it holds more than the limit of {MAX_BYTES / 1e9:g} GB, unpacked. "
            "Export fewer assets or dates, or the closes alone."
        )
    return lines


@contextmanager
def open_sheets(path: Path, sheet: str | int | None, encoding: str) -> Iterator[dict[Any, IO[str]]]:
    """A text file as one sheet, or a workbook's sheets as tab-separated text."""
    if path.suffix.lower() in WORKBOOKS:
        yield _workbook_as_text(path, sheet)
    else:
        with _open(path, "rt", encoding) as stream:
            yield {path.name: stream}


def _workbook_as_text(path: Path, sheet: str | int | None) -> dict[Any, IO[str]]:
    with pd.ExcelFile(path, engine="openpyxl") as file:
        titles = file.sheet_names
        require_choice(sheet, "sheet", [*titles, *range(len(titles)), None])
        for number, each in enumerate(file.book.worksheets):
            if sheet in (None, number, each.title):  # a sheet states its extent before its cells
                require_size(each.max_row or 0, each.max_column or 0)
        wanted = None if sheet is None else [sheet]
        sheets = pd.read_excel(file, wanted, header=None, dtype=object, na_filter=False)
    return {
        name: io.StringIO(cells.map(_cell_as_text).to_csv(sep="\t", header=False, index=False))
        for name, cells in sheets.items()
    }


def _open(path: Path, mode: str, encoding: str | None = None) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, encoding=encoding)


def _cell_as_text(cell: Any) -> str:
    # A number cell is never ambiguous, so 1.234 must not be taken for text that might be.
    text = str(cell)
    return text + "0" if isinstance(cell, float) and re.search(r"\.\d{3}$", text) else text
