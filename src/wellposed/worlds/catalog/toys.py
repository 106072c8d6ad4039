"""Boots, trucks and other toys on CLEVR's floor, named by colour alone: a test of zero-shot reading."""

from dataclasses import replace
from functools import cache

import numpy as np

from wellposed.language.description import UNSAID, Attributes
from wellposed.language.vocabulary import Vocabulary
from wellposed.worlds.catalog.clevr import PAINTS, paint
from wellposed.worlds.looks import Look
from wellposed.worlds.solids import Mesh, Piece, part
from wellposed.worlds.world import Solid, World

RUBBER = (0.02, 0.02, 0.02)
GLASS = (0.55, 0.65, 0.7)
BEAK = (0.9, 0.3, 0.03)


def _wheels(xs: tuple[float, ...], y: float, radius: float) -> list[tuple]:
    return [("sphere", (x, side * y, radius), (radius, 0.09, radius), RUBBER) for x in xs for side in (-1, 1)]


# Each part is a shape, its centre, its half sizes and, if it is not the toy's own, its colour.
TOYS: dict[str, list[tuple]] = {
    "boot": [
        ("cube", (0, 0, 0.05), (0.68, 0.3, 0.05), RUBBER),
        ("sphere", (0.18, 0, 0.27), (0.52, 0.3, 0.27)),
        ("cylinder", (-0.34, 0, 0.72), (0.33, 0.3, 0.64)),
        ("cylinder", (-0.34, 0, 1.35), (0.26, 0.23, 0.03), RUBBER),
    ],
    "truck": [
        ("cube", (-0.3, 0, 0.62), (0.6, 0.38, 0.38)),
        ("cube", (0.62, 0, 0.48), (0.28, 0.35, 0.28)),
        ("cube", (0.68, 0, 0.6), (0.23, 0.36, 0.1), GLASS),
        *_wheels((-0.55, 0.55), 0.36, 0.2),
    ],
    "car": [
        ("cube", (0, 0, 0.33), (0.85, 0.4, 0.17)),
        ("cube", (-0.1, 0, 0.6), (0.42, 0.34, 0.13), GLASS),
        ("cube", (-0.1, 0, 0.74), (0.44, 0.36, 0.04)),
        *_wheels((-0.5, 0.5), 0.38, 0.19),
    ],
    "duck": [
        ("sphere", (0, 0, 0.38), (0.66, 0.46, 0.38)),
        ("sphere", (-0.6, 0, 0.58), (0.2, 0.16, 0.16)),
        ("sphere", (0.36, 0, 0.92), (0.3, 0.28, 0.28)),
        ("sphere", (0.68, 0, 0.88), (0.16, 0.13, 0.06), BEAK),
    ],
    "bear": [
        ("sphere", (0, 0, 0.45), (0.42, 0.45, 0.45)),
        ("sphere", (0.03, 0, 1.08), (0.31, 0.33, 0.3)),
        ("sphere", (0.33, 0, 1.04), (0.08, 0.08, 0.06), RUBBER),
        *(("sphere", (0, y, 1.36), (0.07, 0.12, 0.12)) for y in (-0.25, 0.25)),
        *(("sphere", (0.4, y, 0.16), (0.34, 0.16, 0.16)) for y in (-0.3, 0.3)),
        *(("sphere", (0.15, y, 0.62), (0.24, 0.14, 0.14)) for y in (-0.47, 0.47)),
    ],
}


@cache
def _toy(form: int) -> tuple[float, list[tuple[Mesh, list[tuple]]]]:
    """Half its height, and its meshes with any colour of their own."""
    parts = list(TOYS.values())[form]
    half = max(centre[2] + halves[2] for _, centre, halves, *_ in parts) / 2
    meshes = [part(shape, (x, y, z - half), size, 0.03) for shape, (x, y, z), size, *_ in parts]
    return half, [(mesh, [*entry[3:]]) for mesh, entry in zip(meshes, parts)]


class Toys(World):
    vocabulary = Vocabulary.load("clevr")
    studio = Look(most_objects=3, stacking=0.0)
    rows = (3,)

    def attributes(self, rng: np.random.Generator, solids: list[Solid]) -> Attributes:
        unused = sorted({*range(len(PAINTS))} - {solid.attributes[2] for solid in solids})
        return UNSAID, UNSAID, int(rng.choice(unused)), UNSAID

    def propose(
        self, rng: np.random.Generator, look: Look, attributes: Attributes, solids: list[Solid], stacked: bool
    ) -> Solid:
        form = int(rng.integers(len(TOYS)))
        half = _toy(form)[0]
        position = np.array([*rng.uniform(-3.4, 3.4, 2), half])
        return Solid(attributes, position, half, rng.uniform(0, 2 * np.pi), len(solids), form)

    def pieces(self, solid: Solid, look: Look) -> list[Piece]:
        own = paint(solid.attributes[2], look)
        return [
            Piece(mesh, np.array(color[0]) if color else own, "glossy") for mesh, color in _toy(solid.form)[1]
        ]

    def halves(self, attributes: Attributes) -> tuple[float, float, float]:
        return 0.7, 0.4, 0.6

    def varied_look(self, rng: np.random.Generator) -> Look:
        return replace(super().varied_look(rng), most_objects=3)


WORLD = Toys()
