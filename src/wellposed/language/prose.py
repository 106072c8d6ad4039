"""Finds the clauses in a prompt that also says other things: style tags, weights, setting and actions."""

import re
from collections.abc import Callable, Iterator

from wellposed.language import english
from wellposed.language.grammar import COPULAS
from wellposed.language.lexer import END, Token
from wellposed.language.phrases import parts_of
from wellposed.language.syntax import Link, Noun, Order, Part
from wellposed.language.vocabulary import Vocabulary

# AUTOMATIC1111's syntax: weights, their brackets, tags such as <lora:name:0.7>, and the digit of "1girl".
_SYNTAX = re.compile(r"<[^<>:]{1,30}:[^<>]{0,200}>|:[ ]?-?[\d.]{1,8}[ ]?(?=[)\]])|[\\()\[\]{}]")
_BREAK = re.compile(r"\bBREAK\b")
_COUNTED_TAG = re.compile(r"\d(girl|boy|other)s?$")
# After a relation, these tell a state or a viewpoint, and not a thing: "under construction".
_NOT_THINGS = frozenset(
    """
    construction attack pressure control threat siege repair renovation stress cover water glass way arrest
    light lighting sunlight moonlight daylight starlight candlelight spotlight microscope influence spell
    camera viewer lens scenes scene bar schedule average zero level angle perspective focus detail style
    """.split()
) | {*english.PICTURES.split("|")}
_JOINERS = frozenset([",", "and", ":", "that", "not", "neither", "nor", "or", "there", *COPULAS])
_OWNING = ("with", "has", "without")


def plain(text: str) -> str:
    """The text with spaces in place of the prompt's syntax, so that every word keeps its place."""
    text = _SYNTAX.sub(lambda found: " " * len(found[0]), text)
    return _BREAK.sub(".    ", text)


def is_tag(part: Part, text: str) -> bool:
    """A noun with no article may be a style ("oil painting") as well as a thing."""
    if not isinstance(part, Noun) or part.determiner or part.number or part.members:
        return False
    return not _COUNTED_TAG.match(text[part.start : part.end])


def runs(
    tokens: list[Token], text: str, vocabulary: Vocabulary, is_wanted: Callable[[Link], bool]
) -> Iterator[list[Part]]:
    """Stretches of a sentence for the grammar, without the asides and tags that lie among them."""
    run: list[Part] = []
    kept = _without_asides(parts_of(tokens, vocabulary, is_lenient=True), text, is_wanted)
    is_related = False  # whether the run has had a link, after which a bare noun begins something else
    for index, part in enumerate(kept):
        before = run[-1] if run else END
        following = kept[index + 1] if index + 1 < len(kept) else END
        if is_tag(part, text) and before.role != "link":
            stands_alone = before.role in (",", "end", ":") and following.role in (",", "end", ":")
            if stands_alone and not _is_subject(kept, index, text):
                continue
            is_target = (
                before.role == "and" and len(run) > 2 and is_tag(run[-2], text) and run[-3].role == "link"
            )
            if before.role == "," or (is_related and not is_target and before.role not in _OWNING):
                yield run
                run = []
                is_related = False
        if part.role != "," or before.role not in (",", "end"):
            run.append(part)
        is_related = is_related or part.role == "link"
    yield run


def _is_subject(parts: list[Part], index: int, text: str) -> bool:
    """Whether a lone tag is the subject after all, as in "cat, sitting under a table"."""
    roles = [part.role for part in parts[index + 1 : index + 3]]
    following = parts[index + 2] if len(roles) == 2 else END
    return index == 0 and isinstance(following, Link) and "ing " in text[parts[index].end : following.start]


def _without_asides(parts: list[Part], text: str, is_wanted: Callable[[Link], bool]) -> list[Part]:
    """Without what cannot be used, and the nouns that belong to it: "wearing a hat", "in a garden"."""
    padded = [*parts, END, END, END]
    kept: list[Part] = []
    index = 0
    while index < len(parts):
        part = parts[index]
        following = padded[index + 1]
        if isinstance(part, Link):
            is_aside = not is_wanted(part) or _is_idiom(part, following, kept, text)
        elif part.role in _OWNING:
            is_aside = (
                part.role == "without" or following.role != "noun" or not _is_related(padded, index + 2)
            )
        else:
            is_aside = not isinstance(part, Noun | Order) and part.role not in (*_JOINERS, "quality")
        if not is_aside:
            kept.append(part)
            index += 1
            continue
        end = _end_of_aside(padded, index)
        if part.role == "without" and _is_related(padded, end):
            kept.append(Token("and", None, "and", part.start, part.end))
            kept.append(Token("neither", None, "neither", part.start, part.end))
            end = index + 1
        elif end > index + 1 or not isinstance(padded[end], Link):
            while kept and kept[-1].role in ("not", "that", "neither", *COPULAS):
                kept.pop()
            if padded[end].role == "noun" and kept:
                kept.append(Token(",", None, ",", part.start, part.end))
        index = end
    return kept


def _is_related(parts: list[Part], index: int) -> bool:
    while parts[index].role in ("that", "not", "action", *COPULAS):
        index += 1
    return parts[index].role == "link"


def _end_of_aside(parts: list[Part], index: int) -> int:
    first = parts[index]
    end = index + 1
    if isinstance(first, Link) and not first.takes_object:
        return end
    if isinstance(first, Token) and first.role in ("verb", "where"):
        return end
    if isinstance(first, Token) and first.role in ("from", "to", "of") and parts[end].role == "link":
        end += 1  # "seen from above"
    if parts[end].role not in ("noun", "quality"):
        return end
    end += 1
    while parts[end].role == "and" and parts[end + 1].role == "noun":
        is_pair = isinstance(first, Link) and first.name == "between" and end == index + 2
        if _is_related(parts, end + 2) and not is_pair:
            break
        end += 2
    return end


def _is_idiom(link: Link, following: Part, kept: list[Part], text: str) -> bool:
    if not link.takes_object or link.name in ("between", english.BOTH_SIDES):
        return False
    if link.text in ("left", "right"):  # "a man left a bag"
        return following.role not in ("nor", "or", "and")
    if not isinstance(following, Noun):
        return following.role not in ("and", "or", "nor", ",", "end", "line", "neither") or (
            following.role in (",", "end") and not any(part.role in _OWNING for part in kept[-3:])
        )
    name = next(iter(following.values.values()), "").rpartition(" ")[2]
    is_bare = is_tag(following, text) and not following.is_plural
    if name in _NOT_THINGS and (following.determiner == "the" or is_tag(following, text)):
        return name not in ("water", "glass", "bar", "light") or following.determiner is None
    subject = next((part for part in reversed(kept[-4:]) if isinstance(part, Noun)), END)
    return (
        is_bare and link.name not in ("left", "right") and not is_tag(subject, text) and link.name == "under"
    )
