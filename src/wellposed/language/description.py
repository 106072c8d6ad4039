"""What a description says, apart from its wording."""

from dataclasses import dataclass, field
from typing import NamedTuple

UNSAID = -1

Attributes = tuple[int, ...]
"""One value index per attribute of the vocabulary, or UNSAID."""


class Triplet(NamedTuple):
    subject: int  # index into Description.objects
    relation: int  # index into Vocabulary.relations
    object: int
    negated: bool = False


@dataclass(frozen=True)
class Description:
    objects: tuple[Attributes, ...]
    triplets: tuple[Triplet, ...] = ()
    sentences: tuple[str, ...] = field(default=(), compare=False)  # as typed, one per triplet, if parsed

    @property
    def unrelated(self) -> list[int]:
        """The objects that stand in no triplet."""
        related = {index for triplet in self.triplets for index in (triplet.subject, triplet.object)}
        return [index for index in range(len(self.objects)) if index not in related]


def compatible(first: Attributes, second: Attributes) -> bool:
    """Whether the two could describe one object."""
    return all(a == b or UNSAID in (a, b) for a, b in zip(first, second))
