"""The training pictures, and what the networks trained so far have found in them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wellposed.core.datasets import Dataset
from wellposed.errors import InputError
from wellposed.fitting.modes import mixed_precision
from wellposed.language.description import UNSAID, Description
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import AttributeCoder, to_float
from wellposed.objects.engine import MOST_FOUND, MOST_IN_SCENE, Engine

CHUNK = 16


def stated_in(descriptions: Iterable[Description]) -> set[str]:
    """The predicates that are affirmed somewhere."""
    return {fact.predicate for item in descriptions for fact in item.facts if not fact.negated}


def _fill_in_silence(named: np.ndarray, vocabulary: Vocabulary) -> None:
    """Where an attribute is "striped" or "non-striped", a caption that says neither means the second."""
    is_object = (named != UNSAID).any(2)
    for attribute, values in enumerate(vocabulary.attributes.values()):
        first, *others = values
        if others == [f"non-{first}"]:
            named[is_object & (named[..., attribute] == UNSAID), attribute] = 1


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
        _fill_in_silence(named, vocabulary)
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


def around(
    pictures: Tensor, owner: Tensor, boxes: Tensor, reach: float, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Windows (K, 3, h, w) of uint8 pictures that hold `reach` radii about each box, and the boxes in them.

    A crop of a window equals that of the whole picture, most of which need then not be copied.
    """
    _, height, width, _ = pictures.shape
    side = math.ceil(2.1 * reach * float(boxes[:, 2].max().exp())) + 4
    size = torch.tensor([min(side, width), min(side, height)])
    corners = (
        (boxes[:, :2] - size / 2).round().long().clamp(min=0).minimum(torch.tensor([width, height]) - size)
    )
    across, down = size.tolist()
    windows = [
        pictures[index, top : top + down, left : left + across]
        for index, (left, top) in zip(owner.tolist(), corners.tolist())
    ]
    moved = torch.cat([boxes[:, :2] - corners, boxes[:, 2:]], 1)
    return to_float(torch.stack(windows).to(device)), moved.to(device)


@dataclass(frozen=True)
class Sightings:
    """Objects found in the corpus, sorted by picture, on the CPU."""

    owner: Tensor  # (K,)
    places: Tensor  # where the finder put them: (K, 2), or (K, 3) with radii
    boxes: Tensor
    codes: Tensor
    scores: Tensor  # attribute log-probabilities

    def changed(self, change: Callable[[Tensor], Tensor]) -> Sightings:
        return Sightings(**{name: change(getattr(self, name)) for name in self.__dataclass_fields__})

    def take(self, index: Tensor) -> Sightings:
        return self.changed(lambda tensor: tensor[index])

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


def survey_places(engine: Engine, corpus: Corpus) -> dict[str, Tensor]:
    """The fields of the finder's sightings."""
    parts = []
    for start in range(0, len(corpus), CHUNK):
        pictures = corpus.batch(slice(start, start + CHUNK))
        with mixed_precision(engine.device):
            owner, places, scores = engine.finder.find(pictures, MOST_FOUND, engine.tuning.least_mass)
        parts.append(Sightings(owner + start, places, engine.rough_boxes(places), places[:, :0], scores))
    return _joined(parts, corpus)


def survey_boxes(engine: Engine, corpus: Corpus, found: Sightings) -> dict[str, Tensor]:
    """The same objects, located afresh from the finder's places."""
    parts = []
    for pictures, owner, part in _chunks(corpus, found):
        with mixed_precision(engine.device):
            boxes, codes, keep = engine.locate(pictures, owner, engine.rough_boxes(part.places))
        parts.append(replace(part, boxes=boxes, codes=codes).take(keep))
    return _joined(parts, corpus)


def survey_names(engine: Engine, corpus: Corpus, located: Sightings) -> dict[str, Tensor]:
    """The same objects, named afresh."""
    parts = []
    for pictures, owner, part in _chunks(corpus, located):
        with mixed_precision(engine.device):
            parts.append(replace(part, scores=engine.name(pictures, owner, part.boxes)))
    return _joined(parts, corpus)


def _chunks(corpus: Corpus, seen: Sightings) -> Iterator[tuple[Tensor, Tensor, Sightings]]:
    """A few pictures at a time, with each object's index among them, and the objects, on the device."""
    for chosen in seen.owner.unique().split(CHUNK):
        part = seen.take((seen.owner >= chosen[0]) & (seen.owner <= chosen[-1]))
        owner = torch.searchsorted(chosen, part.owner).to(corpus.device)
        yield corpus.batch(chosen), owner, part.changed(lambda tensor: tensor.to(corpus.device))


def _joined(parts: list[Sightings], corpus: Corpus) -> dict[str, Tensor]:
    joined = {
        key: torch.cat([getattr(p, key).cpu() for p in parts]) for key in Sightings.__dataclass_fields__
    }
    keep = joined["owner"].bincount()[joined["owner"]] <= MOST_IN_SCENE
    if not (joined["owner"][keep] < corpus.drawn).any():
        raise InputError(
            "No distinct objects were found in the pictures. Check the captions, or raise --effort."
        )
    return {key: value[keep] for key, value in joined.items()}
