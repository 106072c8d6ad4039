"""The part of a picture that lies about one object."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from wellposed.objects import painter


class Window(NamedTuple):
    """The pixels about an object. Its centre and radius are in the picture's own pixels."""

    x: float
    y: float
    radius: float
    rows: slice
    columns: slice

    @classmethod
    def about(
        cls, x: float, y: float, radius: float, shape: Sequence[int], reach: float = painter.REACH
    ) -> Window:
        def span(centre: float, length: int) -> slice:
            start = min(max(math.floor(centre - reach * radius) - 2, 0), length - 2)
            return slice(start, max(min(math.ceil(centre + reach * radius) + 2, length), start + 2))

        return cls(x, y, radius, span(y, shape[0]), span(x, shape[1]))

    @classmethod
    def of_box(
        cls, box: Tensor, frame: tuple[int, int], shape: Sequence[int], reach: float = painter.REACH
    ) -> Window:
        """About a box in the working `frame`, in a picture of the height and width `shape`."""
        x, y, log_radius = box.tolist()
        scale = shape[1] / frame[0]
        return cls.about(x * scale, y * (shape[0] / frame[1]), math.exp(log_radius) * scale, shape, reach)

    def widened(self, reach: float, shape: Sequence[int]) -> Window:
        return Window.about(self.x, self.y, self.radius, shape, reach)

    def of(self, image: Tensor) -> Tensor:
        return image[..., self.rows, self.columns]

    def points(self, offsets: Tensor) -> Tensor:
        """Where in the window `offsets` (..., 2), in radii from the centre, lie."""
        return offsets * self.radius + offsets.new_tensor(
            [self.x - self.columns.start, self.y - self.rows.start]
        )

    def offsets(self, device: torch.device) -> Tensor:
        """Each pixel's x and y (h, w, 2) from the centre, in radii."""
        xs = torch.arange(self.columns.start, self.columns.stop, device=device) + 0.5 - self.x
        ys = torch.arange(self.rows.start, self.rows.stop, device=device) + 0.5 - self.y
        return torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1) / self.radius
