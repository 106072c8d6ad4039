"""Cuts a text into words and marks, each with its place in the text."""

import re
import unicodedata
from dataclasses import dataclass

LINE = "\n"
_PIECE = re.compile(
    r"""
      (?P<plain>[a-z]+(?=[ .,]|\Z))                    # most words, which need no more thought
    | (?P<numbering>^[ \t]{0,8}\d{1,3}[.)][ \t])
    | <[^<>\s]{1,99}>                                   # the name of a rule
    | \d{1,9}\.\d+
    | \d(?=(?:girl|boy)s?\b)                            # the tag "1girl" is two words
    | [wW]/(?:[oO]\b)? | [bB]/[wW]\b | [-=]>
    | (?:Mrs?|Ms|Dr|St|Mt|Jr)\.(?=[ ]?[A-Z])
    | (?:[^\W_]|[\u0300-\u036f])+(?:['\u2019](?i:s|t|d|m|re|ve|ll)\b)?
    | (?P<dash>(?<=[ ])--?(?=[ ])|[\u2013\u2014])
    | \r\n | [\S\r\n]
    """,
    re.MULTILINE | re.VERBOSE,
)
_MARKS = {
    **dict.fromkeys([".", "...", ";", "!", "?", "\N{IDEOGRAPHIC FULL STOP}"], "."),
    **dict.fromkeys(",|\N{IDEOGRAPHIC COMMA}", ","),
    **dict.fromkeys(["\r\n", "\r", "\n"], LINE),
    **dict.fromkeys("&+", "and"),
    **dict.fromkeys("([", "("),
    **dict.fromkeys(")]", ")"),
    ":": ":",
    "/": "or",
    **dict.fromkeys(["->", "=>", "\N{RIGHTWARDS ARROW}"], "to"),
}
_SHORT_FORMS = {
    "w/": ("with",),
    "w/o": ("without",),
    **dict.fromkeys(["b/w", "btwn", "btw"], ("between",)),
    "wanna": ("want", "to"),
    "gimme": ("give", "me"),
    **{f"{verb}nt": (verb, "not") for verb in ("is", "are", "does", "do", "should")},
    **dict.fromkeys(["can't", "cannot", "won't"], ("must", "not")),
}


@dataclass(slots=True)
class Word:
    key: str  # in lower case
    start: int
    end: int


def split(text: str) -> list[Word]:
    """Hyphens, quotes and the like only separate words. Other symbols are words of their own."""
    found = []
    for piece in _PIECE.finditer(text):
        start, end = piece.span()
        key = piece[0]
        if piece.lastgroup == "plain" and key not in _SHORT_FORMS:
            found.append(Word(key, start, end))
            continue
        key = key.casefold()
        if not key.isascii():
            key = unicodedata.normalize("NFKC", key).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        if key in _SHORT_FORMS:
            found += [Word(part, start, end) for part in _SHORT_FORMS[key]]
        elif key.isalnum():
            found.append(Word(key, start, end))
        elif key in _MARKS:
            found.append(Word(_MARKS[key], start, end))
        elif piece["dash"]:
            found.append(Word(",", start, end))
        elif key.endswith("n't"):
            found += [Word(key[:-3], start, end - 3), Word("not", end - 3, end)]
        elif "'" in key[1:] and key[0] != "<":
            stem, _, ending = key.partition("'")
            cut = end - len(ending) - 1
            found += [Word(stem, start, cut), Word(f"'{ending}", cut, end)]
        elif not piece["numbering"] and not _is_decoration(key):
            found.append(Word(key, start, end))
    return found


def _is_decoration(key: str) -> bool:
    return len(key) == 1 and (key == "`" or unicodedata.category(key)[0] in "PC")


def words(text: str) -> list[str]:
    return [word.key for word in split(text)]
