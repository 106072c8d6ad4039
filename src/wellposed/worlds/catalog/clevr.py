"""Relational CLEVR: cubes, spheres and cylinders, stacked up to three high."""

import numpy as np

from wellposed.language.description import Attributes
from wellposed.language.vocabulary import Vocabulary
from wellposed.worlds.geometry import floor_distances
from wellposed.worlds.looks import Look
from wellposed.worlds.solids import Piece, part
from wellposed.worlds.world import Solid, World

SHAPES = ("cube", "sphere", "cylinder")
# Linear RGB out of 255, in the order of the paper's labels.
PAINTS = (
    (87, 87, 87),
    (173, 35, 35),
    (42, 75, 215),
    (29, 105, 20),
    (129, 74, 25),
    (129, 38, 192),
    (41, 208, 208),
    (255, 238, 51),
)
SAME_STACK = 0.45  # ground distance; true stacks have 0, and other pairs at least 1.1


def paint(color: int, look: Look) -> np.ndarray:
    rgb = np.array(PAINTS[color]) / 255
    return 0.95 * rgb.max() * (rgb / rgb.max()) ** look.saturation


def _half(attributes: Attributes, look: Look) -> float:
    shape, size, *_ = attributes
    radius = (look.small, 0.7)[size]
    return radius * look.cube if SHAPES[shape] == "cube" else radius


class Clevr(World):
    vocabulary = Vocabulary.load("clevr")
    rows = range(1, 9)

    def propose(
        self, rng: np.random.Generator, look: Look, attributes: Attributes, solids: list[Solid], stacked: bool
    ) -> Solid | None:
        half = _half(attributes, look)
        turn = rng.uniform(0, np.pi / 2)
        if not stacked:
            return Solid(attributes, np.array([*rng.uniform(-3.4, 3.4, 2), half]), half, turn, len(solids))
        stack = int(rng.choice(sorted({s.stack for s in solids})))
        below = [s for s in solids if s.stack == stack]
        if len(below) == self.vocabulary.tallest_stack:
            return None
        position = below[-1].position + np.array([0, 0, below[-1].half + half])
        return Solid(attributes, position, half, turn, stack)

    def pieces(self, solid: Solid, look: Look, steps: int = 5) -> list[Piece]:
        shape, _, color, material = solid.attributes
        mesh = part(SHAPES[shape], (0, 0, 0), (solid.half,) * 3, look.bevel * solid.half, steps)
        return [Piece(mesh, paint(color, look), ("matte", "metal")[material])]

    def outline(self, solid: Solid, look: Look) -> np.ndarray:
        return solid.placed(self.pieces(solid, look, 2)[0].mesh.points)

    def halves(self, attributes: Attributes) -> tuple[float, float, float]:
        half = _half(attributes, self.studio)
        return half, half, half

    def apart(self, first: Solid, second: Solid, look: Look) -> bool:
        radii = (s.half * (np.sqrt(2) if SHAPES[s.attributes[0]] == "cube" else 1) for s in (first, second))
        return bool(np.hypot(*(first.position - second.position)[:2]) > sum(radii) + 0.1)

    def same_stack(self, positions: np.ndarray) -> np.ndarray:
        return floor_distances(positions) < SAME_STACK


WORLD = Clevr()
