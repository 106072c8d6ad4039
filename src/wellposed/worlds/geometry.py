"""Near, far and between, as a person would measure them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from wellposed.worlds.looks import SIZE


class Layout(NamedTuple):
    """Where one picture's objects are, in truth or as a judge estimates it."""

    pixels: np.ndarray  # (N, 2), of the centres
    positions: np.ndarray  # (N, 3), of the centres
    halves: np.ndarray  # (N, 3): half the width, depth and height
    same_stack: np.ndarray  # (N, N)


def floor_distances(positions: np.ndarray) -> np.ndarray:
    """(N, N), between centres as seen from above."""
    return cdist(positions[:, :2], positions[:, :2])


def gaps(layout: Layout) -> np.ndarray:
    """The free space (N, N) on the line between two centres. Each object counts as an ellipsoid."""
    offsets = layout.positions - layout.positions[:, None]
    distances = np.linalg.norm(offsets, axis=2)
    directions = offsets / distances.clip(1e-6)[..., None]
    reach = np.linalg.norm(directions * layout.halves[:, None], axis=2)
    return distances - reach - reach.T


def near(layout: Layout) -> np.ndarray:
    """The gap is smaller than the two are wide, on average. Things in one stack are not beside each other."""
    half_widths = layout.halves[:, 0]
    return (gaps(layout) < half_widths + half_widths[:, None]) & ~layout.same_stack


def far(layout: Layout, least_gap: float) -> np.ndarray:
    """They must also look far apart: by a third of the picture, from centre to centre."""
    on_screen = cdist(layout.pixels, layout.pixels)
    return (gaps(layout) > least_gap) & (on_screen > SIZE / 3) & ~layout.same_stack


def between(layout: Layout) -> np.ndarray:
    """(N, N, N): the line from the second's centre to the third's passes through the first."""
    positions = layout.positions
    line = positions - positions[:, None]
    to_subject = positions[:, None, None] - positions[:, None]
    along = (to_subject * line).sum(3) / (line**2).sum(2).clip(1e-6)
    aside = (to_subject - along[..., None] * line) / layout.halves[:, None, None]
    differ = ~np.eye(len(positions), dtype=bool)
    distinct = differ[:, :, None] & differ[:, None] & differ
    return (along > 0) & (along < 1) & (np.linalg.norm(aside, axis=3) < 1) & distinct
