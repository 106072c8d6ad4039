"""Draws a set's entries, and passes only those whose every label the model's reader confirms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from wellposed.core.matching import Matcher
from wellposed.core.model import working
from wellposed.core.results import Result
from wellposed.core.retrying import RETRIES, Request, until_right
from wellposed.core.scene import Scene
from wellposed.jobs.sets.captions import Caption
from wellposed.jobs.sets.plan import Plan
from wellposed.language.description import Description, Thing
from wellposed.objects import twins
from wellposed.objects.engine import Objects

REDRAWS = 10  # random descriptions tried for one entry
STRICT_RETRIES = 11  # where more is asked of a picture than its caption
LONE_MOVES = 2  # tries in which a twin moves only one object, if one will do
MOST_HIDDEN = 0.4  # of any object, among distractors or in twins


class Entry(NamedTuple):
    index: int
    caption: Caption
    layouts: Sequence[Objects]  # one, or the twins' two
    images: Sequence[Image.Image]


@dataclass(frozen=True, kw_only=True)
class _Try(Result):
    entry: Entry
    is_usable: bool

    @property
    def ok(self) -> bool:
        return self.is_usable


def passing(plan: Plan, wanted: range) -> Iterator[Entry]:
    """In no fixed order. A random description that the model cannot draw gives way to another."""
    is_strict = plan.twins or plan.distractors or plan.held_out
    pending = list(wanted)
    for attempt in range(REDRAWS if plan.texts is None else 1):
        captions = {index: plan.caption(index, attempt) for index in pending}
        requests = [Request(plan.seed + index, captions[index].texts[0]) for index in pending]
        draw = partial(_draw_twins if plan.twins else _draw_single, plan, captions)
        pending = []
        for result in until_right(draw, requests, STRICT_RETRIES if is_strict else RETRIES):
            if result.ok and (entry := _at_size(plan, result.entry)):
                yield entry
            else:
                pending.append(result.entry.index)
        if not pending:
            break


def _filled(plan: Plan, captions: dict[int, Caption], seed: int, attempt: int) -> Description:
    index = seed - plan.seed
    return plan.filled(index, captions[index].description, np.random.default_rng([seed, attempt, 3]))


def _draw_single(
    plan: Plan, captions: dict[int, Caption], requests: list[Request], attempt: int
) -> list[_Try]:
    filled = [Request(seed, _filled(plan, captions, seed, attempt)) for seed, _ in requests]
    tries = []
    for (seed, _), result in zip(requests, plan.model.draw_once(filled, attempt)):
        index = seed - plan.seed
        entry = Entry(index, captions[index], [result.layout], [result.image])
        assert result.check.scene is not None
        is_usable = (
            result.ok and _is_plain_to_see(plan, entry) and _is_confirmed(plan, entry, [result.check.scene])
        )
        tries.append(
            _Try(result.image, result.description, seed, result.check, entry=entry, is_usable=is_usable)
        )
    return tries


def _draw_twins(
    plan: Plan, captions: dict[int, Caption], requests: list[Request], attempt: int
) -> list[_Try]:
    model = plan.model
    wanted = []
    for seed, _ in requests:
        contrast = captions[seed - plan.seed].contrast
        assert contrast is not None
        rng = np.random.default_rng([seed, attempt])
        wanted.append(
            twins.Request(_filled(plan, captions, seed, attempt), contrast, attempt >= LONE_MOVES, rng)
        )
    with working(model.device):
        pairs = twins.lay_out(model.engine, model.examples, wanted)
    tries = []
    for (seed, text), (*layouts, is_sound) in zip(requests, pairs):
        index = seed - plan.seed
        entry = Entry(index, captions[index], layouts, [model.paint(layout) for layout in layouts])
        scenes = _read(plan, entry)
        check = Matcher(scenes[0], model.vocabulary).check(entry.caption.description)
        is_usable = is_sound and _is_plain_to_see(plan, entry) and _is_confirmed(plan, entry, scenes)
        tries.append(
            _Try(entry.images[0], model.wording(text), seed, check, entry=entry, is_usable=is_usable)
        )
    return tries


def _at_size(plan: Plan, entry: Entry) -> Entry | None:
    """Tries are judged at the model's own size, so that a seed has one layout at every size."""
    if plan.model.size_for(plan.size) == plan.model.size:
        return entry
    painted = entry._replace(images=[plan.model.paint(layout, plan.size) for layout in entry.layouts])
    return painted if _is_confirmed(plan, painted, _read(plan, painted)) else None


def _read(plan: Plan, entry: Entry) -> list[Scene]:
    return plan.model.read(entry.images, [()] * len(entry.images))


def _kinds(plan: Plan, layout: Objects) -> list[Thing]:
    return [plan.model.examples.thing(tuple(attributes)) for attributes in layout.attributes.tolist()]


def _is_plain_to_see(plan: Plan, entry: Entry) -> bool:
    if not (plan.twins or plan.distractors):
        return True
    return all(max(hidden_shares(*plan.model.masks(layout))) <= MOST_HIDDEN for layout in entry.layouts)


def _is_confirmed(plan: Plan, entry: Entry, scenes: Sequence[Scene]) -> bool:
    """Whether the reader finds each caption true of its own picture alone, and gives the same answers."""
    caption = entry.caption
    kinds = _kinds(plan, entry.layouts[0])
    if not all(plan.allows(entry.index, kind) for kind in kinds):
        return False
    for is_first, scene in zip((True, False), scenes):
        seen = Counter(Thing(tuple(item.attributes.items())) for item in scene.objects)
        if (plan.twins or plan.distractors) and seen != Counter(kinds):
            return False
        expected = [(caption.description, is_first)]
        if caption.contrast is not None:
            expected.append((caption.contrast.apply(caption.description), not is_first))
        if caption.question is not None:
            expected.append((caption.question, caption.answer == is_first))
        matcher = Matcher(scene, plan.model.vocabulary)
        if any(matcher.assign(description).finding.holds != holds for description, holds in expected):
            return False
    return True


def hidden_shares(visible: np.ndarray, whole: np.ndarray) -> list[float]:
    """How much of each object the others hide, from 0 to 1, given both its masks (N, H, W)."""
    areas = whole.sum((1, 2)).clip(min=1)
    return (1 - visible.sum((1, 2)) / areas).round(3).tolist()
