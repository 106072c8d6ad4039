"""The language with open nouns, in a prompt that may say anything else. See docs/steering.md."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from wellposed.errors import InputError
from wellposed.language import english, lexer, prose
from wellposed.language.consistency import require_possible
from wellposed.language.description import Description, Fact, Thing
from wellposed.language.grammar import Grammar
from wellposed.language.inflection import head, plural
from wellposed.language.lexicon import Lexicon, lexicon_of
from wellposed.language.open_words import is_verb
from wellposed.language.parser import parse, require_short
from wellposed.language.reading import Reading
from wellposed.language.referents import Ambiguous
from wellposed.language.refusals import quoted
from wellposed.language.syntax import Clause, Link, Part
from wellposed.language.syntax import Noun as NounPhrase
from wellposed.language.vocabulary import Vocabulary
from wellposed.language.words import split

type Span = tuple[int, int]

STEERED = ("left", "right", "front", "behind", "below", "above")
# In a prompt these mostly tell a setting or a time: "on the beach", "before dawn".
_SETTING = ("on", "onto", "on to", "upon", "over", "before", "front of", "in", "by", "within", "into")
# "On a sofa" can be checked. On these, a thing only has its setting.
_GROUNDS = "background backdrop beach field street road hill mountain planet day night island".split()


@dataclass(frozen=True)
class Noun:
    name: str  # as it was first written
    spans: tuple[Span, ...]  # of its words, at each mention


@dataclass(frozen=True)
class Wording:
    text: str
    nouns: tuple[Noun, ...] = ()  # those that stand in a relation
    facts: tuple[Fact, ...] = ()  # over `nouns` and the STEERED relations


@cache
def _space() -> Vocabulary:
    """Open nouns, and the six relations. A thing may be both above and left of another."""
    photos = Vocabulary.load("photos")
    places = [english.ENDS[name] for name in STEERED]
    relations = {name: photos.relations[name] for name in (*STEERED, *places)}
    return replace(photos, relations=relations, arity=dict.fromkeys(places, 1), symmetric=())


class _ProseReading(Reading):
    """It skips the clauses that it does not understand, and is left as if it had not met them."""

    def __init__(self, lexicon: Lexicon, text: str) -> None:
        super().__init__(lexicon)
        self.text = prose.plain(text)
        self.parts: list[Part] = []  # of the clauses that it understood

    def read(self) -> Description:
        for tokens in lexer.sentences(self.text, self.lexicon):
            self.sentence = " ".join(self.text[tokens[0].start : tokens[-1].end].split())
            for run in prose.runs(tokens, self.text, self.vocabulary, self.is_wanted):
                for clause, parts in _clauses(run, self.vocabulary):
                    self._try(clause, parts)
        self._waiting = []  # "underneath", with nothing to be underneath
        return self.description()

    def is_wanted(self, link: Link, following: Part) -> bool:
        name = {english.AMID: "between", english.BOTH_SIDES: "left"}.get(link.name, link.name)
        if self.lexicon.relation(name) is None or link.kind in ("direction", "same"):
            return False
        if link.text not in _SETTING:
            return True
        if link.text != "on" or not isinstance(following, NounPhrase) or following.determiner != "a":
            return False
        return head(following.values.get("noun", "")) not in _GROUNDS

    def _try(self, clause: Clause, parts: list[Part]) -> None:
        before = {name: copy(value) for name, value in vars(self).items() if isinstance(value, list | dict)}
        latest = self.latest
        try:
            self.add(clause)
        except InputError as error:
            related = {index for fact in before["facts"] for index in fact.arguments}
            if isinstance(error, Ambiguous) and related.issuperset(error.objects):
                raise InputError(f'In "{self.sentence}", {error}') from None
            vars(self).update(before, latest=latest)
            self.groups = [group for group in self.groups if {*group.members} <= {*self.objects}]
        else:
            self.parts += parts


def _clauses(run: list[Part], vocabulary: Vocabulary) -> Iterator[tuple[Clause, list[Part]]]:
    """The clauses up to the first that is not understood, each with the parts that were read for it."""
    grammar = Grammar(run, vocabulary)
    start = 0
    with suppress(InputError):
        for clause in grammar.clauses():
            if grammar.roles[grammar.after(grammar.position, (",",))] in ("or", "nor"):
                return  # it may be only one of two choices
            yield clause, run[start : grammar.position]
            start = grammar.position


class _SteeringReading(_ProseReading):
    """All the things of one phrase, such as "two cats", are steered as one."""

    def number(self, noun: NounPhrase) -> int:
        return 1

    def said(self, noun: NounPhrase) -> Thing:
        values = dict(noun.values)
        if noun.is_plural and "noun" in values:
            values["noun"] = plural(values["noun"])
        return self.thing(values.items())

    def referents(self, noun: NounPhrase, others: list[int]) -> list[int]:
        if noun.bounds and noun.bounds[0]:
            noun.bounds = None
        if noun.determiner == "they" and not noun.is_part and len(self.several) < 2:
            return self.it(others)
        if noun.determiner == "the":
            return [self.ordinal(noun, others) if noun.ordinal is not None else self.definite(noun, others)]
        return super().referents(noun, others)

    def name(self, index: int) -> str:
        return f'"{super().name(index)}"'

    def is_wanted(self, link: Link, following: Part) -> bool:
        is_plain = link.text not in _SETTING and link.name != english.BOTH_SIDES
        return is_plain and super().is_wanted(link, following)


def parse_free(text: str, listed: bool = False) -> Wording:
    """The relations to steer. A text with none comes back as it is, with no nouns.

    `listed` rewords it for a model that knows no words of place: each noun once, and then the free text.
    """
    require_short(text)
    reading = _SteeringReading(lexicon_of(_space()), text)
    description = reading.read()
    require_possible(description, _space())
    numbers = reading.numbers()
    mentions: dict[int, list[NounPhrase]] = {}
    for noun in _nouns_in(reading.parts):
        if len(noun.objects) == 1 and noun.objects[0] in numbers:
            mentions.setdefault(numbers[noun.objects[0]], []).append(noun)
    named = {
        index
        for index, nouns in mentions.items()
        if any(n.values or n.determiner == "another" for n in nouns)
    }
    facts = [fact for fact in _steered(description) if named.issuperset(fact.arguments)]
    related = sorted({index for fact in facts for index in fact.arguments})
    if not related:
        return Wording(text)
    renumbered = tuple(fact.renumbered({old: new for new, old in enumerate(related)}) for fact in facts)
    nouns = [sorted(mentions[index], key=lambda noun: noun.start) for index in related]
    if listed:
        links = [part for part in reading.parts if isinstance(part, Link)]
        return Wording(*_listing(text, nouns, links), renumbered)
    found = (
        Noun(text[own[0].start : own[0].end], tuple(noun.span for noun in own if not noun.is_pronoun))
        for own in nouns
    )
    return Wording(text, tuple(found), renumbered)


def parse_prompt(text: str, vocabulary: Vocabulary) -> Description:
    """What a Stable Diffusion prompt surely asks for, without its style tags, weights and setting."""
    require_short(text)
    if not vocabulary.open_nouns:
        return parse(prose.plain(text), vocabulary)
    description = _ProseReading(lexicon_of(vocabulary), text).read()
    things = [*description.objects, *(count.thing for count in description.counts)]
    if not things or any(thing.get(vocabulary.noun) is None for thing in things):
        raise InputError(f'Nothing that can be checked was found in the prompt "{quoted(text)}".')
    return description


def _nouns_in(parts: list[Part]) -> Iterator[NounPhrase]:
    for part in parts:
        if isinstance(part, NounPhrase):
            yield part
        elif isinstance(part, Link):  # "to the cat's left" holds its own noun
            yield from (noun for noun in part.targets if part.start < noun.start < noun.end < part.end)


def _steered(description: Description) -> list[Fact]:
    """Steering knows no places, but what is on the left is left of what is on the right."""
    facts = [fact for fact in description.facts if fact.predicate in STEERED]
    places = [fact for fact in description.facts if len(fact.arguments) == 1 and not fact.negated]
    for first, second in product(places, places):
        for side, opposite in _space().opposites:
            if (first.predicate, second.predicate) == (english.ENDS[side], english.ENDS[opposite]):
                facts.append(Fact(side, (first.subject, second.subject)))
    return list(dict.fromkeys(facts))


def _listing(text: str, nouns: list[list[NounPhrase]], links: list[Link]) -> tuple[str, tuple[Noun, ...]]:
    spans = [(noun.start, noun.end) for own in nouns for noun in own]
    taken = sorted(spans + [(link.start, link.end) for link in links])
    result = text[: taken[0][0]]
    listed = []
    for index, (first, *_) in enumerate(nouns):
        if index:
            result += " and " if index == len(nouns) - 1 else ", "
        start, end = (len(result) + place - first.start for place in first.span)
        listed.append(Noun(text[first.start : first.end], ((start, end),)))
        result += listed[-1].name
    known = lexicon_of(_space()).known - english.COLORS
    for (_, start), (end, _) in zip(taken, [*taken[1:], (len(text), 0)]):
        gap = text[start:end]
        said = [word for word in split(gap) if word.key not in known and not is_verb(word.key)]
        if said:
            result += gap if end == len(text) else gap[: said[-1].end]
    return result, tuple(listed)
