"""Plans an edit: which objects to move or add, and where to, so that as little as possible changes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from wellposed.core.matching import Matcher
from wellposed.errors import ImpossibleDescription
from wellposed.language.description import UNSAID, Description
from wellposed.objects import composing
from wellposed.objects.engine import MOST_IN_SCENE, Engine, Objects, Reading
from wellposed.objects.examples import Examples

CHAINS = 12
LEASH = 0.9  # how far a moved object tends to go, in latent units of a quarter of the picture
MARGIN = 2.5  # wider than in generation, since the shortest move always lands at the margin
MOST_STRAIN = 0.8
MOST_OVERLAP = 0.3  # of the smaller object's width
COST_OF_MOVING = 2.0  # of touching one more object, as a distance


class Planner:
    """Added objects come after those of the picture."""

    def __init__(
        self,
        engine: Engine,
        examples: Examples,
        reading: Reading,
        matcher: Matcher,
        description: Description,
        frame: tuple[int, int],
        rng: np.random.Generator,
    ) -> None:
        self.engine, self.examples, self.reading, self.frame, self.rng = engine, examples, reading, frame, rng
        kinds, self.found = reading.objects.attributes.tolist(), len(reading.objects.boxes)
        slots = []
        for named, index in zip(description.objects, matcher.assign(description).objects):
            if index is None:
                index = len(kinds)
                kinds.append(examples.complete(named, rng))
            kinds[index] = [
                seen if said == UNSAID else said
                for said, seen in zip(engine.vocabulary.indices(named), kinds[index])
            ]
            slots.append(index)
        if len(kinds) > max(MOST_IN_SCENE, self.found):
            raise ImpossibleDescription(
                f"Too many objects: the picture has {self.found}, and an edit allows {MOST_IN_SCENE}."
            )
        facts = [fact.renumbered(slots) for fact in description.facts]
        self.named = [slot for slot in slots if slot < self.found]
        present = (fact for fact in facts if max(fact.arguments) < self.found)
        self.false = [{*fact.arguments} for fact in present if not matcher.fact(fact, fact.arguments).holds]
        device, count = engine.device, len(kinds)
        self.attributes = torch.tensor(kinds, device=device)
        self.whole = composing.sign_tables(engine, [facts] * CHAINS, count)
        self.signs = self.whole.directed[0]
        self.start = torch.zeros(count, 3, device=device)
        self.start[: self.found] = engine.to_latents(reading.objects.boxes, frame)
        self.old = torch.arange(count, device=device) < self.found
        held = torch.zeros_like(self.signs)
        held[: self.found, : self.found] = reading.odds[..., : held.shape[2]]
        self.stacked_before, self.stacked_after = engine.stacks(held), engine.stacks(self.signs)
        # An edit builds no stack that nobody asked for.
        self.joined = (self.stacked_before | self.stacked_after).float().matrix_power(4) > 0
        for relation in engine.vocabulary.stacking_indices:
            self.signs[..., relation].masked_fill_(~self.joined, -1)

    def _rounds(self) -> Iterator[list[Tensor]]:
        """Sets of objects to set free: the smallest that could work, twice; larger ones; all named."""
        carries = self.stacked_before & (self.start[:, 1] <= self.start[:, 1, None])
        by_size: dict[int, dict[tuple[bool, ...], Tensor]] = {}
        for size in range(len(self.named) + 1):
            for movers in combinations(self.named, size):
                if all(pair & {*movers} for pair in self.false):
                    free = carries[list(movers)].any(0) | ~self.old
                    by_size.setdefault(int(free.sum()), {})[tuple(free.tolist())] = free
        sizes = sorted(by_size)
        for size in (sizes[0], *sizes[:2], sizes[-1]):
            yield list(by_size[size].values())

    def plan(self, skip: int = 0) -> tuple[Objects, Tensor]:
        """The objects after the edit, and which changed. `skip` leaves out the most sparing rounds."""
        rounds, best = list(self._rounds()), (float("inf"), self.start, ~self.old)
        for options in rounds[min(skip, len(rounds) - 1) :]:
            order = self.rng.permutation(len(options))
            free = torch.stack([options[order[chain % len(options)]] for chain in range(CHAINS)])
            z, flaws = self._sample(free)
            travel = (z - self.start)[..., :2].norm(dim=2) * self.old + COST_OF_MOVING * free
            overlap = self._overlap(z, free)
            flaws = flaws + (overlap - MOST_OVERLAP).relu()
            change = (travel * self.start[:, 2].exp()).sum(1) + 4 * overlap  # large objects count for more
            cost, chain = (change + 100 * (flaws > 0) + 100 * flaws).min(0)
            if cost < best[0]:
                best = (float(cost), z[chain], free[chain])
            if not flaws[chain]:
                break
        _, z, free = best
        before, boxes = self.reading.objects, self.engine.to_boxes(z, self.frame)
        added = self.examples.codes_for(self.attributes[self.found :], boxes[self.found :], self.rng)
        return Objects(self.attributes, boxes, torch.cat([before.codes, added])), free

    def _sample(self, free: Tensor) -> tuple[Tensor, Tensor]:
        """Layouts (CHAINS, N, 3), and how far each is from being right."""
        engine, own_camera = self.engine, self.reading.own_camera
        attributes, signs, start = (
            t.expand(CHAINS, *t.shape) for t in (self.attributes, self.signs, self.start)
        )
        problem = composing.Problem(attributes, self.whole._replace(directed=signs), own_camera, MARGIN, start, free)
        noise = torch.from_numpy(composing.draw_noise(self.rng, CHAINS, len(self.start))).to(engine.device)
        z = composing.arrange(engine, problem, noise, self._stay_close)
        # Strain that the picture already had is not the edit's fault.
        allowed = torch.full_like(z[..., 0], MOST_STRAIN)
        if self.found:
            had = composing.strain(engine, attributes[:1, self.old], start[:1, self.old], own_camera)
            allowed[:, self.old] += had * ~free[:, self.old]
        strain = (composing.strain(engine, attributes, z, own_camera) - allowed).relu().amax(1)
        outside = composing.outside(engine.to_boxes(z, self.frame), self.frame) * free
        moved = (free[:, :, None] | free[:, None])[..., None]
        shortfall = composing.shortfall(engine, replace(problem, signs=self.whole._replace(directed=signs * moved)), z)
        # Nothing fits under an object that stays put, though standing just in front of it looks much alike.
        lower = z[:, None, :, 1] > z[:, :, None, 1]
        wedged = (lower & self.stacked_after & ~free[..., None] & free[:, None]).any(2).any(1)
        return z, shortfall + strain + outside.amax(1) + 5 * wedged

    def _overlap(self, z: Tensor, free: Tensor) -> Tensor:
        """How deep (CHAINS,) a moved object's disc reaches into another's, if they are not to be stacked."""
        boxes = self.engine.to_boxes(z, self.frame)
        places, radii = boxes[..., :2], boxes[..., 2].exp()
        gap = (places[:, None] - places[:, :, None]).norm(dim=3) - radii[:, None] - radii[..., None]
        depth = -gap / (2 * radii[:, None].minimum(radii[..., None]))
        return (depth.relu() * free[..., None] * ~self.joined).amax((1, 2))

    def _stay_close(self, z: Tensor, level: float) -> Tensor:
        """Keeps objects near their old places and, under an unknown camera, at their true sizes."""
        energy = (z - self.start)[..., :2].square().sum(2) / (LEASH**2 + level**2)
        if not self.reading.own_camera:
            old, new = (self.engine.to_boxes(latents, self.frame) for latents in (self.start, z))
            ground_before = old[:, 1].masked_fill(~self.stacked_before, -1e4).amax(1)
            ground_after = new[:, None, :, 1].masked_fill(~self.stacked_after, -1e4).amax(2)
            growth = self.examples.perspective * (ground_after - ground_before).detach()
            energy = energy + (new[..., 2] - old[:, 2] - growth).square() / (0.05**2 + level**2)
        return (energy * self.old).sum() / 2
