"""Learns the corrections to the relations' geometry, from captions, claims and judgements of depth."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as surprise

from wellposed.core.boxes import CONVERSES, GEOMETRY, BoxRelations
from wellposed.errors import InputError
from wellposed.io.files import read_text
from wellposed.language.vocabulary import Vocabulary
from wellposed.photos.captions import Miner
from wellposed.photos.coco import Album

DEPTH_PAIRS = "within_image_vrd_*.csv"
FEWEST_EXAMPLES = 10  # of a relation that geometry says nothing of
CAUTION = 60  # with so many examples, they weigh half as much as very many would
BATCH = 512


class Example(NamedTuple):
    relation: str
    subject: Tensor
    other: Tensor
    holds: bool


def learnable(vocabulary: Vocabulary) -> list[str]:
    return [name for name in vocabulary.relations_of(2) if name not in (*CONVERSES, "far")]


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
        for index, name in enumerate(relations):
            if own := [example for example in examples if example.relation == name]:
                _, subjects, others, holds = zip(*own)
                self.stated[index] = (torch.stack(subjects), torch.stack(others), torch.tensor(holds).float())
        boxes = [torch.cat([*photo.boxes.values()]) for a in albums for photo in a.photos if photo.boxes]
        # The largest few of each picture, as those are what people speak of.
        largest = [own[(own[:, 2:] - own[:, :2]).prod(1).argsort(descending=True)[:4]] for own in boxes]
        pairs = [own[torch.combinations(torch.arange(len(own)))] for own in largest if len(own) > 1]
        if not pairs:
            raise InputError("No picture has two boxed things, so there is no relation to learn.")
        self.unspoken = torch.cat([*pairs, *(pair.flip(1) for pair in pairs)])

    def loss(self, network: BoxRelations) -> Tensor:
        draws = {index: torch.randint(len(own[0]), (BATCH // 4,)) for index, own in self.stated.items()}
        stated = [[column[draws[index]] for column in own] for index, own in self.stated.items()]
        unspoken = self.unspoken[torch.randint(len(self.unspoken), (BATCH,))]
        subjects = torch.cat([unspoken[:, 0], *(own[0] for own in stated)])
        others = torch.cat([unspoken[:, 1], *(own[1] for own in stated)])
        odds = network(subjects, others)
        start = network.start(*unspoken.unbind(1))
        holding = surprise(odds[:BATCH], start.sigmoid(), reduction="none").mean(0)
        drift = (odds[:BATCH] - start).square().mean(0)
        loss = torch.zeros(())
        for place, (index, own) in enumerate(zip(self.stated, stated)):
            trust = len(self.stated[index][0]) / (len(self.stated[index][0]) + CAUTION)
            rows = odds[BATCH:].split(BATCH // 4)[place]
            loss = loss + trust * surprise(rows[:, index], own[2])
        return loss + (HOLD * holding + 0.002 * drift).sum()


HOLD = 0.5
