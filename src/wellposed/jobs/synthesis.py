"""Synthetic data: generated pictures with their labels, as a Hugging Face imagefolder and COCO JSON."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from wellposed.core.relation_model import RelationModel
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io.datasets import RECORD, SPLITS, SYNTHETIC_VERSION, find_indexes, read_rows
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
from wellposed.jobs.sets.coco import COCO, write_coco
from wellposed.jobs.sets.entries import passing
from wellposed.jobs.sets.plan import Plan
from wellposed.jobs.sets.rows import FACT_COLUMNS, Row, mask_path, save_entry, write_indexes
from wellposed.jobs.sets.splits import HeldOut, read_shares
from wellposed.models import load_relations
from wellposed.objects.model import ObjectModel

BATCH = 384  # entries in each saved part of an unfinished set, so it cannot change between releases
INDEX = "metadata.jsonl"
VOCABULARY = "vocabulary.json"
PARTS = ".parts"


def synthesize(
    out: PathLike,
    n: int,
    *,
    model: RelationModel | PathLike = "clevr",
    descriptions: str | Iterable[str] | None = None,
    relations: int | None = None,
    seed: int = 0,
    size: int | None = None,
    masks: bool = False,
    twins: bool = False,
    distractors: int = 0,
    splits: bool | str | Sequence[float] = False,
    hold_out: str | int | Iterable[str | int] = (),
    overwrite: bool = False,
) -> int:
    """Write a labelled set of pictures, and return how many failed their check. Call it again to resume.

    Args:
        out: A folder.
        n: The random descriptions, or the pictures of each given one.
        model: A model of the `objects` engine, or its name.
        descriptions: Your own, in place of random ones.
        relations: How many a random description has. By default it is 1, 2 and 3 by turns.
        seed: That of the first picture.
        size: The pictures' longer side, in pixels.
        masks: Also write each object's visible mask, and how much of it is hidden.
        twins: Give each picture a twin that differs in one relation, so that there are twice as many.
        distractors: Add this many objects that the caption could not mean.
        splits: The shares of train, validation and test, or True for 80, 10 and 10.
        hold_out: What only the test split shows, such as "red cube" or "3 relations". It implies `splits`.
        overwrite: Remove an earlier set, and replace pictures of the same names. Without it, a folder
            that holds anything else is refused.

    Example:
        wellposed.synthesize("pairs", 4, twins=True, masks=True)
    """
    loaded = load_relations(model)
    if not isinstance(loaded, ObjectModel):
        raise InputError("An imagefolder needs boxes, which a pixel model does not have.")
    held_out = HeldOut.read(listed(hold_out), loaded)
    texts = None if descriptions is None else listed(descriptions)
    shares = read_shares(splits or bool(held_out))
    plan = Plan(loaded, n, texts, relations, seed, size, masks, twins, distractors, shares, held_out)
    plan.require_drawable()

    folder = Path(out)
    cluster = Cluster(loaded.device)
    with cluster.locking(folder):
        cluster.once(lambda: _claim(folder, plan, overwrite))
        if (version := read_json(folder / RECORD)["format_version"]) != plan.version:
            plan = replace(plan, version=version)
        indexes = [folder / split / INDEX for split in plan.splits]
        if not indexes[0].exists():
            own = _starts(plan)[cluster.rank :: cluster.size]
            missing = [start for start in own if not _part(folder, start).exists()]
            for start in cluster.progress(missing, f"batches of {BATCH}"):
                _write_part(folder, plan, start)
            cluster.gather([])  # waits for the others
            cluster.once(lambda: _finish(folder, plan))
        cluster.once(lambda: shutil.rmtree(folder / PARTS, ignore_errors=True))
        return plan.total - sum(1 for index in indexes for _ in read_lines(index))


def remove_set(folder: Path) -> None:
    """Remove the synthetic set in a folder whose lock the caller holds. Other files stay."""
    record = _record_in(folder)
    if record is None:
        raise InputError(f"{folder} holds data that `generate` did not write. Choose another folder.")
    places = [folder / split for split in SPLITS] if record.get("splits") else [folder]
    places = [place for place in places if place.is_dir()]
    own = [path for place in places for path in _pictures_in(place)]
    if record.get("masks"):
        own += [mask_path(path) for path in own]
    # Captions go first and the record last, so that a stop in between leaves no caption without its picture.
    names = (INDEX, COCO, VOCABULARY) if record["format_version"] > 1 else (INDEX, VOCABULARY)
    for place in places:
        for name in names:
            (place / name).unlink(missing_ok=True)
    shutil.rmtree(folder / PARTS, ignore_errors=True)
    for path in [*own, folder / VOCABULARY, folder / RECORD]:
        path.unlink(missing_ok=True)
    for place in {*places} - {folder}:
        with suppress(OSError):  # it holds other files
            place.rmdir()


def _pictures_in(folder: Path) -> set[Path]:
    pictures = {path for path in folder.iterdir() if re.fullmatch(r"\d{5,}\.png", path.name)}
    if (folder / INDEX).exists():  # a finished set says which are its own
        pictures &= {row.path for row in read_rows(folder / INDEX)}
    return pictures


def _record_in(folder: Path) -> dict[str, Any] | None:
    """That of a synthetic set. Rendered sets, and other tools, have a dataset.json too."""
    record = read_json(folder / RECORD) if (folder / RECORD).is_file() else None
    if not isinstance(record, dict) or not {"format_version", "descriptions", "model"} <= record.keys():
        return None
    return read_versioned(folder / RECORD, SYNTHETIC_VERSION)


def _claim(folder: Path, plan: Plan, overwrite: bool) -> None:
    settings = plan.settings()
    before = _record_in(folder)
    as_begun = settings
    if before is not None:
        # The first release recorded neither "weights" nor "vocabulary", so there "model" alone decides.
        unrecorded = {"weights", "vocabulary"} - before.keys()
        as_begun = {key: value for key, value in settings.items() if key not in unrecorded}
        as_begun["format_version"] = before["format_version"]
    is_same = before is not None and all(before.get(key) == value for key, value in as_begun.items())
    if overwrite and not is_same:
        if find_indexes(folder) or (folder / RECORD).exists():
            remove_set(folder)
        write_json(folder / RECORD, settings)
        as_begun = settings
    claim_folder(folder, RECORD, as_begun, other_way="replace it with --overwrite")


def _starts(plan: Plan) -> range:
    return range(0, plan.entries, BATCH)


def _part(folder: Path, start: int) -> Path:
    return folder / PARTS / f"{start}.jsonl"


def _write_part(folder: Path, plan: Plan, start: int) -> None:
    wanted = range(start, min(start + BATCH, plan.entries))
    rows = {entry.index: save_entry(folder, plan, entry) for entry in passing(plan, wanted)}
    for index in {*wanted} - rows.keys():  # a stopped run, on another device, may have passed it
        for name in plan.paths(index):
            (folder / name).unlink(missing_ok=True)
            if plan.masks:
                mask_path(folder / name).unlink(missing_ok=True)
    write_json_lines(_part(folder, start), (row for index in sorted(rows) for row in rows[index]))


def _rows(folder: Path, plan: Plan, split: str) -> Iterator[Row]:
    for start in _starts(plan):
        for line in read_lines(_part(folder, start)):
            row = json.loads(line)
            if not split or plan.split(row["seed"] - plan.seed) == split:
                for column in FACT_COLUMNS:
                    row.setdefault(column, [])  # parts from the first release have only relations
                yield row


def _finish(folder: Path, plan: Plan) -> None:
    """The first split's index comes last, as it marks the set as finished."""
    words = plan.model.vocabulary
    sources = {folder / split: partial(_rows, folder, plan, split) for split in plan.splits}
    for place in {folder, *sources}:
        write_json(place / VOCABULARY, words.to_json())
    if plan.version > 1:
        for place, rows in sources.items():
            write_coco(place, rows, list(words.attributes[words.noun]), plan.model.size_for(plan.size))
    write_indexes({place / INDEX: rows for place, rows in sources.items()})
