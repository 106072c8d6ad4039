"""What was read in a picture, by any kind of model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from PIL import Image

from wellposed.language.description import Thing, Value, is_comparison
from wellposed.language.vocabulary import Vocabulary

WORST = 20.0  # the highest energy of one statement, which is also that of a missing object
CROWD = 10  # objects
NEIGHBOURS = 4


class Finding(NamedTuple):
    """What a picture says of one statement."""

    holds: bool
    energy: float  # minus the log of its probability


ABSENT = Finding(False, WORST)


@dataclass(frozen=True)
class SeenObject:
    attributes: dict[str, str]
    x: float  # the centre, in the picture's own pixels
    y: float
    box: tuple[float, float, float, float]  # left, top, right and bottom, with any hidden parts
    # For each value that the reader weighed. Several of one attribute may hold, or none of a doubtful object.
    findings: Mapping[Value, Finding] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class SeenRelation:
    subject: int
    relation: str
    object: int


@dataclass(frozen=True)
class Scene:
    """What was read in a picture. `relations` lists each relation of two objects that holds.

    Example:
        for item in wellposed.load("clevr").describe("cube.png").objects:
            print(item.attributes, item.x, item.y, item.box)
    """

    objects: tuple[SeenObject, ...]  # from left to right
    # For each predicate, the log-odds that it holds, with an axis over the objects for each argument.
    odds: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)

    def facts(self, arity: int) -> Iterator[tuple[str, tuple[int, ...]]]:
        """The predicates of so many objects that hold, with their arguments, in the objects' order."""
        names = [name for name, table in self.odds.items() if table.ndim == arity and not is_comparison(name)]
        if not names:
            return
        holds = np.stack([self.odds[name] > 0 for name in names], -1)
        for *arguments, predicate in np.argwhere(holds).tolist():
            if len(set(arguments)) == arity:
                yield names[predicate], tuple(arguments)

    @cached_property
    def relations(self) -> tuple[SeenRelation, ...]:
        """Every relation that holds between two objects, in both directions."""
        return tuple(SeenRelation(subject, name, other) for name, (subject, other) in self.facts(2))

    def in_words(self, vocabulary: Vocabulary, first: int = 0) -> list[tuple[str, list[str]]]:
        """Each object's name, and phrases such as "behind 1, 3". Objects are numbered from `first`.

        So that it stays readable, "between" is told only of an object's nearest NEIGHBOURS. In a scene with
        more than CROWD objects, every relation is.
        """
        neighbours = [self._neighbours(item) for item in self.objects]
        others: dict[tuple[int, str], list[str]] = {}
        for arity in (1, 2, 3):
            is_shortened = arity == 3 or len(self.objects) > CROWD
            for name, (subject, *rest) in self.facts(arity):
                if is_shortened and not neighbours[subject].issuperset(rest):
                    continue
                if name not in vocabulary.symmetric or rest == sorted(rest):
                    numbers = " and ".join(str(index + first) for index in rest)
                    others.setdefault((subject, name), []).append(numbers)
        lines = []
        for index, item in enumerate(self.objects):
            phrases = [
                f"{vocabulary.relation_phrase(name)} {', '.join(others[index, name])}".strip()
                for name in vocabulary.relations
                if (index, name) in others
            ]
            lines.append((vocabulary.noun_phrase(Thing(tuple(item.attributes.items()))), phrases))
        return lines

    def _neighbours(self, item: SeenObject) -> set[int]:
        distances = [math.hypot(other.x - item.x, other.y - item.y) for other in self.objects]
        return set(np.argsort(distances)[: NEIGHBOURS + 1].tolist())  # the first is the object itself

    def to_json(self) -> dict[str, Any]:
        return {
            "objects": [{**item.attributes, "x": item.x, "y": item.y} for item in self.objects],
            "boxes": [list(item.box) for item in self.objects],
            "relations": [dict(vars(relation)) for relation in self.relations],
            "places": [{"subject": subject, "relation": name} for name, (subject,) in self.facts(1)],
            "triples": [
                {"subject": subject, "relation": name, "objects": rest}
                for name, (subject, *rest) in self.facts(3)
            ],
        }


class Reader(Protocol):
    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]]) -> list[Scene]:
        """A scene for each picture. `things` lists, for each, what the scene will be asked about.

        A reader with a closed vocabulary reports all that it knows, whatever is asked.
        """


type Features = dict[str, np.ndarray]


@runtime_checkable
class TwoStepReader(Reader, Protocol):
    """A reader whose slow step does not depend on what is asked, so that its results can be kept."""

    @property
    def identity(self) -> str:
        """Changes whenever `features` would give other numbers."""

    def features(self, images: Sequence[Image.Image]) -> list[Features]: ...

    def scenes(self, features: Sequence[Features], things: Sequence[Thing]) -> list[Scene]:
        """Every picture is asked about the same things."""
