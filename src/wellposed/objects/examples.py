"""Draws what a description leaves open from the objects that were seen in training."""

from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from wellposed.language.description import UNSAID, Attributes, Thing
from wellposed.objects.engine import Engine

NEARNESS = np.array([16.0, 8.0, 0.04], np.float32)  # how far a code's box may be from where it is used


class Examples:
    def __init__(self, engine: Engine) -> None:
        self.attributes = engine.example_attributes.cpu().numpy()
        self.boxes = engine.example_boxes.cpu().numpy()
        self.codes = engine.example_codes
        self.vocabulary = engine.vocabulary
        self.unlike_objects = engine.tuning.unlike_objects
        self.like = lru_cache(1024)(self._like)
        self.thing = lru_cache(4096)(self.vocabulary.thing)

    def _like(self, named: Attributes) -> np.ndarray:
        """The examples with the stated attributes or, for a combination never seen, with most of them."""
        misses = ((self.attributes != named) & np.not_equal(named, UNSAID)).sum(1)
        return np.flatnonzero(misses == misses.min())

    def complete(self, thing: Thing, rng: np.random.Generator) -> list[int]:
        named = self.vocabulary.indices(thing)
        example = self.attributes[rng.choice(self.like(named))]
        return np.where(np.equal(named, UNSAID), example, named).tolist()

    @cached_property
    def _seen(self) -> tuple[np.ndarray, np.ndarray]:
        """Each combination of attributes that was seen (K, A), and how often."""
        return np.unique(self.attributes, axis=0, return_counts=True)

    @cached_property
    def kinds(self) -> list[Attributes]:
        """Those met in training. Rare ones are left out, as likely misreadings."""
        kinds, counts = self._seen
        return [tuple(kind) for kind in kinds[counts >= counts.mean() / 10].tolist()]

    def completions(self, thing: Thing, rng: np.random.Generator) -> list[Attributes]:
        """The ways to fill in what is unsaid. Common kinds tend to come first, and unseen ones last."""
        named = self.vocabulary.indices(thing)
        kinds, counts = self._seen
        completed = np.where(np.equal(named, UNSAID), kinds, named)
        misses = (completed != kinds).sum(1)
        order = np.lexsort((-np.log(counts) - rng.gumbel(size=len(counts)), misses))
        return list(dict.fromkeys(map(tuple, completed[order].tolist())))

    def codes_for(self, attributes: Tensor, boxes: Tensor, rng: np.random.Generator) -> Tensor:
        """The codes of alike objects that stood near these boxes, and so were seen from the same side."""
        chosen = []
        for named, box in zip(attributes.tolist(), boxes.cpu().numpy()):
            alike = self.like(tuple(named))
            distance = (((self.boxes[alike] - box) / NEARNESS) ** 2).sum(1) / 2
            chosen.append(alike[np.argmax(rng.gumbel(size=len(alike)) - distance)])
        return self.codes[torch.tensor(chosen, dtype=torch.long)]

    def nearest_codes(self, attributes: Tensor, codes: Tensor) -> Tensor:
        """The closest codes of alike examples: the same turn, without the neighbours' shadows."""
        options = [self.codes[self.like(tuple(named))] for named in attributes.tolist()]
        return torch.stack(
            [alike[(alike - code).norm(dim=1).argmin()] for alike, code in zip(options, codes)]
        )
