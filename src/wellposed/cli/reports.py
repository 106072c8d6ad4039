"""Results as text for people."""

import json
import os
from typing import Any

from wellposed.core.results import Check
from wellposed.core.scene import Scene
from wellposed.language.vocabulary import Vocabulary


def report(result: object) -> None:
    """Of several processes that worked on one result, the first tells it."""
    if os.environ.get("RANK", "0") == "0":
        print(result)


def line(holds: bool, energy: float, statement: str) -> str:
    return f"{'holds' if holds else 'fails'} {energy:8.3f}  {statement}"


def check(result: Check) -> str:
    return "\n".join(
        line(v.holds, v.energy, v.statement) + (f"  (not found: {', '.join(v.missing)})" if v.missing else "")
        for v in result.verdicts
    )


def scene(name: str, seen: Scene, vocabulary: Vocabulary) -> str:
    lines = [f"{name}: {len(seen.objects)} object{'s' * (len(seen.objects) != 1)}"]
    for index, (item, (phrase, relations)) in enumerate(zip(seen.objects, seen.in_words(vocabulary))):
        lines += [f"  {index}: {phrase} at ({item.x:.0f}, {item.y:.0f})", *(f"       {r}" for r in relations)]
    return "\n".join(lines)


def training(folder: str, info: dict[str, Any]) -> str:
    held_out = info["held_out"]
    choice = (
        f" It is the average at step {info['chosen_step']}; rollbacks: {info['rollbacks']}."
        if "chosen_step" in info
        else ""
    )
    return (
        f"{folder}: of {held_out['pictures']} held-out captions, the model finds "
        f"{held_out['captions_read']:.1%} true of their pictures, and draws "
        f"{held_out['captions_drawn']:.1%} right at the first try, by its own check.{choice}"
    )


def evaluation(scores: dict[str, Any]) -> str:
    def table(part: dict[str, Any]) -> list[str]:
        kinds = ("generation", "editing", "equivalence")
        rows = {f"{kind} {k}R": row for kind in kinds for k, row in part.get(kind, {}).items()}
        rows |= {kind: part[kind] for kind in ("retrieval", "judge", "frechet") if part.get(kind)}
        return [f"{name:16}{_cells(row)}" for name, row in rows.items()]

    baselines = (
        text for name, part in scores["baselines"].items() for text in (f"\nBaseline: {name}", *table(part))
    )
    return "\n".join([*table(scores), *baselines, scores["note"]])


def rules(scores: dict[str, Any]) -> str:
    rows = {name: row for name, row in scores.items() if name != "note"}
    return "\n".join([*(f"{name:20}{_cells(row)}" for name, row in rows.items()), scores["note"]])


def steering(scores: dict[str, Any]) -> str:
    titles = {"1": "1 relation", "2": "2 relations", "edit": "edit"}
    rows = (
        f"{title:13}{name:18}{_cells(row)}"
        for key, title in titles.items()
        for name, row in scores.get(key, {}).items()
    )
    return "\n".join([*rows, scores["note"]])


def comparison(path: str, scores: dict[str, Any]) -> str:
    rows = [
        f"{name:6}CLIP-T {row['clip_t']:.2f}" for name, row in scores.items() if row["clip_t"] is not None
    ]
    return "\n".join([path, *rows])


def facts(values: dict[str, Any]) -> str:
    """Escaped, since a file's header may hold anything."""
    return "\n".join(
        f"{json.dumps(key)[1:-1]:20}{json.dumps(value, ensure_ascii=False)}" for key, value in values.items()
    )


def _cells(row: dict[str, float | None]) -> str:
    def cell(key: str, value: float | None) -> str:
        if value is None or isinstance(value, int):
            return f"{key} {'-' if value is None else value}"
        plain = key in ("spread_x", "spread_y", "generated", "true")
        return f"{key.replace('_', ' ')} {value:{'.2f' if plain else '.1%'}}"

    return ", ".join(cell(*item) for item in row.items())
