"""The judge of a rendered world: a detector trained on its ground truth.

It estimates each object's attributes and position in the world, and applies the world's own definitions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wellposed.core.matching import Matcher
from wellposed.core.scene import WORST, Finding, Scene, SeenObject
from wellposed.evaluation.judges.detector_networks import STRIDE, JudgeNetworks
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.images import resized
from wellposed.language.description import Attributes, Description
from wellposed.language.variations import clauses
from wellposed.nn.layers import to_float
from wellposed.worlds.catalog import load_world
from wellposed.worlds.geometry import Layout
from wellposed.worlds.looks import SIZE
from wellposed.worlds.world import MARGIN, World

KINDS = ("detector", "clevr-judge")  # the second is a detector that names no world

SCREEN_GAP = 0.06  # of the picture's width
SCREEN_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "front": (0, 1), "behind": (0, -1)}


@dataclass(frozen=True)
class Estimate:
    """The objects in one picture, with their places in the world."""

    world: World
    attributes: list[Attributes]
    pixels: np.ndarray  # (N, 2)
    positions: np.ndarray  # (N, 3)
    same_stack: np.ndarray  # (N, N)
    # Scenes by margin, since a picture is asked about hundreds of descriptions.
    _matchers: dict[float, Matcher] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def layout(self) -> Layout:
        return self.world.layout(self.attributes, self.pixels, self.positions, self.same_stack)

    def scene(self, margin: float = MARGIN / 2) -> Scene:
        """The objects keep their order here. Their boxes are points."""
        objects = []
        for attributes, (x, y) in zip(self.attributes, self.pixels.tolist()):
            values = self.world.vocabulary.thing(attributes).values
            findings = dict.fromkeys(values, Finding(True, 0.0))
            objects.append(SeenObject(dict(values), x, y, (x, y, x, y), findings))
        truth = self.world.facts(self.layout, margin)
        return Scene(tuple(objects), {name: np.where(table, WORST, -WORST) for name, table in truth.items()})

    def accepts(self, description: Description, margin: float = MARGIN / 2) -> bool:
        """Whether distinct objects have all the attributes, and all the rest is true.

        For directed relations, the default margin is halfway between a tie and the least that a true one has.
        """
        if margin not in self._matchers:
            self._matchers[margin] = Matcher(self.scene(margin), self.world.vocabulary)
        return self._matchers[margin].assign(description).finding.holds

    def is_clear(self, description: Description) -> bool:
        """`accepts`, and each stated left, right, front or behind also shows on the screen, by SCREEN_GAP.

        Down the screen, an object counts as where its stack stands.
        """
        scene = self.scene()
        feet = np.where(self.same_stack, self.pixels[:, 1], -np.inf).max(1, initial=-np.inf)
        places = np.stack([self.pixels[:, 0], feet], 1)
        odds = dict(scene.odds)
        for name in SCREEN_DIRECTIONS.keys() & odds.keys():
            shows = (places[:, None] - places) @ SCREEN_DIRECTIONS[name] >= SCREEN_GAP * SIZE
            odds[f"clearly {name}"] = np.where(shows, odds[name], -WORST)
        clearly = (
            fact._replace(predicate=f"clearly {fact.predicate}")
            for fact in description.facts
            if fact.predicate in SCREEN_DIRECTIONS and not fact.negated
        )
        stricter = replace(description, facts=(*description.facts, *clearly))
        return Matcher(replace(scene, odds=odds), self.world.vocabulary).assign(stricter).finding.holds

    def doubt(self, description: Description) -> float:
        return sum(not self.accepts(clause) for clause in clauses(description))

    def is_physical(self) -> bool:
        return self.world.is_physical(self.attributes, self.positions)


class DetectorJudge:
    def __init__(self, folder: PathLike, config: dict[str, Any], device: torch.device) -> None:
        self.config = config
        self.device = device
        self.world = load_world(config.get("world", "clevr"))
        self.vocabulary = self.world.vocabulary
        self.network = JudgeNetworks(self.world).to(device)
        storage.load_weights(folder, self.network)

    def see(self, images: Sequence[Image.Image]) -> list[Estimate]:
        estimates: list[Estimate] = []
        for batch in batched(images, 32):
            pictures = np.array([resized(image, (SIZE, SIZE)) for image in batch])
            estimates += self._see(torch.from_numpy(pictures))
        return estimates

    def _see(self, pictures: Tensor) -> Iterator[Estimate]:
        world = self.world
        detector = self.network.detector
        inspector = self.network.inspector
        pictures = to_float(pictures.to(self.device))
        places, found = zip(*map(_centres, detector(pictures).cpu()))
        positions = [
            world.studio.camera.unproject(pixels, cells[:, 3].numpy(), world.estimated_axis)
            for pixels, cells in zip(places, found)
        ]
        counts = [len(cells) for cells in found]
        owner = torch.repeat_interleave(torch.tensor(counts)).to(self.device)
        crops = inspector.crops(pictures[owner], np.concatenate(positions))
        logits = (inspector(crops) + inspector(crops.flip(3))).cpu() + torch.cat(found)[:, 4:]
        for kinds, pixels, where in zip(detector.coder.best(logits).split(counts), places, positions):
            attributes = [tuple(row) for row in kinds.tolist()]
            yield Estimate(world, attributes, pixels, where, world.same_stack(where))


def _centres(cells: Tensor) -> tuple[np.ndarray, Tensor]:
    """Cells near a centre each point at it. Returns each object's place (K, 2) and its strongest cell."""
    index = (cells[..., 0] > -1.2).nonzero()
    index = index[cells[*index.T, 0].argsort(descending=True)]
    found = cells[*index.T]
    pixels = (index.flip(1) + found[:, 1:3]) * STRIDE
    close = torch.cdist(pixels, pixels) < 4.5
    weight = found[:, 0].sigmoid()
    keep = ~close.tril(-1).any(1) & (close.float() @ weight > 0.6)
    return pixels[keep].numpy(), found[keep]
