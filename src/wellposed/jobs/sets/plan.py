"""All that decides a synthetic set."""

import json
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from wellposed.core.relation_model import MOST_OBJECTS
from wellposed.core.retrying import MOST_PICTURES, RETRIES, require_counts
from wellposed.errors import InputError, about
from wellposed.io.datasets import SPLITS, SYNTHETIC_VERSION
from wellposed.jobs.sets.captions import MOST_RELATIONS, Caption, RandomCaptions, given_captions
from wellposed.jobs.sets.splits import TEST, HeldOut, divide
from wellposed.language.description import Description, Thing
from wellposed.language.variations import random_description
from wellposed.nn.fingerprints import fingerprint
from wellposed.objects.distractors import with_distractors
from wellposed.objects.model import ObjectModel


@dataclass(frozen=True)
class Plan:
    """Entry i has the seed `seed + i`. It is one picture or, with twins, two."""

    model: ObjectModel
    n: int
    texts: list[str] | None  # None for random descriptions
    relations: int | None = None
    seed: int = 0
    size: int | None = None
    masks: bool = False
    twins: bool = False
    distractors: int = 0
    shares: tuple[float, ...] = ()  # of the splits, if there are any
    held_out: HeldOut = field(default_factory=HeldOut)
    version: int = SYNTHETIC_VERSION  # a set is finished in the format in which it was begun

    @property
    def entries(self) -> int:
        return self.n if self.texts is None else self.n * len(self.texts)

    @property
    def per_entry(self) -> int:
        return 2 if self.twins else 1

    @property
    def total(self) -> int:
        return self.entries * self.per_entry

    def require_drawable(self) -> None:
        if self.n < 1 or not 0 < self.total <= MOST_PICTURES:
            raise InputError(f"Ask for 1 to {MOST_PICTURES:,} pictures, not {self.total:,}.")
        if self.relations is not None and (self.texts or not 0 < self.relations <= MOST_RELATIONS):
            raise InputError(f"--relations is for random descriptions, and is from 1 to {MOST_RELATIONS}.")
        if not 0 <= self.distractors < MOST_OBJECTS:
            raise InputError(f"--distractors is from 0 to {MOST_OBJECTS - 1}, not {self.distractors}.")
        require_counts(self.seed, RETRIES)
        self.model.size_for(self.size)
        for index in self._one_of_each():
            description = self.caption(index, 0).description
            if self.distractors:
                with about(self.texts[index // self.n] if self.texts else None):
                    self.model.parse_drawable(self.filled(index, description, np.random.default_rng(0)))

    def _one_of_each(self) -> list[int]:
        """An entry for each given text, or for each form of random description."""
        firsts = {split: self._splits.index(split) for split in self.splits}  # it may refuse the splits
        if self.texts is not None:
            return list({text: number * self.n for number, text in enumerate(self.texts)}.values())
        spans = (range(first, first + len(self._random[split].forms)) for split, first in firsts.items())
        return [index for span in spans for index in span if index < self.entries]

    @cached_property
    def splits(self) -> list[str]:
        """The subfolders, of which a set that is not split has one with an empty name."""
        return [split for split in SPLITS if split in self._splits] or [""]

    def split(self, index: int) -> str:
        return self._splits[index]

    @cached_property
    def _splits(self) -> list[str]:
        if not self.shares:
            return [""] * self.entries
        if self.texts is None:
            return divide(self.entries, self.shares)
        is_held = {
            text: self.held_out.is_in(captions[0].description) for text, captions in self._given.items()
        }
        if self.held_out and len({*is_held.values()}) < 2:
            raise InputError("Some of the descriptions must have what is held out, and some must not.")
        others = [index for index in range(self.entries) if not is_held[self.texts[index // self.n]]]
        shares = self.shares[:-1] if self.held_out else self.shares
        shuffled = np.random.default_rng(self.seed).permutation(others).tolist()  # the list may be sorted
        chosen = dict(zip(shuffled, divide(len(others), shares)))
        return [chosen.get(index, TEST) for index in range(self.entries)]

    @cached_property
    def _given(self) -> dict[str, list[Caption]]:
        captions = {}
        for text in dict.fromkeys(self.texts or ()):
            with about(text):
                captions[text] = given_captions(text, self.model, self.twins)
        return captions

    @cached_property
    def _random(self) -> dict[str, RandomCaptions]:
        return {
            split: RandomCaptions(
                self.model, self.relations, self.held_out, split == TEST, self.twins, self.distractors
            )
            for split in self.splits
        }

    def caption(self, index: int, attempt: int) -> Caption:
        if self.texts is not None:
            captions = self._given[self.texts[index // self.n]]
            return captions[index % self.n % len(captions)]
        if self.version > 1:
            return self._random[self.split(index)].caption(self.seed, index, attempt)
        words = self.model.vocabulary
        rng = np.random.default_rng([self.seed, index, attempt, 1])
        description = random_description(words, self.model.kinds, self.relations or 1 + index % 3, rng)
        return Caption(description, (words.text(description),))

    def allows(self, index: int, kind: Thing) -> bool:
        """Whether this entry's pictures may show such an object, named or not."""
        return self.split(index) == TEST or not self.held_out.covers(kind)

    def filled(self, index: int, description: Description, rng: np.random.Generator) -> Description:
        """With its distractors."""
        kinds = [kind for kind in self.model.kinds if self.allows(index, kind)] if self.distractors else []
        return with_distractors(self.model.engine, description, kinds, self.distractors, rng)

    def paths(self, index: int) -> list[PurePosixPath]:
        """Of an entry's pictures, within the set."""
        digits = max(5, len(str(self.total - 1)))
        numbers = range(index * self.per_entry, (index + 1) * self.per_entry)
        return [PurePosixPath(self.split(index), f"{number:0{digits}}.png") for number in numbers]

    def settings(self) -> dict[str, Any]:
        return {
            "format_version": self.version,
            "n": self.n,
            "relations": self.relations,
            "seed": self.seed,
            "descriptions": None if self.texts is None else zlib.crc32(repr(self.texts).encode()),
            "model": zlib.crc32(self.model.engine.example_boxes.cpu().numpy().tobytes()),
            "weights": fingerprint(self.model.engine),
            "vocabulary": zlib.crc32(json.dumps(self.model.vocabulary.to_json()).encode()),
            **self.options(),
        }

    def options(self) -> dict[str, Any]:
        """The settings that version 1 lacked. Each is None if it is not asked for."""
        options = {
            "size": self.size,
            "painter": self.size and self.model.fingerprint_at(self.size),
            "masks": self.masks,
            "twins": self.twins,
            "distractors": self.distractors,
            "splits": list(self.shares),
            "hold_out": self.held_out.to_json(),
        }
        return {name: value or None for name, value in options.items()}
