"""Finds the clauses in a prompt that also says other things: style tags, weights, setting and actions."""

import re
from collections.abc import Callable, Iterator

from wellposed.language import english
from wellposed.language.grammar import COPULAS
from wellposed.language.inflection import head
from wellposed.language.lexer import END, Token
from wellposed.language.open_words import GARMENTS
from wellposed.language.phrases import parts_of
from wellposed.language.prompt_words import ART_FORMS, BEINGS, BODY, EXPANSES, PLACES
from wellposed.language.syntax import Link, Noun, Part
from wellposed.language.vocabulary import Vocabulary

type LinkFilter = Callable[[Link, Part], bool]
"""Whether a link, with the part after it, is of use."""

# AUTOMATIC1111's weights, their brackets and its tags, such as <lora:name:0.7>; "close-up"; "--ar 16:9".
_DECORATION = re.compile(
    r"\b(?:[Aa] )?[Cc]lose[- ]?up\b(?: of\b)?|"
    r"<[^<>:]{1,30}:[^<>]{0,200}>|:[ ]?-?[\d.]{1,8}[ ]?(?=[)\]])|[\\()\[\]{}]|"
    r"(?<!\S)--[a-z]{1,12}\b(?: [\d.:]{1,9})?"
)
# Words of manner and distance before a relation: "napping peacefully under", "a few feet in front of".
_ADVERB = r"[a-z]{2,20}(?:[dkmtw]|ful|ous|ing|al|[cfgrtv]e|[dprsz]i)ly|high"
_DISTANCE = r"(?:a few|several|two|three|\d{1,3}) (?:feet|inches|steps|meters|metres|yards)"
_PREPOSITION = "on|under|underneath|beneath|below|above|over|atop|behind|beside|by|near|next|between|in front"
_MANNER = re.compile(rf"\b(?:(?:{_ADVERB}|{_DISTANCE}) ){{1,3}}(?=(?:{_PREPOSITION}|to the)\b)")
# What is on a turtle's back is on the turtle.
_BACK = re.compile(r"(\bon (?:an?|the) [\w -]{1,30})(['\u2019]s back)\b")
# Its separators and its changing words, as in [cat:dog:0.5]; and lettering, as in 'a sign that says "..."'.
_BREAKS = re.compile(
    r"\b(?:BREAK|AND)\b|\[[^\[\]:|]{0,60}[:|][^\[\]:|]{0,60}[a-z][^\[\]]{0,60}\]"
    r'|(?<=[a-z] )["\u201c][^"\u201d]{1,200}["\u201d]'
)
_PICTURES = frozenset([*english.PICTURES.split("|"), *english.ARTWORKS])
# After a relation, these tell a state or a viewpoint, and not a thing: "under the influence".
_NOT_THINGS = _PICTURES | frozenset(
    """
    construction attack pressure control threat siege repair renovation stress cover way arrest lighting
    sunlight moonlight daylight starlight candlelight spotlight microscope influence spell weather
    camera viewer lens schedule average level angle perspective focus detail style
    """.split()
)
# A thing stays with what it wears, uses or sits at, so a relation after these still holds of it.
_ACCOMPANYING = frozenset(
    """
    wearing wears holding holds carrying carries riding rides dressed at of with has having reading reads
    drinking drinks sipping eating eats cooking playing plays smoking writing using hugging petting walking
    pushing pulling driving enjoying casting wielding throwing swinging pouring serving making filled
    covered decorated
    """.split()
)
_GAZING = ("look", "peek", "peer", "star", "gaz", "glanc", "reach", "point", "search", "want", "try", "tri")
_STAYING = ("work", "stud", "writ", "read", "eat", "din", "sleep", "wait", "rest", "graz", "play", "walk")
_POSTURE = re.compile(r"\b(?:sitting|seated|standing|kneeling|lying|parked|resting)\b")
_JOINERS = frozenset([",", "and", ":", "that", "not", "neither", "nor", "or", "there", *COPULAS])
_OWNING = ("with", "has", "without")
_BREAK = Token(".", None, "", 0, 0)


