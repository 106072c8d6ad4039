"""The two networks that look at one object at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wellposed.nn.layers import AttributeCoder, conv, mlp
from wellposed.nn.resampling import cut

CODE = 6  # numbers that describe what attributes leave open, such as a cube's turn
CROP = 32
# How far a crop reaches, in the object's radii.
LOCATOR_REACH = 2.2
NAMER_REACH = 1.6


def _trunk(width: int, outputs: int) -> nn.Sequential:
    layers = [conv(3, width), conv(width, 2 * width, 2), conv(2 * width, 2 * width), conv(2 * width, 64, 2)]
    layers += [conv(64, 64), conv(64, 64, 2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * (CROP // 8) ** 2, outputs), nn.SiLU())


def _centred(crops: Tensor) -> Tensor:
    return (crops - 0.5).contiguous(memory_format=torch.channels_last)


class Locator(nn.Module):
    """Turns a rough box into an exact one, and adds the appearance code. The painter's errors teach it."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = _trunk(16, 128)
        self.shift = nn.Linear(128, 3)
        # Codes have unit variance from the first step; faint ones would be ignored and never trained.
        self.code = nn.Sequential(nn.Linear(128, CODE, bias=False), nn.BatchNorm1d(CODE, affine=False))
        nn.init.zeros_(self.shift.weight)
        nn.init.zeros_(self.shift.bias)

    @staticmethod
    def crops(pictures: Tensor, boxes: Tensor) -> Tensor:
        return cut(pictures, boxes, LOCATOR_REACH, CROP)

    def forward(self, crops: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(_centred(crops))
        shift = (0.15 * self.shift(features).float()).tanh()
        moved = boxes + torch.cat([1.5 * shift[:, :2] * boxes[:, 2:].exp(), shift[:, 2:]], 1)
        return moved, self.code(features).float()


class Namer(nn.Module):
    """Gives an object's attributes. It sees the other objects' boxes too, since size depends on distance."""

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__()
        self.coder = AttributeCoder(counts)
        self.trunk = _trunk(20, 128)
        self.context = mlp(6, 48, 48)
        self.looks = nn.Linear(128, self.coder.width)
        self.summary = nn.Linear(128, 8)
        self.placed = mlp(8 + 48 + 3, 64, 64, self.coder.width)

    @staticmethod
    def crops(pictures: Tensor, boxes: Tensor) -> Tensor:
        return cut(pictures, boxes, NAMER_REACH, CROP)

    def forward(self, crops: Tensor, own: Tensor, scene: Tensor) -> Tensor:
        """Log-probabilities (K, values), from latents `own` (K, 3) and `scene` (K, M, 3), with repeats."""
        features = self.trunk(_centred(crops))
        pairs = torch.cat([own[:, None].expand_as(scene), 2 * (scene - own[:, None])], -1)
        context = torch.cat([self.summary(features), self.context(pairs).amax(1), 2 * own], -1)
        return self.coder.log_softmax(self.looks(features).float() + self.placed(context))
