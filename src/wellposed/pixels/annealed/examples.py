"""Training pictures with their captions' conditions, kept on the device."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.datasets import Dataset
from wellposed.language.variations import affirmed, clauses
from wellposed.nn.layers import to_float
from wellposed.pixels.annealed.layers import quickly
from wellposed.pixels.annealed.relations import Relations

SHIFT = 2  # pixels


class Examples:
    def __init__(self, data: Dataset, relations: Relations) -> None:
        said = [clauses(affirmed(caption)) for caption in data.descriptions]
        self.conditions = relations.embed([clause for parts in said for clause in parts])
        self.device = self.conditions.device
        self.pictures = torch.from_numpy(data.pictures).to(self.device)
        self.counts = torch.tensor([len(parts) for parts in said], device=self.device)
        self.firsts = self.counts.cumsum(0) - self.counts

    def generator(self) -> torch.Generator:
        """Seeded from the CPU's numbers. Drawing all the noise there would take longer than a GPU's step."""
        return torch.Generator(self.device).manual_seed(int(torch.randint(2**62, ())))

    def draw(self, count: int, rng: torch.Generator) -> tuple[Tensor, Tensor]:
        """Pictures in [0, 1], and for each the condition (N, 1, width) of one clause of its caption."""
        picture, clause = torch.randint(2**30, (2, count), generator=rng, device=self.device)
        picture = picture % len(self.pictures)
        rows = self.firsts[picture] + clause % self.counts[picture]
        return to_float(self.pictures[picture]), self.conditions[rows, None]


def caption_loss(relations: Relations, pictures: Tensor, levels: Tensor, conditions: Tensor) -> Tensor:
    """The pictures are shifted and mirrored, so that the network cannot learn their captions by heart."""
    left, top = torch.randint(-SHIFT, SHIFT + 1, (2,)).tolist()
    shifted = F.pad(pictures, (left, -left, top, -top), "replicate")
    with quickly(pictures.device):
        cells = relations(shifted, levels, mirrored=bool(torch.rand(()) < 0.5))
    return relations.surprise(cells, conditions)
