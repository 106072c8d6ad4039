"""What an instruction to edit says, apart from its wording."""

from dataclasses import dataclass
from typing import NamedTuple

from wellposed.language.description import Description, Fact, Value

DIRECTIONS = ("left", "right", "front", "behind", "above", "below")
# One-argument predicates for Edit.identifying. Each picks one of the objects that fit a phrase.
SUPERLATIVES = ("leftmost", "rightmost", "frontmost", "backmost", "topmost", "lowest", "biggest", "smallest")


class Move(NamedTuple):
    """The object goes where the wanted facts hold, or clearly in one of the DIRECTIONS."""

    object: int
    direction: str | None = None


class Add(NamedTuple):
    object: int


class Remove(NamedTuple):
    object: int


class Alter(NamedTuple):
    """Recolours, resizes or replaces the object where it stands. What `values` leaves unsaid stays."""

    object: int
    values: tuple[Value, ...] = ()
    growth: int = 0  # 1 for "bigger", and -1 for "smaller"


class Swap(NamedTuple):
    first: int
    second: int


type Change = Move | Add | Remove | Alter | Swap


@dataclass(frozen=True)
class Edit:
    """Every index points into `wanted.objects`, which holds each thing as it is named before any change.

    With no changes, the edit is "make this description true": the editor chooses what to move, and adds
    what is missing. With changes, only the objects that they name may change. A thing that is neither
    `present` nor added by a change means an object that fits, or else a new one.
    """

    wanted: Description  # its facts and counts must hold afterwards
    changes: tuple[Change, ...] = ()
    present: frozenset[int] = frozenset()  # named with "the", so they must be in the picture already
    every: frozenset[int] = frozenset()  # these stand for all objects that fit and that no other phrase means
    identifying: tuple[Fact, ...] = ()  # hold beforehand, as in "remove the cube that is behind the ball"
