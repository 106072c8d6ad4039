"""Draws a set's entries, and passes only those whose every label the model's reader confirms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

import numpy as np
from PIL import Image, ImageChops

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
# Where more is asked of a picture than its caption, each description gets more tries, so fewer are tried.
STRICT_RETRIES = 11
STRICT_REDRAWS = 4
LONE_MOVES = 2  # tries in which a twin moves only one object, if one will do
MOST_HIDDEN = 0.4  # of any object, among distractors or in twins
NOTICEABLE = 32  # levels by which a pixel differs between twins
LEAST_CHANGE = 0.75  # the number of such pixels, in areas of the smallest object


@dataclass(frozen=True)
class Entry:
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
    retries, redraws = (STRICT_RETRIES, STRICT_REDRAWS) if is_strict else (RETRIES, REDRAWS)
    pending = list(wanted)
    for attempt in range(redraws if plan.texts is None else 1):
        captions = {index: plan.caption(index, attempt) for index in pending}
        requests = [Request(plan.seed + index, captions[index].texts[0]) for index in pending]
        draw = partial(_draw_twins if plan.twins else _draw_single, plan, captions)
        pending = []
        for result in until_right(draw, requests, retries):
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
    images = [model.paint(layout) for pair in pairs for layout in (pair.first, pair.second)]
    read = zip(batched(images, 2), batched(_read(plan, images), 2))
    tries = []
    for (seed, text), (*layouts, is_sound), (both, scenes) in zip(requests, pairs, read):
        index = seed - plan.seed
        entry = Entry(index, captions[index], layouts, both)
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
    painted = replace(entry, images=[plan.model.paint(layout, plan.size) for layout in entry.layouts])
    return painted if _is_confirmed(plan, painted, _read(plan, painted.images)) else None


def _read(plan: Plan, images: Sequence[Image.Image]) -> list[Scene]:
    return plan.model.read(images, [()] * len(images))


def _kinds(plan: Plan, layout: Objects) -> list[Thing]:
    return [plan.model.examples.thing(tuple(attributes)) for attributes in layout.attributes.tolist()]


def _is_plain_to_see(plan: Plan, entry: Entry) -> bool:
    """Whether no object is much hidden, and twins differ by more than two like objects trading places."""
    if not (plan.twins or plan.distractors):
        return True
    masks = [plan.model.masks(layout) for layout in entry.layouts]
    if any(max(hidden_shares(*both)) > MOST_HIDDEN for both in masks):
        return False
    if not plan.twins:
        return True
    _, whole = masks[0]
    smallest = whole.sum((1, 2)).min()
    difference = np.asarray(ImageChops.difference(*entry.images)).max(2)
    return bool(np.count_nonzero(difference > NOTICEABLE) >= LEAST_CHANGE * smallest)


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
