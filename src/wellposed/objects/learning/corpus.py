"""The training pictures, and what the networks trained so far have found in them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wellposed.core.datasets import Dataset
from wellposed.errors import InputError
from wellposed.language.description import UNSAID
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import AttributeCoder, to_float
from wellposed.objects.engine import MOST_FOUND, MOST_IN_SCENE, Engine

CHUNK = 32


class Corpus:
    """The first `drawn` pictures are the kind that the model draws; any others only teach it to read."""

    def __init__(self, datasets: list[Dataset], vocabulary: Vocabulary, device: torch.device) -> None:
        self.drawn, self.device = len(datasets[0]), device
        self.pictures = torch.from_numpy(np.concatenate([data.pictures for data in datasets]))
        descriptions = [description for data in datasets for description in data.descriptions]
        most, blank = max(len(d.objects) for d in descriptions), (UNSAID,) * len(vocabulary.counts)
        self.named = torch.tensor(
            [[*map(vocabulary.indices, d.objects), *[blank] * (most - len(d.objects))] for d in descriptions]
        )
        names = vocabulary.relations_of(2)
        facts = [
            (index, *t.arguments, names.index(t.predicate))
            for index, description in enumerate(descriptions)
            for t in description.facts
            if not t.negated and t.predicate in names
        ]
        if not facts:
            raise InputError("No caption states a relation, so there is none to learn.")
        self.facts = torch.tensor(facts)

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


def survey(
    engine: Engine, corpus: Corpus, earlier: Sightings | None, *, name: bool = False
) -> dict[str, Tensor]:
    """Find the objects; or, given earlier sightings, locate them afresh and perhaps name them."""
    parts = []
    for start in range(0, len(corpus), CHUNK):
        pictures = corpus.batch(slice(start, start + CHUNK))
        if earlier is None:
            owner, places, scores = engine.finder.find(pictures, MOST_FOUND)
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
