"""What one picture adds to the shares by relation, to GenEval's tasks and to VISOR's measures.

GenEval is by Ghosh, Hajishirzi and Schmidt (2023), and VISOR by Gokhale et al. (2022).
"""

import math

from wellposed.core.matching import Matcher
from wellposed.core.results import Check
from wellposed.core.scene import SeenObject
from wellposed.language.description import Description, Thing

TASKS = ("single_object", "two_object", "counting", "colors", "position", "color_attr")
# The axis of each of their four relations (y points down), and the sign of the subject's lead along it.
DIRECTIONS = {"left": (0, -1), "right": (0, 1), "above": (1, -1), "below": (1, 1)}
POSITION_SLACK = 0.1  # GenEval ignores an offset up to this share of the two boxes' sizes


def outcomes(
    description: Description, check: Check, matcher: Matcher, task: str | None
) -> dict[str, list[bool]]:
    """`task` is GenEval's name for the description, where that is known."""
    found: dict[str, list[bool]] = {}
    for fact, verdict in zip(description.facts, check.verdicts):
        name = f"not {fact.predicate}" if fact.negated else fact.predicate
        found.setdefault(f"relation/{name}", []).append(verdict.holds)
    task = task if task in TASKS else task_of(description)
    if _is_one_direction(description):
        (fact,) = description.facts
        pair = _surest(matcher, *(description.objects[index] for index in fact.arguments))
        found["visor/present"] = [pair is not None]
        found["visor/right"] = [pair is not None and centres_lie(fact.predicate, *pair)]
        found["geneval/position"] = [pair is not None and boxes_lie(fact.predicate, *pair)]
    elif task is not None:
        found[f"geneval/{task}"] = [_meets_task(description, matcher)]
    return found


def task_of(description: Description) -> str | None:
    """The one of GenEval's tasks whose form a description has."""
    things = description.objects
    if _is_one_direction(description):
        return "position"
    if description.facts or not things or any(count.thing != things[0] for count in description.counts):
        return None
    if len(things) > 1 and len(set(things)) == 1:
        return "counting"
    colored = sum(thing.get("color") is not None for thing in things)
    forms = {(1, 0): "single_object", (2, 0): "two_object", (1, 1): "colors", (2, 2): "color_attr"}
    return forms.get((len(things), colored))


def _meets_task(description: Description, matcher: Matcher) -> bool:
    """Extra copies do no harm, except that a number must be exact."""
    things = description.objects
    if task_of(description) == "counting":
        return sum(fit.holds for fit in matcher.fits(things[0])) == len(things)
    return matcher.assign(description).finding.holds


def _is_one_direction(description: Description) -> bool:
    if len(description.objects) != 2 or len(description.facts) != 1 or description.counts:
        return False
    return description.facts[0].predicate in DIRECTIONS and not description.facts[0].negated


def _surest(matcher: Matcher, subject: Thing, other: Thing) -> tuple[SeenObject, SeenObject] | None:
    """Both benchmarks take each thing's surest box, whatever its place."""
    first, second = matcher.assign(Description((subject, other))).objects
    if first is None or second is None:
        return None
    return matcher.scene.objects[first], matcher.scene.objects[second]


def _offset(subject: SeenObject, other: SeenObject, axis: int) -> float:
    return (sum(subject.box[axis::2]) - sum(other.box[axis::2])) / 2


def centres_lie(relation: str, subject: SeenObject, other: SeenObject) -> bool:
    """VISOR's rule: the centres are in that order, however close."""
    axis, sign = DIRECTIONS[relation]
    return sign * _offset(subject, other, axis) > 0


def boxes_lie(relation: str, subject: SeenObject, other: SeenObject) -> bool:
    """GenEval's rule: less some slack, more than half of the offset's length lies in that direction."""
    axis, sign = DIRECTIONS[relation]
    sizes = sum(item.box[axis + 2] - item.box[axis] for item in (subject, other))
    lead = sign * _offset(subject, other, axis) - POSITION_SLACK * sizes
    return lead > math.hypot(_offset(subject, other, 0), _offset(subject, other, 1)) / 2
