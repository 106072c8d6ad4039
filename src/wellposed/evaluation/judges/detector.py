"""The judge of a rendered world: a detector trained on its ground truth.

It estimates each object's attributes and position in the world, and applies the world's own definitions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wellposed.core.matching import Matcher
from wellposed.core.scene import Finding, Scene, SeenObject
from wellposed.evaluation.judges.detector_networks import STRIDE, JudgeNetworks
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.images import resized
from wellposed.language.description import Attributes, Description
from wellposed.language.variations import clauses
from wellposed.nn.layers import to_float
from wellposed.worlds.catalog import load_world
from wellposed.worlds.looks import SIZE
from wellposed.worlds.world import MARGIN, World

KINDS = ("detector", "clevr-judge")  # the second is a detector that names no world


@dataclass(frozen=True)
class Estimate:
    """The objects in one picture."""

    world: World
    attributes: list[Attributes]
    pixels: np.ndarray  # (N, 2)
    positions: np.ndarray  # (N, 3)
    same_stack: np.ndarray  # (N, N)

    def accepts(self, description: Description, margin: float = MARGIN / 2) -> bool:
        """Whether distinct objects have all the attributes and all the relations.

        The default margin is halfway between a tie and the least that a true relation has.
        """
        return Matcher(self.scene(margin), self.world.vocabulary).assign(description).finding.holds

    def scene(self, margin: float) -> Scene:
        words = self.world.vocabulary
        objects = []
        for attributes, (x, y) in zip(self.attributes, self.pixels.tolist()):
            values = words.thing(attributes).values
            findings = dict.fromkeys(values, Finding(True, 0.0))
            objects.append(SeenObject(dict(values), x, y, (x, y, x, y), findings))
        odds = np.where(self.world.relations(self.positions, self.same_stack, margin), np.inf, -np.inf)
        return Scene(tuple(objects), dict(zip(words.relations_of(2), np.moveaxis(odds, -1, 0))))

    def doubt(self, description: Description) -> float:
        return sum(not self.accepts(clause) for clause in clauses(description))

    def is_physical(self) -> bool:
        return self.world.is_sound(self.attributes, self.positions)


class DetectorJudge:
    def __init__(self, folder: PathLike, config: dict[str, Any], device: torch.device) -> None:
        self.config, self.device, self.world = config, device, load_world(config.get("world", "clevr"))
        self.vocabulary, self.network = self.world.vocabulary, JudgeNetworks(self.world).to(device)
        storage.load_weights(folder, self.network)

    def see(self, images: Sequence[Image.Image]) -> list[Estimate]:
        chunks = (images[start : start + 32] for start in range(0, len(images), 32))
        batches = (np.array([resized(image, (SIZE, SIZE)) for image in chunk]) for chunk in chunks)
        return [estimate for batch in batches for estimate in self._see(torch.from_numpy(batch))]

    def _see(self, pictures: Tensor) -> Iterator[Estimate]:
        world, detector, inspector = self.world, self.network.detector, self.network.inspector
        pictures = to_float(pictures.to(self.device))
        for picture, cells in zip(pictures, detector(pictures).cpu()):
            places, found = _centres(cells)
            positions = world.studio.camera.unproject(places, found[:, 3].numpy(), world.estimated_axis)
            crops = inspector.crops(picture[None], positions)
            logits = (inspector(crops) + inspector(crops.flip(3))).cpu() + found[:, 4:]
            attributes = [tuple(row) for row in detector.coder.best(logits).tolist()]
            yield Estimate(world, attributes, places, positions, world.same_stack(positions))


def _centres(cells: Tensor) -> tuple[np.ndarray, Tensor]:
    """Cells near a centre each point at it. Returns each object's place (K, 2) and its strongest cell."""
    index = (cells[..., 0] > -1.2).nonzero()
    index = index[cells[*index.T, 0].argsort(descending=True)]
    found = cells[*index.T]
    pixels = (index.flip(1) + found[:, 1:3]) * STRIDE
    close, weight = torch.cdist(pixels, pixels) < 4.5, found[:, 0].sigmoid()
    keep = ~close.tril(-1).any(1) & (close.float() @ weight > 0.6)
    return pixels[keep].numpy(), found[keep]
