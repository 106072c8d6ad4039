"""The training pictures, and what the networks trained so far have found in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wellposed.core.datasets import Dataset
from wellposed.errors import InputError
from wellposed.language.description import UNSAID, Description
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import AttributeCoder, to_float
from wellposed.objects.engine import MOST_FOUND, MOST_IN_SCENE, Engine

CHUNK = 32


def stated_in(descriptions: Iterable[Description]) -> set[str]:
    """The predicates that are affirmed somewhere."""
    return {fact.predicate for item in descriptions for fact in item.facts if not fact.negated}


class Corpus:
    """The first `drawn` pictures are the kind that the model draws; any others only teach it to read."""

    def __init__(self, datasets: list[Dataset], vocabulary: Vocabulary, device: torch.device) -> None:
        self.drawn = len(datasets[0])
        self.device = device
        self.pictures = torch.from_numpy(np.concatenate([data.pictures for data in datasets]))
        self.descriptions = [description for data in datasets for description in data.descriptions]
        most = max(len(description.objects) for description in self.descriptions)
        named = np.full((len(self.descriptions), most, len(vocabulary.counts)), UNSAID)
        for rows, description in zip(named, self.descriptions):
            for row, thing in zip(rows, description.objects):
                row[:] = vocabulary.indices(thing)
        self.named = torch.from_numpy(named)  # (pictures, objects, attributes)
        self.stated = stated_in(self.descriptions) & {*vocabulary.relations}
        if not self.stated:
            raise InputError("No caption states a relation, so there is none to learn.")

    def facts(self, names: Sequence[str]) -> Tensor:
        """A row for each statement of these relations: its picture, its objects, and its index in `names`."""
        rows = [
            (picture, *fact.arguments, names.index(fact.predicate))
            for picture, description in enumerate(self.descriptions)
            for fact in description.facts
            if not fact.negated and fact.predicate in names
        ]
        return torch.tensor(rows)

    def __len__(self) -> int:
        return len(self.pictures)

    def batch(self, indices: Tensor | slice) -> Tensor:
        return to_float(self.pictures[indices].to(self.device))


@dataclass(frozen=True)
class Sightings:
    """Objects found in the corpus, sorted by picture, on the CPU."""

    owner: Tensor  # (K,)
    places: Tensor  # (K, 2), where the finder put them
    boxes: Tensor
    codes: Tensor
    scores: Tensor  # attribute log-probabilities

    def take(self, index: Tensor) -> Sightings:
        return Sightings(**{name: getattr(self, name)[index] for name in self.__dataclass_fields__})

    @cached_property
    def counts(self) -> Tensor:
        return self.owner.bincount()

    @cached_property
    def starts(self) -> Tensor:
        return self.counts.cumsum(0) - self.counts

    def scenes(self, pictures: Tensor, objects: int) -> tuple[Tensor, Tensor]:
        """Positions in `pictures` with equal counts, about `objects` in all; and those objects (B, N).

        Batches of equal counts need no padding.
        """
        counts = self.counts[pictures]
        count = int(counts[torch.randint(len(counts), ())])
        alike = (counts == count).nonzero()[:, 0]
        chosen = alike[torch.randint(len(alike), (max(2, objects // max(count, 3)),))]
        return chosen, self.starts[pictures[chosen], None] + torch.arange(count)

    def match(self, named: Tensor, coder: AttributeCoder) -> tuple[Tensor, Tensor, Tensor]:
        """For each named object (P, M): the likeliest sighting, its probability, and its share of all."""
        slots = torch.arange(int(self.counts.max()))
        index = (self.starts[:, None] + slots).clamp(max=len(self.owner) - 1)
        wanted = coder.one_hot(named[: len(index)].to(coder.starts.device)).cpu()
        fit = (wanted @ self.scores[index].mT).exp() * (slots < self.counts[:, None])[:, None]
        best, slot = (fit * wanted.any(2, keepdim=True)).max(2)
        return self.starts[:, None] + slot, best, best / (fit.sum(2) + 1e-12)

    def place(self, facts: Tensor, named: Tensor, coder: AttributeCoder) -> tuple[Tensor, Tensor]:
        """`Corpus.facts` with each object's slot among its picture's sightings; and which rows are sure."""
        index, probability, share = self.match(named, coder)
        facts = facts[facts[:, 0] < len(index)]
        picture = facts[:, :1]
        objects = facts[:, 1:-1]
        slots = index[picture, objects] - self.starts[picture]
        recognised = ((probability > 0.05) & (share > 0.8))[picture, objects].all(1)
        distinct = (slots.sort(1).values.diff(dim=1) > 0).all(1)
        return torch.cat([picture, slots, facts[:, -1:]], 1), recognised & distinct


def survey(
    engine: Engine, corpus: Corpus, earlier: Sightings | None, *, name: bool = False
) -> dict[str, Tensor]:
    """Find the objects; or, given earlier sightings, locate them afresh and perhaps name them."""
    parts = []
    for start in range(0, len(corpus), CHUNK):
        pictures = corpus.batch(slice(start, start + CHUNK))
        if earlier is None:
            owner, places, scores = engine.finder.find(pictures, MOST_FOUND, engine.tuning.least_mass)
            found = Sightings(owner + start, places, engine.rough_boxes(places), places[:, :0], scores)
        else:
            rows = ((earlier.owner >= start) & (earlier.owner < start + CHUNK)).nonzero()[:, 0]
            if not len(rows):
                continue
            owner, places, scores = (
                t[rows].to(engine.device) for t in (earlier.owner, earlier.places, earlier.scores)
            )
            boxes, codes, keep = engine.locate(pictures, owner - start, engine.rough_boxes(places))
            found = Sightings(owner, places, boxes, codes, scores).take(keep)
            if name:
                found.scores[:] = engine.name(pictures, found.owner - start, found.boxes)
        parts.append(found)
    joined = {
        key: torch.cat([getattr(p, key).cpu() for p in parts]) for key in Sightings.__dataclass_fields__
    }
    keep = joined["owner"].bincount()[joined["owner"]] <= MOST_IN_SCENE
    if not (joined["owner"][keep] < corpus.drawn).any():
        raise InputError(
            "No distinct objects were found in the pictures. Check the captions, or raise --effort."
        )
    return {key: value[keep] for key, value in joined.items()}
