"""Cameras, lights and floors. World axes: x to the camera's right, y away from it, z up."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

SIZE = 128


@dataclass(frozen=True)
class Camera:
    pitch: float = 31.0  # degrees below the horizon
    distance: float = 11.5
    zoom: float = 15.8  # pixels per unit at the point looked at
    height: float = 0.8  # of the point looked at

    @property
    def forward(self) -> np.ndarray:
        return np.array([0, np.cos(np.radians(self.pitch)), -np.sin(np.radians(self.pitch))])

    @property
    def eye(self) -> np.ndarray:
        return np.array([0, 0, self.height]) - self.distance * self.forward

    @property
    def focal_length(self) -> float:
        return self.zoom * self.distance

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points (..., 3) to pixel x, pixel y and depth (..., 3)."""
        forward = self.forward
        offset = points - self.eye
        depth = offset @ forward
        x = offset[..., 0]
        y = offset @ np.array([0, forward[2], -forward[1]])  # down the picture
        scale = self.focal_length / depth
        return np.stack([SIZE / 2 + x * scale, SIZE / 2 + y * scale, depth], -1)

    def unproject(self, pixels: np.ndarray, values: np.ndarray, axis: int = 2) -> np.ndarray:
        """The world points (N, 3) that are seen at `pixels` (N, 2), and have the given values on `axis`."""
        forward = self.forward
        rays = forward + (pixels - SIZE / 2) / self.focal_length @ [[1, 0, 0], [0, forward[2], -forward[1]]]
        return self.eye + rays * ((values - self.eye[axis]) / rays[:, axis])[:, None]


