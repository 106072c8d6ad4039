"""The colour of a boxed thing, from its pixels and from what the detector makes of it."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from wellposed.core.boxes import centre, size

COLORS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "gray")
# A colour's vector is its mean over these, so a thing has one colour whatever it is called.
CARRIERS = ("car", "shirt", "bag", "chair", "cat", "cup", "flower", "object")
HUES = (
    (15, "red"),
    (42, "orange"),
    (70, "yellow"),
    (170, "green"),
    (255, "blue"),
    (295, "purple"),
    (340, "pink"),
)
SIDE = 192  # of the copy that is sampled
SAMPLES = 16  # along each side of a box
REACH = 1.4  # the samples cover so many times the box, to see its surroundings too


def pixel_names(image: Image.Image) -> Tensor:
    """(SIDE, SIDE): each pixel's index in COLORS."""
    small = image.resize((SIDE, SIDE), Image.Resampling.BOX).convert("HSV")
    hue, saturation, value = np.moveaxis(np.asarray(small) / 255, -1, 0)
    by_hue = np.array([COLORS.index(name) for _, name in (*HUES, HUES[0])])
    names = by_hue[np.digitize(360 * hue, [end for end, _ in HUES])]
    is_red = names == COLORS.index("red")
    is_orange = names == COLORS.index("orange")
    is_yellow = names == COLORS.index("yellow")
    # Later rules win.
    rules = [
        ("pink", is_red & (saturation < 0.5) & (value > 0.65)),
        ("brown", is_red & (saturation < 0.5) & (value <= 0.65)),
        ("brown", is_orange & ((value < 0.7) | (saturation < 0.55))),
        ("brown", is_yellow & (value < 0.45)),
        ("gray", (saturation < 0.18) | (saturation * value < 0.1)),
        ("white", (saturation < 0.18) & (value > 0.68)),
        ("black", (value < 0.28) & (saturation * value < 0.13)),
    ]
    for name, where in rules:
        names[where] = COLORS.index(name)
    return torch.from_numpy(names)


def color_shares(image: Image.Image, boxes: Tensor) -> Tensor:
    """(N, 2, colours): each colour's share of the middle of each box, and of the band around it."""
    steps = torch.linspace(-REACH / 2, REACH / 2, SAMPLES)
    offsets = torch.cartesian_prod(steps, steps)
    points = centre(boxes)[:, None] + offsets * size(boxes)[:, None]
    x, y = (points * SIDE).long().clamp(0, SIDE - 1).unbind(-1)
    named = nn.functional.one_hot(pixel_names(image)[y, x], len(COLORS)).float()
    is_outside = offsets.abs().amax(-1) > 0.5
    middle = torch.exp(-offsets.square().sum(-1) / (2 * 0.25**2)) * ~is_outside
    weights = torch.stack([middle, is_outside.float()])
    return (weights / weights.sum(-1, keepdim=True)) @ named


class ColorHead(nn.Module):
    """It has few weights, since captions name few colours."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([2.0, 2.0, -0.5]))
        self.bias = nn.Parameter(torch.zeros(len(COLORS)))

    def forward(self, clues: Tensor) -> Tensor:
        """From (..., 3, colours), the detector's logits and the two shares, to log-probabilities."""
        logits, middle, around = clues.float().unbind(-2)
        measures = torch.stack([logits, middle.sqrt(), around.sqrt()], -1)
        return (measures @ self.weight + self.bias).log_softmax(-1)
