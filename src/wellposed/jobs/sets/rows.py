"""An entry's files, and its rows in metadata.jsonl."""

import json
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from wellposed.io.files import write_json_lines
from wellposed.io.images import MASK_SUFFIX, write_image
from wellposed.jobs.sets.entries import Entry, hidden_shares
from wellposed.jobs.sets.plan import Plan
from wellposed.language.description import Thing
from wellposed.objects.distractors import could_be_meant
from wellposed.objects.engine import Objects

FACT_COLUMNS = ("relations", "places", "triples")
EARLY_BYTES = 100_000  # of the metadata. The datasets library takes the columns' types from its start.

type Row = dict[str, Any]


def mask_path(picture: Path) -> Path:
    return picture.with_suffix(MASK_SUFFIX)


def save_entry(folder: Path, plan: Plan, entry: Entry) -> list[Row]:
    """Write its pictures, and their masks if those are wanted. Returns its rows."""
    seed = plan.seed + entry.index
    texts = entry.caption.texts
    rows = []
    for side, (name, image, layout) in enumerate(zip(plan.paths(entry.index), entry.images, entry.layouts)):
        path = folder / name
        write_image(path, image, {"description": texts[side], "seed": str(seed)})
        row: Row = {"file_name": path.name, "text": texts[side], "seed": seed}
        if plan.twins:
            row |= {"false_text": texts[1 - side], "pair_id": entry.index}
        if (question := entry.caption.question) is not None:
            row["question"] = f"Is there {plan.model.vocabulary.text(question)}?"
            row["answer"] = "yes" if entry.caption.answer == (side == 0) else "no"

        order = layout.boxes[:, 0].argsort()
        row |= _contents(plan, layout.take(order))
        objects = row["objects"]
        if plan.twins:
            objects["shared_id"] = order.tolist()
        if plan.distractors:
            kinds = (Thing(tuple(attributes.items())) for attributes in objects["attributes"])
            objects["distractor"] = [not could_be_meant(kind, entry.caption.description) for kind in kinds]
        if plan.masks:
            visible, whole = plan.model.masks(layout.take(order), plan.size)
            numbers = np.arange(1, len(visible) + 1, dtype=np.uint8)[:, None, None]
            write_image(mask_path(path), Image.fromarray((visible * numbers).max(0, initial=0)))
            row["mask_file_name"] = mask_path(path).name
            objects["area"] = visible.sum((1, 2)).tolist()
            objects["hidden"] = hidden_shares(visible, whole)
        rows.append(row)
    return rows


def _contents(plan: Plan, layout: Objects) -> Row:
    """Boxes are COCO's: left, top, width and height."""
    scene = plan.model.scene_of(layout, plan.size)
    boxes = (item.box for item in scene.objects)
    facts = scene.to_json()
    return {
        "objects": {
            "bbox": [[x, y, round(right - x, 1), round(bottom - y, 1)] for x, y, right, bottom in boxes],
            "category": [item.attributes[plan.model.vocabulary.noun] for item in scene.objects],
            "attributes": [item.attributes for item in scene.objects],
        },
        **{column: facts[column] for column in FACT_COLUMNS},
    }


def write_indexes(indexes: dict[Path, Callable[[], Iterable[Row]]]) -> None:
    """Write each split's rows so that the datasets library loads them. The first index is written last.

    An empty list has no type, and the library fails on a column that is empty in all early rows. So the first
    row that fills each column is moved up if it comes late. The library also wants the same types in all
    splits, so a column that only some of them fill is left out of all.
    """
    firsts = {index: _first_to_fill(rows()) for index, rows in indexes.items()}
    uneven = {column for column in FACT_COLUMNS if len({column in each for each in firsts.values()}) > 1}
    for index, rows in reversed(indexes.items()):
        late = {number: row for number, position, row in firsts[index].values() if position > EARLY_BYTES}
        others = (row for number, row in enumerate(rows()) if number not in late)
        ordered = chain(late.values(), others)
        write_json_lines(index, ({key: row[key] for key in row if key not in uneven} for row in ordered))


def _first_to_fill(rows: Iterable[Row]) -> dict[str, tuple[int, int, Row]]:
    """For each column of facts that is ever filled: the first such row's number, first byte and cells."""
    firsts: dict[str, tuple[int, int, Row]] = {}
    position = 0
    for number, row in enumerate(rows):
        firsts |= {
            column: (number, position, row) for column in FACT_COLUMNS if row[column] and column not in firsts
        }
        if len(firsts) == len(FACT_COLUMNS):
            break
        position += len(json.dumps(row))
    return firsts
