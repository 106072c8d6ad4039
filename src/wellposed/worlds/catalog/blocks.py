"""Towers of up to four coloured cubes before a cloth, after the photographs of Lerer et al. (2016)."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from wellposed.language.description import Attributes
from wellposed.language.vocabulary import Vocabulary
from wellposed.worlds.geometry import Layout
from wellposed.worlds.looks import Camera, Lamp, Lighting, Look
from wellposed.worlds.solids import Piece, part, sheet
from wellposed.worlds.world import MARGIN, Solid, World

PAINTS = ((0.5, 0.025, 0.03), (0.03, 0.2, 0.07), (0.04, 0.1, 0.42), (0.85, 0.72, 0.09))
HALF = 0.5
CLOTH_AT = 3.5


@lru_cache(1)
def _cloth(look: Look) -> list[Piece]:
    """It hangs in folds, and sweeps into the floor."""
    rng = np.random.default_rng(look.pattern)
    across = [-10, -7.5, *np.linspace(-6.5, 6.5, 72), 7.5, 10]
    x, z = np.meshgrid(across, [0, 0.05, *np.linspace(0.2, 8, 44), 12])
    folds = np.zeros_like(x)
    for slant, rate, phase, width in rng.uniform((-1.4, 2, 0, 0.5), (1.4, 8, 7, 3), (9, 4)):
        offset = x * np.cos(slant) + z * np.sin(slant) - rng.uniform(-3, 5)
        folds += np.sin(rate * offset + phase) / rate * np.exp(-((offset / width) ** 2))
    fold_depth = rng.uniform(0.05, 0.35) if look.pattern else 0.07
    y = CLOTH_AT - 1.2 * np.exp(-z / 0.3) + fold_depth * folds * z.clip(0, 1)
    colors = look.floor_colors(np.stack([x, y], -1).reshape(-1, 2))
    pieces = [Piece(sheet(np.stack([x, y, z + 1e-3], -1)), colors * (1 + 0.3 * z.clip(0, 1).reshape(-1, 1)))]
    if look.pattern % 2:  # the rod that steadies a real tower until the last moment
        centre = (rng.uniform(2, 4), CLOTH_AT - 1, rng.uniform(2.5, 5.5))
        pieces.append(Piece(part("cube", centre, (3, 0.1, 0.12), 0.05), np.array(look.floor) * 1.3))
    return pieces


class Blocks(World):
    vocabulary = Vocabulary.load("blocks")
    studio = Look(
        Camera(pitch=13, distance=10, zoom=23, height=1.9),
        floor=(0.62, 0.59, 0.56),
        pool=(0.5, -1, 8),
        falloff=0.3,
        exposure=1.9,
        bevel=0.06,
        most_objects=4,
        stacking=1.0,
    )
    lights = Lighting((Lamp(-60, 35, 22, 0.3), Lamp(-135, 40, 25, 0.12)), ambient=0.12, wall=0.0)
    estimated_axis = 1  # the camera is nearly level, so a height would say little about the distance

    def attributes(self, rng: np.random.Generator, solids: list[Solid]) -> Attributes:
        return 0, int(rng.choice(sorted({*range(len(PAINTS))} - {s.attributes[1] for s in solids})))

    def propose(
        self, rng: np.random.Generator, look: Look, attributes: Attributes, solids: list[Solid], stacked: bool
    ) -> Solid:
        turn = rng.normal(0, 0.4)
        if stacked:
            top = [solid for solid in solids if solid.stack == 0][-1]
            step = rng.uniform((-0.3, -0.1, 1), (0.3, 0.1, 1)) * (1 if look.stacking == 1 else (1.5, 1, 1))
            return Solid(attributes, top.position + step, HALF, turn, 0)
        x, y = (1.4, 0.5) if look.stacking == 1 else (3.0, 1.0)
        return Solid(attributes, rng.uniform((-x, -y, HALF), (x, y, HALF)), HALF, turn, len(solids))

    def pieces(self, solid: Solid, look: Look) -> list[Piece]:
        color = np.array(PAINTS[solid.attributes[1]])
        if look.pattern:
            rng = np.random.default_rng([look.pattern, solid.attributes[1]])
            color = color * np.exp(rng.normal(0, 0.13, 3) + rng.uniform(-0.9, 0.15) * (1.1 - color.mean()))
        return [Piece(part("cube", (0, 0, 0), (HALF,) * 3, look.bevel * HALF), color.clip(0, 0.95))]

    def halves(self, attributes: Attributes) -> tuple[float, float, float]:
        return HALF, HALF, HALF

    def scenery(self, look: Look) -> list[Piece]:
        return _cloth(look)

    def varied_look(self, rng: np.random.Generator) -> Look:
        """Some blocks lie beside the tower."""
        zoom = rng.uniform(14, 26)
        warmth = rng.normal(0.05, 0.06)
        camera = Camera(rng.uniform(3, 22), rng.uniform(8, 13), zoom, rng.uniform(32, 52) / zoom)
        floor = rng.uniform(0.45, 0.7) * np.exp(rng.normal([warmth, 0, -warmth], 0.015))
        return replace(
            self.studio,
            camera=camera,
            floor=tuple(floor),
            pool=(rng.uniform(-4, 4), rng.uniform(-3, 1), rng.uniform(4, 9)),
            falloff=rng.uniform(0.1, 0.6),
            exposure=rng.uniform(1.0, 2.3),
            bevel=rng.choice([0.04, 0.1]),
            stacking=0.85,
            pattern=int(rng.integers(1, 2**31)),
        )

    def varied_lighting(self, rng: np.random.Generator) -> Lighting:
        lamps = (Lamp(*rng.uniform((-160, 20, 8, 0.1), (-20, 55, 25, 0.3))) for _ in range(2))
        return Lighting(tuple(lamps), ambient=rng.uniform(0.04, 0.2), wall=0.0, samples=9)

    def relations(self, positions: np.ndarray, same_stack: np.ndarray, margin: float = MARGIN) -> np.ndarray:
        """Below and above, at any distance within a tower."""
        return super().relations(positions, same_stack, margin)[..., 4:]

    def other_relations(self, layout: Layout) -> dict[str, np.ndarray]:
        """The top and the bottom are those of the tallest tower."""
        towers = layout.same_stack.sum(1)
        in_tallest = towers == towers.max(initial=0)
        below, above = np.moveaxis(self.relations(layout.positions, layout.same_stack), -1, 0)
        ends = {"at the top": in_tallest & ~below.any(1), "at the bottom": in_tallest & ~above.any(1)}
        return super().other_relations(layout) | ends

    def same_stack(self, positions: np.ndarray) -> np.ndarray:
        """Blocks are in one tower when a chain of touching blocks joins them."""
        across, _, up = abs(positions[:, None] - positions).T
        touching = (across < 1.5 * HALF) & (abs(up - 2 * HALF) < 0.35)
        return np.linalg.matrix_power(touching + np.eye(len(positions)), len(PAINTS)) > 0

    def is_physical(self, attributes: list[Attributes], positions: np.ndarray) -> bool:
        """Also, no colour stands twice."""
        return len(set(attributes)) == len(attributes) and super().is_physical(attributes, positions)


WORLD = Blocks()
