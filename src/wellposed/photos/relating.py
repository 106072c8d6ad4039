"""Learns the corrections to the relations' geometry, from captions, claims and judgements of depth."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as surprise

from wellposed.core.boxes import CONVERSES, GEOMETRY, BoxRelations, area
from wellposed.errors import InputError
from wellposed.io.files import read_text
from wellposed.language.vocabulary import Vocabulary
from wellposed.photos.captions import Miner
from wellposed.photos.coco import Album

DEPTH_PAIRS = "within_image_vrd_*.csv"
FEWEST_EXAMPLES = 10  # with fewer, a relation keeps its geometry, and a new one is refused
CAUTION = 60  # with so many examples, they weigh half as much as very many would
RESTRAINT = 2.0  # the weight of pairs that nobody spoke of
PLENTY = 3000  # with so many examples, that weight is halved
BATCH = 512


class Example(NamedTuple):
    relation: str
    subject: Tensor
    other: Tensor
    holds: bool


class _Stated(NamedTuple):
    pairs: Tensor  # (N, 2, 4)
    holds: Tensor

    def draw(self, count: int) -> _Stated:
        rows = torch.randint(len(self.pairs), (count,))
        return _Stated(self.pairs[rows], self.holds[rows])


def learnable(vocabulary: Vocabulary) -> list[str]:
    """Captions seldom say left or above, and so few examples spoil a geometry that is already right."""
    return [name for name in vocabulary.relations_of(2) if name not in (*CONVERSES, "far", "left", "above")]


def stated_examples(album: Album, vocabulary: Vocabulary) -> Iterator[Example]:
    miner = Miner(album.nouns, vocabulary)
    for photo in album.photos:
        for sentence, holds in [*((caption, True) for caption in photo.captions), *photo.claims]:
            for relation, subject, other in miner.relations(photo, sentence):
                yield from _consequences(Example(relation, subject, other, holds), vocabulary)


def _consequences(example: Example, vocabulary: Vocabulary) -> Iterator[Example]:
    """Captions say only what is true, so what is false is had by swapping the two things."""
    relation, subject, other, holds = example
    if relation in CONVERSES:
        yield from _consequences(Example(CONVERSES[relation], other, subject, holds), vocabulary)
    elif relation == "far":
        yield from _consequences(Example("near", subject, other, not holds), vocabulary)
    else:
        yield example
        if relation in vocabulary.symmetric:
            yield Example(relation, other, subject, holds)
        elif holds:
            yield Example(relation, other, subject, False)
        if relation == "on" and holds:
            yield from _consequences(Example("under", other, subject, True), vocabulary)


def depth_examples(folder: Path) -> Iterator[Example]:
    """From the files of 2.5VRD (Su et al., 2021), whose raters said which of two boxes is nearer."""
    for path in sorted(folder.glob(DEPTH_PAIRS)):
        objects = _rows(path.with_name(path.name.replace("_vrd_", "_objects_")))
        pairs = _rows(path)
        try:
            edges = torch.tensor(
                [[float(row[key]) for key in ("xmin", "ymin", "xmax", "ymax")] for row in objects]
            )
            boxes = {(row["image_id"], row["object_id"]): box for row, box in zip(objects, edges)}
            for row in pairs:
                if row["distance"] in ("1", "2", "3"):
                    first = boxes[row["image_id_1"], row["object_id_1"]]
                    second = boxes[row["image_id_2"], row["object_id_2"]]
                    yield Example("front", first, second, row["distance"] == "1")
                    yield Example("front", second, first, row["distance"] == "2")
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not in 2.5VRD's format: {error}") from None


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(read_text(path).splitlines()))


class Lessons:
    """Examples move a relation where they are. Pairs that nobody spoke of hold it to its geometry."""

    def __init__(
        self, examples: Sequence[Example], albums: Sequence[Album], relations: Sequence[str]
    ) -> None:
        self.counts = Counter(example.relation for example in examples if example.holds)
        for name in relations:
            if name not in GEOMETRY and self.counts[name] < FEWEST_EXAMPLES:
                raise InputError(
                    f"The captions state {name!r} of two boxed things {self.counts[name]} times, "
                    f"and at least {FEWEST_EXAMPLES} are needed to learn it."
                )
        self.stated = {}
        self.restraint = torch.full((len(relations),), RESTRAINT)
        for index, name in enumerate(relations):
            own = [example for example in examples if example.relation == name]
            if self.counts[name] >= FEWEST_EXAMPLES:
                _, subjects, others, holds = zip(*own)
                pairs = torch.stack([torch.stack(subjects), torch.stack(others)], 1)
                self.stated[index] = _Stated(pairs, torch.tensor(holds).float())
                self.restraint[index] *= PLENTY / (PLENTY + len(own))
        boxes = [torch.cat([*photo.boxes.values()]) for a in albums for photo in a.photos if photo.boxes]
        # The largest few of each picture, as those are what people speak of.
        largest = [own[area(own).argsort(descending=True)[:4]] for own in boxes]
        couples = [own[torch.combinations(torch.arange(len(own)))] for own in largest if len(own) > 1]
        if not couples:
            raise InputError("No picture has two boxed things, so there is no relation to learn.")
        self.unspoken = torch.cat([*couples, *(own.flip(1) for own in couples)])

    def loss(self, network: BoxRelations) -> Tensor:
        unspoken = self.unspoken[torch.randint(len(self.unspoken), (BATCH,))]
        drawn = [own.draw(BATCH // 4) for own in self.stated.values()]
        pairs = torch.cat([unspoken, *(own.pairs for own in drawn)])
        odds, *stated_odds = network(*pairs.unbind(1)).split([BATCH, *[BATCH // 4] * len(drawn)])
        start = network.start(*unspoken.unbind(1))
        straying = surprise(odds, start.sigmoid(), reduction="none") + 0.002 * (odds - start).square()
        loss = straying.mean(0) @ self.restraint
        for (index, every), own, rows in zip(self.stated.items(), drawn, stated_odds):
            trust = len(every.pairs) / (len(every.pairs) + CAUTION)
            loss = loss + trust * surprise(rows[:, index], own.holds)
        return loss
