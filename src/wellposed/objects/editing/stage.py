"""How the objects of a picture stand: in which stacks, and how large a thing would look at each place."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import torch

from wellposed.language.description import Attributes, Fact
from wellposed.objects import composing
from wellposed.objects.engine import Engine, Objects, Reading
from wellposed.objects.examples import Examples

FOOT = 0.75  # how far below its centre an object meets the floor, in radii
HEIGHT = 2 * FOOT  # from its foot to the foot of what stands on it
SIZE_CONTRAST = 0.6  # by how much more sizes may differ in other pictures than in the model's own
LOOMING = 1 / 3  # how much an object grows as it rises, against coming as far down the picture
COLOR = ("color", "colour")  # the attribute that can be changed without painting an object anew


@dataclass(frozen=True)
class Stage:
    engine: Engine
    examples: Examples
    reading: Reading
    frame: tuple[int, int]  # the picture's working size

    @cached_property
    def kinds(self) -> list[Attributes]:
        return [tuple(row) for row in self.reading.objects.attributes.tolist()]

    @cached_property
    def boxes(self) -> np.ndarray:
        return self.reading.objects.boxes.cpu().numpy()

    @cached_property
    def stacks(self) -> list[list[int]]:
        """Each from the bottom up. A lone object is a stack of one."""
        together = self.engine.stacks(self.reading.odds).tolist()
        groups = dict.fromkeys(tuple(np.flatnonzero(row).tolist()) for row in together)
        return [sorted(group, key=lambda index: -self.boxes[index, 1]) for group in groups]

    def stack_of(self, index: int) -> list[int]:
        return next(stack for stack in self.stacks if index in stack)

    def rise(self, kind: Attributes, log_radius: float) -> float:
        """How far above its foot an object's centre is. A cube looks larger than a ball of its height."""
        return FOOT * math.exp(log_radius - self._bulk[kind[self.engine.vocabulary.noun_index]])

    @cached_property
    def _bulk(self) -> np.ndarray:
        usual, _ = _usual_proportions(self.examples, self.engine.frame[1])
        effects = self._effects(usual, self.engine.vocabulary.noun)
        return effects - effects.mean()

    def _effects(self, proportions: np.ndarray, attribute: str) -> np.ndarray:
        """What each value of the attribute adds to a log radius."""
        words = self.engine.vocabulary
        return np.split(proportions[2:], np.cumsum(words.counts))[list(words.attributes).index(attribute)]

    def foot(self, index: int) -> float:
        return float(self.boxes[index, 1]) + self.rise(self.kinds[index], self.boxes[index, 2])

    def ground(self, index: int) -> float:
        """How far down the picture its stack meets the floor."""
        return self.foot(self.stack_of(index)[0])

    @cached_property
    def stretch(self) -> float:
        """How much taller this picture's stacks are than FOOT would make them, as under a level camera."""
        pairs = [pair for stack in self.stacks for pair in pairwise(stack)]
        measured = sum(self.boxes[lower, 1] - self.boxes[upper, 1] for lower, upper in pairs)
        expected = sum(self.foot(index) - self.boxes[index, 1] for pair in pairs for index in pair)
        return float(measured / expected) if pairs else 1.0

    def differences(self, first: Attributes, second: Attributes) -> set[str]:
        """The attributes, other than colour, in which two kinds differ."""
        names = self.engine.vocabulary.attributes
        return {name for name, a, b in zip(names, first, second) if a != b and name not in COLOR}

    @cached_property
    def upward(self) -> str:
        """The stacking relation that the upper of two objects has to the lower. Only the network knows."""
        engine = self.engine
        chosen = np.argsort(self.examples.boxes[:, 1])[[3 * len(self.examples.boxes) // 4] * 2]
        boxes = torch.from_numpy(self.examples.boxes[chosen]).to(engine.device)
        boxes[0, 1] -= HEIGHT * boxes[0, 2].exp()
        attributes = torch.from_numpy(self.examples.attributes[chosen]).long().to(engine.device)
        odds = engine.reading_of(Objects(attributes, boxes, self.examples.codes[chosen])).odds
        return engine.vocabulary.stacking[int(odds[0, 1, engine.vocabulary.stacking_indices].argmax())]

    def unclear(self, facts: list[Fact]) -> list[Fact]:
        """Those of the facts about its objects that are false, or hold too narrowly to show on the screen."""
        if not facts:
            return []
        engine = self.engine
        objects = self.reading.objects
        attributes = objects.attributes.expand(len(facts), -1, -1)
        latents = engine.to_latents(objects.boxes, self.frame).expand(len(facts), -1, -1)
        signs = composing.sign_tables(engine, [[fact] for fact in facts], len(self.kinds))
        free = torch.zeros_like(latents[..., 0], dtype=torch.bool)
        problem = composing.Problem(
            attributes, signs, self.reading.own_camera, 0.0, latents, free, self.frame
        )
        return [
            fact
            for fact, lack in zip(facts, composing.shortfall(engine, problem, latents).tolist())
            if lack > 0
        ]

    def _apparent_ground(self, index: int) -> float:
        """Where it would look as large, if it stood on the floor."""
        return self.ground(index) + LOOMING * (self.ground(index) - self.foot(index))

    def log_radius(self, kind: Attributes, ground: float, foot: float, origin: int | None) -> float:
        """Of a thing whose stack meets the floor at `ground`. It may have been the object `origin`."""
        expected = float(self._terms(kind, ground + LOOMING * (ground - foot)) @ self._proportions)
        if origin is None:
            return expected
        before = self._terms(self.kinds[origin], self._apparent_ground(origin)) @ self._proportions
        return expected + float(self.boxes[origin, 2] - before)

    @property
    def perspective(self) -> float:
        """How fast a log radius grows with each pixel down the picture."""
        return float(self._proportions[1])

    def lean(self, across: float) -> float:
        """Seen from above, upright edges lean outwards. This is their angle, so far right of the middle."""
        usual, _ = _usual_proportions(self.examples, self.engine.frame[1])
        return float(LOOMING * usual[1] * across)

    def _terms(self, kind: Attributes, ground: float) -> np.ndarray:
        counts = self.engine.vocabulary.counts
        return _terms(np.array([kind]), np.array([ground - self.frame[1] / 2]), counts)[0]

    @cached_property
    def _proportions(self) -> np.ndarray:
        """The training pictures' proportions, corrected by this one's objects in a Bayesian regression."""
        usual, doubt = _usual_proportions(self.examples, self.engine.frame[1])
        if not self.reading.own_camera and "size" in self.engine.vocabulary.attributes:
            # Until its objects say otherwise, a picture is taken to tell its sizes well apart.
            usual = usual.copy()
            sizes = self._effects(usual, "size")
            sizes += SIZE_CONTRAST * (sizes - sizes.mean())
        if not self.kinds:
            return usual
        terms = np.stack(
            [self._terms(kind, self._apparent_ground(index)) for index, kind in enumerate(self.kinds)]
        )
        noise = [0.03 if self.stack_of(index)[0] == index else 0.15 for index in range(len(terms))]
        spread = terms * doubt**2
        covariance = spread @ terms.T + np.diag(np.square(noise))
        return usual + spread.T @ np.linalg.solve(covariance, self.boxes[:, 2] - terms @ usual)


def _terms(kinds: np.ndarray, grounds: np.ndarray, counts: tuple[int, ...]) -> np.ndarray:
    """A log radius is linear in these: one, the place down the picture, and each value of each attribute."""
    values = [np.eye(count)[column] for column, count in zip(kinds.T, counts)]
    return np.column_stack([np.ones(len(kinds)), grounds, *values])


@lru_cache(4)
def _usual_proportions(examples: Examples, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each of the `_terms` in the training pictures, and how far it may differ in others."""
    counts = examples.vocabulary.counts
    _, ys, log_radii = examples.boxes[::4].T
    terms = _terms(examples.attributes[::4], ys + FOOT * np.exp(log_radii) - height / 2, counts)
    weights = np.ones(len(terms))
    for _ in range(12):  # reweighting comes to ignore the objects that stand on others
        fit = np.linalg.lstsq(terms * weights[:, None], log_radii * weights)[0]
        weights = 1 / (abs(terms @ fit - log_radii) + 0.01)
    effects = np.split(fit[2:], np.cumsum(counts)[:-1])
    doubts = [np.array([0.4, 0.6 * abs(fit[1]) + 0.001])]
    doubts += [np.full(len(part), part.std()) for part in effects]
    return fit, np.concatenate(doubts)
