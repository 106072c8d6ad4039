"""Tells a relation between two things from the other uses that prompts have for the same small words."""

import re

from wellposed.language import english
from wellposed.language.inflection import head
from wellposed.language.open_words import GARMENTS
from wellposed.language.prompt_words import (
    ABSTRACT,
    BODY,
    EXPANSES,
    MEDIA,
    NAMES_LIKE_EXPANSES,
    SHAPELESS,
    SUPPORTS,
    TIMES,
)
from wellposed.language.syntax import Link, Noun, Part

RELATIONS = ("left", "right", "front", "behind", "above", "below", "on", "under", "near", "far", "between")
# These words are steered after one of their verbs: "sunset over the sea" and "by Monet" place nothing.
_VERBS = {
    "over": "fl[iy]|flew|hover|float|hang|hung|suspend|soar|jump|leap|glid|circl|tower|loom",
    "by": "sit|sat|seated|stand|stood|parked|sleep|asleep|lying|lies|rest|curled up|wait|kneel",
    "before": "stand|stood|kneel|knelt|bow|sit|sat|seated",
}
# With no verb, "over" and "by" are steered between two plain things: "a lamp over a table".
_PLAIN_THING = re.compile(r"\ban? +(?:[\w-]+ +){1,3}(?<!ed )(?<!ing )(?<!en )(?<!wn )(?<!all )$")
_PARTICIPLES = ("lit", "made", "built", "held", "hit", "caught", "shot", "art", "photo", "portrait")
_NEVER = (
    *("onto", "on to", "front of", "away from", "closer to", "nearer to", "nearer", "contains"),
    *("in the back of", "on the side of"),  # of a lorry, and of a tower
)
# After these, "on" tells what someone is busy with: "working on a laptop".
_BUSY = re.compile(
    r"\b(?:work|typ|talk|speak|chat|focus|concentrat|writ|chew|munch|feed|feast|snack|nibbl|gnaw|sip|knock|"
    r"spy|try|tri|put|cod|gam|brows|wait)(?:e|s|es|ed|ing|ting|ping)? +$"
)


def is_setting(name: str) -> bool:
    """Whether a noun tells of a place, a time or an idea, rather than of a thing to draw."""
    return name in EXPANSES or name in TIMES or name in ABSTRACT


def has_outline(noun: Noun) -> bool:
    """Whether a phrase names something with a place of its own, unlike "a fight" and the tag "long hair"."""
    name = _name(noun)
    if name in BODY:
        return noun.determiner == "a"
    return name not in TIMES and name not in ABSTRACT and name not in SHAPELESS


def is_support(name: str) -> bool:
    """Whether what is "on it" lies on top, and is not printed there."""
    return head(name) in SUPPORTS


def is_steerable(link: Link, following: Part, text: str) -> bool:
    """Whether a link, with the part that follows it in the text, says where one thing is from another."""
    if link.kind == "place":
        # Alone, "mountains in the background" are scenery, which should not be drawn into a box.
        is_scenery = link.name == english.ENDS["behind"] and not re.search(r"(?i)foreground|front", text)
        return link.name in english.SIDE_OF_PLACE and not is_scenery
    if link.name == english.AMID:
        return isinstance(following, Noun) and following.number == 2
    if link.name not in RELATIONS or link.kind in ("direction", "same") or link.text in _NEVER:
        return False
    if link.text in _VERBS and not _is_locating(link, following, text):
        return False
    if not isinstance(following, Noun) or not link.takes_object or following.is_pronoun:
        return link.text not in ("on", "upon") or isinstance(following, Noun)
    if not has_outline(following):
        return False
    if link.text in ("on", "upon"):
        if _BUSY.search(_before(link, text)):
            return False
        if following.determiner != "a" or following.is_plural:
            return is_support(_name(following))
        return not _is_expanse(following) and _name(following) not in MEDIA
    may_tell_setting = link.name in ("on", "under", "below") or link.text.endswith("the side of")
    return not (may_tell_setting and _is_expanse(following))


def _name(noun: Noun) -> str:
    return head(noun.values.get("noun", ""))


def _before(link: Link, text: str) -> str:
    return text[max(0, link.start - 60) : link.start].lower()


def _is_expanse(noun: Noun) -> bool:
    whole = " ".join(noun.values.get(attribute, "") for attribute in ("color", "noun"))
    return _name(noun) in EXPANSES and not whole.endswith(NAMES_LIKE_EXPANSES)


def _is_locating(link: Link, following: Part, text: str) -> bool:
    """Of "over", "by" and "before"."""
    if not isinstance(following, Noun) or following.determiner is None:
        return False
    before = _before(link, text)
    if re.search(rf"\b(?:{_VERBS[link.text]})\w{{0,4}} +(?:low +)?$", before):
        return True
    if link.text == "before" or following.determiner != "a" or not _PLAIN_THING.search(before):
        return False
    is_worn = _name(following) in GARMENTS
    return not is_worn and not _is_expanse(following) and before.split()[-1] not in _PARTICIPLES
