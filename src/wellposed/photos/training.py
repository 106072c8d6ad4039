"""From pictures with COCO-format boxes and captions to a saved `photos` model."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from wellposed.core.boxes import BoxRelations
from wellposed.core.model import working
from wellposed.errors import InputError
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.io.files import PathLike
from wellposed.language.vocabulary import Vocabulary
from wellposed.photos import relating, sighting
from wellposed.photos.calibration import Calibration, Settings, Weights
from wellposed.photos.captions import Miner
from wellposed.photos.coco import Album, read_album
from wellposed.photos.detectors import OpenDetector
from wellposed.photos.model import PhotoModel

STAGES = [
    Stage("relations", 500, 5e-3, cost=3),
    Stage("presence", 800, 5e-3),
    Stage("presence with DETR", 800, 5e-3),
    Stage("colours", 200, 5e-2, cost=0.3),
]
MOST_PICTURES = 4000  # given to the detectors; more would teach so few weights nothing new
PICTURES_AT_ONCE = 32  # between checkpoints


def train_photos(
    data: PathLike,
    training: Training,
    *,
    vocabulary: PathLike | None = None,
    also_read: Sequence[PathLike] = (),
    detector: PathLike | None = None,
) -> None:
    """docs/photos.md has the formats. The folders of `also_read` need no pictures, and teach relations."""
    words = _vocabulary(vocabulary)
    album = read_album(data)
    seen = Album(album.nouns, album.photos[:MOST_PICTURES])
    for photo in seen.photos:
        if not photo.path.is_file():
            raise InputError(f"There is no picture {photo.path}, which instances.json lists.")
    lessons = _relation_lessons(album, also_read, words)
    settings = Settings() if detector is None else Settings(_lasting_name(detector))
    network = OpenDetector(settings.detector, settings.area, training.cluster.device)
    with working(network.device), seeded(training.seed, "weights"):
        weights = Weights(Calibration.untaught(network), BoxRelations(relating.learnable(words)))
    model = PhotoModel(weights, settings, words, network)

    def learn(trainer: Trainer) -> None:
        table = _study(seen, model, trainer)
        trainer.fit("relations", weights.relations, partial(lessons.loss, weights.relations))
        model.info = {**_learn_sighting(model, table, album.nouns, trainer), "relations": lessons.counts}

    record = {
        "engine": PhotoModel.kind,
        "data": [_checksum(Path(folder)) for folder in (data, *also_read)],
        "settings": asdict(settings),
        "vocabulary": words.to_json(),
    }
    training.run(record, STAGES, learn, lambda _: model.save_pretrained(training.folder))


def _vocabulary(source: PathLike | None) -> Vocabulary:
    standard = Vocabulary.load("photos")
    words = standard if source is None else Vocabulary.load(source)
    if not words.open_nouns or words.attributes.keys() != standard.attributes.keys():
        raise InputError(f"{source} must be a copy of the photos vocabulary, with further relations.")
    if set(words.attributes["color"]) - set(standard.attributes["color"]):
        raise InputError(f"{source} adds a colour, but a photo model learns only further relations.")
    for name in words.relations:
        if words.arity.get(name, 2) != standard.arity.get(name, 2):
            raise InputError(
                f"A photo model learns new relations of two things only, and {name!r} is not one."
            )
    return words


def _lasting_name(detector: PathLike) -> str:
    """A folder is recorded whole, so that the model opens from anywhere."""
    return str(Path(detector).resolve() if Path(detector).is_dir() else detector)


def _checksum(folder: Path) -> int:
    checksum = 0
    for path in sorted(path for path in folder.iterdir() if path.suffix in (".json", ".jsonl", ".csv")):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return checksum


def _relation_lessons(album: Album, others: Sequence[PathLike], words: Vocabulary) -> relating.Lessons:
    albums = [album]
    examples: list[relating.Example] = []
    for folder in map(Path, others):
        if any(folder.glob(relating.DEPTH_PAIRS)):
            examples += relating.depth_examples(folder)
        else:
            albums.append(read_album(folder))
    for each in albums:
        examples += relating.stated_examples(each, words)
    return relating.Lessons(examples, albums, relating.learnable(words))


def _study(album: Album, model: PhotoModel, trainer: Trainer) -> sighting.Table:
    """The detectors' work is kept in parts, so that a killed run repeats little of it."""
    miner = Miner(album.nouns, model.vocabulary)

    def study(start: int) -> sighting.Table:
        tables = []
        for number, photo in enumerate(album.photos[start : start + PICTURES_AT_ONCE], start):
            tables += sighting.study(photo, number, album.nouns, model.reader, miner)
        return sighting.joined(tables)

    starts = range(0, len(album.photos), PICTURES_AT_ONCE)
    parts = [
        trainer.remember(f"pictures from {start} of {len(album.photos)}", partial(study, start))
        for start in starts
    ]
    return sighting.joined(parts)


def _learn_sighting(
    model: PhotoModel, table: sighting.Table, nouns: list[str], trainer: Trainer
) -> dict[str, Any]:
    """Returns what was taught, for the model's record."""
    calibration = model.weights.calibration
    # The head for any noun is kept from some, so that its accuracy on new nouns can be measured.
    held_out = nouns[::3] if len(nouns) >= 30 else []
    is_held_out = torch.tensor([noun in held_out for noun in nouns])[table["noun"]]
    alone = sighting.PresenceLessons(table, ~is_held_out & ~table["asked_detr"])
    if not alone.are_enough:
        raise InputError(
            f"The detector found {len(alone.true)} of the boxed things that teach it, "
            f"and at least {sighting.FEWEST_FOUND} are needed to calibrate it."
        )
    trainer.fit("presence", calibration.alone, partial(alone.loss, calibration.alone))
    calibration.alone.lift.fill_(alone.lift(calibration.alone, model.settings.false_alarms))

    together = sighting.PresenceLessons(table, table["asked_detr"])
    if together.are_enough:
        trainer.fit("presence with DETR", calibration.together, partial(together.loss, calibration.together))
        odds_of = partial(calibration.with_detr, open_discount=model.settings.open_discount)
        calibration.together.lift.fill_(together.lift(odds_of, model.settings.false_alarms))
    else:
        trainer.skip("presence with DETR")
        model.settings = replace(model.settings, detr_pixels=0)
    trainer.fit("colours", calibration.color, partial(sighting.color_loss, calibration.color, table))
    return {"colours": len(table["color"]), "held_out": held_out}
