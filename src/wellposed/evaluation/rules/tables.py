"""An ablation's results, as a table and as plots."""

import math
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

lazy from matplotlib.figure import Figure

from wellposed.io.files import atomic

COLUMNS = {
    "seen": "attached, seen",
    "unseen": "attached, unseen",
    "shadows_seen": "shadows right, seen",
    "shadows_unseen": "shadows right, unseen",
    "identity_seen": "right fruit, seen",
    "identity_unseen": "right fruit, unseen",
    "clip_t": "CLIP-T",
}

type Table = list[dict[str, Any]]  # the plain model's row comes first


def averaged(runs: Table) -> dict[str, Any]:
    """One variant's row, from its runs with several seeds. If one diverged, the row says only that."""
    if len(runs) == 1:
        return runs[0]
    row = {key: runs[0][key] for key in ("sweep", "value", "name")}
    if failures := [run["failure"] for run in runs if "failure" in run]:
        return {**row, "failure": failures[0], "runs": runs}
    means = {key: fmean(values) for key in COLUMNS if (values := _values(runs, key))}
    return {**row, **means, "runs": runs}


def _values(runs: Table, key: str) -> list[Any]:
    return [run[key] for run in runs if run.get(key) is not None]


def columns(table: Table) -> list[str]:
    return [key for key in COLUMNS if any(row.get(key) is not None for row in table)]


def markdown(table: Table) -> str:
    keys = columns(table)
    heading = ["sweep", "value", *(COLUMNS[key] for key in keys), "took", "grid"]
    lines = [heading, ["---"] * len(heading)]
    for row in table:
        picture = "-" if "failure" in row else f"grids/{row['name']}.png"
        verdicts = _values(row.get("runs", [row]), "took")
        took = f"{sum(verdicts)} of {len(verdicts)}" if verdicts else "-"
        lines.append([row["sweep"], row["value"], *(_cell(row, key) for key in keys), took, picture])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(row: dict[str, Any], key: str) -> str:
    if row.get(key) is None:
        return "diverged" if "failure" in row else "-"
    style = ".2f" if key == "clip_t" else ".1%"
    values = _values(row.get("runs", []), key)
    if len(values) < 2:
        return format(row[key], style)
    return f"{row[key]:{style}} ± {stdev(values) / len(values) ** 0.5:{style}}"  # the standard error


def plot(table: Table, path: Path) -> None:
    """A panel for each sweep, and a row of panels for each unit. Dotted lines are the plain model."""
    plain, *variants = table
    sweeps = list(dict.fromkeys(row["sweep"] for row in variants))
    units: dict[str, list[str]] = {}
    for key in columns(table):
        units.setdefault("CLIP-T" if key == "clip_t" else "% of fruit", []).append(key)
    figure = Figure(figsize=(2.4 * len(sweeps) + 1.5, 3 * len(units)), layout="constrained")
    panels = figure.subplots(len(units), len(sweeps), sharey="row", squeeze=False)
    for line, (unit, keys) in zip(panels, units.items()):
        for panel, sweep in zip(line, sweeps):
            rows = [row for row in variants if row["sweep"] == sweep]
            values = [row["value"] for row in rows]
            for number, key in enumerate(keys):
                heights = [_height(row, key) for row in rows]
                panel.plot(values, heights, "o-", color=f"C{number}", label=COLUMNS[key])
                panel.axhline(_height(plain, key), color=f"C{number}", linestyle=":")
            panel.set(xlabel=sweep)
            panel.tick_params("x", rotation=45)
        line[0].set(ylabel=unit)
        line[-1].legend(fontsize="small")
    with atomic(path) as partial:
        figure.savefig(partial)


def _height(row: dict[str, Any], key: str) -> float:
    if row.get(key) is None:
        return math.nan
    return row[key] if key == "clip_t" else 100 * row[key]
