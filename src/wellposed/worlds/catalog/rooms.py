"""Furniture in a room, in the words of the paper's iGibson scenes. The rendering is ours, not iGibson's."""

from dataclasses import replace
from functools import cache

import numpy as np

from wellposed.language.description import Attributes
from wellposed.language.vocabulary import Vocabulary
from wellposed.worlds.looks import Camera, Lamp, Lighting, Look, varied_lighting
from wellposed.worlds.solids import Piece, part, sheet
from wellposed.worlds.world import Solid, World

SOFA, TABLE, CABINET, STOOL = range(4)
FABRIC, LEATHER, WOOD = range(3)
HALVES = ((1.1, 0.5, 0.5), (0.75, 0.42, 0.29), (0.62, 0.34, 0.55), (0.4, 0.4, 0.36))
PAINTS = ((0.07, 0.17, 0.6), (0.3, 0.3, 0.31), (0.6, 0.05, 0.05), (0.8, 0.5, 0.2), (0.2, 0.085, 0.035))
WALL_AT = 3.3
WALL_SIDE = 4.4

type Triple = tuple[float, float, float]


@cache
def _furniture(attributes: Attributes) -> list[Piece]:
    shape, _, color, material = attributes
    width, depth, half = HALVES[shape]
    pieces = []
    body = np.array(PAINTS[color]) * (0.5 if material == LEATHER else 1)
    finish = "glossy" if material == LEATHER else "matte"
    soft = {FABRIC: 0.09, LEATHER: 0.12, WOOD: 0.015}[material]

    def add(centre: Triple, halves: Triple, paint: np.ndarray = body, kind: str = "cube") -> None:
        mesh = part(kind, (*centre[:2], centre[2] - half), halves, min(soft, *halves))
        pieces.append(Piece(mesh, paint, finish))

    def legs(x: float, y: float, height: float, thickness: float, paint: np.ndarray) -> None:
        for across, back in ((-x, -y), (x, -y), (-x, y), (x, y)):
            add((across, back, height / 2), (thickness, thickness, height / 2), paint)

    feet = np.array(PAINTS[3]) * 0.7 if material == FABRIC else np.full(3, 0.02)
    if shape == SOFA:
        legs(width - 0.15, depth - 0.12, 0.14, 0.05, feet)
        add((0, 0, 0.25), (width - 0.02, depth - 0.03, 0.13))
        add((0, depth - 0.1, 0.55), (width - 0.05, 0.1, 0.38))
        seats = 2 if material == FABRIC else 3
        for x in (np.arange(seats) - (seats - 1) / 2) * 1.7 / seats:
            add((x, -0.08, 0.45), (0.85 / seats, 0.42, 0.1))
            add((x, depth - 0.24, 0.74), (0.85 / seats, 0.12, 0.26))
        for side in (-1, 1):
            add((side * (width - 0.13), 0, 0.42), (0.13, depth, 0.3))
    elif shape == TABLE:
        legs(width - 0.1, depth - 0.08, 0.5, 0.06, body * 0.85)
        add((0, 0, 0.53), (width, depth, 0.05))
        add((0, 0, 0.16), (width - 0.08, depth - 0.06, 0.03), body * 0.85)
    elif shape == CABINET:
        add((0, 0.02, 0.52), (width - 0.03, depth - 0.04, 0.52), body * 0.6)
        add((0, 0, 1.06), (width, depth, 0.04))
        for side in (-1, 1):
            add((side * 0.3, 0.04 - depth, 0.44), (0.27, 0.03, 0.33))
            add((side * 0.3, 0.04 - depth, 0.9), (0.27, 0.03, 0.09))
            add((side * 0.1, -depth, 0.55), (0.025, 0.03, 0.09), np.full(3, 0.7))
    else:
        legs(0.22, 0.22, 0.3, 0.05, feet)
        add((0, 0, 0.49), (width, depth, 0.23), kind="cylinder")
    return pieces


