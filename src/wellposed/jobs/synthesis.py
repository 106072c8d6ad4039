"""Synthetic data: generated pictures, with captions, boxes and relations, as a Hugging Face imagefolder."""

import json
import shutil
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wellposed.core.datasets import FORMAT_VERSION
from wellposed.core.relation_model import BATCH, RelationModel
from wellposed.core.results import Result
from wellposed.core.retrying import MOST_PICTURES, RETRIES, Request, Text, until_right
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io.files import PathLike, atomic, claim_folder, write_json, write_text
from wellposed.language.variations import random_description
from wellposed.models import load_relations
from wellposed.objects.model import ObjectModel

MOST_RELATIONS = 8
REDRAWS = 10  # random descriptions tried for one picture


def synthesize(
    out: PathLike,
    n: int,
    *,
    model: RelationModel | PathLike = "clevr",
    descriptions: str | Sequence[str] | None = None,
    relations: int | None = None,
    seed: int = 0,
) -> int:
    """Write `n` pictures of random descriptions, or `n` of each given one. Run it again to resume.

    Only pictures that pass the model's check are kept. Returns the number that had to be left out.
    Random descriptions have `relations` relations: by default 1, 2 and 3 by turns.
    """
    engine, folder = load_relations(model), Path(out)
    texts = [descriptions] if isinstance(descriptions, str) else descriptions
    total = n if texts is None else n * len(texts)
    if not isinstance(engine, ObjectModel):
        raise InputError("An imagefolder needs boxes, which a pixel model does not have.")
    if n < 1 or not 0 < total <= MOST_PICTURES:
        raise InputError(f"Ask for 1 to {MOST_PICTURES:,} pictures, not {total:,}.")
    if relations is not None and (texts is not None or not 0 < relations <= MOST_RELATIONS):
        raise InputError(f"--relations is for random descriptions, and is from 1 to {MOST_RELATIONS}.")

    def request(index: int, attempt: int) -> Text:
        if texts is not None:
            return texts[index // n]
        rng = np.random.default_rng([seed, index, attempt, 1])  # so that two seeds share no examples
        return random_description(engine.vocabulary, engine.kinds, relations or 1 + index % 3, rng)

    engine.stream(texts or "an object", seed=seed)  # refuses a bad request before the folder is made
    request(0, 0)
    settings = {"format_version": FORMAT_VERSION, "n": n, "relations": relations, "seed": seed}
    settings["descriptions"] = None if texts is None else zlib.crc32(repr([*texts]).encode())
    settings["model"] = zlib.crc32(engine.engine.example_boxes.cpu().numpy().tobytes())
    cluster, index, parts = Cluster(engine.device), folder / "metadata.jsonl", folder / ".parts"
    cluster.once(lambda: claim_folder(folder, "dataset.json", settings))
    starts = range(0, total, BATCH)

    def finish() -> None:
        write_json(folder / "vocabulary.json", engine.vocabulary.to_json())
        with atomic(index) as unfinished, unfinished.open("wb") as file:
            file.writelines((parts / f"{start}.jsonl").read_bytes() for start in starts)

    if not index.exists():
        missing = [s for s in starts[cluster.rank :: cluster.size] if not (parts / f"{s}.jsonl").exists()]
        for start in cluster.progress(missing, f"batches of {BATCH}"):
            wanted, lines = range(start, min(start + BATCH, total)), []
            for number, result in sorted(_passing(engine, wanted, request, seed, texts is None).items()):
                result.save(folder / (name := f"{number:0{max(5, len(str(total - 1)))}}.png"))
                lines.append(
                    json.dumps({"file_name": name, **_record(result, engine.vocabulary.noun)}) + "\n"
                )
            write_text(parts / f"{start}.jsonl", "".join(lines))
        cluster.gather([])  # waits for the others
        cluster.once(finish)
    cluster.once(lambda: shutil.rmtree(parts, ignore_errors=True))
    with index.open("rb") as file:
        return total - sum(1 for _ in file)


def _passing(
    model: ObjectModel, wanted: range, request: Callable[[int, int], Text], seed: int, redraws: bool
) -> dict[int, Result]:
    """By index. A random description that the model cannot draw gives way to another."""
    done: dict[int, Result] = {}
    for attempt in range(REDRAWS if redraws else 1):
        asked = [Request(seed + index, request(index, attempt)) for index in wanted if index not in done]
        if not asked:
            break
        done |= {
            result.seed - seed: result
            for result in until_right(partial(model.draw_once, annotate=True), asked, RETRIES)
            if result.ok
        }
    return done


def _record(result: Result, noun: str) -> dict[str, Any]:
    """Boxes are COCO's: left, top, width and height."""
    assert result.scene is not None
    objects = result.scene.objects
    boxes = (item.box for item in objects)
    return {
        "text": result.description,
        "seed": result.seed,
        "objects": {
            "bbox": [[x, y, round(right - x, 1), round(bottom - y, 1)] for x, y, right, bottom in boxes],
            "category": [item.attributes[noun] for item in objects],
            "attributes": [item.attributes for item in objects],
        },
        "relations": result.scene.to_json()["relations"],
    }
