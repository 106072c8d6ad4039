"""Finds noun phrases and spatial relations in free text, with no list of nouns."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from wellposed.language.grammar import DETERMINERS
from wellposed.language.tokens import FUNCTION_WORDS
from wellposed.language.vocabulary import Vocabulary

# CLEVR's relations, in a world where a thing may be both above and left of another.
SPACE = replace(Vocabulary.load("clevr"), stacking=(), tallest_stack=None)
# In free text these mostly tell a setting or a time: "on the beach", "before dawn", "the front of a house".
_TOO_COMMON = "on|onto|upon|over|before|left|right|front|front of|left from|right from"
_MORE_ROLES = {
    "a": "one|two|three|four|five|six|seven|eight|nine|ten|several|many|a few|my|your|his|her|its|our|their",
    "the": "these|those",
    "it": "him|them",
    "that": "who",
    "not": "isn t|aren t|never",
    "is": "was|were|sit|lie|stand|rest|hangs|hang|floats|flies|hovers|hides|sleeps|grows|walks|runs|plays",
    "filler": "hanging|floating|flying|hovering|hiding|hidden|sleeping|growing|walking|running|playing|"
    "parked|seated|perched|set|slightly|far",
    "with": "with|showing|featuring|where",
    "of": "of",
    "aside": "in|on|at|by|near|next to|beside|between|among|inside|outside|into|onto|upon|over|from|for|to|"
    "against|along|across|around|through|during|before|after|without|like|as|toward|towards",
    "word": "object|thing|item|shape",
}
ROLES = FUNCTION_WORDS | {
    tuple(phrase.split()): role for role, text in _MORE_ROLES.items() for phrase in text.split("|")
}
RELATIONS = {
    phrase: list(SPACE.relations)[term.value]
    for phrase, term in SPACE.terms.items()
    if term.attribute is None and term.value < 6 and " ".join(phrase) not in _TOO_COMMON.split("|")
}
LONGEST = max(map(len, [*ROLES, *RELATIONS]))
FRAMES = """
photo photograph picture image painting drawing sketch illustration render rendering view shot portrait scene
frame canvas
""".split()
PIECE = re.compile(r"<[^<>\s]{1,99}>|[\w\u0300-\u036f]+|[,.;:!?()&|\n\r\N{IDEOGRAPHIC FULL STOP}]")
MARKS = {",": ",", ":": ",", "(": ",", ")": ",", "|": ",", "&": "and", "\n": "line", "\r": "line"}


class Word(NamedTuple):
    role: str  # "word", "relation", ".", or one of ROLES'
    key: tuple[str, ...]
    start: int
    end: int


@dataclass
class Chunk:
    """A noun phrase or a relation, with the roles of the joining words before it."""

    joiners: set[str]
    start: int
    end: int
    determiner: str | None = None
    words: list[Word] = field(default_factory=list)
    relation: str | None = None

    @property
    def keys(self) -> list[str]:
        return [word.key[0] for word in self.words]


def words(text: str) -> Iterator[Word]:
    """The longest known phrase wins. A part of a compound, as in "jack-in-the-box", is a plain word."""
    pieces = list(PIECE.finditer(text))
    keys = [unicodedata.normalize("NFKC", piece[0]).casefold() for piece in pieces]
    index = 0
    while index < len(pieces):
        for length in range(min(LONGEST, len(pieces) - index), 0, -1):
            key = tuple(keys[index : index + length])
            start, end = pieces[index].start(), pieces[index + length - 1].end()
            role = "relation" if key in RELATIONS else ROLES.get(key)
            if role and (length > 1 or "-" not in (text[start - 1 : start], text[end : end + 1])):
                break
        else:
            role = MARKS.get(key[0], "." if key[0] in ".;!?\N{IDEOGRAPHIC FULL STOP}" else "word")
        yield Word(role, key, start, end)
        index += length


def _continues(noun: Chunk, word: Word, joiners: set[str], waiting: bool) -> bool:
    """Whether the word belongs to the phrase. `waiting` says that the phrase is only an article so far."""
    if word.role != "word":  # "the two", "a stand"
        return waiting and len(word.key) == 1 and word.role in ("a", "is", "filler")
    return not joiners or (joiners == {"of"} and not {*noun.keys[-1:]} <= {*FRAMES})  # "a cup of tea"


def sentences(text: str) -> Iterator[list[Chunk]]:
    """Each sentence's chunks. A line that stops in mid-sentence runs on into the next."""
    chunks: list[Chunk] = []
    joiners: set[str] = set()
    for word, following in pairwise([*words(text), None]):
        assert word is not None
        last = chunks[-1] if chunks else None
        noun = last if last and last.relation is None and last.determiner != "it" else None
        waiting = noun is not None and not noun.words and noun.determiner in ("a", "the") and not joiners
        if word.role in (".", "line"):
            unfinished = waiting or joiners - {",", "and"} or (last and last.relation is not None)
            unfinished = unfinished or (following and following.role in ("line", "relation", "is"))
            if word.role == "." or not unfinished:
                yield chunks
                chunks, joiners = [], set()
        elif word.role == "relation":
            chunks.append(Chunk(joiners, word.start, word.end, relation=RELATIONS[word.key]))
            joiners = set()
        elif noun and _continues(noun, word, joiners, waiting):
            noun.words.append(word)
            noun.end, joiners = word.end, set()
        elif noun and word.key == ("one",) and not joiners:  # "the red one"
            noun.end = word.end
        elif word.role in ("word", "it", *DETERMINERS):
            plain = word.role == "word"
            if noun and len(noun.words) > 1 and not joiners:  # a verb, as in "a man wearing a hat"
                noun.words.pop()
                noun.end = noun.words[-1].end
            chunks.append(Chunk(joiners, word.start, word.end, None if plain else word.role, [word] * plain))
            joiners = set()
        elif word.role != "filler":
            joiners.add(word.role)
        elif word.key[-1] in ("of", "with"):  # "a photo of"
            joiners.add("with")
    yield chunks
