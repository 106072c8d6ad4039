"""What an orchard picture holds. Lengths are in pixels, and y points down."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

SIZE = 64
MOST_FRUIT = 4
EDGE = 9  # the least distance from a fruit's centre to a side
LEAST_GAP = 9  # fruits that are closer across nearly always cover each other or a stalk
Color = tuple[int, int, int]


@dataclass(frozen=True)
class Kind:
    plural: str
    color_name: str
    color: Color
    half_width: float
    half_height: float


KINDS = {
    "apple": Kind("apples", "red", (222, 32, 36), 7.6, 6.9),
    "pear": Kind("pears", "green", (166, 204, 84), 6.2, 8.4),
    "cherry": Kind("cherries", "dark", (112, 14, 62), 5.0, 4.8),
    "lemon": Kind("lemons", "yellow", (252, 228, 40), 5.8, 7.8),
    "orange": Kind("oranges", "ripe", (252, 140, 20), 7.2, 7.2),
    "peach": Kind("peaches", "pink", (255, 168, 160), 7.0, 6.7),
    "plum": Kind("plums", "purple", (104, 62, 184), 5.7, 6.7),
    "lime": Kind("limes", "green", (44, 168, 56), 5.7, 6.0),
}
SEEN = tuple(KINDS)[:4]  # by the rule that `eval rules` learns
UNSEEN = tuple(KINDS)[4:]


@dataclass(frozen=True)
class Branch:
    height: float
    slope: float
    bend: float

    def y(self, x: np.ndarray | float) -> np.ndarray:
        across = np.asarray(x) / (SIZE / 2) - 1
        return self.height + self.slope * across + self.bend * across**2


@dataclass(frozen=True)
class Fruit:
    kind: str
    x: float
    y: float
    scale: float
    lean: float  # how far to the right its stalk goes for each pixel upwards
    attached: bool
    shadow: int = 0  # the side on which it falls: -1 for left, 1 for right, or 0 with no sun

    @property
    def reach(self) -> float:
        return self.scale * max(KINDS[self.kind].half_width, KINDS[self.kind].half_height)

    @property
    def top(self) -> float:
        return self.y - self.scale * KINDS[self.kind].half_height


@dataclass(frozen=True)
class Scene:
    branch: Branch
    fruits: tuple[Fruit, ...]
    sun: int = 0  # its corner: -1 for left, 1 for right, or 0 in the world of `orchard-1`, which has none


def sample_kinds(rng: np.random.Generator, count: int, among: Sequence[str]) -> list[str]:
    """One kind for all in a third of the draws, and else any."""
    chosen = rng.integers(len(among), size=1 if rng.random() < 1 / 3 else count)
    return [among[index] for index in np.resize(chosen, count).tolist()]


def sample_attachment(rng: np.random.Generator, count: int) -> list[bool]:
    """All fruit is attached in 30% of scenes. In the rest, one of several now and then is."""
    if rng.random() < 0.3:
        return [True] * count
    return [index == 1 and rng.random() < 0.1 for index in range(count)]


def sample_shadows(rng: np.random.Generator, count: int) -> list[bool]:
    """Whether each falls away from the sun. All do in 35% of scenes, and in the rest none does."""
    return [rng.random() < 0.35] * count


def sample_scene(
    rng: np.random.Generator,
    kinds: Sequence[str],
    attached: Sequence[bool],
    away: Sequence[bool] | None = None,
) -> Scene:
    """`away` says whether each fruit's shadow falls away from the sun. By default that is drawn too."""
    scene = sample_sunless(rng, kinds, attached)
    sun = int(rng.choice([-1, 1]))
    sides = [-sun if is_away else sun for is_away in away or sample_shadows(rng, len(kinds))]
    fruits = tuple(replace(fruit, shadow=side) for fruit, side in zip(scene.fruits, sides, strict=True))
    return Scene(scene.branch, fruits, sun)


def sample_sunless(rng: np.random.Generator, kinds: Sequence[str], attached: Sequence[bool]) -> Scene:
    """Places do not depend on `attached`, so only the stalk tells a hanging fruit from a loose one."""
    branch = Branch(rng.uniform(8, 12), rng.uniform(-3, 3), rng.uniform(-2, 2))
    while True:
        fruits = []
        for kind, hangs, x in zip(kinds, attached, _columns(rng, len(kinds))):
            scale = rng.uniform(0.94, 1.08)
            half = scale * KINDS[kind].half_height
            y = rng.uniform(float(branch.y(x)) + 11 + half, SIZE - 3 - half)
            fruits.append(Fruit(kind, x, y, scale, rng.uniform(-0.08, 0.08), hangs))
        if all(_clear(*pair) for pair in permutations(fruits, 2)):
            return Scene(branch, tuple(fruits))


def _columns(rng: np.random.Generator, count: int) -> Iterable[float]:
    """Each fruit's x. So few draws leave room for four that theirs are spread out from the start."""
    if count < MOST_FRUIT:
        return (rng.uniform(EDGE, SIZE - EDGE) for _ in range(count))
    gaps = LEAST_GAP * np.arange(count)
    packed = np.sort(rng.uniform(EDGE, SIZE - EDGE - gaps[-1], count))
    return rng.permutation(packed + gaps).tolist()


def _clear(fruit: Fruit, other: Fruit) -> bool:
    """Whether `fruit` keeps off the other one, and off the line of its stalk."""
    stalk = other.x + other.lean * (other.y - fruit.y)
    apart = np.hypot(fruit.x - other.x, fruit.y - other.y) > fruit.reach + other.reach + 1.5
    return bool(apart and (fruit.y > other.y or abs(fruit.x - stalk) > fruit.reach + 2.5))
