"""Takes the wanted columns out of a CSV or Parquet file, and remembers each row's number."""

import csv
import re
import reprlib
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NoReturn, TextIO

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from powerzoo._types import Indices
from powerzoo.data.errors import DataFileError

MAX_FILE_BYTES = 512 * 2**20
MAX_ROWS = 10_000_000
MAX_VALUES = 50_000_000
MAX_LINE_CHARS = 200_000
MAX_TITLE_ROWS = 100

_SEPARATORS = ",;\t|"
_ROWS_A_CHUNK = 512  # rows that are held as Python strings at one time
_DIGIT = re.compile(r"\d")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = re.compile(
    rf"\s*(\d{{1,4}}([-/.]) ?\d\d?\2 ?\d{{1,4}}(T\d|[\s,]|$)|\d{{8}}[T ]\d\d?:"
    rf"|\d\d?\W+{_MONTH}\W+\d|{_MONTH}\W+\d\d?\W+\d)",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"(grand )?total|sum|average|mean|min|max", re.IGNORECASE)
_CLOCK = re.compile(r"\s*\d\d?:\d\d")


@dataclass(frozen=True)
class Table:
    """Columns as Arrow arrays, under the names that they were asked for by."""

    path: Path
    header: list[str]
    rows: Indices  # counted from 1, as a spreadsheet shows them
    time: list[Any]  # one column of stamps, or a column of days and one of clock times
    columns: dict[str, Any]
    decimal: str | None  # the mark that the file's format implies, if any

    def fail(self, index: int, problem: str) -> NoReturn:
        raise DataFileError(f"{self.path}, row {self.rows[index]}: {problem}")


def read_table(path: Path, wanted: Collection[str], time: Sequence[str], encoding: str) -> Table:
    """Those of the ``wanted`` columns that the file has, which must be at least one."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DataFileError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
    suffix = path.suffix.casefold()
    if not path.is_file() or suffix in (".xls", ".xlsx", ".ods", ".zip", ".gz"):
        raise DataFileError(f"{path} is not a CSV or Parquet file: save its table as one of them")
    if suffix in (".parquet", ".pq"):
        try:
            return _read_parquet(path, wanted, time)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise DataFileError(f"{path} cannot be read as Parquet: {error}") from None
    try:
        with path.open(encoding=encoding, newline="") as file:
            return _read_csv(path, _short_lines(path, file), wanted, time)
    except UnicodeError as error:
        raise DataFileError(
            f"{path} is not {encoding} text ({error}): save it as CSV UTF-8, "
            "or name its encoding, as in encoding='cp1252' or 'utf-16'"
        ) from None


def _read_parquet(path: Path, wanted: Collection[str], time: Sequence[str]) -> Table:
    with pq.ParquetFile(path) as file:
        header, n_rows = file.schema_arrow.names, file.metadata.num_rows
        places = _wanted_places(path, header, wanted)
        _check_size(path, n_rows, len(places))
        first_rows = file.iter_batches(batch_size=1)
        samples = (["" if c[0] is None else str(c[0]) for c in row] for row in first_rows)
        time_places = _time_places(path, header, time, islice(samples, 2))
        cells = file.read([header[k] for k in {*time_places, *places.values()}])
    return Table(
        path,
        header,
        np.arange(1, n_rows + 1),
        [cells[header[k]].combine_chunks() for k in time_places],
        {name: cells[header[k]].combine_chunks() for name, k in places.items()},
        decimal=".",
    )


def _read_csv(
    path: Path, lines: Iterator[str], wanted: Collection[str], time: Sequence[str]
) -> Table:
    top = list(islice(lines, MAX_TITLE_ROWS + 1))
    separator, header_line = _find_header(top, [*wanted, *time])
    records = _records(path, chain(top[header_line:], lines), separator, header_line)
    header = next(records, [])
    while header and not header[-1].strip():
        header.pop()
    places = _wanted_places(path, header, wanted)
    samples = list(islice(records, MAX_TITLE_ROWS))
    time_places = _time_places(path, header, time, samples)

    chunks: dict[int, list[Any]] = {k: [] for k in (*time_places, *places.values())}
    records, first_row, n_rows = chain(samples, records), header_line + 2, 0
    while chunk := list(islice(records, _ROWS_A_CHUNK)):
        if set(map(len, chunk)) != {len(header)}:
            for row, record in enumerate(chunk, first_row + n_rows):
                _check_width(path, row, record, len(header))
        n_rows += len(chunk)
        _check_size(path, n_rows, len(places))
        for k, column in chunks.items():
            column.append(
                pa.array([record[k] if k < len(record) else "" for record in chunk], pa.string())
            )
    cells = {k: pc.utf8_trim_whitespace(pa.concat_arrays(column)) for k, column in chunks.items()}
    kept = _data_rows(cells[time_places[0]], list(cells.values()))
    return Table(
        path,
        header,
        first_row + kept,
        [cells[k].take(kept) for k in time_places],
        {name: cells[k].take(kept) for name, k in places.items()},
        decimal="." if separator == "," else None,
    )


def _short_lines(path: Path, file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARS + 1):
        if len(line) > MAX_LINE_CHARS:
            raise DataFileError(f"{path} has a line of over {MAX_LINE_CHARS:,} characters")
        yield line


def _records(path: Path, lines: Iterable[str], separator: str, skipped: int) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        row = skipped + reader.line_num
        raise DataFileError(f"{path}, row {row}: {error}; check the quotes up to here") from None


def _find_header(lines: list[str], names: list[str]) -> tuple[str, int]:
    """The separator and the line that give most of the names, or else the most cells of text."""
    keys = set(map(_key, names))
    best = (0, 0, 0, ",")
    for separator in _SEPARATORS:
        quoted = {key for key in keys if separator in key}
        for number, line in enumerate(map(str.casefold, lines)):
            if separator in line:
                cells = {_key(cell).strip('" ') for cell in set(line.split(separator))}
                found = len(keys & cells) + sum(f'"{key}"' in line for key in quoted)
                n_labels = sum(cell[:1].isalpha() for cell in cells)
                best = max(best, (found, n_labels, number if found else -number, separator))
    # A header that comes again is an error further on; starting from it would lose rows.
    return best[3], lines.index(lines[abs(best[2])]) if lines else 0


def _key(name: str) -> str:
    """The same for names that differ in letter case, spacing or how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", name).lstrip("\ufeff").casefold().split())


