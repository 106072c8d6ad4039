"""What a world must say about itself, and the scene sampler and relations that all worlds share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from wellposed.errors import InputError
from wellposed.language.description import Attributes
from wellposed.language.labels import directed
from wellposed.language.vocabulary import Vocabulary
from wellposed.worlds import geometry, looks
from wellposed.worlds.geometry import Layout
from wellposed.worlds.looks import SIZE, Lighting, Look
from wellposed.worlds.solids import Piece, turned

MARGIN = 0.2  # in world units, by which a directed relation must hold to be stated
SLACK = 0.25  # the gap or overlap, in world units, beyond which an estimated object floats or interpenetrates


@dataclass(frozen=True)
class Solid:
    attributes: Attributes
    position: np.ndarray  # of the centre
    half: float  # half its height
    turn: float
    stack: int
    form: int = 0  # for a world's own use: a kind that the attributes do not name

    def placed(self, points: np.ndarray) -> np.ndarray:
        return turned(points, self.turn) + self.position


@dataclass(frozen=True)
class Scene:
    solids: tuple[Solid, ...]
    look: Look


class World(ABC):
    """The defaults are CLEVR's stage, and objects that stand about on its floor."""

    vocabulary: Vocabulary
    studio = Look()  # the look of every picture that is not `varied`
    lights = Lighting()
    rows: Sequence[int] = (1, 2, 3)  # the numbers of relations in its test sets
    estimated_axis = 2  # the coordinate that a judge estimates; an object's pixel gives the other two
    depths = (-3.4, 3.4)  # the least and the greatest y at which objects stand
    reach = 1.1  # how far from its centre a judge must look to see an object whole

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    @abstractmethod
    def propose(
        self, rng: np.random.Generator, look: Look, attributes: Attributes, solids: list[Solid], stacked: bool
    ) -> Solid | None:
        """A random pose for one more object. It is kept if it is in view and clear of the others."""

    @abstractmethod
    def pieces(self, solid: Solid, look: Look) -> Sequence[Piece]:
        """The object, unturned and about its own centre."""

    @abstractmethod
    def halves(self, attributes: Attributes) -> tuple[float, float, float]:
        """Half the width, depth and height of such an object in the studio."""

    def attributes(self, rng: np.random.Generator, solids: list[Solid]) -> Attributes:
        """Those of one more object."""
        return tuple(int(value) for value in rng.integers(self.vocabulary.counts))

    def scenery(self, look: Look) -> Sequence[Piece]:
        """Walls and the like, within 10 units of x = 0. The floor is always there."""
        return ()

    def varied_look(self, rng: np.random.Generator) -> Look:
        return looks.varied_look(rng)

    def varied_lighting(self, rng: np.random.Generator) -> Lighting:
        return looks.varied_lighting(rng)

    def outline(self, solid: Solid, look: Look) -> np.ndarray:
        """Points of the placed object that span it."""
        return solid.placed(np.concatenate([piece.mesh.points for piece in self.pieces(solid, look)]))

    def apart(self, first: Solid, second: Solid, look: Look) -> bool:
        """Whether two objects of different stacks leave each other room."""
        a = self.outline(first, look)[:, :2]
        b = self.outline(second, look)[:, :2]
        return bool((np.maximum(a.min(0) - b.max(0), b.min(0) - a.max(0)) > 0.1).any())

    def relations(self, positions: np.ndarray, same_stack: np.ndarray, margin: float = MARGIN) -> np.ndarray:
        """Truth (subject, object, relation) of the vocabulary's directed relations, in its order.

        Here they are left, right, front, behind, below and above.
        """
        offset = positions[:, None] - positions
        beyond = np.stack([offset < -margin, offset > margin], -1).reshape(*same_stack.shape, 6)
        return beyond & np.stack([~same_stack] * 4 + [same_stack] * 2, -1)

    def other_relations(self, layout: Layout) -> dict[str, np.ndarray]:
        """Truth of the symmetric relations and those of one or three objects, with an axis for each."""
        third_of_picture = SIZE / 3 / self.studio.camera.zoom
        across, down = (layout.pixels / SIZE).T
        nearest, farthest = self.depths
        depth = (layout.positions[:, 1] - nearest) / (farthest - nearest)
        return {
            "near": geometry.near(layout),
            "far": geometry.far(layout, third_of_picture),
            "between": geometry.between(layout),
            "on the left": across < 1 / 3,
            "on the right": across > 2 / 3,
            "in the middle": (abs(across - 0.5) <= 1 / 6) & (abs(down - 0.5) <= 1 / 6),
            "at the front": depth < 1 / 3,
            "at the back": depth > 2 / 3,
        }

    def facts(self, layout: Layout, margin: float = MARGIN) -> dict[str, np.ndarray]:
        """Truth of each of the vocabulary's relations."""
        table = self.relations(layout.positions, layout.same_stack, margin)
        tables = self.other_relations(layout) | dict(
            zip(directed(self.vocabulary), np.moveaxis(table, -1, 0))
        )
        for name in self.vocabulary.relations:
            if name not in tables:
                raise InputError(
                    f"The world {self.name} does not define {name!r}. See World.other_relations."
                )
        return {name: tables[name] for name in self.vocabulary.relations}

    def layout(
        self,
        attributes: Sequence[Attributes],
        pixels: np.ndarray,
        positions: np.ndarray,
        same_stack: np.ndarray,
        half_heights: np.ndarray | None = None,
    ) -> Layout:
        """Objects have their sizes in the studio, unless `half_heights` scales them."""
        halves = np.array([self.halves(kind) for kind in attributes]).reshape(-1, 3)
        if half_heights is not None:
            in_studio = halves[:, 2]
            scales: np.ndarray = half_heights / in_studio
            halves *= scales[:, None]
        return Layout(pixels, positions, halves, same_stack)

    def truth(self, scene: Scene) -> np.ndarray:
        """`relations`, in a scene."""
        stacks = np.array([solid.stack for solid in scene.solids])
        return self.relations(np.array([solid.position for solid in scene.solids]), stacks[:, None] == stacks)

    def same_stack(self, positions: np.ndarray) -> np.ndarray:
        """Which objects (N, N) share a stack, going by estimated positions."""
        return np.eye(len(positions), dtype=bool)

    def is_physical(self, attributes: list[Attributes], positions: np.ndarray) -> bool:
        """Whether every estimated object rests on the floor or on another, and none is inside another."""
        sizes = np.array([self.halves(named) for named in attributes]).reshape(-1, 3)
        halves = sizes[:, 2]
        radii = sizes[:, :2].min(1)
        heights = positions[:, 2]
        rise: np.ndarray = np.subtract.outer(heights, heights)
        beneath = self.same_stack(positions) & (rise > 0)
        support = np.where(beneath, heights + halves, 0).max(1, initial=0)
        beside = geometry.floor_distances(positions) + SLACK
        level = abs(rise) + SLACK < np.add.outer(halves, halves)
        inside = (beside < np.add.outer(radii, radii)) & level & ~np.eye(len(halves), dtype=bool)
        return bool((abs(heights - halves - support) < SLACK).all() and not inside.any())

    def sample_scene(self, rng: np.random.Generator, look: Look, fewest: int = 1) -> Scene:
        """Objects inside the frame, apart or stacked, and none of them mostly hidden."""
        counts = np.arange(fewest, look.most_objects + 1)
        weights = np.minimum(counts, 3) ** 2  # a lone object shows no relation, so it is rare
        count = rng.choice(counts, p=weights / weights.sum())
        solids: list[Solid] = []
        masks: list[np.ndarray] = []
        while len(solids) < count:
            attributes = self.attributes(rng, solids)
            stacked = bool(solids) and rng.random() < look.stacking
            for _ in range(30):
                new = self.propose(rng, look, attributes, solids, stacked)
                if new is None or not all(s.stack == new.stack or self.apart(s, new, look) for s in solids):
                    continue
                mask = _silhouette(look.camera.project(self.outline(new, look))[:, :2])
                if mask is not None and _all_visible([*solids, new], [*masks, mask], look):
                    solids.append(new)
                    masks.append(mask)
                    break
            else:
                del solids[-1:]  # there is no room, so the last object gives way
                del masks[-1:]
        return Scene(tuple(solids), look)


def _silhouette(pixels: np.ndarray) -> np.ndarray | None:
    """The mask of the points' hull, or None if it leaves the frame."""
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
