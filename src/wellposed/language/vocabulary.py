"""The words of a model. They are data, saved with the model; no relation's meaning is written here."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from wellposed.errors import InputError
from wellposed.io.files import PathLike, read_json, require_version
from wellposed.language.description import UNSAID, Attributes, Thing, Value
from wellposed.language.phrasing import Phrasing
from wellposed.language.words import words

FORMAT_VERSION = 2
ADDED_IN_VERSION_2 = ("arity", "symmetric", "open_nouns")
BUNDLED = ("clevr", "rooms", "blocks", "photos")
RESERVED_ATTRIBUTES = ("x", "y")  # they sit beside the attributes in `describe --json`


class Term(NamedTuple):
    """The meaning of a phrase: a value of an attribute, or (with no attribute) a relation."""

    attribute: int | None
    value: int


@dataclass(frozen=True)
class Vocabulary(Phrasing):
    attributes: dict[str, dict[str, list[str]]]  # attribute -> value -> synonyms
    relations: dict[str, list[str]]  # relation -> phrases; the first is the one written
    noun: str  # the attribute whose values are nouns
    opposites: tuple[tuple[str, str], ...] = ()
    stacking: tuple[str, ...] = ()  # relations that put objects in one place, where no other order holds
    tallest_stack: int | None = None
    arity: dict[str, int] = field(default_factory=dict)  # of the relations of one or three things
    # Relations whose last two arguments may trade places, such as "near" and "between".
    symmetric: tuple[str, ...] = ()
    open_nouns: bool = False  # whether any noun is a value of the attribute `noun`

    def __hash__(self) -> int:
        return hash((self.noun, len(self.relations), self.counts))

    @classmethod
    def load(cls, source: PathLike) -> Vocabulary:
        """Open a vocabulary by its bundled name, or from a JSON file."""
        path = Path(__file__).with_name(f"{source}.json") if source in BUNDLED else Path(source)
        if not path.is_file():
            raise InputError(
                f"There is no vocabulary file {path}. The bundled ones are {', '.join(BUNDLED)}."
            )
        return cls.from_json(read_json(path), path)

    @classmethod
    def from_json(cls, data: Any, origin: PathLike = "the vocabulary") -> Vocabulary:
        if (
            not isinstance(data, dict)
            or not isinstance(data.get("attributes"), dict)
            or not data["attributes"]
        ):
            raise InputError(f'{origin} must be a JSON object with "attributes" and "relations".')
        require_version(data.get("format_version", FORMAT_VERSION), FORMAT_VERSION, origin)
        try:
            if unknown := data.keys() - {"format_version", *cls.__dataclass_fields__}:
                raise InputError(f"unknown key {sorted(unknown)[0]!r}.")
            attributes = {
                name: {} if data.get("open_nouns") and not values else _entries(values, name)
                for name, values in data["attributes"].items()
            }
            vocabulary = cls(
                attributes,
                _entries(data.get("relations"), "relations"),
                data.get("noun", "shape" if "shape" in attributes else next(iter(attributes))),
                tuple((first, second) for first, second in data.get("opposites", ())),
                tuple(data.get("stacking", ())),
                data.get("tallest_stack"),
                dict(data.get("arity", {})),
                tuple(data.get("symmetric", ())),
                bool(data.get("open_nouns")),
            )
            vocabulary._validate()
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        except TypeError, ValueError:
            raise InputError(
                f'{origin}: "opposites" must list pairs of relations, "stacking" must list relations, '
                'and "noun" must name an attribute.'
            ) from None
        return vocabulary

    def to_json(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        lists = {"opposites": [list(pair) for pair in self.opposites], "stacking": list(self.stacking)}
        saved = {**fields, **lists, "symmetric": list(self.symmetric)}
        # The earliest version that can hold it, so that a run begun with that version still resumes.
        saved = {key: value for key, value in saved.items() if value or key not in ADDED_IN_VERSION_2}
        return {"format_version": 2 if saved.keys() & ADDED_IN_VERSION_2 else 1, **saved}

    def _validate(self) -> None:
        if self.noun not in self.attributes:
            raise InputError(f'"noun" is {self.noun!r}, which is not an attribute.')
        if any(name in self.attributes for name in RESERVED_ATTRIBUTES):
            raise InputError("an attribute cannot be called 'x' or 'y'.")
        paired = [name for pair in self.opposites for name in pair]
        for name in (*paired, *self.stacking, *self.arity, *self.symmetric):
            if name not in self.relations:
                raise InputError(f"{name!r} is not among the relations.")
        if any(type(number) is not int or not 1 <= number <= 3 for number in self.arity.values()):
            raise InputError('"arity" must give each relation 1, 2 or 3 things.')
        if any(self.arity.get(name, 2) != 2 for name in paired):
            raise InputError('"opposites" must pair relations of two things.')
        if any(self.arity.get(name) == 1 for name in self.symmetric):
            raise InputError('a relation of one thing cannot be "symmetric".')
        if len(set(paired)) < len(paired):
            raise InputError('a relation stands twice in "opposites".')
        if not set(self.stacking) <= set(paired):
            raise InputError('each relation in "stacking" needs an opposite.')
        if self.tallest_stack is not None and not isinstance(self.tallest_stack, int):
            raise InputError('"tallest_stack" must be a whole number.')
        _ = self.terms

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self.attributes.values())

    @cached_property
    def noun_index(self) -> int:
        return list(self.attributes).index(self.noun)

    @cached_property
    def relation_index(self) -> dict[str, int]:
        """Each relation's number in the paper's labels."""
        return {name: index for index, name in enumerate(self.relations)}

    def relations_of(self, arity: int) -> list[str]:
        return [name for name in self.relations if self.arity.get(name, 2) == arity]

    @cached_property
    def stacking_indices(self) -> list[int]:
        """Among the relations of two things."""
        return [self.relations_of(2).index(name) for name in self.stacking]

    @cached_property
    def sizes(self) -> list[Value]:
        """The sizes that it can tell apart, from small to large."""
        known = self.attributes.get("size", ())
        return [
            ("size", name) for name in ("tiny", "small", "medium", "large", "big", "huge") if name in known
        ]

    @cached_property
    def terms(self) -> dict[tuple[str, ...], Term]:
        terms: dict[tuple[str, ...], Term] = {}
        for attribute, entries in [*enumerate(self.attributes.values()), (None, self.relations)]:
            for value, (name, synonyms) in enumerate(entries.items()):
                for phrase in (name, *synonyms):
                    if terms.setdefault(tuple(words(phrase)), Term(attribute, value)) != (attribute, value):
                        raise InputError(f"{phrase!r} has two meanings.")
        return terms

    def thing(self, attributes: Attributes) -> Thing:
        named = zip(self.attributes.items(), attributes)
        return Thing(tuple((name, list(values)[index]) for (name, values), index in named if index != UNSAID))

    def indices(self, thing: Thing) -> Attributes:
        """The inverse of `thing`. It leaves out what the thing excludes."""
        said = dict(thing.values)
        return tuple(
            list(values).index(said[name]) if name in said else UNSAID
            for name, values in self.attributes.items()
        )


def _entries(data: Any, name: str) -> dict[str, list[str]]:
    """A list of names, or names with lists of synonyms."""
    if isinstance(data, list) and all(isinstance(item, str) for item in data):
        if len(set(data)) < len(data):
            raise InputError(f"{name!r} lists a name twice.")
        data = {item: [] for item in data}
    if not data or not isinstance(data, dict) or not all(isinstance(item, list) for item in data.values()):
        raise InputError(
            f"{name!r} must be a list of names, or an object giving each name a list of synonyms."
        )
    for phrase in (phrase for key, synonyms in data.items() for phrase in (key, *synonyms)):
        if not isinstance(phrase, str) or not words(phrase):
            raise InputError(f"{phrase!r} in {name!r} is not a word.")
    return data
