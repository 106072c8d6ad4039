"""The words of a model. They are data, saved with the model; no relation's meaning is written here."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from wellposed.errors import InputError
from wellposed.files import PathLike, read_json, require_version
from wellposed.language.description import UNSAID, Attributes, Description, Triplet

FORMAT_VERSION = 1
BUNDLED = ("clevr", "rooms", "blocks")
RESERVED_ATTRIBUTES = ("x", "y")  # they sit beside the attributes in `describe --json`


class Term(NamedTuple):
    """The meaning of a phrase: a value of an attribute, or (with no attribute) a relation."""

    attribute: int | None
    value: int


def words(text: str) -> list[str]:
    """Lower-case words and clause punctuation. Hyphens, quotes and the like only separate words."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return re.findall(r"[^\W_]+|,", re.sub(r"n't\b", " not", text).replace("&", " and "))


@dataclass(frozen=True)
class Vocabulary:
    attributes: dict[str, dict[str, list[str]]]  # attribute -> value -> synonyms
    relations: dict[str, list[str]]  # relation -> phrases; the first is the one written
    noun: str  # the attribute whose values are nouns
    opposites: tuple[tuple[str, str], ...] = ()
    stacking: tuple[str, ...] = ()  # relations that put objects in one place, where no other order holds
    tallest_stack: int | None = None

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
            attributes = {name: _entries(values, name) for name, values in data["attributes"].items()}
            vocabulary = cls(
                attributes,
                _entries(data.get("relations"), "relations"),
                data.get("noun", "shape" if "shape" in attributes else next(iter(attributes))),
                tuple((first, second) for first, second in data.get("opposites", ())),
                tuple(data.get("stacking", ())),
                data.get("tallest_stack"),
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
        return {"format_version": FORMAT_VERSION, **fields, **lists}

    def _validate(self) -> None:
        if self.noun not in self.attributes:
            raise InputError(f'"noun" is {self.noun!r}, which is not an attribute.')
        if any(name in self.attributes for name in RESERVED_ATTRIBUTES):
            raise InputError("an attribute cannot be called 'x' or 'y'.")
        paired = [name for pair in self.opposites for name in pair]
        for name in (*paired, *self.stacking):
            if name not in self.relations:
                raise InputError(f"{name!r} is not among the relations.")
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
    def opposite(self) -> dict[int, int]:
        index = list(self.relations).index
        return {index(a): index(b) for pair in self.opposites for a, b in (pair, pair[::-1])}

    @cached_property
    def stacking_indices(self) -> list[int]:
        return [list(self.relations).index(name) for name in self.stacking]

    @cached_property
    def terms(self) -> dict[tuple[str, ...], Term]:
        terms: dict[tuple[str, ...], Term] = {}
        for attribute, entries in [*enumerate(self.attributes.values()), (None, self.relations)]:
            for value, (name, synonyms) in enumerate(entries.items()):
                for phrase in (name, *synonyms):
                    if terms.setdefault(tuple(words(phrase)), Term(attribute, value)) != (attribute, value):
                        raise InputError(f"{phrase!r} has two meanings.")
        return terms

    @cached_property
    def longest(self) -> int:
        """The most words in a phrase."""
        return max(map(len, self.terms))

    def names(self, attributes: Attributes) -> dict[str, str]:
        """The stated attributes by name, such as {"shape": "cube"}."""
        named = zip(self.attributes.items(), attributes)
        return {name: list(values)[value] for (name, values), value in named if value != UNSAID}

    def noun_phrase(self, attributes: Attributes) -> str:
        names = self.names(attributes)
        noun = names.pop(self.noun, "object")
        phrase = " ".join([*names.values(), noun])
        return f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"

    def relation_phrase(self, relation: int) -> str:
        name, phrases = list(self.relations.items())[relation]
        return phrases[0] if phrases else name

    def sentence(self, description: Description, triplet: Triplet) -> str:
        subject, other = (self.noun_phrase(description.objects[i]) for i in (triplet.subject, triplet.object))
        return f"{subject} {'not ' * triplet.negated}{self.relation_phrase(triplet.relation)} {other}"

    def text(self, description: Description) -> str:
        """Sentences that parse back to the description, if no two of its objects are alike."""
        alone = [self.noun_phrase(description.objects[index]) for index in description.unrelated]
        return ". ".join([self.sentence(description, triplet) for triplet in description.triplets] + alone)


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
