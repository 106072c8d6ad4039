"""Fits the outline of a true cube, sphere or cylinder to a picture's edges, through a known camera."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

FOCAL_LENGTH = 35 / 32  # of CLEVR's camera, in widths of the picture
RAYS = 40
BEVEL = 0.06  # in half widths
LEAST_SCORE = 0.6  # of an outline that counts as an object
FULL_EDGE = 0.035  # the change of colour, over two pixels, that counts as an edge in full


def _circle(count: int) -> np.ndarray:
    angles = np.arange(count) * 2 * np.pi / count
    return np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32)


DIRECTIONS = _circle(RAYS)
NORMALS = _circle(96)
# A ray meets the supporting line with a given normal at that line's distance times the secant.
SECANTS = 1 / (DIRECTIONS @ NORMALS.T).clip(1e-3)
CORNERS = np.array(list(product((-1, 1), repeat=3)), np.float32)
RIMS = np.array([(x, y, z) for x, y in _circle(16) for z in (-1, 1)], np.float32)
# Each shape is some points, grown by a ball.
SHAPES = {"cube": (CORNERS, BEVEL), "cylinder": (RIMS, BEVEL / 2), "sphere": (CORNERS[:1], 1.0)}


@dataclass(frozen=True)
class Camera:
    rotation: np.ndarray
    shift: np.ndarray
    size: tuple[int, int]

    @classmethod
    def fitted(cls, positions: np.ndarray, pixels: np.ndarray, size: tuple[int, int]) -> Camera:
        """From three or more points in the world and their x, y and depth, by Kabsch's method."""
        across = (pixels[:, :2] - np.divide(size, 2)) * pixels[:, 2:] / (FOCAL_LENGTH * size[0])
        seen = np.column_stack([across, pixels[:, 2]])
        left, _, right = np.linalg.svd((positions - positions.mean(0)).T @ (seen - seen.mean(0)))
        rotation = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        return cls(rotation, seen.mean(0) - positions.mean(0) @ rotation, size)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels (..., 2) of points (..., 3), and how many pixels long a unit is at each."""
        seen = points @ self.rotation + self.shift
        zoom = FOCAL_LENGTH * self.size[0] / seen[..., 2]
        return seen[..., :2] * zoom[..., None] + np.divide(self.size, 2), zoom

    def unproject(self, pixels: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """The points (N, 3) at these heights that are seen at `pixels` (N, 2)."""
        across = (pixels - np.divide(self.size, 2)) / (FOCAL_LENGTH * self.size[0])
        rays = np.column_stack([across, np.ones(len(pixels))]) @ self.rotation.T
        eye = -self.shift @ self.rotation.T
        return eye + rays * ((heights - eye[2]) / rays[:, 2])[:, None]


class Solid(NamedTuple):
    shape: str
    position: np.ndarray  # of its centre
    half: float
    turn: float


def outlines(
    camera: Camera, shape: str, positions: np.ndarray, halves: np.ndarray, turns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For N solids of one shape, points (N, RAYS, 2) on each outline, and its normals there."""
    points, ball = SHAPES[shape]
    x, y, z = points.T
    flat = np.outer(np.exp(1j * turns), x + 1j * y)
    turned = np.stack([flat.real, flat.imag, np.broadcast_to(z, flat.shape)], 2)
    centres, zoom = camera.project(positions)
    pixels, _ = camera.project(positions[:, None] + turned * (1 - ball) * halves[:, None, None])
    support = ((pixels - centres[:, None]).astype(np.float32) @ NORMALS.T).max(1)
    support += (ball * halves * zoom)[:, None]
    distances = support[:, None] * SECANTS
    nearest = distances.argmin(2)
    lengths = np.take_along_axis(distances, nearest[..., None], 2)
    return centres[:, None] + lengths * DIRECTIONS, NORMALS[nearest]


def mask_of(camera: Camera, solid: Solid, scale: float = 1.0) -> np.ndarray:
    points, _ = outlines(
        camera, solid.shape, solid.position[None], np.array([solid.half * scale]), np.array([solid.turn])
    )
    mask = Image.new("1", camera.size)
    ImageDraw.Draw(mask).polygon(points.ravel().tolist(), fill=1)
    return np.asarray(mask)


