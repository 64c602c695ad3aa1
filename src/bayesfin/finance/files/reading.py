"""Read a file of prices as people really save it."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from bayesfin.finance.files.body import read_body
from bayesfin.finance.files.head import find_head
from bayesfin.finance.files.layouts import find_layout
from bayesfin.finance.files.sources import WORKBOOKS, count_lines, open_sheets, require_size
from bayesfin.finance.files.spelling import to_dates
from bayesfin.finance.prices import as_prices, suspect_prices
from bayesfin.finance.tables import listing, spell
from bayesfin.results import warn
from bayesfin.validation import require_choice

FilePath: TypeAlias = str | os.PathLike[str]

SUFFIXES = (".csv", ".tsv", ".gz", *WORKBOOKS)


def read_prices(
    path: FilePath | Iterable[FilePath],
    *,
    field: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read prices from a CSV, a gzipped CSV or an xlsx workbook.

    The table may be wide (a column an asset), long (date, ticker, close), one asset's export,
    or yfinance's, with its three-row header. Where it has several fields, adjusted closes are
    preferred, and a printed line says which was taken. Nothing ambiguous is guessed: an error
    names the argument that settles it. Frozen prices and likely splits give a warning.

    The limits are 10 GB a file, unpacked, and 200 million cells of dates by assets.

    Parameters
    ----------
    path : path, or list of paths
        A file, a folder of files, or several files. An export of one asset is named after
        its file.
    field : str, optional
        The column of prices, such as ``"Close"``.
    dayfirst : bool, optional
        Whether 03/04/2024 is in April. Needed only if no date settles it.
    date_format : str, optional
        For unusual dates, as in :func:`pandas.to_datetime`.
    decimal : {".", ","}, optional
        The decimal mark. Needed only if every number is like 1,234.
    sheet : str or int, optional
        A workbook's sheet. Needed only if several hold dates.
    encoding : str
        Of a text file.

    Returns
    -------
    DataFrame
        Dates by assets, oldest first, with NaN for gaps. Tickers are text. ``attrs["field"]``
        names the column taken, or is ``None`` for a wide table.
    """
    require_choice(decimal, "decimal", (None, ".", ","))
    require_choice(dayfirst, "dayfirst", (None, True, False))
    read_dates = partial(to_dates, dayfirst=dayfirst, date_format=date_format)
    tables, fields = [], []
    for file in _files(path):
        name = re.sub(r"(\.(csv|tsv|txt|xls[xm]))?(\.gz)?$", "", file.name, flags=re.IGNORECASE)
        try:
            lines = count_lines(file)
            with open_sheets(file, sheet, encoding) as sheets:
                head = find_head(sheets, date_format)
                layout = find_layout(head, name, field)
                require_size(lines, len(layout.assets))
                tables.append(read_body(head, layout, read_dates, decimal))
                fields.append(layout.field)
        except UnicodeError:
            raise ValueError(
                f"{file.name} is not {encoding} text. Save it as 'CSV UTF-8' or xlsx, or pass its "
                "encoding, such as encoding='cp1252' or encoding='utf-16'."
            ) from None
        except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError(f"{file.name} is damaged, or no {file.suffix} file: {error}") from None
        except ValueError as error:
            raise ValueError(f"In {file.name}, {error}") from None
    if not tables:
        raise ValueError(f"There is no price file in {path!r}. Pass a CSV or an xlsx file.")
    prices = _checked(tables)
    named = list(dict.fromkeys(filter(None, fields)))
    if named:
        print(f"Prices are from the column {' or '.join(map(repr, named))}.")
    prices.attrs["field"] = ", ".join(named) or None
    return prices


def _files(path: Any) -> Iterator[Path]:
    if isinstance(path, pd.DataFrame):
        raise ValueError("path is a table, not a file's name. Pass it to finance.to_returns.")
    for each in [path] if isinstance(path, str | os.PathLike) else path:
        place = Path(each).expanduser()
        if not place.is_dir():
            yield place
            continue
        for file in sorted(place.iterdir()):
            if file.suffix.lower() in SUFFIXES and not file.name.startswith((".", "~$")):
                yield file


def _checked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join the files' tables, and name whatever is impossible or suspect in them."""
    dates = pd.concat([table[[]] for table in tables]).index.unique()
    require_size(len(dates), sum(table.shape[1] for table in tables))
    prices = pd.concat(tables, axis=1, sort=True).dropna(how="all")
    if prices.empty:
        raise ValueError("The file has dates but no prices. If they are elsewhere, pass field.")
    empty = prices.isna().all().to_numpy()
    if empty.any():
        warn(f"There are no prices for {listing(map(spell, prices.columns[empty]))}: left out.")
    prices = as_prices(prices.loc[:, ~empty], "The table of prices").rename_axis("date")
    prices.index.freq = None
    suspects = suspect_prices(prices)
    if len(suspects):
        findings = (f"{spell(a)} on {spell(d)} ({what})" for a, d, what in suspects.to_numpy())
        warn(f"Check {listing(findings)}. finance.suspect_prices(prices) lists them all.")
    return prices
