"""The detector judge's networks."""

import numpy as np
import torch
from torch import Tensor, nn

from wellposed.nn.layers import AttributeCoder, conv
from wellposed.nn.resampling import cut
from wellposed.worlds.world import World

STRIDE = 4


class Detector(nn.Module):
    """Each cell gives a centre logit, attribute logits, the offset to the centre, and one coordinate."""

    start: Tensor

    def __init__(self, world: World) -> None:
        super().__init__()
        self.coder = AttributeCoder(world.vocabulary.counts)
        self.fine = nn.Sequential(conv(3, 16, 2), conv(16, 32, 2), conv(32, 32))
        self.place = nn.Conv2d(2, 32, 1)
        self.coarse = nn.Sequential(conv(32, 64, 2), conv(64, 64), conv(64, 64))
        self.wide = nn.Sequential(conv(64, 64, 2), conv(64, 64), nn.Upsample(scale_factor=2))
        self.back = nn.Sequential(conv(64, 64), nn.Conv2d(64, 128, 1), nn.PixelShuffle(2))
        self.head = nn.Sequential(nn.Conv2d(64, 64, 1), nn.ReLU(), nn.Conv2d(64, 4 + self.coder.width, 1))
        self.register_buffer(
            "start", torch.tensor([-4.0, 0, 0, 1] + [0] * self.coder.width), persistent=False
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        """(N, cells, cells, 4 + values)."""
        fine = self.fine(pictures - 0.5)
        axis = torch.linspace(-2, 2, fine.shape[2], device=fine.device)
        fine = fine + self.place(torch.stack(torch.meshgrid(axis, axis, indexing="xy")))
        coarse = self.coarse(fine)
        cells = self.head(torch.cat([fine, self.back(coarse + self.wide(coarse))], 1))
        return cells.permute(0, 2, 3, 1) + self.start


class Inspector(nn.Module):
    """A second, close look at one object's attributes."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self.camera = world.studio.camera
        self.reach = world.reach
        widths = [(3, 24), (24, 40, 2), (40, 40), (40, 64, 2), (64, 64), (64, 80, 2)]
        head = [nn.Flatten(), nn.Linear(80 * 16, 96), nn.SiLU(), nn.Linear(96, sum(world.vocabulary.counts))]
        self.layers = nn.Sequential(*(conv(*layer) for layer in widths), *head)

    def crops(self, pictures: Tensor, positions: np.ndarray) -> Tensor:
        """Windows of one size in the world around the positions (K, 3), so that distance drops out."""
        boxes = self.camera.project(positions)
        boxes[:, 2] = np.log(self.camera.focal_length / boxes[:, 2].clip(1))
        return cut(pictures, torch.from_numpy(boxes).float().to(pictures.device), self.reach, 32)

    def forward(self, crops: Tensor) -> Tensor:
        return self.layers((crops - 0.5).contiguous(memory_format=torch.channels_last))


class JudgeNetworks(nn.Module):
    def __init__(self, world: World) -> None:
        super().__init__()
        self.detector = Detector(world)
        self.inspector = Inspector(world)
