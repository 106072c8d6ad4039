"""The questions that a photograph's boxes and captions can answer. None depends on any model."""

import random
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from wellposed.core.boxes import area
from wellposed.language.description import Count, Description, Fact, Thing
from wellposed.photos.coco import Photo

SIZEABLE = 0.01  # of the picture's area
MOST_COUNTED = 4


class Sides(NamedTuple):
    """Sentences about two things that stand clearly side by side."""

    nouns: tuple[str, str]
    true: Description
    mirrored: Description
    absent: Description  # the true one, with one noun replaced by one that the picture lacks
    lacking: Description  # that noun alone


def thing(noun: str, color: str | None = None) -> Thing:
    return Thing((("noun", noun), ("color", color)) if color else (("noun", noun),))


def relating(subject: str, relation: str, other: str) -> Description:
    return Description((thing(subject), thing(other)), (Fact(relation, (0, 1)),))


def exactly(noun: str, number: int) -> Description:
    return Description((), counts=(Count(thing(noun), number, number),))


def numbers(photo: Photo) -> dict[str, int]:
    """How many there are of each noun whose things are few, all boxed and all sizeable."""
    return {
        noun: len(boxes)
        for noun, boxes in photo.boxes.items()
        if noun not in photo.unsure and len(boxes) <= MOST_COUNTED and area(boxes).min() > SIZEABLE
    }


def sides(photo: Photo, nouns: Sequence[str]) -> Iterator[Sides]:
    """Each of the two is the only one of its noun, and their boxes share no column of the picture."""
    chance = random.Random(photo.path.name)
    single = [noun for noun, number in numbers(photo).items() if number == 1]
    lacked = [noun for noun in nouns if photo.lacks(noun)]
    for left, right in permutations(single, 2):
        if lacked and photo.boxes[left][0, 2] <= photo.boxes[right][0, 0]:
            wordings = [(left, "left", right, "right"), (right, "right", left, "left")]
            subject, side, other, mirror = chance.choice(wordings)
            missing = chance.choice(lacked)
            absent = chance.choice([relating(missing, side, other), relating(subject, side, missing)])
            true = relating(subject, side, other)
            yield Sides(
                (left, right), true, relating(subject, mirror, other), absent, Description((thing(missing),))
            )