def _places(path: Path, header: list[str], names: Collection[str]) -> dict[str, int]:
    columns_of: dict[str, list[int]] = {}
    for k, name in enumerate(header):
        columns_of.setdefault(_key(name), []).append(k)
    found = {name: columns_of[_key(name)] for name in names if _key(name) in columns_of}
    for name, places in found.items():
        if len(places) > 1:
            raise DataFileError(f"{path} has {len(places)} columns named {name!r}")
    return {name: places[0] for name, places in found.items()}


def _wanted_places(path: Path, header: list[str], wanted: Collection[str]) -> dict[str, int]:
    if not header:
        raise DataFileError(f"{path} is empty, or has no row of column names")
    if not (places := _places(path, header, wanted)):
        raise DataFileError(
            f"{path} has none of the columns {listed(wanted)}, only {listed(header)}: "
            "say which holds each signal, as in columns={'load': 'Demand'}"
        )
    return places


def _time_places(
    path: Path, header: list[str], names: Sequence[str], samples: Iterable[list[str]]
) -> list[int]:
    """The named columns, or the only one that holds days and, if it has no times, that of times."""
    first = next((row for row in samples if any(map(_DAY.match, row))), None)
    if first is None:
        raise DataFileError(
            f"{path} has no rows with a date, such as 2024-01-31 13:00, below {listed(header)}. "
            "If its times are plain numbers, format them as dates"
        )
    if names:
        if len(named := _places(path, header, names)) == len(names):
            return list(named.values())
        raise DataFileError(f"{path} lacks the time in {listed(names)}; it has {listed(header)}")
    cells = first[: len(header)]
    days = [k for k, cell in enumerate(cells) if _DAY.match(cell)]
    has_clock = any(":" in cells[k] for k in days)
    clocks = [] if has_clock else [k for k, cell in enumerate(cells) if _CLOCK.match(cell)]
    if len(days) != 1 or len(clocks) > 1:
        choices = listed([header[k] for k in days + clocks] or header)
        raise DataFileError(f"{path} has no single column of times: choose from {choices} by time=")
    return days + clocks


def _check_width(path: Path, row: int, record: list[str], width: int) -> None:
    """With too many or too few cells, a row's numbers may have slipped into other columns."""
    is_cut = len(record) < width and any(_DAY.match(cell) or _DIGIT.match(cell) for cell in record)
    if is_cut or "".join(record[width:]).strip():
        raise DataFileError(
            f"{path}, row {row}: {len(record)} cells where the header has {width}, "
            f"in {reprlib.repr(record)}"
        )


def _data_rows(time: Any, columns: list[Any]) -> Indices:
    """All but empty rows, a row of units at the top, and notes or totals at the end."""
    kept = np.flatnonzero(sum(pc.binary_length(column).to_numpy() for column in columns))

    def is_label(index: int) -> bool:
        stamp, *cells = (column[index].as_py() for column in (time, *columns))
        has_number = any(_DIGIT.match(cell.lstrip("-+.")) for cell in cells)
        return not _DAY.match(stamp) and (not has_number or bool(_SUMMARY.match(stamp)))

    start, stop = int(len(kept) > 0 and is_label(kept[0])), len(kept)
    while stop > max(start, len(kept) - MAX_TITLE_ROWS) and is_label(kept[stop - 1]):
        stop -= 1
    return kept[start:stop]


def _check_size(path: Path, n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_rows * n_columns > MAX_VALUES:
        raise DataFileError(
            f"{path} is over the limit of {MAX_ROWS:,} rows or {MAX_VALUES:,} values"
        )


def listed(names: Collection[str]) -> str:
    shown = ", ".join(repr(name.strip()[:60]) for name in islice(names, 20))
    return shown + (", ..." if len(names) > 20 else "")
