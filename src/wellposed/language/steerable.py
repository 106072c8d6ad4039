"""Tells a relation between two things from the other uses that prompts have for the same small words."""

import re

from wellposed.language import english
from wellposed.language.inflection import head
from wellposed.language.syntax import Link, Noun, Part

RELATIONS = ("left", "right", "front", "behind", "above", "below", "on", "under", "near", "far", "between")
# A thing only has its setting on, under or near these. No box can be drawn round them.
_EXPANSES = frozenset(
    """
    background backdrop foreground beach field street road highway path trail sidewalk pavement hill
    hillside hilltop mountain mountainside mountaintop cliff plain meadow lawn grass ground floor surface
    planet island farm ranch shore coast sea ocean lake river pond water battlefield track stage runway
    rooftop balcony terrace porch patio deck court pitch square landscape terrain horizon slope dune
    sky star starlight aurora light sun rain snow ice sand fog mist shade shadow gradient texture
    """.split()
)
_TIMES = frozenset(
    """
    day night morning afternoon evening weekend holiday vacation dawn dusk sunrise sunset midnight noon
    storm monday tuesday wednesday thursday friday saturday sunday
    """.split()
)
_ABSTRACT = frozenset(
    """
    mission quest journey adventure trip tour voyage hunt walk run ride hike date break call diet budget
    spree rampage roll scale basis level set edge verge brink side end way world dimension reality life
    death time era age style cross mix blend fusion hybrid battle fight war duel love contrast balance
    scene line leash supervision guidance command rule watch gaze impression guise
    """.split()
)
# What is on these is printed or shown there.
_MEDIA = frozenset(
    """
    canvas paper page poster cover card postcard stamp screen monitor billboard sign label banner flag
    shirt t-shirt tshirt hoodie mug wall window camera film website magazine
    """.split()
)
# "On the sofa" and "on sofa" are steered for these alone, since "on the run" and "on fire" look the same.
_SUPPORTS = frozenset(
    """
    table desk counter countertop shelf mantel mantelpiece windowsill sill nightstand dresser sofa couch
    chair armchair stool bench throne bed pillow cushion blanket mat rug carpet plate tray box crate barrel
    book branch log stump rock boulder fence roof pedestal horse bike bicycle motorcycle skateboard boat car
    """.split()
)
# These words are steered only after one of their verbs: "sunset over the sea" and "by Monet" place nothing.
_VERBS = {
    "over": "fl[iy]|flew|hover|float|hang|hung|suspend|soar|jump|leap|glid|circl|tower|loom",
    "by": "sit|sat|seated|stand|stood|parked|sleep|asleep|lying|lies|rest|curled up|wait|kneel",
    "before": "stand|stood|kneel|knelt|bow|sit|sat|seated",
}
_NEVER = ("onto", "on to", "front of", "away from", "closer to", "nearer to", "nearer", "contains")


def is_setting(name: str) -> bool:
    """Whether a noun tells of a place, a time or an idea, rather than of a thing to draw."""
    return name in _EXPANSES or name in _TIMES or name in _ABSTRACT


def is_steerable(link: Link, following: Part, text: str) -> bool:
    """Whether a link, with the part that follows it in the text, says where one thing is from another."""
    if link.kind == "place":
        return link.name in english.SIDE_OF_PLACE
    if link.name not in RELATIONS or link.kind in ("direction", "same") or link.text in _NEVER:
        return False
    if link.text in _VERBS:
        before = text[max(0, link.start - 30) : link.start].lower()
        if not re.search(rf"\b(?:{_VERBS[link.text]})\w{{0,4}} +(?:\w+ly +|high +|low +)?$", before):
            return False
        if not isinstance(following, Noun) or following.determiner is None:
            return False
    if not isinstance(following, Noun) or not link.takes_object or following.is_pronoun:
        return link.text not in ("on", "upon") or isinstance(following, Noun)
    name = head(following.values.get("noun", ""))
    if name in _TIMES or name in _ABSTRACT:
        return False
    if link.text in ("on", "upon"):
        if following.determiner != "a" or following.is_plural:
            return name in _SUPPORTS
        return name not in _EXPANSES and name not in _MEDIA
    return link.name not in ("under", "below") or name not in _EXPANSES