def plain(text: str) -> str:
    """The text with spaces in place of the prompt's syntax, so that every word keeps its place."""
    text = _BREAKS.sub(lambda found: ".".ljust(len(found[0])), text)
    text = _BACK.sub(lambda found: found[1].ljust(len(found[0])), text)
    for pattern in (_DECORATION, _MANNER):
        text = pattern.sub(lambda found: " " * len(found[0]), text)
    return text


def runs(
    tokens: list[Token], text: str, vocabulary: Vocabulary, is_wanted: LinkFilter
) -> Iterator[list[Part]]:
    """Stretches of a sentence for the grammar, without the asides and tags that lie among them."""
    parts = _without_asides(parts_of(tokens, vocabulary, is_lenient=True), text, is_wanted)
    for run in _split(parts, text):
        if any(isinstance(part, Link) or (isinstance(part, Noun) and not _is_tag(part)) for part in run):
            yield run


def is_picture(name: str) -> bool:
    return name in _PICTURES


def _is_tag(part: Part) -> bool:
    """A noun with no article may be a style ("oil painting") as well as a thing."""
    return isinstance(part, Noun) and part.determiner is None and part.number is None


def _name(part: Part) -> str:
    return head(next(iter(part.values.values()), "")) if isinstance(part, Noun) else ""


def _split(parts: list[Part], text: str) -> Iterator[list[Part]]:
    run: list[Part] = []
    is_related = False  # whether the run has had a link, after which a bare noun begins something else
    for index, part in enumerate(parts):
        before = run[-1] if run else END
        after = [*parts[index + 1 : index + 3], END, END]
        is_denial = isinstance(part, Noun) and part.determiner == "no" and not part.is_plural
        is_alone = before.role in (",", "end", ":") and after[0].role in (",", "end", ":", ".")
        # The first tag of "cat, sitting under a table" is the subject after all.
        is_subject = index == 0 and after[1].role == "link" and "ing " in text[part.end : after[1].start]
        if (_is_tag(part) or is_denial) and is_alone and not is_subject:
            continue
        if part is _BREAK or (_is_tag(part) and _begins_run(run, is_related, after[0])):
            yield run
            run = []
            is_related = False
        is_stray = part is _BREAK or (not run and part.role in (",", "and"))
        if not is_stray and (part.role != "," or before.role != ","):
            run.append(part)
        is_related = is_related or part.role == "link"
    yield run


def _begins_run(run: list[Part], is_related: bool, following: Part) -> bool:
    """Whether a bare noun here has nothing to do with what came before."""
    roles = [part.role for part in run[-3:]]
    if roles[-1:] == [","]:
        return roles[-2:-1] != ["link"] or len(run) > 2
    is_target = roles == ["link", "noun", "and"] and _is_tag(run[-2])  # "left of cats and dogs"
    is_awaited = roles[-1:] in (["link"], ["with"], ["has"], ["is"], ["are"]) or following.role == "link"
    return is_related and not is_target and not is_awaited


def _without_asides(parts: list[Part], text: str, is_wanted: LinkFilter) -> list[Part]:
    """Without what cannot be used, and the nouns that belong to it: "wearing a hat", "in a garden"."""
    padded = [*parts, END, END, END]
    kept: list[Part] = []
    index = 0
    while index < len(parts):
        part = parts[index]
        if padded[index + 1].role == "of" and _is_framing(part, padded[index + 2], kept):
            index += 2
        elif resumed := _after_borne(padded, index, kept, text):
            index = resumed
        elif _name(part) in _PICTURES and padded[index + 1].role in ("action", "from", "with"):
            index += 1  # "a photo taken from behind"
        elif part.role == "without" and _is_related(padded, index + 2):
            kept += [
                Token("and", None, "", part.start, part.end),
                Token("neither", None, "", part.start, part.end),
            ]
            index += 1
        elif _is_aside(padded, index, kept, is_wanted):
            index = _skip_aside(padded, index, kept)
        else:
            kept.append(part)
            index += 1
    return kept


def _is_aside(parts: list[Part], index: int, kept: list[Part], is_wanted: LinkFilter) -> bool:
    part = parts[index]
    following = parts[index + 1]
    if isinstance(part, Link):
        return not is_wanted(part, following) or _is_idiom(part, following, kept)
    if part.role in _OWNING:
        return following.role != "noun" or not _is_related(parts, index + 2)
    return part.role not in (*_JOINERS, "noun", "quality")


