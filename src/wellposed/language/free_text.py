"""The language with open noun phrases, in a prompt that may say anything else. See docs/steering.md."""

from dataclasses import dataclass
from itertools import dropwhile

from wellposed.language import chunks
from wellposed.language.chunks import FRAMES, SPACE, Chunk
from wellposed.language.consistency import require_possible
from wellposed.language.description import UNSAID, Attributes, Fact, Thing
from wellposed.language.grammar import Phrase, Reading
from wellposed.language.parser import require_short

Span = tuple[int, int]
JOINERS = {"and", ",", "not", "is", "that"}


@dataclass(frozen=True)
class Noun:
    name: str  # as it was first written
    spans: tuple[Span, ...]  # of its words, at each mention


@dataclass(frozen=True)
class Wording:
    text: str
    nouns: tuple[Noun, ...] = ()  # those that stand in a relation
    facts: tuple[Fact, ...] = ()  # over `nouns` and SPACE's relations


def parse_free(text: str, listed: bool = False) -> Wording:
    """A text with no relation comes back as it is, with no nouns.

    `listed` rewords it for a model that knows no words of place: each noun once, and then the free text.
    """
    require_short(text)
    sentences = [kept for sentence in chunks.sentences(text) if (kept := _participants(sentence))]
    sentences = list(dropwhile(lambda kept: kept[0].determiner == "it", sentences))  # "it is dark under ..."
    if all(chunk.relation is None for sentence in sentences for chunk in sentence):
        return Wording(text)
    # Each word is an attribute that an object has or lacks, so that "the cat" can mean "a black cat".
    keys = [*dict.fromkeys(key for sentence in sentences for chunk in sentence for key in chunk.keys)]
    numbers = {key: number for number, key in enumerate(keys)}

    names = {frozenset(c.keys): text[c.start : c.end] for sentence in sentences[::-1] for c in sentence[::-1]}

    def name(said: Attributes) -> str:
        return f'"{names[frozenset(key for key, value in zip(keys, said) if value != UNSAID)]}"'

    reading, mentions = Reading(len(keys), name), dict[int | None, list[Chunk]]()
    for sentence in sentences:
        phrases = [
            Phrase(c.joiners, c.determiner, {numbers[key]: 0 for key in c.keys}, relation=c.relation)
            for c in sentence
        ]
        reading.add(" ".join(text[sentence[0].start : sentence[-1].end].split()), phrases)
        for chunk, phrase in zip(sentence, phrases):
            mentions.setdefault(phrase.referent, []).append(chunk)
    description = reading.description(lambda said: Thing(((SPACE.noun, str(said)),)))
    require_possible(description, SPACE)
    related = [index for index in range(len(description.objects)) if index not in description.unrelated]
    if not related or any(index not in mentions for index in related):
        return Wording(text)
    facts = tuple(
        fact.renumbered({old: new for new, old in enumerate(related)}) for fact in description.facts
    )
    named = [mentions[index] for index in related]
    if listed:
        return Wording(*_listing(text, named, mentions[None]), facts)
    nouns = (
        Noun(text[said[0].start : said[0].end], tuple(_span(c) for c in said if c.determiner != "it"))
        for said in named
    )
    return Wording(text, tuple(nouns), facts)


def _span(chunk: Chunk) -> Span:
    return (chunk.words[0].start, chunk.words[-1].end) if chunk.words else (chunk.start, chunk.end)


def _is_thing(chunk: Chunk) -> bool:
    return chunk.relation is None and (bool(chunk.words) or chunk.determiner not in ("a", "the"))


def _participants(sentence: list[Chunk]) -> list[Chunk]:
    """The relations that have both their objects, and the noun phrases that are not setting or style."""
    relates = [False] * (len(sentence) + 1)
    for index in reversed(range(len(sentence) - 1)):
        chunk, following = sentence[index : index + 2]
        is_frame = following.determiner == "the" and following.keys in ([frame] for frame in FRAMES)
        relates[index] = (chunk.relation is not None and "aside" not in chunk.joiners) and bool(
            following.joiners & {"and", ","}
            if relates[index + 1]
            else _is_thing(following) and not following.joiners and not is_frame
        )
    if relates[0] and not relates[1] and sentence[2:] and sentence[2].determiner not in (None, "it"):
        relation, target, subject = sentence[:3]  # "behind the dog sits a cat"
        if _is_thing(subject) and subject.joiners <= {",", "is"}:
            subject.joiners = set()
            return _participants([subject, relation, target, *sentence[3:]])
    kept: list[Chunk] = []
    bare: list[Chunk] = []  # the latest phrases with no article, which count only as subjects
    digressing = False  # since an object, the text has turned to something else
    for index, chunk in enumerate(sentence):
        joiners, after_relation = chunk.joiners, bool(kept) and kept[-1].relation is not None
        if relates[index] and (kept or bare):
            kept += [*bare, chunk]
        elif chunk.relation is None and after_relation:
            kept.append(chunk)
        else:
            is_aside = "aside" in joiners or (index > 0 and not joiners & {"and", ",", "with", "of"})
            starts_clause = relates[index + 1] and not sentence[index + 1].joiners & {"and", ",", "that"}
            begun = any(other.relation is not None for other in kept)
            if begun and (is_aside or joiners & {"with", "of"} or chunk.determiner is None):
                digressing = True
            if starts_clause and not kept and not bare and chunk.determiner and "aside" not in joiners:
                is_aside = False  # "in a garden a cat left of a dog"
            if not _is_thing(chunk) or is_aside or (digressing and not starts_clause):
                continue
            if begun and "of" in joiners:
                continue
            chunk.joiners = {"and"} & joiners or {","}
            earlier = bare if "and" in joiners and not begun else []
            bare = [*earlier, chunk] if chunk.determiner is None else []
            kept += [] if bare else [*earlier, chunk]
            continue
        chunk.joiners, bare, digressing = joiners & JOINERS, [], False
    return kept if any(chunk.relation is not None for chunk in kept) else [c for c in kept if c.words]


def _listing(text: str, named: list[list[Chunk]], relations: list[Chunk]) -> tuple[str, tuple[Noun, ...]]:
    taken = sorted((chunk.start, chunk.end) for said in (*named, relations) for chunk in said)
    result, nouns = text[: taken[0][0]], []
    for index, (first, *_) in enumerate(named):
        result += "" if not index else " and " if index == len(named) - 1 else ", "
        start, end = (len(result) + place - first.start for place in _span(first))
        nouns.append(Noun(text[first.start : first.end], ((start, end),)))
        result += nouns[-1].name
    for (_, start), (end, _) in zip(taken, [*taken[1:], (len(text), 0)]):
        gap = text[start:end]
        if said := [word for word in chunks.words(gap) if word.role == "word"]:
            result += gap if end == len(text) else gap[: said[-1].end]
    return result, tuple(nouns)
