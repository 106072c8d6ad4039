"""The paper's integer labels: the subject's attributes, 0, the object's attributes, 1, and the relation.

The index one past an attribute's or the relations' last value means "none". A 2 in place of the 1 means
that there is no second object. Where only one attribute varies, as in Blocks, a row may be just the subject's
value, the relation and the object's value.
"""

import numpy as np

from wellposed.errors import InputError
from wellposed.language.description import UNSAID, Attributes, Description, Fact
from wellposed.language.vocabulary import Vocabulary


def encode(description: Description, vocabulary: Vocabulary) -> np.ndarray:
    """One row per relation, or one for a lone object."""

    def cells(index: int) -> list[int]:
        values = vocabulary.indices(description.objects[index])
        return [none if value == UNSAID else value for value, none in zip(values, counts)]

    counts = vocabulary.counts
    rows = [
        [*cells(subject), 0, *cells(other), 1, vocabulary.relation_index[predicate]]
        for predicate, (subject, other), _ in description.facts
    ]
    labels = np.array(rows or [[*cells(0), 0, *counts, 2, len(vocabulary.relations)]], np.int64)
    return labels[:, _short_columns(vocabulary) or slice(None)]


def _short_columns(vocabulary: Vocabulary) -> list[int]:
    """The columns that a short row keeps, if the vocabulary allows one."""
    varying = [index for index, count in enumerate(vocabulary.counts) if count > 1]
    return [varying[0], -1, varying[0] + len(vocabulary.counts) + 1] if len(varying) == 1 else []


def decode(labels: np.ndarray, vocabulary: Vocabulary) -> list[Description]:
    """Labels (N, width) or (N, K, width). In a picture's rows, equal attributes mean the same object."""
    counts = vocabulary.counts
    highest = np.array([*counts, 0, *counts, 2, len(vocabulary.relations)])
    width, short = len(highest), _short_columns(vocabulary)
    if short and labels.shape[-1:] != (width,):
        highest = highest[short]
    if labels.ndim not in (2, 3) or labels.shape[-1] != len(highest) or 0 in labels.shape[1:]:
        raise InputError(
            f"With this vocabulary, labels must have shape (N, {len(highest)}) or (N, K, {len(highest)}), "
            f"not {labels.shape}."
        )
    if labels.dtype.kind not in "iuf":
        raise InputError(f"labels must be whole numbers, not {labels.dtype}.")
    wrong = np.argwhere((labels < 0) | (labels > highest) | (labels != labels.round()))
    if len(wrong):
        place = tuple(wrong[0].tolist())
        raise InputError(
            f"labels{list(place)} is {labels[place]}, but with this vocabulary that column takes "
            f"whole numbers from 0 to {highest[place[-1]]}."
        )
    rows = labels.astype(np.int64).reshape(len(labels), -1, len(highest))
    if len(highest) < width:
        rows, given = np.zeros((*rows.shape[:2], width), np.int64), rows
        rows[..., short], rows[..., -2] = given, np.where(given[..., 2] == highest[2], 2, 1)
    return [_decode_one(picture, vocabulary) for picture in rows.tolist()]


def _decode_one(rows: list[list[int]], vocabulary: Vocabulary) -> Description:
    def index(cells: list[int], other: int | None = None) -> int:
        named = tuple(UNSAID if value == none else value for value, none in zip(cells, counts))
        for number, known in enumerate(objects):
            if known == named and number != other:
                return number
        objects.append(named)
        return len(objects) - 1

    counts = vocabulary.counts
    objects: list[Attributes] = []
    facts = []
    for row in rows:
        subject = index(row)
        if row[-2] != 2:
            other = index(row[len(counts) + 1 :], subject)
            if row[-1] < len(vocabulary.relations):
                facts.append(Fact(list(vocabulary.relations)[row[-1]], (subject, other)))
    return Description(tuple(map(vocabulary.thing, objects)), tuple(facts))