def _is_framing(part: Part, content: Part, kept: list[Part]) -> bool:
    """Before "of". An opening tag is a kind of picture whatever its word, as in "isometric render of a"."""
    is_opening = not kept and _is_tag(part) and getattr(content, "determiner", None) == "a"
    return is_opening or _name(part) in _PICTURES or _name(part) in ART_FORMS


def _after_borne(parts: list[Part], index: int, kept: list[Part], text: str) -> int | None:
    """Where the owner's own relation begins, if this is the "with" of "a man with a hat under a tree"."""
    if parts[index].role not in ("with", "without") or parts[index + 1].role != "noun" or not kept:
        return None
    end = index + 2
    while parts[end].role in ("and", ",") and parts[end + 1].role == "noun" and end < index + 8:
        end += 2
    last, link, target = parts[end - 1 : end + 2]
    if not isinstance(link, Link) or not link.takes_object or link.targets:
        return None
    if not isinstance(target, Noun) or target.is_pronoun or target.is_possessed:
        return None
    owner = _name(kept[-1]).lstrip("12")  # also the tag "1girl"
    is_posed = bool(_POSTURE.search(text, last.end, link.start)) and _name(last) not in BEINGS
    is_place = owner in PLACES or owner in EXPANSES
    is_worn = _name(last) in BODY or _name(last) in GARMENTS
    return end if owner in BEINGS or is_worn or (is_posed and not is_place) else None


def _is_related(parts: list[Part], index: int) -> bool:
    while parts[index].role in ("that", "not", "action", *COPULAS):
        index += 1
    return parts[index].role == "link"


def _skip_aside(parts: list[Part], index: int, kept: list[Part]) -> int:
    """Returns where the aside ends. Where it leaves unclear what comes next is about, the run ends."""
    first = parts[index]
    word = first.text if isinstance(first, Token | Link) else ""
    end = _end_of_aside(parts, index)
    has_object = end > index + 1
    is_aimed = getattr(parts[end], "text", "") == "at" and not word.startswith(_STAYING)
    if first.role == "action" and not has_object and not word.startswith(_GAZING) and not is_aimed:
        return end  # "sleeping under a tree" goes on as "under a tree"
    while kept and kept[-1].role in ("not", "that", "neither", *COPULAS):
        kept.pop()
    is_accompanying = isinstance(first, Link) or word.partition(" ")[0] in _ACCOMPANYING
    if parts[end].role == "noun" or not is_accompanying:
        kept.append(_BREAK)
    return end


def _end_of_aside(parts: list[Part], index: int) -> int:
    first = parts[index]
    end = index + 1
    if (isinstance(first, Link) and not first.takes_object) or first.role in ("verb", "where"):
        return end
    if first.role in ("from", "to", "of") and parts[end].role == "link":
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


def names_a_thing(link: Link, following: Noun) -> bool:
    """Whether the noun after a link is its object, and something with a place in the picture."""
    if not link.takes_object or link.text in ("left", "right"):  # "a man left a bag"
        return False
    if following.is_possessed and _name(following) in BODY:
        return False
    if following.number not in (None, 1) and not following.is_plural:
        return False  # "children under 5"
    return _name(following) not in _NOT_THINGS or following.determiner not in ("the", None)


def _is_idiom(link: Link, following: Part, kept: list[Part]) -> bool:
    if not link.takes_object or link.name in ("between", english.BOTH_SIDES):
        return False
    if following.role in ("and", "or", "nor", "neither"):
        return False
    if not isinstance(following, Noun):  # only "with a cat underneath" says under what
        return link.text in ("left", "right") or not any(part.role in _OWNING for part in kept[-8:])
    if not names_a_thing(link, following):
        return True
    subject = next((part for part in reversed(kept[-4:]) if isinstance(part, Noun)), END)
    is_state = _is_tag(following) and not following.is_plural and not _is_tag(subject)
    return is_state and link.name == "under"  # "a submarine under water"
