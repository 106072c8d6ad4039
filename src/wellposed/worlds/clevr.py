"""The CLEVR world: random scenes of stacked solids, and which relations truly hold in them."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from wellposed.worlds.looks import SIZE, Look
from wellposed.worlds.solids import solid, turned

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
COUNTS = (len(SHAPES), 2, len(PAINTS), 2)  # shape, size, colour, material
MARGIN = 0.2
TALLEST_STACK = 3


@dataclass(frozen=True)
class Solid:
    attributes: tuple[int, ...]  # shape, size, colour, material
    position: np.ndarray  # of the centre
    half: float  # half its height, and half its width
    turn: float
    stack: int

    @property
    def shape(self) -> str:
        return SHAPES[self.attributes[0]]

    @property
    def footprint(self) -> float:
        return self.half * (np.sqrt(2) if self.shape == "cube" else 1)

    def placed(self, points: np.ndarray) -> np.ndarray:
        return turned(points, self.turn) * self.half + self.position


@dataclass(frozen=True)
class Scene:
    solids: tuple[Solid, ...]
    look: Look

    def relations(self) -> np.ndarray:
        stacks = np.array([s.stack for s in self.solids])
        return relation_table(np.array([s.position for s in self.solids]), stacks[:, None] == stacks)


def half_height(attributes: tuple[int, ...], look: Look) -> float:
    return (look.small, 0.7)[attributes[1]] * (look.cube if SHAPES[attributes[0]] == "cube" else 1)


def relation_table(positions: np.ndarray, same_stack: np.ndarray, margin: float = MARGIN) -> np.ndarray:
    """Truth (subject, object, relation) for left, right, front, behind, below and above."""
    offset = positions[:, None] - positions
    beyond = np.stack([offset < -margin, offset > margin], -1).reshape(*same_stack.shape, 6)
    return beyond & np.stack([~same_stack] * 4 + [same_stack] * 2, -1)


def sample_scene(rng: np.random.Generator, look: Look, fewest: int = 1) -> Scene:
    """Objects inside the frame, apart or stacked, and none of them mostly hidden."""
    counts = np.arange(fewest, look.most_objects + 1)
    weights = np.minimum(counts, 3) ** 2  # a lone object shows no relation, so it is rare
    count = rng.choice(counts, p=weights / weights.sum())
    solids: list[Solid] = []
    masks: list[np.ndarray] = []
    while len(solids) < count:
        attributes = tuple(int(value) for value in rng.integers(COUNTS))
        stacked = bool(solids) and rng.random() < look.stacking
        for _ in range(30):
            new = _propose(rng, look, attributes, solids, stacked)
            if new is None or not _apart(new, solids) or (mask := _silhouette(new, look)) is None:
                continue
            if _all_visible([*solids, new], [*masks, mask], look):
                solids.append(new)
                masks.append(mask)
                break
        else:
            solids, masks = solids[:-1], masks[:-1]
    return Scene(tuple(solids), look)


def _propose(
    rng: np.random.Generator, look: Look, attributes: tuple[int, ...], solids: list[Solid], stacked: bool
) -> Solid | None:
    half = half_height(attributes, look)
    turn = rng.uniform(0, np.pi / 2)
    if not stacked:
        return Solid(attributes, np.array([*rng.uniform(-3.4, 3.4, 2), half]), half, turn, len(solids))
    stack = rng.choice(sorted({s.stack for s in solids}))
    below = [s for s in solids if s.stack == stack]
    if len(below) == TALLEST_STACK:
        return None
    return Solid(attributes, below[-1].position + np.array([0, 0, below[-1].half + half]), half, turn, stack)


def _apart(new: Solid, solids: list[Solid]) -> bool:
    return all(
        s.stack == new.stack or np.hypot(*(s.position - new.position)[:2]) > s.footprint + new.footprint + 0.1
        for s in solids
    )


def _silhouette(item: Solid, look: Look) -> np.ndarray | None:
    """The object's mask, or None if it leaves the frame."""
    pixels = look.camera.project(item.placed(solid(item.shape, look.bevel, 2).points))[:, :2]
    if pixels.min() < 1 or pixels.max() > SIZE - 1:
        return None
    mask = Image.new("1", (SIZE, SIZE))
    ImageDraw.Draw(mask).polygon(pixels[ConvexHull(pixels).vertices].ravel().tolist(), fill=1)
    return np.asarray(mask)


def _all_visible(solids: list[Solid], masks: list[np.ndarray], look: Look) -> bool:
    covered = np.zeros_like(masks[0])
    for index in np.lexsort(([-s.position[2] for s in solids], [s.position[1] for s in solids])):
        if np.count_nonzero(masks[index] & ~covered) < look.least_visible * np.count_nonzero(masks[index]):
            return False
        covered |= masks[index]
    return True
