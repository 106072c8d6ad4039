"""Descriptions as rows of whole numbers, as npz files hold them.

`labels` are those of Liu et al. (2021): the subject's attributes, 0, the object's attributes, 1, and the
relation. The index one past an attribute's or the relations' last value means "none". A 2 in place of the 1
means that there is no second object. Where only one attribute varies, as in Blocks, a row may be just the
subject's value, the relation and the object's value.

Such rows can state only `directed` relations. The others go in `more_labels`: the relation's index in the
vocabulary, or -1 in an empty row, and then the attributes of three objects, with "none" for those not needed.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wellposed.errors import InputError
from wellposed.language.description import UNSAID, Attributes, Description, Fact, Thing
from wellposed.language.vocabulary import Vocabulary

MOST_ARGUMENTS = 3
EMPTY = -1
ALONE = 2  # in place of the 1 after the second object


def directed(vocabulary: Vocabulary) -> list[str]:
    """The paper's kind of relation: of two things, whose order matters."""
    return [name for name in vocabulary.relations_of(2) if name not in vocabulary.symmetric]


def directed_only(vocabulary: Vocabulary) -> Vocabulary:
    """The same words, without the relations that the paper's labels cannot state."""
    relations = {name: vocabulary.relations[name] for name in directed(vocabulary)}
    if not relations:
        raise InputError(
            "This needs a relation of two things that is not symmetric. The vocabulary has none."
        )
    return replace(vocabulary, relations=relations, arity={}, symmetric=())


def _cells(thing: Thing, vocabulary: Vocabulary) -> list[int]:
    values = vocabulary.indices(thing)
    return [none if value == UNSAID else value for value, none in zip(values, vocabulary.counts)]


def encode(description: Description, vocabulary: Vocabulary) -> np.ndarray:
    """`labels`: one row for each relation, or one for a lone object."""
    names = directed(vocabulary)
    cells = [_cells(thing, vocabulary) for thing in description.objects]
    rows = [
        [*cells[subject], 0, *cells[other], 1, names.index(predicate)]
        for predicate, (subject, other), _ in description.facts
    ]
    labels = np.array(rows or [[*cells[0], 0, *vocabulary.counts, ALONE, len(names)]], np.int64)
    return labels[:, _short_columns(vocabulary) or slice(None)]


def encode_more(description: Description, vocabulary: Vocabulary, rows: int) -> np.ndarray:
    """`more_labels`: one row for each fact, and then empty ones."""
    labels = np.tile([EMPTY, *vocabulary.counts * MOST_ARGUMENTS], (rows, 1))
    for row, fact in zip(labels, description.facts):
        cells = [cell for index in fact.arguments for cell in _cells(description.objects[index], vocabulary)]
        row[: 1 + len(cells)] = [vocabulary.relation_index[fact.predicate], *cells]
    return labels


def _short_columns(vocabulary: Vocabulary) -> list[int]:
    """The columns that a short row keeps, if the vocabulary allows one."""
    varying = [index for index, count in enumerate(vocabulary.counts) if count > 1]
    return [varying[0], -1, varying[0] + len(vocabulary.counts) + 1] if len(varying) == 1 else []


def decode(labels: np.ndarray, vocabulary: Vocabulary, more: np.ndarray | None = None) -> list[Description]:
    """Both arrays are (N, width) or (N, K, width). In a picture's rows, equal attributes mean one object.

    `more` is passed over by a vocabulary whose relations are all directed.
    """
    names = directed(vocabulary)
    captions = [_Caption(vocabulary) for _ in range(len(labels) if labels.ndim else 0)]
    for rows, caption in zip(_full_rows(labels, vocabulary).tolist(), captions):
        for row in rows:
            caption.add_label(row, names)
    if more is not None and len(names) < len(vocabulary.relations):
        for rows, caption in zip(_more_rows(more, len(labels), vocabulary).tolist(), captions):
            for row in rows:
                caption.add_more(row)
    return [Description(tuple(map(vocabulary.thing, c.objects)), tuple(c.facts)) for c in captions]


def _checked(name: str, labels: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """As (N, K, width). The bounds are those of each column."""
    width = len(highest)
    if labels.ndim not in (2, 3) or labels.shape[-1] != width or 0 in labels.shape[1:]:
        raise InputError(
            f"With this vocabulary, {name} must have shape (N, {width}) or (N, K, {width}), "
            f"not {labels.shape}."
        )
    if labels.dtype.kind not in "iuf":
        raise InputError(f"{name} must be whole numbers, not {labels.dtype}.")
    wrong = np.argwhere((labels < lowest) | (labels > highest) | (labels != labels.round()))
    if len(wrong):
        place = tuple(wrong[0].tolist())
        raise InputError(
            f"{name}{list(place)} is {labels[place]}, but with this vocabulary that column takes "
            f"whole numbers from {lowest[place[-1]]} to {highest[place[-1]]}."
        )
    return labels.astype(np.int64).reshape(len(labels), -1, width)


def _full_rows(labels: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """Short rows are written out in full."""
    highest = np.array([*vocabulary.counts, 0, *vocabulary.counts, ALONE, len(directed(vocabulary))])
    lowest = np.zeros_like(highest)
    short = _short_columns(vocabulary)
    if not short or labels.shape[-1:] == highest.shape:
        return _checked("labels", labels, lowest, highest)
    given = _checked("labels", labels, lowest[short], highest[short])
    rows = np.zeros((*given.shape[:2], len(highest)), np.int64)
    rows[..., short] = given
    is_alone: np.ndarray = given[..., 2] == highest[short[2]]
    rows[..., -2] = np.where(is_alone, ALONE, 1)
    return rows


def _more_rows(more: np.ndarray, pictures: int, vocabulary: Vocabulary) -> np.ndarray:
    if more.shape[:1] != (pictures,):
        raise InputError(f"There are labels for {pictures} pictures, but more_labels has shape {more.shape}.")
    highest = np.array([len(vocabulary.relations) - 1, *vocabulary.counts * MOST_ARGUMENTS])
    lowest = np.zeros_like(highest)
    lowest[0] = EMPTY
    return _checked("more_labels", more, lowest, highest)


class _Caption:
    """Gathers one picture's rows."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.objects: list[Attributes] = []
        self.facts: list[Fact] = []

    def add_label(self, row: list[int], names: list[str]) -> None:
        if row[-2] == ALONE:
            self._numbers([row])
            return
        pair = self._numbers([row, row[len(self.vocabulary.counts) + 1 :]])
        if row[-1] < len(names):
            self.facts.append(Fact(names[row[-1]], pair))

    def add_more(self, row: list[int]) -> None:
        if row[0] == EMPTY:
            return
        name = list(self.vocabulary.relations)[row[0]]
        width = len(self.vocabulary.counts)
        arguments = [row[1 + place * width :] for place in range(self.vocabulary.arity.get(name, 2))]
        self.facts.append(Fact(name, self._numbers(arguments)))

    def _numbers(self, arguments: Sequence[list[int]]) -> tuple[int, ...]:
        """A different object for each argument, which starts with its attributes. New ones are added."""
        numbers: list[int] = []
        for cells in arguments:
            named = tuple(
                UNSAID if value == none else value for value, none in zip(cells, self.vocabulary.counts)
            )
            known = [i for i, other in enumerate(self.objects) if other == named and i not in numbers]
            numbers.append(known[0] if known else len(self.objects))
            if not known:
                self.objects.append(named)
        return tuple(numbers)
