"""Marks each relation, noun and adjective on the held-out pictures.

That the model finds a caption true is no evidence by itself: a relation stated at random may come out
as true of everything. So each word is also asked about where no caption says it, which gives its chance rate.
"""

from collections.abc import Sequence
from itertools import permutations
from math import perm
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
lazy from scipy.stats import binom

from wellposed.core.datasets import Dataset
from wellposed.core.learning import LEARNED, NOT_LEARNED, UNSURE
from wellposed.language.description import Attributes, Description, compatible
from wellposed.nn.layers import to_float
from wellposed.nn.resampling import pixel_centres
from wellposed.objects import painter
from wellposed.objects.engine import Engine, Reading
from wellposed.objects.learning.cutting import CLEAR, FAINT, differences, edge_labels, regions

FEWEST = 8  # cases, below which no word is called unlearned
LUCK = 0.01  # the probability of a result, below which it is no accident
# Shares of the way from the chance rate to 100%.
PASSING = 0.5
EXPECTED = 0.75
NEARLY_ALL = 0.97
VISIBLE = 0.3  # the share of an object that must differ from the background
WHOLE = 0.6  # the share of the shapes under an object that the model must paint again


class Mark(NamedTuple):
    cases: int
    hits: int
    chance: float

    def verdict(self) -> str:
        """By two binomial tests: against chance, and against the rate that a learned word would reach."""
        passing, expected = (self.chance + share * (1 - self.chance) for share in (PASSING, EXPECTED))
        if self.hits >= passing * self.cases and binom.sf(self.hits - 1, self.cases, self.chance) < LUCK:
            return LEARNED
        falls_short = binom.cdf(self.hits, self.cases, min(expected, NEARLY_ALL)) < LUCK
        return NOT_LEARNED if self.cases >= FEWEST and falls_short else UNSURE

    def row(self, kind: str, verdict: str | None = None) -> dict[str, Any]:
        """For the model's config. A `verdict` overrules the tests', if there are enough cases."""
        return {
            "kind": kind,
            "cases": self.cases,
            "read": self.hits / self.cases if self.cases else None,
            "chance": self.chance if self.cases else None,
            "verdict": verdict if verdict and self.cases >= FEWEST else self.verdict(),
        }


def mark_words(engine: Engine, data: Dataset, readings: Sequence[Reading]) -> dict[str, dict[str, Any]]:
    """A row for each value of each attribute, and for each relation."""
    words = engine.vocabulary
    seen = [
        reading.objects.attributes[_whole(engine, picture, reading)].cpu().numpy()
        for picture, reading in zip(torch.from_numpy(data.pictures), readings)
    ]
    named = [[words.indices(thing) for thing in item.objects] for item in data.descriptions]
    rows = {}
    for attribute, (kind, values) in enumerate(words.attributes.items()):
        for value, name in enumerate(values):
            is_named = np.array([any(thing[attribute] == value for thing in things) for things in named])
            given = [kinds[:, attribute] == value for kinds in seen]
            rows[name] = _mark_value(is_named, given, kind, kind == words.noun or len(values) == 1)
    for name in words.relations:
        mark = _mark_relation(engine, name, data.descriptions, named, readings)
        rows[name] = mark.row("relation", NOT_LEARNED if mark.chance > NEARLY_ALL else None)
        rows[name]["phrase"] = words.relation_phrase(name)
    return rows


def _mark_value(is_named: np.ndarray, given: list[np.ndarray], kind: str, may_be_all: bool) -> dict[str, Any]:
    """`given` says, for each picture's objects, whether the model gives them the value.

    A noun `may_be_all` that there is to see, but an adjective that fits every object tells nothing.
    """
    is_seen = np.array([flags.any() for flags in given])
    elsewhere = is_seen[~is_named]
    chance = float(elsewhere.mean()) if len(elsewhere) >= FEWEST else 1.0
    mark = Mark(int(is_named.sum()), int(is_seen[is_named].sum()), chance)
    objects = np.concatenate(given)
    if not may_be_all and objects.sum() > NEARLY_ALL * len(objects):
        return mark.row(kind, NOT_LEARNED)
    # If it is in every picture, seeing it there is all that can be asked.
    if may_be_all and chance > NEARLY_ALL:
        return mark.row(kind, mark._replace(chance=0.5).verdict())
    return mark.row(kind)


def _mark_relation(
    engine: Engine,
    name: str,
    descriptions: Sequence[Description],
    named: Sequence[list[Attributes]],
    readings: Sequence[Reading],
) -> Mark:
    """Its cases are the statements whose objects are each found once. Chance is its rate among all."""
    arity = engine.vocabulary.arity.get(name, 2)
    column = engine.vocabulary.relations_of(arity).index(name)
    outcomes = []
    rates = []
    for description, things, reading in zip(descriptions, named, readings):
        holds = ((reading.places, reading.odds, reading.triples)[arity - 1][..., column] > 0).cpu().numpy()
        kinds = reading.objects.attributes.tolist()
        if len(kinds) < arity:
            continue
        rates.append(
            sum(holds[some] for some in permutations(range(len(kinds)), arity)) / perm(len(kinds), arity)
        )
        fitting = [[slot for slot, kind in enumerate(kinds) if compatible(thing, kind)] for thing in things]
        for fact in description.facts:
            if fact.predicate == name and not fact.negated:
                slots = [fitting[index][0] for index in fact.arguments if len(fitting[index]) == 1]
                if len(set(slots)) == arity:
                    outcomes.append(holds[*slots])
    return Mark(len(outcomes), int(sum(outcomes)), float(np.mean(rates)) if rates else 0.0)


@torch.no_grad()
def _whole(engine: Engine, picture: Tensor, reading: Reading) -> list[int]:
    """The objects that are there to be seen, and that the model paints whole and not as a part."""
    objects = reading.objects
    if not len(objects.boxes):
        return []
    both = torch.cat([to_float(picture[None].to(engine.device)), engine.draw(objects)[None]])
    apart = differences(both, engine.background)
    true = apart[0].cpu().numpy()
    is_painted = (F.max_pool2d(apart[1:], 3, 1, 1)[0] > FAINT).cpu().numpy()
    labels = regions(true > CLEAR)
    # A shape that reaches the edge may be a floor that differs from the usual one.
    ignored = edge_labels(labels) | {0}
    xs, ys = (pixel_centres(length, 1, engine.device) for length in engine.frame)
    masks = painter.place(engine.sprites(objects), objects.boxes, ys, xs)[1] > 0.5
    whole = []
    for index, mask in enumerate(masks.cpu().numpy()):
        shapes = np.isin(labels, [*{*labels[mask].tolist()} - ignored])
        is_visible = (true[mask] > FAINT).sum() > VISIBLE * mask.sum()
        if is_visible and is_painted[shapes].sum() >= WHOLE * shapes.sum():
            whole.append(index)
    return whole
