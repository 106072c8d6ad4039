"""What is settled once the networks are trained, and the pictures that show how training goes."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wellposed.core.datasets import Dataset
from wellposed.io.images import grid, write_png
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import to_float, to_image
from wellposed.objects import composing
from wellposed.objects.engine import Engine, Reading
from wellposed.objects.learning.corpus import Corpus, Sightings
from wellposed.objects.tuning import Direction, Tuning

log = logging.getLogger("wellposed")
FEWEST_CASES = 30  # from which anything is concluded
RARE = 0.01  # of the pictures
AGREEMENT = 0.8  # the share of a relation's statements that must point one way on the screen


@torch.no_grad()
def settle(engine: Engine, corpus: Corpus, seen: Sightings, held_out: Dataset, learned: list[str]) -> None:
    """Bring the vocabulary and the thresholds into line with the data. This run `learned` those relations."""
    words = engine.vocabulary
    unstated = [name for name in learned if name not in corpus.stated]
    for name in unstated:
        if name in engine.directed:
            engine.relations.silence(engine.directed.index(name))
    # Where nothing is ever stacked, that nothing is above anything is simply true.
    unlearned = [name for name in unstated if words.tallest_stack != 1 or name not in words.stacking]
    for name in unlearned:
        log.warning("No caption states %r, so the model will refuse it.", name)
    unlearned += [name for name in engine.tuning.unlearned if name in words.relations and name not in learned]
    engine.vocabulary = without_false_declarations(words, _read(engine, held_out))
    directions = {name: step for name, step in engine.tuning.directions.items() if name not in learned}
    directions |= _directions(engine, corpus, seen)
    engine.tuning = replace(
        engine.tuning,
        directions=directions,
        unlike_objects=_are_unlike(engine, corpus, seen),
        unlearned=unlearned,
    )


@torch.no_grad()
def calibrate(engine: Engine, held_out: Dataset) -> None:
    """Set the thresholds that depend on how the pictures look, and on how well the prior fits them."""
    pictures = to_float(torch.from_numpy(held_out.pictures).to(engine.device))
    distance = np.quantile([engine.background_distance(picture) for picture in pictures], 0.95)
    strains = [
        float(
            composing.strain(
                engine, objects.attributes[None], engine.to_latents(objects.boxes)[None], True
            ).max()
        )
        for objects in (reading.objects for reading in _read(engine, held_out))
        if len(objects.boxes)
    ]
    usual = Tuning()
    strain = float(np.median(strains)) if len(strains) >= FEWEST_CASES else usual.most_strain
    engine.tuning = replace(
        engine.tuning,
        own_camera_limit=round(max(usual.own_camera_limit, 1.25 * float(distance)), 4),
        most_strain=round(strain, 3),
        edit_most_strain=round(strain * usual.edit_most_strain / usual.most_strain, 3),
    )


def _are_unlike(engine: Engine, corpus: Corpus, seen: Sightings) -> bool:
    """Whether the pictures never show two objects of one kind, misreadings aside."""
    own = seen.take(seen.owner < corpus.drawn)
    kinds = torch.cat([own.owner[:, None], engine.coder.best(own.scores)], 1)
    repeats = len(kinds) - len(kinds.unique(dim=0))
    return repeats < RARE * corpus.drawn


def _directions(engine: Engine, corpus: Corpus, seen: Sightings) -> dict[str, Direction]:
    """The way that each relation points on the screen, if its statements agree on one and mostly show it."""
    if not corpus.stated & {*engine.directed}:
        return {}
    facts, sure = seen.place(corpus.facts(engine.directed), corpus.named, engine.coder)
    picture, subject, other, relation = facts[sure & (facts[:, 0] < corpus.drawn)].T
    first = seen.starts[picture]
    offsets = (seen.boxes[first + subject, :2] - seen.boxes[first + other, :2]) / engine.frame[0]
    directions = {}
    for index, name in enumerate(engine.directed):
        own = offsets[relation == index]
        if len(own) < FEWEST_CASES or name in engine.vocabulary.stacking:
            continue
        steps = {step: own @ own.new_tensor(step) for step in ((-1, 0), (1, 0), (0, -1), (0, 1))}
        step, along = max(steps.items(), key=lambda item: int((item[1] > 0).sum()))
        if (along > 0).float().mean() >= AGREEMENT and along.median() > 2 * engine.tuning.screen_gap:
            directions[name] = step
    return directions


@torch.no_grad()
def _read(engine: Engine, data: Dataset) -> list[Reading]:
    batches = torch.from_numpy(data.pictures).split(16)
    return [reading for batch in batches for reading in engine.read(to_float(batch.to(engine.device)))]


@torch.no_grad()
def preview(engine: Engine, held_out: Dataset, path: Path) -> None:
    shown = held_out[:8]
    redrawn = [engine.draw(reading.objects) for reading in _read(engine, shown)]
    rows = [
        ("held-out pictures", [Image.fromarray(picture) for picture in shown.pictures]),
        ("redrawn from the objects read", [to_image(picture) for picture in redrawn]),
    ]
    write_png(path, grid(rows))


def _mostly(cases: Tensor, outcome: Tensor) -> bool:
    return int(cases.sum()) >= FEWEST_CASES and float(outcome[cases].float().mean()) > 0.6


def _pairs(tables: list[Tensor]) -> Tensor:
    """A row for each ordered pair of different objects."""
    return torch.cat([table[~torch.eye(len(table), dtype=torch.bool)] for table in tables])


def without_false_declarations(vocabulary: Vocabulary, readings: list[Reading]) -> Vocabulary:
    """Drop declared opposites and stacking that the learned relations plainly contradict.

    They would otherwise refuse possible descriptions, and reword others wrongly.
    """
    tables = [(reading.odds > 0).cpu() for reading in readings]
    forth = _pairs(tables)
    back = _pairs([table.transpose(0, 1) for table in tables])
    names = vocabulary.relations_of(2)
    opposites = []
    for pair in vocabulary.opposites:
        first, second = map(names.index, pair)
        if _mostly(forth[:, first] | back[:, second], forth[:, first] != back[:, second]):
            log.warning("In this data, %r and %r are not opposites. The model follows the data.", *pair)
        else:
            opposites.append(pair)
    kept = {name for pair in opposites for name in pair}
    stacked = forth[:, vocabulary.stacking_indices].any(1)
    orders = [names.index(name) for name in vocabulary.opposite if name not in vocabulary.stacking]
    if not kept >= {*vocabulary.stacking} or _mostly(stacked, forth[:, orders].any(1)):
        log.warning(
            "In this data, %s are not stacking. The model follows the data.",
            " and ".join(vocabulary.stacking),
        )
        return replace(vocabulary, opposites=tuple(opposites), stacking=(), tallest_stack=None)
    return replace(vocabulary, opposites=tuple(opposites))
