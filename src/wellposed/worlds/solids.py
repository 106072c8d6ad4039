"""Triangle meshes of the bevelled solids, each spanning [-1, 1] on every axis."""

from functools import cache
from typing import NamedTuple

import numpy as np


class Mesh(NamedTuple):
    points: np.ndarray  # (V, 3)
    normals: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)


def grid_faces(rows: int, columns: int) -> np.ndarray:
    """Triangles over a row-major grid of points."""
    corner = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).ravel()
    first = np.stack([corner, corner + 1, corner + columns + 1], 1)
    second = np.stack([corner, corner + columns + 1, corner + columns], 1)
    return np.concatenate([first, second])


@cache
def solid(shape: str, bevel: float, steps: int = 5) -> Mesh:
    """Every solid is a sphere cut into octants, which are then pulled apart."""
    if shape == "sphere":
        bevel = 1.0
    arc = np.linspace(1e-4, np.pi / 2 - 1e-4, steps if shape == "cube" else 2 * steps - 1)
    around = np.concatenate([arc + quarter * np.pi / 2 for quarter in range(4)] + [arc[:1]])
    up = np.concatenate([arc - np.pi / 2, arc])
    longitude, latitude = np.meshgrid(around, up)
    outward = np.stack([np.cos(longitude), np.sin(longitude)], -1)
    normals = np.dstack([outward * np.cos(latitude)[..., None], np.sin(latitude)])
    core = np.dstack([np.sign(outward) if shape == "cube" else outward, np.sign(latitude)])
    points = (1 - bevel) * core + bevel * normals
    # One more ring at each pole closes the flat ends.
    pole = np.broadcast_to([0.0, 0.0, 1.0], (1, len(around), 3))
    points, normals = (np.concatenate([-pole, part, pole]).reshape(-1, 3) for part in (points, normals))
    return Mesh(points, normals, grid_faces(len(up) + 2, len(around)))


def turned(points: np.ndarray, angle: float) -> np.ndarray:
    """Rotate (V, 3) points about the vertical axis."""
    cos, sin = np.cos(angle), np.sin(angle)
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
