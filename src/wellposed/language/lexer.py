"""Turns a text into sentences of tokens. The longest phrase wins, and between equals the vocabulary's."""

from dataclasses import dataclass
from typing import Any

from wellposed.language import english
from wellposed.language.lexicon import Entry, Lexicon, Phrase
from wellposed.language.words import LINE, Word, split

_PICTURES = frozenset(english.PICTURES.split("|"))
_PICKING = frozenset("left right front back top bottom middle center centre rear".split())
_NAMING = ("value", "values", "object", "objects", "ones")
# A line that ends in one of these runs on into the next.
_UNFINISHED = ("relation", "converse", "a", "the", "is", "are", "not", "that", "of", "with", "pose")
_WORD = Entry("word")


@dataclass(slots=True)
class Token:
    role: str  # "word" if no list has it
    meaning: Any
    text: str  # in lower case
    start: int
    end: int


END = Token("end", None, "", 0, 0)


def sentences(text: str, lexicon: Lexicon) -> list[list[Token]]:
    tokens = _tokens(text, lexicon)
    found: list[list[Token]] = [[]]
    is_list = False  # after a line that ends in a colon, each line is an item
    for index, token in enumerate(tokens):
        sentence = found[-1]
        if token.role not in (".", LINE):
            sentence.append(token)
        elif not sentence:
            continue
        elif token.role == LINE and (is_list or sentence[-1].role == ":"):
            is_list = True
            token.role = ","
            sentence.append(token)
        elif token.role == "." or not _runs_on(sentence[-1], tokens[index + 1 : index + 7]):
            is_list = False
            found.append([])
    return [sentence for sentence in found if sentence]


def _runs_on(last: Token, following: list[Token]) -> bool:
    """Whether a line break falls in mid-sentence."""
    if last.role in _UNFINISHED:
        return True
    roles = [token.role for token in following]
    if roles[:1] == [LINE]:
        return True  # the last break of several decides
    line = roles[: roles.index(LINE)] if LINE in roles else roles
    has_subject = line.count("a") + line.count("the") + line.count("it") > 1
    return line[:1] in (["relation"], ["is"]) and not has_subject


def _tokens(text: str, lexicon: Lexicon) -> list[Token]:
    words = split(text)
    keys = tuple([word.key for word in words])
    open_nouns = lexicon.vocabulary.open_nouns
    tokens = []
    index = 0
    while index < len(keys):
        length, entry = _longest(keys, index, lexicon)
        if open_nouns and length == 1:
            length, entry = _compound(text, words, index, entry)
        first = words[index]
        token = Token(entry.role, entry.meaning, first.key, first.start, first.end)
        if length > 1:
            separator = "-" if entry is _WORD else " "
            token.text = separator.join(keys[index : index + length])
            token.end = words[index + length - 1].end
        tokens.append(token)
        index += length
    return tokens


def _longest(keys: tuple[str, ...], index: int, lexicon: Lexicon) -> tuple[int, Entry]:
    key = keys[index]
    phrase: Phrase = (key,)
    found = lexicon.entries.get(phrase)
    length = 1
    while phrase in lexicon.beginnings and index + len(phrase) < len(keys):
        end = index + len(phrase) + 1
        phrase = keys[index:end]
        entry = lexicon.entries.get(phrase)
        if entry and not _takes_too_much(keys, end, entry, lexicon):
            found = entry
            length = len(phrase)
    if found:
        return length, found
    if key.isascii() and key.isdigit() and len(key) < 4:
        return 1, Entry("number", int(key))
    return 1, _WORD


def _takes_too_much(keys: tuple[str, ...], end: int, entry: Entry, lexicon: Lexicon) -> bool:
    """Whether the last word of a phrase belongs with the words after it."""
    last = keys[end - 1]
    if last == "of":  # "on the left of the picture"
        is_picture = keys[end : end + 1] in (("the",), ("this",)) and _PICTURES & {*keys[end + 1 : end + 2]}
        return bool(is_picture) and not _names_thing(keys, end + 2, lexicon)
    if last in _PICKING and entry.role in ("place", "corner", "side", "its side", "owned side", "order"):
        return keys[end - 2] not in ("to", "on", "in") and _names_thing(
            keys, end, lexicon
        )  # "on the left cube"
    if last == "to":  # "next to the left cube" keeps its "to", and "left to the right of" does not
        return (
            entry.meaning in ("left", "right")
            and keys[end : end + 1] == ("the",)
            and (bool(_PICKING & {*keys[end + 1 : end + 2]}))
        )
    return entry.role == "filler" and last in _PICTURES and _names_thing(keys, end, lexicon)


def _names_thing(keys: tuple[str, ...], index: int, lexicon: Lexicon) -> bool:
    if index >= len(keys):
        return False
    entry = lexicon.entries.get(keys[index : index + 1], _WORD)
    return entry.role in _NAMING or keys[index] == "one" or (entry is _WORD and lexicon.vocabulary.open_nouns)


def _compound(text: str, words: list[Word], index: int, entry: Entry) -> tuple[int, Entry]:
    """With open nouns, the parts of "jack-in-the-box" and "red-haired" are one word."""
    end = index + 1
    while end < len(words) and text[words[end - 1].end : words[end].start] == "-":
        end += 1
    is_color = entry.role == "value" and words[end - 1].key in ("colored", "coloured")
    if end == index + 1 or is_color or entry.role == "non":
        return 1, entry
    return end - index, _WORD
