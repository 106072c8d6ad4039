"""The records of a JSON Lines or CSV file, as they come, each with the number of its first line."""

import csv
import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from wellposed.errors import InputError
from wellposed.io.files import read_lines
from wellposed.io.images import SUFFIXES

DELIMITERS = ",;\t"
FILE_COLUMN = re.compile(r'(^|[,;\t])[" ]*file[ _-]?name[" ]*([,;\t]|$)', re.IGNORECASE)
UNCLOSED = "a quote is opened and never closed"


def read_records(path: Path) -> Iterator[tuple[int, Any]]:
    return _csv_records(path) if path.suffix.lower() == ".csv" else _json_records(path)


def _json_records(path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise InputError(f"{path}, line {number}: not valid JSON ({reason}).") from None
        yield number, record


def _csv_records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The header is the first line that names the files' column. Spreadsheets put titles above it."""
    lines = enumerate(read_lines(path), 1)
    header = next(((number, line) for number, line in lines if FILE_COLUMN.search(line)), None)
    if header is None:
        raise InputError(f"{path} needs a header line, such as: file_name,text")
    delimiter = max(DELIMITERS, key=header[1].count)
    rows = _csv_rows(path, chain([header], lines), delimiter)
    _, columns = next(rows)
    for number, cells in rows:
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise InputError(f"{path}, line {number}: more cells than columns. Put the caption in quotes.")
        if any(cell.strip() for cell in cells):
            yield number, dict(zip(columns, cells))


def _csv_rows(
    path: Path, lines: Iterator[tuple[int, str]], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    taken: dict[int, str] = {}  # the lines of the row that is being read, by their numbers

    def feed() -> Iterator[str]:
        for number, line in lines:
            taken[number] = line + "\n"
            yield taken[number]

    try:
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True):
            if any("\n" in cell for cell in cells) and not _is_one_row(list(taken.values()), delimiter):
                raise csv.Error(UNCLOSED)
            yield min(taken), cells
            taken.clear()
    except csv.Error as error:
        reason = UNCLOSED if len(taken) > 1 else error  # an open quote soon overflows the library's cell
        raise InputError(f"{path}, line {min(taken)}: {reason}.") from None


def _is_one_row(lines: list[str], delimiter: str) -> bool:
    """Tells a caption with line breaks from a stray quote that has swallowed the rows after it."""
    try:
        next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    # Two stray quotes close each other. What lies between them then names pictures, as rows do.
    cells = (cell.strip('" \n').lower() for line in lines for cell in line.split(delimiter))
    return sum(cell.endswith(SUFFIXES) for cell in cells) <= 1
