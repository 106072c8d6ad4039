"""Test requests, and the false or reworded statements made from them."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from wellposed.datasets import Dataset, load_dataset, read_arrays
from wellposed.errors import InputError
from wellposed.files import PathLike
from wellposed.language import labels
from wellposed.language.consistency import is_possible
from wellposed.language.description import Description, Triplet
from wellposed.language.vocabulary import Vocabulary
from wellposed.relations.model import MOST_OBJECTS
from wellposed.worlds.looks import SIZE

log = logging.getLogger("wellposed")
ROWS = (1, 2, 3, 5, 8)
PICTURED = 3  # editing, equivalence and retrieval go up to this many relations, as in the paper


@dataclass(frozen=True)
class TestSet:
    descriptions: list[Description]
    pictures: np.ndarray | None = None  # in which the descriptions are true
    present: np.ndarray | None = None  # (N, M, 4): the attributes of all their objects, where known


def built_in(n: int, seed: int, vocabulary: Vocabulary) -> dict[int, TestSet]:
    """The test sets that `wellposed data clevr` writes for this seed. No seed's training set shares them."""
    from wellposed.worlds.make import render_examples, sample_example

    sets = {}
    for row in tqdm(ROWS, "rendering test sets"):
        if row > PICTURED:
            sets[row] = TestSet([sample_example(seed, row, index)[1] for index in range(n)])
        else:
            arrays = render_examples(seed, row, range(n))
            sets[row] = TestSet(
                labels.decode(arrays["labels"], vocabulary), arrays["ims"], arrays["attributes"]
            )
    return sets


def from_files(source: PathLike, n: int, vocabulary: Vocabulary) -> dict[int, TestSet]:
    """One npz, or every test_*R.npz of a folder."""
    path, sets = Path(source), dict[int, TestSet]()
    files = sorted(path.glob("test_*R.npz")) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} has no test sets (test_1R.npz and so on).")
    for file in files:
        data = load_dataset(file, vocabulary)
        usable = [
            i
            for i, d in enumerate(data.descriptions)
            if d.triplets and is_possible(d, vocabulary, MOST_OBJECTS)
        ]
        if not usable:
            raise InputError(f"{file} is no test set: none of its labels states a relation that can hold.")
        if left_out := len(data) - len(usable):
            log.warning("%s: left out %d labels that state no relation, or clashing ones.", file, left_out)
        usable = usable[:n]
        data = Dataset(data.pictures[usable], [data.descriptions[i] for i in usable]).at_size((SIZE, SIZE))
        row, truth = max(len(d.triplets) for d in data.descriptions), file.parent / "truth" / file.name
        present = read_arrays(truth, "attributes")[0][usable] if truth.is_file() else None
        sets[row] = TestSet(
            data.descriptions, data.pictures if row <= PICTURED or not sets else None, present
        )
    return sets


def inverted(description: Description, vocabulary: Vocabulary, only: int | None = None) -> Description:
    """With every relation, or only one, replaced by its opposite."""
    triplets = (
        t._replace(relation=vocabulary.opposite[t.relation]) if only in (None, index) else t
        for index, t in enumerate(description.triplets)
    )
    return Description(description.objects, tuple(triplets))


def converse(description: Description, vocabulary: Vocabulary) -> Description:
    """The same facts, each told from its other object."""
    triplets = (Triplet(t.object, vocabulary.opposite[t.relation], t.subject) for t in description.triplets)
    return Description(description.objects, tuple(triplets))


def single(description: Description, triplet: Triplet) -> Description:
    objects = description.objects[triplet.subject], description.objects[triplet.object]
    return Description(objects, (Triplet(0, triplet.relation, 1),))


def misnamed(description: Description, vocabulary: Vocabulary, rng: np.random.Generator) -> Description:
    """With one attribute of the first object changed."""
    attribute, changed = rng.integers(len(vocabulary.counts)), list(description.objects[0])
    count = vocabulary.counts[attribute]
    changed[attribute] = (changed[attribute] + int(rng.integers(1, count))) % count
    return Description((tuple(changed), *description.objects[1:]), description.triplets)
