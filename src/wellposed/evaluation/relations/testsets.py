"""Test requests, with the pictures and the scenes in which they are true."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from wellposed.core.datasets import load_dataset
from wellposed.core.relation_model import MOST_OBJECTS
from wellposed.errors import InputError
from wellposed.evaluation.judges.detector import Estimate
from wellposed.fitting.cluster import Cluster
from wellposed.io.datasets import read_arrays
from wellposed.language import labels
from wellposed.language.consistency import canonical, is_possible
from wellposed.language.description import Description
from wellposed.language.variations import keeping
from wellposed.language.vocabulary import Vocabulary
from wellposed.worlds.world import MARGIN, World
lazy from wellposed.worlds.make import render_examples, sample_example
lazy from wellposed.worlds.render import BATCH

log = logging.getLogger("wellposed")
ROWS = (1, 2, 3, 5, 8)
PICTURED = 3  # editing, equivalence and retrieval go up to this many relations, as in the paper
TRUTH = ("attributes", "pixel", "position", "stack")


@dataclass(frozen=True)
class TestSet:
    vocabulary: Vocabulary
    descriptions: list[Description]
    pictures: np.ndarray | None = None  # in which the descriptions are true
    truths: list[Estimate] | None = None  # of the pictures, where known

    @cached_property
    def images(self) -> list[Image.Image]:
        return [] if self.pictures is None else [Image.fromarray(picture) for picture in self.pictures]

    def is_true(self, index: int, description: Description) -> bool:
        """Of picture `index`. Without ground truth, only its own description and rewordings of it are."""
        if self.truths is not None:
            return self.truths[index].accepts(description, MARGIN)
        return canonical(description, self.vocabulary) == canonical(self.descriptions[index], self.vocabulary)


def truths_from(world: World, arrays: list[np.ndarray]) -> list[Estimate]:
    """`arrays` are those named in TRUTH."""
    truths = []
    for attributes, pixels, positions, stacks in zip(*arrays):
        count = int((stacks >= 0).sum())
        named = [tuple(row) for row in attributes[:count].tolist()]
        same = stacks[:count, None] == stacks[:count]
        truths.append(Estimate(world, named, pixels[:count], positions[:count], same))
    return truths


def built_in(world: World, n: int, seed: int, cluster: Cluster) -> dict[int, TestSet]:
    """The test sets that `wellposed data` writes for this seed. No seed's training set shares them."""
    sets = {}
    words = world.vocabulary
    starts = range(0, n, BATCH)
    for row in cluster.progress([row for row in world.rows if row in ROWS], "rendering test sets"):
        if row > PICTURED:
            sets[row] = TestSet(words, [sample_example(world, seed, row, index)[1] for index in range(n)])
            continue
        own = (range(starts[index], n)[:BATCH] for index in cluster.share(len(starts)))
        parts = cluster.gather([render_examples(world, seed, row, indices) for indices in own])
        arrays = {key: np.concatenate([part[key] for part in parts]) for key in ("labels", "ims", *TRUTH)}
        truths = truths_from(world, [arrays[key] for key in TRUTH])
        sets[row] = TestSet(words, labels.decode(arrays["labels"], words), arrays["ims"], truths)
    return sets


def _is_usable(description: Description, vocabulary: Vocabulary) -> bool:
    affirms = bool(description.facts) and not any(fact.negated for fact in description.facts)
    return affirms and is_possible(description, vocabulary, MOST_OBJECTS)


def from_files(path: Path, n: int, vocabulary: Vocabulary, world: World | None) -> dict[int, TestSet]:
    """One npz, or every test_*R.npz of a folder. The paper's protocols take only directed relations."""
    sets = dict[int, TestSet]()
    files = sorted(path.glob("test_*R.npz")) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} has no test sets (test_1R.npz and so on).")
    for file in files:
        data = load_dataset(file, vocabulary)
        said = [keeping(caption, labels.directed(vocabulary)) for caption in data.descriptions]
        usable = [index for index, caption in enumerate(said) if _is_usable(caption, vocabulary)]
        if not usable:
            raise InputError(f"{file} is no test set: none of its labels states a relation that can hold.")
        left_out = len(data) - len(usable)
        if left_out:
            log.warning("%s: left out %d labels that state no relation, or clashing ones.", file, left_out)
        usable = usable[:n]
        truth = file.parent / "truth" / file.name
        truths = None
        if world is not None and truth.is_file():
            truths = truths_from(world, [array[usable] for array in read_arrays(truth, *TRUTH)])
        descriptions = [said[index] for index in usable]
        row = max(len(d.facts) for d in descriptions)
        pictures = data.pictures[usable] if row <= PICTURED or not sets else None
        sets[row] = TestSet(vocabulary, descriptions, pictures, truths)
    return sets
