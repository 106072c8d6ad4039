"""Text that several commands print. Results go to standard output, and all else to standard error."""

import json
import os
import re
import sys
from typing import Any

lazy from tqdm import tqdm

NOT_SHARES = (
    "spread_x",
    "spread_y",
    "generated",
    "true",
    "tries",
    "seconds",
    "cost",
)  # numbers that are no percentages


def leads() -> bool:
    """Of several processes that worked on one result, the first tells it."""
    return os.environ.get("RANK", "0") == "0"


def report(result: object) -> None:
    if leads():
        print(result, flush=True)


def remark(text: str) -> None:
    if leads():
        tqdm.write(text, sys.stderr)


def complain(message: object) -> None:
    tqdm.write(f"wellposed: {message}", sys.stderr)


def printable(text: str) -> str:
    """Text from a file, on one line and with nothing in it that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)


def verdict_line(holds: bool, energy: float, statement: str, reason: str = "") -> str:
    line = f"{'holds' if holds else 'fails'} {energy:8.3f}  {statement}"
    return printable(f"{line}  ({reason})" if reason and not holds else line)


def table(rows: dict[str, dict[str, Any]]) -> str:
    width = max(map(len, rows), default=0) + 2
    return "\n".join(
        f"{name:{width}}{', '.join(_cell(key, value) for key, value in row.items())}"
        for name, row in rows.items()
    )


def _cell(key: str, value: float | None) -> str:
    name = key.replace("_", " ")
    if value is None:
        return f"{name} -"
    if not isinstance(value, float):
        return f"{name} {value}"
    return f"{name} {value:.2f}" if key in NOT_SHARES else f"{name} {value:.1%}"


def report_scores(scores: dict[str, Any], as_json: bool) -> None:
    """An evaluation's result: rows of numbers, nested to any depth, and a note."""
    report(json.dumps(scores) if as_json else f"{table(_rows(scores))}\n{scores['note']}")


def _rows(scores: dict[str, Any], title: str = "") -> dict[str, dict[str, Any]]:
    rows = {}
    for name, part in scores.items():
        if isinstance(part, dict):
            cells = {key: value for key, value in part.items() if not isinstance(value, dict)}
            if cells:
                rows[f"{title}{name}"] = cells
            rows |= _rows(part, f"{title}{name} ")
    return rows
