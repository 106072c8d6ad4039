"""What a description says, apart from its wording."""

from dataclasses import dataclass, field
from typing import NamedTuple

type Value = tuple[str, str]
"""An attribute and one of its values, such as ("color", "red")."""

type Attributes = tuple[int, ...]
"""A thing as networks and labels take it: a value's index for each attribute of a vocabulary, or UNSAID."""

UNSAID = -1
COUNTED = -1  # in the facts of a Count, this argument stands for each object that is being counted

# Comparisons are logic over a scene's attributes, so no vocabulary lists them and no network learns them.
BIGGER = "bigger"
SMALLER = "smaller"
SAME = "same "  # followed by an attribute, as in "same color"


class Thing(NamedTuple):
    """What a noun phrase says of an object. With no values, it is any object."""

    values: tuple[Value, ...] = ()  # in the order of the vocabulary's attributes
    excluded: tuple[Value, ...] = ()  # as in "a cube that isn't red"

    def get(self, attribute: str) -> str | None:
        return dict(self.values).get(attribute)


class Fact(NamedTuple):
    """A predicate of one, two or three objects: "on the left", "behind", "between". The subject is first."""

    predicate: str  # the name of a vocabulary's relation, or a comparison
    arguments: tuple[int, ...]  # indices into Description.objects
    negated: bool = False

    @property
    def subject(self) -> int:
        return self.arguments[0]

    def renumbered(self, numbers: list[int] | tuple[int, ...] | dict[int, int]) -> Fact:
        """With each argument i replaced by numbers[i]. COUNTED stays."""
        return self._replace(arguments=tuple(i if i == COUNTED else numbers[i] for i in self.arguments))


class Count(NamedTuple):
    """Bounds on how many of the picture's objects fit `thing`, the named ones included.

    "No spheres" is Count(sphere, 0, 0), and "only a cube" names a cube and adds Count(Thing(), 1, 1).
    "No ball on the cube" is Count(ball, 0, 0, (Fact("above", (COUNTED, cube)),)).
    """

    thing: Thing
    least: int = 0
    most: int | None = None
    facts: tuple[Fact, ...] = ()  # that an object must also meet to be counted


@dataclass(frozen=True)
class Description:
    """It holds when a different object of the picture fits each of `objects`, and all the rest is true."""

    objects: tuple[Thing, ...]
    facts: tuple[Fact, ...] = ()
    counts: tuple[Count, ...] = ()
    sentences: tuple[str, ...] = field(default=(), compare=False)  # as typed, one for each fact, if parsed

    @property
    def unrelated(self) -> list[int]:
        """The objects that stand in no fact."""
        related = {index for fact in self.facts for index in fact.arguments}
        return [index for index in range(len(self.objects)) if index not in related]


def is_comparison(predicate: str) -> bool:
    return predicate in (BIGGER, SMALLER) or predicate.startswith(SAME)


def compatible(first: Attributes, second: Attributes) -> bool:
    """Whether the two could describe one object."""
    return all(a == b or UNSAID in (a, b) for a, b in zip(first, second))