@dataclass(frozen=True)
class Lamp:
    azimuth: float  # degrees from the x axis, anticlockwise seen from above
    elevation: float
    width: float
    power: float
    tint: tuple[float, float, float] = (1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Lighting:
    """What the pictures of one rendered batch share."""

    lamps: tuple[Lamp, ...] = (
        Lamp(-112, 50, 11, 0.26, (1.0, 0.96, 0.9)),
        Lamp(-35, 52, 7, 0.09, (0.88, 0.92, 1.0)),
        Lamp(125, 66, 6, 0.1),
    )
    ambient: float = 0.03
    wall: float = 0.2  # brightness of the backdrop behind the scene, which metal reflects
    roughness: float = 0.12
    samples: int = 16
    smoothing: float = 1.0  # of the floor's grain, in pixels

    def environment(self, rows: int = 48) -> np.ndarray:
        """The sky as a latitude-longitude map (rows, 2 rows, 3), for Mitsuba with its y axis turned up."""
        polar = np.linspace(0, np.pi, rows)[:, None]
        around = np.linspace(0, 2 * np.pi, 2 * rows, endpoint=False)
        ring = np.sin(polar)
        x, y, z = np.broadcast_arrays(ring * np.sin(around), ring * np.cos(around), np.cos(polar))
        wall = self.wall * np.clip(0.5 + 2 * y, 0.15, 1) * np.clip((0.85 - z) * 4, 0, 1)
        sky = np.repeat(((self.ambient + wall) * (z > -0.1))[..., None], 3, -1)
        for lamp in self.lamps:
            azimuth, elevation, width = np.radians([lamp.azimuth, lamp.elevation, lamp.width])
            cosine = np.cos(elevation) * (x * np.cos(azimuth) + y * np.sin(azimuth)) + z * np.sin(elevation)
            sky += (np.exp((cosine - 1) / width**2) * lamp.power / (2 * width**2))[..., None] * lamp.tint
        falling = (sky.mean(-1) * z.clip(0) * ring).mean() * 2 * np.pi  # on the floor, over pi
        return (sky * 0.45 / falling).astype(np.float32)


@dataclass(frozen=True)
class Look:
    """What may differ from picture to picture, other than the objects."""

    camera: Camera = Camera()
    floor: tuple[float, float, float] = (0.56, 0.555, 0.55)
    pool: tuple[float, float, float] = (1.0, -3.0, 7.0)  # centre and radius of the pool of light
    falloff: float = 0.45  # the share of the floor's brightness lost outside the pool
    exposure: float = 1.15
    small: float = 0.5  # radius of small objects; large ones have 0.7
    cube: float = 0.85  # a cube's half side over its radius
    bevel: float = 0.1
    saturation: float = 1.0
    most_objects: int = 5
    stacking: float = 0.3
    least_visible: float = 0.6
    pattern: int = 0  # seeds whatever else a world varies

    def floor_colors(self, points: np.ndarray) -> np.ndarray:
        x, y, radius = self.pool
        lit = np.exp(-((points[:, 0] - x) ** 2 + (points[:, 1] - y) ** 2) / radius**2)
        return (1 - self.falloff * (1 - lit))[:, None] * self.floor


def varied_lighting(rng: np.random.Generator) -> Lighting:
    def lamp(azimuth: float, spread: float, power: float) -> Lamp:
        warmth = rng.normal(0, 0.07)
        return Lamp(
            azimuth=azimuth + rng.normal(0, spread),
            elevation=rng.uniform(25, 65),
            width=rng.uniform(4.5, 12),
            power=power * rng.uniform(0.5, 1.5),
            tint=(1 + warmth, 1.0, 1 - warmth),
        )

    return Lighting(
        (lamp(-100, 35, 0.28), lamp(-160, 60, 0.09), lamp(100, 50, 0.12)),
        ambient=rng.choice([0.01, 0.03, 0.1, 0.25], p=[0.4, 0.3, 0.2, 0.1]),
        wall=rng.uniform(0.08, 0.3),
        roughness=rng.choice([0.05, 0.1, 0.15, 0.22]),
        samples=int(rng.choice([4, 9, 16], p=[0.1, 0.55, 0.35])),
        smoothing=rng.choice([0.0, 0.8, 1.2], p=[0.25, 0.4, 0.35]),
    )


class _Style(NamedTuple):
    """The parts of a look that go together."""

    exposure: float
    zoom: float
    small: float
    cube: float
    stacking: float


def varied_look(rng: np.random.Generator) -> Look:
    """A look like the original CLEVR's (dim), like Relational CLEVR's (bright), or anything between."""
    kind = rng.choice(["dim", "bright", "any"], p=[0.35, 0.35, 0.3])
    # All three are drawn, so that a seed goes on giving the pictures that the bundled models learned from.
    styles = {
        "dim": _Style(
            exposure=rng.uniform(0.8, 1.25), zoom=rng.uniform(13.5, 17.5), small=0.35, cube=1.0, stacking=0.1
        ),
        "bright": _Style(
            exposure=rng.uniform(2.0, 3.6),
            zoom=rng.uniform(12, 19),
            small=0.5,
            cube=rng.choice([0.71, 0.71, 1.0]),
            stacking=0.35,
        ),
        "any": _Style(
            exposure=rng.uniform(0.6, 3),
            zoom=rng.uniform(12, 21),
            small=rng.uniform(0.35, 0.5),
            cube=rng.uniform(0.7, 1),
            stacking=0.25,
        ),
    }
    style = styles[kind]
    albedo = rng.uniform(0.6, 0.85) if kind == "bright" else rng.uniform(0.45, 0.7)
    floor = albedo * np.exp(rng.normal(0, 0.15 if kind == "any" else 0.02, 3))
    red, green, blue = floor.clip(0, 0.95)
    camera = Camera(
        pitch=rng.uniform(22, 42 if kind == "any" else 34),
        distance=rng.uniform(9.5, 13),
        zoom=style.zoom,
        height=rng.uniform(-0.3, 1.2),
    )
    return Look(
        camera,
        floor=(red, green, blue),
        pool=(rng.uniform(-4, 4), rng.uniform(-5, 0), rng.uniform(4, 9)),
        falloff=rng.uniform(0.1, 0.6),
        exposure=style.exposure,
        small=style.small,
        cube=style.cube,
        bevel=rng.choice([0.05, 0.1, 0.15]),
        saturation=rng.uniform(0.85, 1.15),
        most_objects=7,
        stacking=style.stacking,
        least_visible=0.45,
    )
