"""The language with open nouns, in a prompt that may say anything else. See docs/steering.md."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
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
from wellposed.language.refusals import quoted
from wellposed.language.steerable import RELATIONS, has_outline, is_steerable, is_support
from wellposed.language.syntax import Clause, Link, Part
from wellposed.language.syntax import Noun as NounPhrase
from wellposed.language.vocabulary import Vocabulary
from wellposed.language.wording import Noun, Span, Wording, open_vocabulary
from wellposed.language.words import split

# In a prompt these mostly tell a setting or a time: "on the beach", "before dawn".
_SETTING = ("on", "onto", "on to", "upon", "over", "before", "front of", "in", "by", "within", "into")
# "On a sofa" can be checked. On these, a thing only has its setting.
_GROUNDS = "background backdrop beach field street road hill mountain planet day night island".split()
_CLOSING = re.compile(r"(?:(?::[ ]?-?[\d.]{1,8}[ ]?)?[])])+")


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
        except InputError:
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

    def __init__(self, lexicon: Lexicon, text: str, scenery: Collection[str]) -> None:
        super().__init__(lexicon, text)
        self.scenery = scenery
        self.candidates: dict[int, tuple[Link, NounPhrase]] = {}  # by where they start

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

    def is_wanted(self, link: Link, following: Part) -> bool:
        if isinstance(following, NounPhrase) and head(following.values.get("noun", "")) in self.scenery:
            return False
        if not is_steerable(link, following, self.text):
            return False
        is_mutual = getattr(following, "determiner", None) == "each other"
        if isinstance(following, NounPhrase) and not is_mutual and prose.names_a_thing(link, following):
            self.candidates[link.start] = (link, following)
        return True

    def relate(self, subjects: list[int], link: Link, targets: list[int]) -> None:
        said = link.targets[0] if link.targets else NounPhrase()
        if link.name in ("between", english.AMID) and len(targets) == 1 and said.is_plural:
            targets = targets * 2
        if link.text == "on" and said.is_pronoun:  # "a suitcase with stickers on it"
            targets = [index for index in targets if is_support(self.things[index].get("noun") or "")]
        super().relate(subjects, link, targets)

    def mentions(self) -> dict[int, list[NounPhrase]]:
        """For each object that has a name, the phrases that mean it, in the text's order."""
        numbers = self.numbers()
        found: dict[int, list[NounPhrase]] = {}
        for noun in sorted(_nouns_in(self.parts), key=lambda noun: noun.start):
            if len(noun.objects) == 1 and noun.objects[0] in numbers:
                found.setdefault(numbers[noun.objects[0]], []).append(noun)
        return {
            index: nouns
            for index, nouns in found.items()
            if any(noun.values or noun.determiner == "another" for noun in nouns) and has_outline(nouns[0])
        }

    def unsure(self, steered: list[list[NounPhrase]]) -> tuple[str, ...]:
        """The phrases that look like relations, and whose object is none of the steered ones."""
        used = [noun for nouns in steered for noun in nouns]
        left = [(link, noun) for link, noun in self.candidates.values() if noun not in used]
        return tuple(dict.fromkeys(self.quote(link.start, noun.end) for link, noun in left))

    def quote(self, start: int, end: int) -> str:
        return " ".join(self.text[start:end].split())

    def noun(self, thing: Thing, mentions: list[NounPhrase]) -> Noun:
        first = mentions[0]
        spans = tuple(noun.span for noun in mentions if not noun.is_pronoun)
        name = self.quote(first.start, first.end)
        if not first.is_plural:
            return Noun(name, spans, thing)
        one = self.thing([*thing.values, *first.values.items()])
        return Noun(name, spans, one, None if first.is_vague else first.number)


def parse_free(text: str, listed: bool = False, scenery: Collection[str] = ()) -> Wording:
    """The relations to steer. A clause that is not understood is passed over, and never refused.

    `listed` rewords it for a model that knows no words of place: each noun once, and then the free text.
    Nothing is placed against the nouns in `scenery`.
    """
    require_short(text)
    reading = _SteeringReading(lexicon_of(open_vocabulary()), text, scenery)
    description = reading.read()
    mentions = reading.mentions()
    facts = [fact for fact in _steered(description) if mentions.keys() >= {*fact.arguments}]
    _require_possible(description, facts)
    related = sorted({index for fact in facts for index in fact.arguments})
    numbers = {old: new for new, old in enumerate(related)}
    nouns = {index: reading.noun(description.objects[index], own) for index, own in mentions.items()}
    steered = [mentions[index] for index in related]
    wording = Wording(
        text,
        tuple(nouns[index] for index in related),
        tuple(fact.renumbered(numbers) for fact in facts),
        reading.unsure(steered),
        tuple(noun.thing for index, noun in nouns.items() if index not in numbers),
    )
    if listed and related:
        return _listed(wording, steered, [part for part in reading.parts if isinstance(part, Link)])
    return wording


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
    """A place alone is mostly a setting, but what is on the left is left of what is on the right."""
    facts = [fact for fact in description.facts if fact.predicate in RELATIONS]
    places = [fact for fact in description.facts if len(fact.arguments) == 1 and not fact.negated]
    for first, second in product(places, places):
        for side, opposite in open_vocabulary().opposites:
            if (first.predicate, second.predicate) == (english.ENDS[side], english.ENDS[opposite]):
                facts.append(Fact(side, (first.subject, second.subject)))
    # "Flowers in the foreground and flowers in the background" are one noun to the model.
    return [fact for fact in dict.fromkeys(facts) if fact.subject not in fact.arguments[1:]]


def _require_possible(description: Description, facts: list[Fact]) -> None:
    """Of the facts that are steered. The rest of a prompt is the model's to make sense of."""
    said = dict(zip(description.facts, description.sentences))
    distinct = [fact for fact in facts if len({*fact.arguments}) == len(fact.arguments)]
    vocabulary = open_vocabulary()
    sentences = tuple(said.get(fact) or vocabulary.sentence(description, fact) for fact in distinct)
    require_possible(Description(description.objects, tuple(distinct), (), sentences), vocabulary)


def _with_brackets(text: str, noun: NounPhrase) -> Span:
    """The phrase with its weight, as in "(a cat:1.2)"."""
    closing = _CLOSING.match(text, noun.end)
    return len(text[: noun.start].rstrip("([")), closing.end() if closing else noun.end


def _listed(wording: Wording, mentions: list[list[NounPhrase]], links: list[Link]) -> Wording:
    text = wording.text
    spans = [_with_brackets(text, noun) for own in mentions for noun in own]
    taken = sorted(spans + [(link.start, link.end) for link in links])
    result = text[: taken[0][0]]
    listed = []
    for index, (noun, (first, *_)) in enumerate(zip(wording.nouns, mentions)):
        if index:
            result += " and " if index == len(mentions) - 1 else ", "
        opening, closing = _with_brackets(text, first)
        start, end = (len(result) + place - opening for place in first.span)
        listed.append(replace(noun, spans=((start, end),)))
        result += text[opening:closing]
    known = lexicon_of(open_vocabulary()).known - english.COLORS
    for (_, start), (end, _) in zip(taken, [*taken[1:], (len(text), 0)]):
        gap = text[start:end]
        said = [word for word in split(gap) if word.key not in known and not is_verb(word.key)]
        if said:
            result += gap if end == len(text) else gap[: said[-1].end]
    return replace(wording, text=result, nouns=tuple(listed))
