"""What is settled once the networks are trained, and the pictures that show how training goes."""

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wellposed.core.datasets import Dataset
from wellposed.core.learning import NOT_LEARNED, UNSURE, words_in
from wellposed.io.images import grid, write_png
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import to_float, to_image
from wellposed.objects import composing
from wellposed.objects.engine import EXAMPLES, Engine, Objects, Reading
from wellposed.objects.learning.corpus import Corpus, Sightings
from wellposed.objects.learning.marking import mark_words
from wellposed.objects.tuning import Direction, Tuning

log = logging.getLogger("wellposed")
FEWEST_CASES = 30  # from which anything is concluded
RETRIED = 40  # training pictures, for each word that is in doubt
MOST_CASES = 120
RARE = 0.01  # of the pictures
AGREEMENT = 0.8  # the share of a relation's statements that must agree, on a direction or on contact


@torch.no_grad()
def settle(
    engine: Engine, corpus: Corpus, seen: Sightings, held_out: Dataset, learned: list[str]
) -> dict[str, dict[str, Any]]:
    """Bring the vocabulary and the thresholds into line with the data. This run `learned` those relations.

    Returns the marks of the words.
    """
    words = engine.vocabulary
    unstated = [name for name in learned if name not in corpus.stated]
    for name in unstated:
        if name in engine.directed:
            engine.relations.silence(engine.directed.index(name))
    # Where nothing is ever stacked, that nothing is above anything is simply true.
    unlearned = [name for name in unstated if words.tallest_stack != 1 or name not in words.stacking]
    contacts = {name: area for name, area in engine.tuning.contacts.items() if name not in learned}
    engine.tuning = replace(engine.tuning, contacts=contacts | _contacts(engine, corpus, seen))
    readings = _read(engine, held_out)
    marks = mark_words(engine, held_out, readings)
    marks = {name: mark for name, mark in marks.items() if name not in unstated or name in unlearned}
    unlearned += _failed_in_training(engine, corpus, marks)
    unlearned += [name for name in engine.tuning.unlearned if name in marks and name not in learned]
    for name in unlearned:
        marks[name]["verdict"] = NOT_LEARNED
    unlearned = [name for name, mark in marks.items() if mark["verdict"] == NOT_LEARNED]
    if unlearned:
        log.warning("The model has not learned these words, and will refuse them: %s.", ", ".join(unlearned))
    _drop_examples(engine, unlearned)
    engine.vocabulary = without_false_declarations(words, readings)
    directions = {name: step for name, step in engine.tuning.directions.items() if name not in learned}
    directions |= _directions(engine, corpus, seen)
    engine.tuning = replace(
        engine.tuning,
        directions=directions,
        unlike_objects=_are_unlike(engine, corpus, seen),
        unlearned=unlearned,
    )
    return marks


def _failed_in_training(engine: Engine, corpus: Corpus, marks: dict[str, dict[str, Any]]) -> list[str]:
    """The words that the held-out pictures left in doubt, and that fail even on the training pictures."""
    unsure = [name for name, mark in marks.items() if mark["verdict"] == UNSURE]
    if not unsure:
        return []
    used = [words_in(description) for description in corpus.descriptions[: corpus.drawn]]
    chosen = {*range(min(corpus.drawn, RETRIED))}
    for name in unsure:
        chosen.update(islice((index for index, names in enumerate(used) if name in names), RETRIED))
    indices = sorted(chosen)
    data = Dataset(corpus.pictures[indices].numpy(), [corpus.descriptions[index] for index in indices])
    again = mark_words(engine, data, _read(engine, data))
    return [name for name in unsure if again[name]["verdict"] == NOT_LEARNED]


def _drop_examples(engine: Engine, unlearned: list[str]) -> None:
    """So that "an object" is never drawn as one whose noun was not learned."""
    words = engine.vocabulary
    is_learned = torch.tensor([name not in unlearned for name in words.attributes[words.noun]])
    kept = is_learned[engine.example_attributes[:, words.noun_index].long().cpu()].nonzero()[:, 0]
    if len(kept):
        index = kept[torch.arange(EXAMPLES) % len(kept)]
        for examples in (engine.example_attributes, engine.example_boxes, engine.example_codes):
            examples.copy_(examples[index])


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


def _contacts(engine: Engine, corpus: Corpus, seen: Sightings) -> dict[str, float]:
    """The relations whose objects mostly meet, each with the lower quartile of their shared area."""
    names = [name for name in engine.vocabulary.relations_of(2) if name in corpus.stated]
    # Only things that were learned from cut-outs are painted whole, hidden parts and all.
    if engine.finder.octaves == 1 or not names:
        return {}
    facts, sure = seen.place(corpus.facts(names), corpus.named, engine.coder)
    parts = (engine.coder.best(seen.scores), seen.boxes, seen.codes)
    objects = Objects(*(part.to(engine.device) for part in parts))
    contacts = {}
    for index, name in enumerate(names):
        own = facts[sure & (facts[:, 3] == index)][:MOST_CASES]
        pairs = seen.starts[own[:, :1]] + own[:, 1:3]
        areas = np.array([float(engine.shared_areas(objects.take(pair))[0, 1]) for pair in pairs])
        if len(areas) >= FEWEST_CASES and (areas > 0).mean() >= AGREEMENT:
            contacts[name] = round(float(np.quantile(areas[areas > 0], 0.25)), 1)
    return contacts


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
