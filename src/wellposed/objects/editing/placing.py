"""Turns sketches into exact boxes, by sampling the composed energies with the other objects held still.

This is the editing of Liu et al. (2021), on boxes in place of pixels.
"""

from itertools import combinations, permutations

import numpy as np
import torch
from torch import Tensor

from wellposed.language.description import Fact
from wellposed.objects import composing
from wellposed.objects.editing.sketching import STEPS, Sketch
from wellposed.objects.editing.stage import FOOT, Stage
from wellposed.objects.editing.tasks import Task

CHAINS = 12
COST_OF_MOVING = 2.0  # of touching one more object, as a distance
# How far objects tend to stray from their sketched boxes, in quarters of the picture.
SETTLING = 0.015  # on the floor; four times that on another object, whose top is less exactly known
STRIDING = 0.45  # an object that goes in a direction
SIZE_SPREAD = 0.04  # of a log radius, about what the perspective asks
MOST_MISFIT = 0.07  # beyond this, an object on the floor looks as if it floated
FORESHORTENING = 0.5  # of distances on the floor, down the picture
CROWDED = 0.2  # how far two objects' discs may overlap on the floor, as a share of their radii


class Placement:
    """One chain for each sketch. Boxes are (CHAINS, N, 3), and scores (CHAINS,)."""

    def __init__(self, stage: Stage, task: Task, sketches: list[Sketch], slack: float) -> None:
        self.stage = stage
        self.task = task
        self.engine = engine = stage.engine
        count = len(task.kinds)
        self.old = self._tensor([origin is not None for origin in task.origins])
        self.sketched = self._tensor([drawn.boxes for drawn in sketches])
        self.roaming = self._tensor([drawn.roaming for drawn in sketches])
        self.free = self.roaming | self._tensor([drawn.settling for drawn in sketches])
        self.bottoms = self._tensor([_bottoms(drawn) for drawn in sketches])
        self.raised = self.bottoms != torch.arange(count, device=engine.device)
        self.start = engine.to_latents(self.sketched, stage.frame)
        self.sketched_grounds = self._grounds(self.sketched)
        self.leashes = self._leashes(slack)
        self.problem = composing.Problem(
            self._tensor([task.kinds] * CHAINS),
            composing.sign_tables(engine, [self._facts(drawn) for drawn in sketches], count),
            stage.reading.own_camera,
            engine.tuning.edit_margin,
            self.start,
            self.free,
            stage.frame,
        )

    def _tensor(self, values: object) -> Tensor:
        return torch.from_numpy(np.array(values)).to(self.engine.device)

    def _facts(self, drawn: Sketch) -> list[Fact]:
        """The task's facts that a free object can affect, and the sketch's stacks, and no others."""
        free = drawn.roaming | drawn.settling
        facts = [fact for fact in self.task.facts if free[list(fact.arguments)].any()]
        for stack in drawn.stacks:
            pairs = [(upper, lower) for lower, upper in combinations(stack, 2) if free[upper]]
            facts += [Fact(self.stage.upward, pair) for pair in pairs]
        for first, second in permutations(drawn.stacks, 2):
            pairs = [(a, b) for a in first for b in second if drawn.roaming[a] or drawn.roaming[b]]
            facts += [Fact(name, pair, True) for name in self.engine.vocabulary.stacking for pair in pairs]
        return facts

    def _leashes(self, slack: float) -> Tensor:
        roaming = torch.where(self.old, self.engine.tuning.edit_leash, torch.inf)
        roaming[[move.object for move in self.task.moves if move.direction]] = STRIDING
        # Some chains let an object give way, in case it no longer fits where it stood.
        give = slack * torch.logspace(0, 2.5, CHAINS, 2, device=roaming.device)[:, None]
        return torch.where(self.roaming, roaming * slack**0.5, SETTLING * give.maximum(4.0 * self.raised))

    def sample(self, rng: np.random.Generator) -> Tensor:
        noise = self._tensor(composing.draw_noise(rng, CHAINS, len(self.old)))
        z = composing.arrange(self.engine, self.problem, noise, self._stay_close)
        return torch.where(self.free[..., None], self.engine.to_boxes(z, self.stage.frame), self.sketched)

    def _stay_close(self, z: Tensor, level: float) -> Tensor:
        """An energy that keeps objects near their sketched places, at the size that the perspective asks."""
        straying = (z - self.start)[..., :2].square().sum(2) / (self.leashes**2 + level**2)
        misfits = self._misfits(self.engine.to_boxes(z, self.stage.frame))
        spreads = SIZE_SPREAD * (1 + self.raised)
        return (straying + misfits.square() / (spreads**2 + level**2)).sum() / 2

    def _grounds(self, boxes: Tensor) -> Tensor:
        """How far down the picture (CHAINS, N) each object's stack stands."""
        return (boxes[..., 1] + FOOT * boxes[..., 2].exp()).gather(1, self.bottoms)

    def _misfits(self, boxes: Tensor) -> Tensor:
        growth = self.stage.perspective * (self._grounds(boxes) - self.sketched_grounds).detach()
        return boxes[..., 2] - self.sketched[..., 2] - growth

    def flaws(self, boxes: Tensor) -> Tensor:
        """How far each layout is from being right."""
        frame = self.stage.frame
        z = self.engine.to_latents(boxes, frame)
        of_each_object = (
            composing.outside(boxes, frame),
            (self._overlaps(boxes) - self.engine.tuning.edit_most_overlap).relu(),
            10 * (self._misfits(boxes).abs() - MOST_MISFIT).relu() * ~self.raised,
        )
        flaws = composing.shortfall(self.engine, self.problem, z) + self._strain(z) + self._lag(boxes)
        flaws += 5 * (self.collisions(boxes) - CROWDED).relu()
        return flaws + (torch.stack(of_each_object).sum(0) * self.roaming).amax(1)

    def change(self, boxes: Tensor) -> Tensor:
        """How much each layout would disturb the picture."""
        frame = self.stage.frame
        travel = (self.engine.to_latents(boxes, frame) - self.start)[..., :2].norm(dim=2)
        # Straying counts most for an object that should stay, and not at all for a new one.
        effort = travel * torch.where(self.roaming, self.old, 4) + COST_OF_MOVING * self.free
        # A new object is sharpest, and least in the way, neither right before the camera nor far off.
        growth = (boxes - self.sketched)[..., 2] * ~self.old
        looming = growth.relu() + 0.5 * (-growth).relu()
        cramped = composing.outside(boxes + boxes.new_tensor([0, 0, 0.3]), frame) * self.roaming
        blemishes = (self._overlaps(boxes) * self.free).amax(1) + (looming + cramped).sum(1)
        return (effort * self.start[..., 2].exp()).sum(1) + 4 * blemishes  # large objects count for more

    def collisions(self, boxes: Tensor) -> Tensor:
        """How deep a roaming object stands in another, on the floor's plan."""
        places = torch.stack([boxes[..., 0], self._grounds(boxes) / FORESHORTENING], 2)
        radii = boxes[..., 2].exp()
        depths = 1 - torch.cdist(places, places) / (radii[:, None] + radii[..., None])
        return (depths.relu() * self._apart() * self.roaming[..., None]).amax((1, 2))

    def _apart(self) -> Tensor:
        """Which objects (CHAINS, N, N) are in different stacks."""
        return self.bottoms[:, None] != self.bottoms[..., None]

    def _overlaps(self, boxes: Tensor) -> Tensor:
        """How deep (CHAINS, N) each disc reaches into one of another stack, in the smaller one's widths."""
        radii = boxes[..., 2].exp()
        depths = radii[:, None] + radii[..., None] - torch.cdist(boxes[..., :2], boxes[..., :2])
        return (depths.relu() / (2 * radii[:, None].minimum(radii[..., None])) * self._apart()).amax(2)

    def _strain(self, z: Tensor) -> Tensor:
        """How far an object is from standing properly. What the picture already had is not counted."""
        own_camera = self.problem.own_camera
        allowed = torch.full_like(z[..., 0], self.engine.tuning.edit_most_strain)
        if self.old.any():
            objects = self.stage.reading.objects
            latents = self.engine.to_latents(objects.boxes, self.stage.frame)
            had = composing.strain(self.engine, objects.attributes[None], latents[None], own_camera)[0]
            origins = [origin for origin in self.task.origins if origin is not None]
            allowed[:, self.old] += had[origins] * ~self.roaming[:, self.old]
        strain = composing.strain(self.engine, self.problem.attributes, z, own_camera)
        return (strain - allowed).relu().amax(1)

    def _lag(self, boxes: Tensor) -> Tensor:
        """How far the moves in a direction fall short of being plain to see."""
        stage = self.stage
        least = 1.5 * self.engine.tuning.screen_gap * stage.frame[0]
        grounds = self._grounds(boxes)
        lag = torch.zeros_like(grounds[:, 0])
        for slot, direction in self.task.moves:
            origin = self.task.origins[slot]
            if direction and origin is not None:
                across, down = STEPS[direction]
                progress = across * (boxes[:, slot, 0] - stage.boxes[origin, 0])
                progress += down * (grounds[:, slot] - stage.ground(origin))
                lag += 3 * (1 - progress / least).relu()
        return lag


def _bottoms(drawn: Sketch) -> list[int]:
    """For each object, the lowest of its stack."""
    bottoms = {slot: stack[0] for stack in drawn.stacks for slot in stack}
    return [bottoms[slot] for slot in range(len(bottoms))]
