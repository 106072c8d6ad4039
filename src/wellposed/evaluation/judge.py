"""The CLEVR judge: a detector trained on ground truth, which shares nothing with the models it judges.

It estimates each object's attributes and position in the world, and applies the world's own definitions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wellposed import storage
from wellposed.evaluation.judge_networks import STRIDE, JudgeNetworks
from wellposed.files import PathLike
from wellposed.language.description import Description, compatible
from wellposed.layers import to_float
from wellposed.worlds.clevr import MARGIN, half_height, relation_table
from wellposed.worlds.looks import Camera, Look

SAME_STACK = 0.45  # ground distance; true stacks have 0, and other pairs at least 1.1
SLACK = 0.25  # the gap or overlap, in world units, beyond which an object floats or interpenetrates


@dataclass(frozen=True)
class Estimate:
    """What the judge sees in one picture."""

    attributes: list[tuple[int, ...]]
    pixels: np.ndarray  # (N, 2)
    positions: np.ndarray  # (N, 3)

    @property
    def same_stack(self) -> np.ndarray:
        return np.linalg.norm(self.positions[:, None, :2] - self.positions[:, :2], axis=2) < SAME_STACK

    def accepts(self, description: Description, margin: float = MARGIN / 2) -> bool:
        """Whether distinct objects have all the attributes and all the relations.

        The default margin is halfway between a tie and the least that a true relation has.
        """
        table = relation_table(self.positions, self.same_stack, margin)

        def extend(chosen: list[int]) -> bool:
            closing = (t for t in description.triplets if max(t.subject, t.object) == len(chosen) - 1)
            if any(table[chosen[t.subject], chosen[t.object], t.relation] == t.negated for t in closing):
                return False
            return len(chosen) == len(description.objects) or any(
                extend([*chosen, index])
                for index, seen in enumerate(self.attributes)
                if index not in chosen and compatible(description.objects[len(chosen)], seen)
            )

        return extend([])

    def is_physical(self) -> bool:
        """Whether every object rests on the floor or on another, and none is inside another."""
        halves = np.array([half_height(attributes, Look()) for attributes in self.attributes])
        heights, same = self.positions[:, 2], self.same_stack
        support = np.where(same & (heights < heights[:, None]), heights + halves, 0).max(1, initial=0)
        apart = np.linalg.norm(self.positions[:, None, :2] - self.positions[:, :2], axis=2)
        reach = halves + halves[:, None] - SLACK
        inside = (
            (apart < reach) & (abs(heights - heights[:, None]) < reach) & ~np.eye(len(halves), dtype=bool)
        )
        return bool((abs(heights - halves - support) < SLACK).all() and not inside.any())


class Judge:
    def __init__(self, folder: PathLike | None = None, device: str | None = None) -> None:
        folder = storage.BUNDLED / "clevr-judge" if folder is None else Path(folder)
        self.config = storage.read_config(folder, "clevr-judge")
        self.network, self.device = JudgeNetworks(), storage.choose_device(device)
        storage.load_weights(folder, self.network)
        self.network.to(self.device)

    def see(self, pictures: np.ndarray) -> list[Estimate]:
        """Pictures (N, 128, 128, 3) uint8."""
        chunks = (pictures[start : start + 32] for start in range(0, len(pictures), 32))
        return [estimate for chunk in chunks for estimate in self._see(torch.from_numpy(chunk))]

    def _see(self, pictures: Tensor) -> Iterator[Estimate]:
        detector, inspector = self.network.detector, self.network.inspector
        pictures = to_float(pictures.to(self.device))
        for picture, cells in zip(pictures, detector(pictures).cpu()):
            places, found = _centres(cells)
            positions = Camera().unproject(places, found[:, 3].numpy())
            crops = inspector.crops(picture[None], positions)
            logits = (inspector(crops) + inspector(crops.flip(3))).cpu() + found[:, 4:]
            yield Estimate([tuple(row) for row in detector.coder.best(logits).tolist()], places, positions)


def _centres(cells: Tensor) -> tuple[np.ndarray, Tensor]:
    """Cells near a centre each point at it. Returns each object's place (K, 2) and its strongest cell."""
    index = (cells[..., 0] > -1.2).nonzero()
    index = index[cells[*index.T, 0].argsort(descending=True)]
    found = cells[*index.T]
    pixels = (index.flip(1) + found[:, 1:3]) * STRIDE
    close, weight = torch.cdist(pixels, pixels) < 4.5, found[:, 0].sigmoid()
    keep = ~close.tril(-1).any(1) & (close.float() @ weight > 0.6)
    return pixels[keep].numpy(), found[keep]
