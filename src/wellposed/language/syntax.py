"""The parts of a sentence, as the grammar gives them to the reading."""

from dataclasses import dataclass, field
from typing import ClassVar

from wellposed.errors import InputError
from wellposed.language.description import BIGGER, SMALLER, Value
from wellposed.language.lexer import Token


class Unreadable(InputError):
    """Its message goes on from 'In "the sentence", '."""


class Unexpected(Unreadable):
    """The grammar has no use for a part where it stands."""

    def __init__(self, parts: list[Part], position: int) -> None:
        super().__init__("a word is out of place.")
        self.parts = parts
        self.position = position


@dataclass(slots=True, eq=False)
class Noun:
    """A noun phrase or a pronoun."""

    role: ClassVar[str] = "noun"
    start: int = 0
    end: int = 0
    span: tuple[int, int] = (0, 0)  # of its own words, without the article
    # "a", "the", "another", "no", "all", "it", "they", "each other", "line" (as in "the stack"), or None.
    determiner: str | None = None
    # "noun", "any" (as in "a red object"), "one" (as in "a red one"), or None (as in "two red").
    head: str | None = None
    values: dict[str, str] = field(default_factory=dict)
    excluded: list[Value] = field(default_factory=list)
    adjectives: str = ""  # of an open noun that the context must supply, as in "a wooden one"
    number: int | None = None
    is_plural: bool = False
    bounds: tuple[int, int | None] | None = None
    is_vague: bool = False  # "several" names three, and allows more
    is_other: bool = False  # "the other cube", "two more cubes"
    is_part: bool = False  # it is among things already named: "one of them"
    is_listed: bool = False  # it follows a colon, so it may spell out what came before
    is_each: bool = False  # what is said of it is said of each member anew
    is_any: bool = False  # in a command, "any" means all
    is_possessed: bool = False  # "his hat"
    is_only: bool = False
    is_denied: bool = False  # "neither of them", "none of the cubes"
    ordinal: int | None = None
    pick: str | None = None  # a key of english.PICKS
    growth: int = 0  # "a bigger cube"
    members: list[Noun] = field(default_factory=list)  # of a row or a stack
    modifiers: list[Predicate] = field(default_factory=list)
    objects: list[int] = field(default_factory=list)  # what it turned out to mean

    @property
    def is_pronoun(self) -> bool:
        return self.determiner in ("it", "they", "each other")

    @property
    def is_definite(self) -> bool:
        return self.is_pronoun or self.determiner in ("the", "all", "line") or self.is_part

    def describe(self, values: list[Value]) -> None:
        for attribute, value in values:
            if self.values.setdefault(attribute, value) != value:
                raise Unreadable(f"an object has more than one {attribute}.")


@dataclass(slots=True, eq=False)
class Link:
    """A relation, with its objects if it takes any and they are stated."""

    role: ClassVar[str] = "link"
    name: str  # a standard name, or a vocabulary's
    kind: str  # "relation", "converse", "place", "side", "direction" or "same"
    text: str
    start: int
    end: int
    negated: bool = False
    targets: list[Noun] = field(default_factory=list)
    is_of_picture: bool = False  # it names a part of the picture, though it follows "with"

    @property
    def is_comparison(self) -> bool:
        return self.kind == "same" or self.name in (BIGGER, SMALLER)

    @property
    def takes_object(self) -> bool:
        if self.kind == "same":
            return self.text.endswith((" as", " from", " than", " to", " of", " with", " matches"))
        return self.kind in ("relation", "converse") and not self.targets


@dataclass(slots=True, eq=False)
class Quality:
    """Adjectives on their own, as in "is red and shiny"."""

    role: ClassVar[str] = "quality"
    values: list[Value]
    start: int
    end: int
    negated: bool = False
    growth: int = 0


@dataclass(slots=True, eq=False)
class Order:
    """The subjects form a row or a stack, in which each has this relation to the next."""

    role: str  # "line" before its members, as in "a row of", and "order" otherwise
    relation: str
    is_stated: bool  # whether the text says at which end its list starts
    start: int
    end: int


@dataclass(slots=True, eq=False)
class Having:
    """As in "with a ball on it"."""

    clauses: list[Clause]


type Predicate = Link | Quality | Order | Having
type Part = Noun | Link | Quality | Order | Token


@dataclass(slots=True, eq=False)
class Clause:
    subjects: list[Noun]
    predicates: list[Predicate] = field(default_factory=list)
    is_fronted: bool = False  # its first link came before the subjects


@dataclass(slots=True, eq=False)
class Command:
    """An instruction to edit."""

    verb: str  # "add", "move", "remove", "alter", "swap", "copy", or "name" if it only brings them up
    subjects: list[Noun]
    predicates: list[Predicate] = field(default_factory=list)  # where they go, or what they become
    spared: list[Noun] = field(default_factory=list)  # as in "everything except the cube"
