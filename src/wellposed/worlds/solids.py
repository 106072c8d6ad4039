"""Triangle meshes: bevelled solids and sheets."""

from functools import cache
from typing import NamedTuple

import numpy as np


class Mesh(NamedTuple):
    points: np.ndarray  # (V, 3)
    normals: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)


class Piece(NamedTuple):
    mesh: Mesh
    color: np.ndarray  # linear RGB: (3,), or (V, 3) for each point's own
    finish: str = "matte"  # or "glossy", or "metal"


def grid_faces(rows: int, columns: int) -> np.ndarray:
    """Triangles over a row-major grid of points."""
    corner = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).ravel()
    first = np.stack([corner, corner + 1, corner + columns + 1], 1)
    second = np.stack([corner, corner + columns + 1, corner + columns], 1)
    return np.concatenate([first, second])


def sheet(points: np.ndarray) -> Mesh:
    """The surface through a grid of points (rows, columns, 3)."""
    normals = np.cross(*np.gradient(points, axis=(1, 0))).reshape(-1, 3)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return Mesh(points.reshape(-1, 3), normals, grid_faces(*points.shape[:2]))


def part(
    shape: str, centre: tuple[float, ...], halves: tuple[float, ...], bevel: float, steps: int = 3
) -> Mesh:
    """An upright cube, cylinder or sphere, stretched to the given half sizes."""
    core, normals, faces = _octants(shape, steps)
    if shape != "sphere":
        return Mesh(core * np.subtract(halves, bevel) + bevel * normals + centre, normals, faces)
    stretched = normals / halves
    return Mesh(normals * halves + centre, stretched / np.linalg.norm(stretched, axis=1)[:, None], faces)


@cache
def _octants(shape: str, steps: int) -> Mesh:
    """Every solid is a sphere cut into octants, which are then pulled apart. The points say where to."""
    arc = np.linspace(1e-4, np.pi / 2 - 1e-4, steps if shape == "cube" else 2 * steps - 1)
    around = np.concatenate([arc + quarter * np.pi / 2 for quarter in range(4)] + [arc[:1]])
    up = np.concatenate([arc - np.pi / 2, arc])
    longitude, latitude = np.meshgrid(around, up)
    outward = np.stack([np.cos(longitude), np.sin(longitude)], -1)
    normals = np.dstack([outward * np.cos(latitude)[..., None], np.sin(latitude)])
    core = np.dstack([np.sign(outward) if shape == "cube" else outward, np.sign(latitude)])
    # One more ring at each pole closes the flat ends.
    pole = np.broadcast_to([0.0, 0.0, 1.0], (1, len(around), 3))
    core = np.concatenate([-pole, core, pole]).reshape(-1, 3)
    normals = np.concatenate([-pole, normals, pole]).reshape(-1, 3)
    return Mesh(core, normals, grid_faces(len(up) + 2, len(around)))


def turned(points: np.ndarray, angle: float) -> np.ndarray:
    """Rotate (V, 3) points about the vertical axis."""
    cos = np.cos(angle)
    sin = np.sin(angle)
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