@cache
def _room() -> list[Piece]:
    """Floorboards, three walls and a window."""
    rng = np.random.default_rng(0)
    pieces = []

    def panel(corner: Triple, across: Triple, up: Triple, color: Triple, shade: float = 1.0) -> None:
        steps = np.array([0, 1])[:, None]
        points = corner + steps[None] * across + steps[:, None] * up
        pieces.append(Piece(sheet(points), np.array(color) * shade))

    for x in np.arange(-WALL_SIDE, WALL_SIDE - 0.1, 0.55):
        board = (0.5, 0.47, 0.41)
        panel((x, -8, 5e-4), (0.55, 0, 0), (0, 8 + WALL_AT, 0), board, rng.uniform(0.92, 1.08))
    for inset, height, color in ((0, 4.5, (0.66, 0.74, 0.68)), (0.03, 0.22, (0.9, 0.9, 0.88))):
        side = WALL_SIDE - inset
        back = WALL_AT - inset
        up = (0, 0, height)
        panel((-side, back, 0), (2 * side, 0, 0), up, color)
        for x in (-side, side):
            panel((x, -1, 0), (0, 1 + back, 0), up, color)
    panel((-1.1, WALL_AT - 0.02, 1.4), (3.0, 0, 0), (0, 0, 1.9), (0.95, 0.95, 0.92))
    for x in (-1.0, 0.45):
        panel((x, WALL_AT - 0.04, 1.5), (1.35, 0, 0), (0, 0, 1.7), (0.75, 0.9, 0.98))
    return pieces


class Rooms(World):
    vocabulary = Vocabulary.load("rooms")
    studio = Look(
        Camera(pitch=33, distance=11.5, zoom=17.5, height=0.7),
        exposure=1.7,
        most_objects=3,
        stacking=0.0,
        least_visible=0.65,
    )
    lights = Lighting(
        (Lamp(-105, 48, 14, 0.26, (1.0, 0.97, 0.92)), Lamp(-55, 40, 12, 0.1), Lamp(90, 72, 10, 0.06)),
        ambient=0.06,
        wall=0.0,
        smoothing=0.8,
    )
    depths = (-3.6, WALL_AT - 1)
    reach = 1.35

    def attributes(self, rng: np.random.Generator, solids: list[Solid]) -> Attributes:
        """Seats are blue, gray or red, in fabric or leather. The rest is maple or walnut wood."""
        shape = int(rng.integers(4))
        if shape in (SOFA, STOOL):
            return shape, 0, int(rng.integers(3)), int(rng.integers(2))
        return shape, 0, int(rng.integers(3, 5)), WOOD

    def propose(
        self, rng: np.random.Generator, look: Look, attributes: Attributes, solids: list[Solid], stacked: bool
    ) -> Solid:
        half = self.halves(attributes)[2]
        nearest, farthest = self.depths
        position = rng.uniform((-3.1, nearest, half), (3.1, farthest, half))
        return Solid(attributes, position, half, rng.uniform(-0.5, 0.5), len(solids))

    def pieces(self, solid: Solid, look: Look) -> list[Piece]:
        return _furniture(solid.attributes)

    def halves(self, attributes: Attributes) -> Triple:
        return HALVES[attributes[0]]

    def outline(self, solid: Solid, look: Look) -> np.ndarray:
        return solid.placed((2 * np.indices((2, 2, 2)).reshape(3, 8).T - 1) * self.halves(solid.attributes))

    def scenery(self, look: Look) -> list[Piece]:
        return _room()

    def varied_look(self, rng: np.random.Generator) -> Look:
        camera = Camera(*rng.uniform((24, 9.5, 15, 0.3), (42, 13, 21, 1.1)))
        return replace(self.studio, camera=camera, exposure=rng.uniform(1.1, 2.3))

    def varied_lighting(self, rng: np.random.Generator) -> Lighting:
        return replace(varied_lighting(rng), wall=0.0)


WORLD = Rooms()