class Edges:
    """The edges of a picture that are still to be explained, and the solids that explain the rest."""

    def __init__(self, pixels: np.ndarray, camera: Camera, open_: np.ndarray) -> None:
        self.camera = camera
        down, across = np.gradient(pixels, axis=(0, 1))
        strongest = (down**2 + across**2).argmax(2)[..., None]
        gradient = np.concatenate([np.take_along_axis(part, strongest, 2) for part in (across, down)], 2)
        strength = np.linalg.norm(gradient, axis=2)
        self.directions = gradient / strength.clip(1e-6)[..., None]
        self.strength = np.tanh(2 * strength / FULL_EDGE) * open_
        self.zoom = np.zeros(open_.shape)  # at each pixel of a known solid: larger is nearer

    def explain(self, solid: Solid, mask: np.ndarray) -> None:
        _, zoom = self.camera.project(solid.position * (1, 1, 0))
        self.zoom[mask] = self.zoom[mask].clip(min=zoom)

    def scores(
        self, points: np.ndarray, normals: np.ndarray, positions: np.ndarray, slack: float
    ) -> np.ndarray:
        """The share (N,) of each outline that runs along an edge, within `slack` pixels."""
        offsets = np.linspace(-slack, slack, 2 * min(3, round(slack)) + 1)
        places = (points[:, :, None] + offsets[:, None] * normals[:, :, None]).astype(int)
        xs = places[..., 0].clip(0, self.camera.size[0] - 1)
        ys = places[..., 1].clip(0, self.camera.size[1] - 1)
        along = np.einsum("nrkc,nrc->nrk", self.directions[ys, xs], normals) ** 2
        found = (self.strength[ys, xs] * along**4 * (1 - 0.25 * (offsets / slack) ** 2)).max(2)
        middle = len(offsets) // 2
        _, zoom = self.camera.project(positions * (1, 1, 0))
        hidden = self.zoom[ys[..., middle], xs[..., middle]] > zoom[:, None] + 1
        hidden |= (places[:, :, middle] != np.stack([xs, ys], 3)[:, :, middle]).any(2)
        # A hidden part counts for less, and as half found.
        return ((found * ~hidden).sum(1) + 0.15 * hidden.sum(1)) / (RAYS - 0.7 * hidden.sum(1))

    def fit(
        self, shape: str, pixel: np.ndarray, half: float, base: float, rng: np.random.Generator
    ) -> tuple[float, Solid]:
        """The best solid near `pixel` that stands at the height `base`, by the cross-entropy method."""
        _, zoom = self.camera.project(self.camera.unproject(pixel[None], np.array([base + half])))
        radius = float(half * zoom[0])
        elite = np.tile([*pixel, np.log(half), 0.0], (6, 1))
        spread = np.array([0.16 * radius, 0.16 * radius, 0.09, 1.0])
        for step in range(6):
            drawn = elite[rng.integers(len(elite), size=60 if shape == "cube" else 24)]
            trials = np.concatenate([elite, drawn + rng.normal(size=drawn.shape) * spread])
            halves = np.exp(trials[:, 2].clip(np.log(half) - 0.25, np.log(half) + 0.25))
            positions = self.camera.unproject(trials[:, :2], base + halves)
            points, normals = outlines(self.camera, shape, positions, halves, trials[:, 3])
            scores = self.scores(points, normals, positions, max(1.5, 0.16 * radius * 0.6**step))
            order = np.argsort(-scores)
            elite = trials[order[:6]]
            if scores.max() < LEAST_SCORE - 0.2 / (1 + step):  # with less slack, it will only fall
                break
            spread *= (0.65, 0.65, 0.65, 0.45)
        best = order[0]
        return float(scores[best]), Solid(shape, positions[best], float(halves[best]), float(trials[best, 3]))

    def likeliest(
        self, pixels: np.ndarray, positions: np.ndarray, half: float, most: int
    ) -> list[np.ndarray]:
        """Those of `pixels`, well apart, that edges surround as they would solids at `positions`."""
        radii = 1.2 * half * self.camera.project(positions)[1]
        ys, xs = np.nonzero(self.strength > 0.7)
        if not len(xs):
            return []
        near = (pixels >= (xs.min(), ys.min())).all(1) & (pixels <= (xs.max(), ys.max())).all(1)
        pixels = pixels[near]
        radii = radii[near]
        rays = DIRECTIONS[::2]
        reach = np.linspace(0.78, 1.25, 9)[:, None] * rays[:, None]
        places = (pixels[:, None, None] + radii[:, None, None, None] * reach).astype(np.int32)
        xs = places[..., 0].clip(0, self.camera.size[0] - 1)
        ys = places[..., 1].clip(0, self.camera.size[1] - 1)
        facing = np.einsum("nrkc,rc->nrk", self.directions[ys, xs], rays) ** 2
        votes = (self.strength[ys, xs] * facing).max(2).mean(1)
        starts: list[np.ndarray] = []
        while len(starts) < most and votes.max(initial=0) > 0.33:
            best = votes.argmax()
            starts.append(pixels[best])
            votes[np.linalg.norm(pixels - pixels[best], axis=1) < 0.5 * radii[best]] = 0
        return starts
