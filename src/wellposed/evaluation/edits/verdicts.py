"""Whether a judge's account of an edited picture is what the request should have made of the true scene."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from wellposed.evaluation.edits.requests import Request
from wellposed.evaluation.judges.detector import SCREEN_DIRECTIONS, SCREEN_GAP, Estimate
from wellposed.language.edits import Move, Remove, Swap
from wellposed.worlds.looks import SIZE

STILL = 0.5  # in world units, where a large object is 1.4 wide: one that goes no farther has stayed
FAR = 5  # in half diagonals of a changed object; shadows end before that


@dataclass(frozen=True)
class Comparison:
    request: Request
    before: Estimate
    after: Estimate
    size: tuple[int, int]  # of the picture

    def succeeded(self) -> bool:
        """Every object is there and no other, those not named stand where they did, and the facts hold."""
        removed = {change.object for change in self.request.changes if isinstance(change, Remove)}
        expected = [
            i for i in range(len(self.before.attributes) + len(self.request.added)) if i not in removed
        ]
        if len(expected) != len(self.after.attributes):
            return False
        return any(map(self._shows_facts, self._assignments(expected, {})))

    def _assignments(self, waiting: list[int], found: dict[int, int]) -> Iterator[dict[int, int]]:
        if not waiting:
            yield found
            return
        for seen in range(len(self.after.attributes)):
            if seen not in found.values() and self._could_be(waiting[0], seen):
                yield from self._assignments(waiting[1:], found | {waiting[0]: seen})

    def _could_be(self, index: int, seen: int) -> bool:
        before = self.before
        after = self.after
        if index >= len(before.attributes):
            thing = self.request.added[index - len(before.attributes)]
            return {*thing.values} <= {*after.world.vocabulary.thing(after.attributes[seen]).values}
        if after.attributes[seen] != self.request.altered.get(index, before.attributes[index]):
            return False
        for change in self.request.changes:
            if isinstance(change, Move) and change.object == index:
                shift = self._on_screen(after)[seen] - self._on_screen(before)[index]
                return change.direction is None or shift @ SCREEN_DIRECTIONS[change.direction] >= SCREEN_GAP
            if isinstance(change, Swap) and index in change:
                other = sum(change) - index
                return self._is_at(seen, other) and _level(after, seen) == _level(before, other)
        return self._is_at(seen, index)

    def _is_at(self, seen: int, index: int) -> bool:
        """On the floor's plan, where it or something in its stack stood. It may have come down or gone up."""
        places = self.before.positions[self.before.same_stack[index], :2]
        place = self.after.positions[seen, :2]
        offsets: np.ndarray = places - place
        return bool(np.linalg.norm(offsets, axis=1).min() < STILL)

    def _on_screen(self, scene: Estimate) -> np.ndarray:
        """Where each object's stack stands, in widths of the picture."""
        feet = np.where(scene.same_stack, scene.pixels[:, 1], 0).max(1)
        return np.stack([scene.pixels[:, 0], feet * self.size[1] / self.size[0]], 1) / SIZE

    def _shows_facts(self, found: dict[int, int]) -> bool:
        odds = self.after.scene().odds
        places = self._on_screen(self.after)
        for name, arguments, _ in (fact.renumbered(found) for fact in self.request.facts):
            gap = places[arguments[0]] - places[arguments[-1]]
            if odds[name][arguments] < 0 or (
                name in SCREEN_DIRECTIONS and gap @ SCREEN_DIRECTIONS[name] < SCREEN_GAP
            ):
                return False
        return True

    def keeps_far_pixels(self, original: Image.Image, edited: Image.Image) -> bool:
        """Whether every pixel that differs is near an object that came, went or changed."""
        ys, xs = np.nonzero((np.asarray(original) != np.asarray(edited)).any(2))
        near = np.zeros(len(ys), bool)
        scale = np.divide(self.size, SIZE)
        zoom = self.before.world.studio.camera.zoom * np.sqrt(scale.prod())
        for scene, other in ((self.before, self.after), (self.after, self.before)):
            for kind, pixel in zip(scene.attributes, scene.pixels):
                twins = other.pixels[[same == kind for same in other.attributes]]
                if np.linalg.norm(twins - pixel, axis=1).min(initial=np.inf) > 2:
                    x, y = pixel * scale
                    near |= np.hypot(xs - x, ys - y) < FAR * zoom * np.linalg.norm(scene.world.halves(kind))
        return bool(near.all())


def _level(scene: Estimate, index: int) -> int:
    return int((scene.same_stack[index] & (scene.positions[:, 2] < scene.positions[index, 2])).sum())
