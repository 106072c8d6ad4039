"""Relations such as "overlapping", which need two outlines to meet.

The relations' networks see only boxes, and a box does not say which way a long thing points.
"""

import torch.nn.functional as F
from torch import Tensor

from wellposed.nn.resampling import pixel_centres
from wellposed.objects import painter

ENOUGH = 1 / 3  # of the area that is sought in drawing, for a relation to be read as true


def shared_areas(sprites: painter.Sprites, boxes: Tensor, frame: tuple[int, int]) -> Tensor:
    """How many pixels (N, N) of each object lie on or right beside each other one."""
    xs, ys = (pixel_centres(length, 1, boxes.device) for length in frame)
    masks = (painter.place(sprites, boxes, ys, xs)[1] > 0.5).float()
    areas = F.max_pool2d(masks, 3, 1, 1).flatten(1) @ masks.flatten(1).T
    return (areas + areas.T) / 2


def limited(odds: Tensor, areas: Tensor, sought: float) -> Tensor:
    """Log-odds (N, N) that are negative where the objects share too little."""
    return odds.minimum(5 * (areas / (ENOUGH * sought) - 1))
