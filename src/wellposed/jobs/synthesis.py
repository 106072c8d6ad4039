"""Synthetic data: generated pictures, with captions, boxes and relations, as a Hugging Face imagefolder."""

import json
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from wellposed.core.relation_model import RelationModel
from wellposed.core.results import Result
from wellposed.core.retrying import MOST_PICTURES, RETRIES, Request, Text, until_right
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io.datasets import FORMAT_VERSION, RECORD, find_index, read_rows
from wellposed.io.files import (
    PathLike,
    claim_folder,
    listed,
    read_json,
    read_lines,
    read_versioned,
    write_json,
    write_json_lines,
)
from wellposed.language.variations import random_description
from wellposed.models import load_relations
from wellposed.nn.fingerprints import fingerprint
from wellposed.objects.model import ObjectModel

MOST_RELATIONS = 8
REDRAWS = 10  # random descriptions tried for one picture
BATCH = 384  # pictures in each saved part of an unfinished set, so it cannot change between releases
INDEX = "metadata.jsonl"
VOCABULARY = "vocabulary.json"
PARTS = ".parts"
FACT_COLUMNS = ("relations", "places", "triples")
EARLY_BYTES = 100_000  # of the metadata. The datasets library takes the columns' types from its start.


def synthesize(
    out: PathLike,
    n: int,
    *,
    model: RelationModel | PathLike = "clevr",
    descriptions: str | Iterable[str] | None = None,
    relations: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> int:
    """Write `n` pictures of random descriptions, or `n` of each given one. Run it again to resume.

    Only pictures that pass the model's check are kept. Returns the number that had to be left out.
    Random descriptions have `relations` relations: by default 1, 2 and 3 by turns.
    A folder that holds anything else is refused. With `overwrite`, an earlier synthetic set is removed, and
    pictures of the same names are replaced.
    """
    loaded = load_relations(model)
    if not isinstance(loaded, ObjectModel):
        raise InputError("An imagefolder needs boxes, which a pixel model does not have.")
    plan = Plan(loaded, n, None if descriptions is None else listed(descriptions), relations, seed)
    plan.require_drawable()

    folder = Path(out)
    cluster = Cluster(loaded.device)
    with cluster.locking(folder):
        cluster.once(lambda: _claim(folder, plan, overwrite))
        if not (folder / INDEX).exists():
            own = plan.starts[cluster.rank :: cluster.size]
            missing = [start for start in own if not _part(folder, start).exists()]
            for start in cluster.progress(missing, f"batches of {BATCH}"):
                _write_part(folder, plan, start)
            cluster.gather([])  # waits for the others
            cluster.once(lambda: _finish(folder, plan))
        cluster.once(lambda: shutil.rmtree(folder / PARTS, ignore_errors=True))
        with (folder / INDEX).open("rb") as file:
            return plan.total - sum(1 for _ in file)


def remove_set(folder: Path) -> None:
    """Remove the synthetic set in a folder whose lock the caller holds. Other files stay."""
    if not _holds_set(folder):
        raise InputError(f"{folder} holds data that `generate` did not write. Choose another folder.")
    pictures = {path for path in folder.iterdir() if re.fullmatch(r"\d{5,}\.png", path.name)}
    if (folder / INDEX).exists():  # a finished set says which are its own
        pictures &= {row.path for row in read_rows(folder / INDEX)}
    # Captions go first and the record last, so that a stop in between leaves no caption without its picture.
    (folder / INDEX).unlink(missing_ok=True)
    shutil.rmtree(folder / PARTS, ignore_errors=True)
    for path in [*pictures, folder / VOCABULARY, folder / RECORD]:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Plan:
    """All that decides a set. Picture i has the seed `seed + i`."""

    model: ObjectModel
    n: int
    texts: list[str] | None  # None for random descriptions
    relations: int | None
    seed: int

    @property
    def total(self) -> int:
        return self.n if self.texts is None else self.n * len(self.texts)

    @property
    def starts(self) -> range:
        return range(0, self.total, BATCH)

    def require_drawable(self) -> None:
        if self.n < 1 or not 0 < self.total <= MOST_PICTURES:
            raise InputError(f"Ask for 1 to {MOST_PICTURES:,} pictures, not {self.total:,}.")
        if self.relations is not None and (self.texts or not 0 < self.relations <= MOST_RELATIONS):
            raise InputError(f"--relations is for random descriptions, and is from 1 to {MOST_RELATIONS}.")
        self.model.stream(self.texts or "an object", seed=self.seed)  # checks the texts, and draws nothing
        self.description(0, 0)

    def description(self, index: int, attempt: int) -> Text:
        if self.texts is not None:
            return self.texts[index // self.n]
        rng = np.random.default_rng([self.seed, index, attempt, 1])  # so that two seeds share no examples
        relations = self.relations or 1 + index % 3
        return random_description(self.model.vocabulary, self.model.kinds, relations, rng)

    def file_name(self, index: int) -> str:
        digits = max(5, len(str(self.total - 1)))
        return f"{index:0{digits}}.png"

    def settings(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "n": self.n,
            "relations": self.relations,
            "seed": self.seed,
            "descriptions": None if self.texts is None else zlib.crc32(repr(self.texts).encode()),
            "model": zlib.crc32(self.model.engine.example_boxes.cpu().numpy().tobytes()),
            "weights": fingerprint(self.model.engine),
            "vocabulary": zlib.crc32(json.dumps(self.model.vocabulary.to_json()).encode()),
        }


def _holds_set(folder: Path) -> bool:
    """Rendered sets, and other tools, have a dataset.json too."""
    record = read_json(folder / RECORD) if (folder / RECORD).is_file() else None
    return isinstance(record, dict) and {"format_version", "descriptions", "model"} <= record.keys()


def _claim(folder: Path, plan: Plan, overwrite: bool) -> None:
    settings = plan.settings()
    before = read_versioned(folder / RECORD, FORMAT_VERSION) if _holds_set(folder) else None
    if overwrite and before != settings:
        if find_index(folder) or (folder / RECORD).exists():
            remove_set(folder)
        write_json(folder / RECORD, settings)
    elif before is not None:
        # The first release recorded neither "weights" nor "vocabulary", so there "model" alone decides.
        settings = {key: value for key, value in settings.items() if key in before}
    claim_folder(folder, RECORD, settings, other_way="replace it with --overwrite")


def _part(folder: Path, start: int) -> Path:
    return folder / PARTS / f"{start}.jsonl"


def _write_part(folder: Path, plan: Plan, start: int) -> None:
    wanted = range(start, min(start + BATCH, plan.total))
    results = _passing(plan, wanted)
    rows = []
    for index in wanted:
        path = folder / plan.file_name(index)
        if index in results:
            results[index].save(path)
            rows.append({"file_name": path.name, **_record(results[index], plan.model.vocabulary.noun)})
        else:
            path.unlink(missing_ok=True)  # a stopped run, on another device, may have passed it
    write_json_lines(_part(folder, start), rows)


def _passing(plan: Plan, wanted: range) -> dict[int, Result]:
    """By index. A random description that the model cannot draw gives way to another."""
    draw = partial(plan.model.draw_once, annotate=True)
    done: dict[int, Result] = {}
    for attempt in range(REDRAWS if plan.texts is None else 1):
        pending = [index for index in wanted if index not in done]
        if not pending:
            break
        requests = [Request(plan.seed + index, plan.description(index, attempt)) for index in pending]
        results = until_right(draw, requests, RETRIES)
        done |= {index: result for index, result in zip(pending, results) if result.ok}
    return done


def _record(result: Result, noun: str) -> dict[str, Any]:
    """Boxes are COCO's: left, top, width and height."""
    assert result.scene is not None
    objects = result.scene.objects
    boxes = (item.box for item in objects)
    facts = result.scene.to_json()
    return {
        "text": result.description,
        "seed": result.seed,
        "objects": {
            "bbox": [[x, y, round(right - x, 1), round(bottom - y, 1)] for x, y, right, bottom in boxes],
            "category": [item.attributes[noun] for item in objects],
            "attributes": [item.attributes for item in objects],
        },
        **{column: facts[column] for column in FACT_COLUMNS},
    }


def _finish(folder: Path, plan: Plan) -> None:
    write_json(folder / VOCABULARY, plan.model.vocabulary.to_json())
    write_index(folder / INDEX, [_part(folder, start) for start in plan.starts])


def write_index(index: Path, parts: list[Path]) -> None:
    """Join the parts in order, but with the first row that fills each column moved up if it comes late.

    An empty list has no type, and the datasets library fails on a column that is empty in all early rows.
    """

    def rows() -> Iterator[dict[str, Any]]:
        for part in parts:
            for line in read_lines(part):
                row = json.loads(line)
                for column in FACT_COLUMNS:
                    row.setdefault(column, [])  # parts from the first release have only relations
                yield row

    late_examples = {}
    unseen = set(FACT_COLUMNS)
    position = 0
    for number, row in enumerate(rows()):
        filled = {column for column in unseen if row[column]}
        if filled and position > EARLY_BYTES:
            late_examples[number] = row
        unseen -= filled
        position += len(json.dumps(row))
        if not unseen:
            break
    others = (row for number, row in enumerate(rows()) if number not in late_examples)
    write_json_lines(index, chain(late_examples.values(), others))
