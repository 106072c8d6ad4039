"""The phrases of one vocabulary, laid over those of English."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

from wellposed.language import english
from wellposed.language.description import SAME, is_comparison
from wellposed.language.inflection import plural
from wellposed.language.vocabulary import Vocabulary
from wellposed.language.words import LINE, words

type Phrase = tuple[str, ...]

_ARTICLES = (("a",), ("the",), ("this",))


class Entry(NamedTuple):
    role: str
    meaning: Any = None


def expand(patterns: str) -> Iterator[Phrase]:
    for pattern in patterns.split(","):
        choices = []
        for required, optional, plain in re.findall(r"\((.*?)\)|\[(.*?)\]|([^(\[]+)", pattern):
            choices.append(["", *optional.split("|")] if optional else (required or plain).split("|"))
        for parts in product(*choices):
            yield tuple(" ".join(parts).split())


def _entries(role: str, meanings: Mapping[Any, str]) -> dict[Phrase, Entry]:
    return {phrase: Entry(role, meaning) for meaning, text in meanings.items() for phrase in expand(text)}


@cache
def _english() -> dict[Phrase, Entry]:
    """Where two lists have a phrase, the later wins."""
    table = _entries("unknown relation", {None: english.UNKNOWN_RELATIONS})
    table |= _entries("verb", english.VERBS)
    for verb, forms in english.GERUNDS.items():
        table |= _entries("verb", {verb: f"(try|would you mind|do you mind|how about) ({forms})"})
    table |= _entries("pick", english.PICKS)
    for role, text in english.ROLES.items():
        table |= _entries(role, {None: text})
    table |= {(mark,): Entry(mark) for mark in (*".,:()", LINE)}
    table |= _entries("number", dict(enumerate(english.NUMBERS)))
    table |= _entries("number", english.AMOUNTS)
    table |= _entries("ordinal", dict(enumerate(english.ORDINALS)) | {-1: "last"})
    table |= _entries("bound", english.BOUNDS)
    table |= _entries("growth", english.GROWTHS)
    table |= _entries("order", english.ORDERS)
    table |= _entries("direction", english.DIRECTIONS)
    table |= _entries("mutual", english.MUTUAL)
    table |= _entries("converse", english.CONVERSES)
    table |= _entries("relation", english.RELATIONS)
    table |= _entries("place", english.PLACES)
    table |= _entries("corner", english.CORNERS)
    table |= _entries("side", english.SIDES)
    for name, patterns in english.OWNED_SIDES.items():
        for side in expand(patterns):
            table[("'s", *side)] = Entry("owned side", name)
            for start in expand("(to|on|at|by) (its|their|his|her)"):
                table[start + side] = Entry("its side", name)
    return table


def _comparisons(attribute: str) -> dict[Phrase, Entry]:
    names = ["color", "colour"] if attribute in ("color", "colour") else [" ".join(words(attribute))]
    one = "|".join(names)
    many = "|".join(map(plural, names))
    participle = "|".join(f"{name.removesuffix('e')}ed" for name in names)
    same = (
        f"[of|in|with|made of] [the] same ({one}) [as], (equal|identical) in ({one}) [to], "
        f"[of|in|with] (matching|equal|identical) ({one}|{many}), "
        f"(same|matching|equal|equally|identically) ({participle}), "
        f"(match|matches|matching) the ({one}) of, (match|matching) in ({one}), "
        f"(share|shares|sharing) (its|their|a) ({one}) [with], whose ({one}) matches, whose ({many}) match"
    )
    if attribute == "size":
        same += ", as (big|large|small) as, equally (big|large|small)"
    different = (
        f"[of|in|with|made of] [a] different ({one}|{many}) [from|than|to], "
        f"(different|differently) ({participle}), (of|in) another ({one})"
    )
    table = _entries("same", {SAME + attribute: same})
    table |= _entries("different", {SAME + attribute: different})
    table |= _entries("that", {None: f"whose ({one})"})
    return table | _entries(
        "attribute", {attribute: f"the ({one}|{many}) of, ({one}) of, 's ({one}), (its|their) ({one})"}
    )


class Lexicon:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.entries = dict(_english())
        self._relations = self._standard_names()
        for attribute in vocabulary.attributes:
            self.entries |= _comparisons(attribute)
        if not vocabulary.open_nouns:
            self.entries |= _entries("place", english.PLACES_IN_STACK)
            for role, text in english.CLOSED_ROLES.items():
                self.entries |= _entries(role, {None: text})
            self.entries |= _entries("verb", english.CLOSED_VERBS)
            self.entries |= _entries("relation", english.CLOSED_RELATIONS)
            self.entries |= _entries("same", {english.IDENTICAL: "identical [to]"})
            self.entries |= _entries("place", {english.FLOOR: "(on|onto|to) the (floor|ground)"})
        self._add_values()
        self._add_relations()
        # The phrases that another phrase goes on from.
        self.beginnings = {phrase[:length] for phrase in self.entries for length in range(1, len(phrase))}
        self.known = {word for phrase in self.entries for word in phrase} | english.SHOWING
        self.linking = self.known - english.STYLES  # "small" is known only within "as small as"

    def _add_values(self) -> None:
        own = {}
        for attribute, values in self.vocabulary.attributes.items():
            for value, synonyms in values.items():
                meaning = (attribute, value)
                if value in english.SYNONYMS:
                    self.entries |= _entries("value", {meaning: english.SYNONYMS[value]})
                for name in (value, *synonyms):
                    phrase = tuple(words(name))
                    own[phrase] = Entry("value", meaning)
                    if attribute == self.vocabulary.noun:
                        self.entries[tuple(plural(" ".join(phrase)).split())] = Entry("values", meaning)
        # Where a circle is a thing, "in a circle" is about it, and so is "in the frame".
        things = {phrase for phrase, entry in own.items() if entry.meaning[0] == self.vocabulary.noun}
        idioms = [phrase for phrase in self.entries if phrase[-1:] in things and phrase[-2:-1] in _ARTICLES]
        for phrase in idioms:
            del self.entries[phrase]
        self.entries |= own

    def _add_relations(self) -> None:
        for name, synonyms in self.vocabulary.relations.items():
            role = "place" if self.vocabulary.arity.get(name) == 1 else "relation"
            for text in (name, *synonyms):
                phrase = tuple(words(text))
                # English knows more of how its own phrases are used: "to the left" may be a direction.
                known = self.entries.get(phrase, Entry(""))
                if known.role != "side" or name not in (known.meaning, english.ENDS.get(known.meaning)):
                    self.entries[phrase] = Entry(role, name)

    def _standard_names(self) -> dict[str, str]:
        """The vocabulary's relation for each standard name. One called "next to" serves for "near"."""
        claims: dict[str, set[str]] = {}
        for name in self.vocabulary.relations:
            entry = self.entries.get(tuple(words(name)), Entry(""))
            arity = 1 if entry.role == "place" else 3 if entry.meaning == "between" else 2
            if entry.role in ("relation", "place") and arity == self.vocabulary.arity.get(name, 2):
                claims.setdefault(entry.meaning, set()).add(name)
        names = {standard: min(own) for standard, own in claims.items() if len(own) == 1}
        names |= {name: name for name in self.vocabulary.relations}
        return {name: names[other] for name, other in english.FALLBACKS.items() if other in names} | names

    def relation(self, name: str) -> str | None:
        """The predicate that a phrase's meaning has in this vocabulary, if it has one."""
        if name in self._relations:
            return self._relations[name]
        if name.startswith(SAME):
            return name
        knows_sizes = self.vocabulary.open_nouns or len(self.vocabulary.sizes) > 1
        return name if is_comparison(name) and knows_sizes else None


@lru_cache(maxsize=32)
def lexicon_of(vocabulary: Vocabulary) -> Lexicon:
    return Lexicon(vocabulary)
