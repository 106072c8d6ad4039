"""A judge of edits to original CLEVR pictures (Johnson et al., 2017), with no learned weights.

An object of the true scene is still there if its pixels are. Wherever pixels changed, solids are fitted to
the edges. Colours go by hue, and metal is told by the sharp highlights and reflections that rubber lacks.
"""

import colorsys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from wellposed.errors import InputError
from wellposed.evaluation.edits.silhouettes import LEAST_SCORE, Camera, Edges, Solid, mask_of
from wellposed.evaluation.judges.detector import Estimate
from wellposed.io.files import read_json
from wellposed.io.images import read_image
from wellposed.language.description import Attributes, Thing
from wellposed.worlds.looks import SIZE
from wellposed.worlds.world import World

HALVES = {"small": 0.35, "large": 0.7}
HUES = {"red": 0, "brown": 30, "yellow": 55, "green": 112, "cyan": 178, "blue": 222, "purple": 280}
LEAST_SATURATION = 0.22
LEAST_SAME = 0.3  # the share of an object's pixels that must be untouched
METAL = 0.1  # how much a metal object's brightness must vary from place to nearby place
GRID = 5  # pixels between the places at which the search for a solid starts
STARTS = 3


def load_originals(folder: Path, world: World) -> list[Original]:
    try:
        return [
            Original.from_json(scene, folder, world) for scene in read_json(folder / "scenes.json")["scenes"]
        ]
    except KeyError, TypeError, IndexError:
        raise InputError(f"{folder / 'scenes.json'} is not a list of CLEVR's scenes.") from None


@dataclass(frozen=True)
class Original:
    path: Path
    world: World
    camera: Camera
    axes: np.ndarray  # (3, 3): from CLEVR's coordinates to right, behind and up
    solids: list[Solid]
    kinds: list[Attributes]

    @classmethod
    def from_json(cls, scene: dict[str, Any], folder: Path, world: World) -> Original:
        objects = scene["objects"]
        words = world.vocabulary
        positions = np.array([item["3d_coords"] for item in objects])
        camera = Camera.fitted(positions, np.array([item["pixel_coords"] for item in objects]), (480, 320))
        axes = np.array([scene["directions"][name] for name in ("right", "behind", "above")]).T
        # The generator drew its turns in degrees, and Blender took them for radians.
        solids = [Solid(o["shape"], p, HALVES[o["size"]], o["rotation"]) for o, p in zip(objects, positions)]
        kinds = [words.indices(Thing(tuple((name, o[name]) for name in words.attributes))) for o in objects]
        return cls(folder / scene["image_filename"], world, camera, axes, solids, kinds)

    def open(self) -> Image.Image:
        image = read_image(self.path)
        if image.size != self.camera.size:
            raise InputError(f"{self.path} is not 480 x 320, as CLEVR's pictures are.")
        return image

    @property
    def truth(self) -> Estimate:
        return self._estimate(self.solids, self.kinds)

    def _estimate(self, solids: list[Solid], kinds: list[Attributes]) -> Estimate:
        positions = np.array([solid.position for solid in solids]).reshape(-1, 3)
        pixels = self.camera.project(positions)[0] * SIZE / self.camera.size
        positions = positions @ self.axes
        return Estimate(self.world, kinds, pixels, positions, self.world.same_stack(positions))

    def _visible(self, solids: list[Solid], scale: float) -> list[np.ndarray]:
        """The pixels in which each solid shows, of its outline shrunk by `scale`."""
        masks = [mask_of(self.camera, solid, scale) for solid in solids]
        nearness = [self.camera.project(solid.position)[1] for solid in solids]
        for solid, own in zip(solids, nearness):
            cover = mask_of(self.camera, solid, 1.08)
            masks = [mask & ~cover if other < own else mask for mask, other in zip(masks, nearness)]
        return masks

    def see(self, edited: Image.Image) -> Estimate:
        changed = (np.asarray(edited) != np.asarray(self.open())).any(2)
        visible = self._visible(self.solids, 0.9)
        staying = [i for i, mask in enumerate(visible) if (mask & ~changed).sum() >= LEAST_SAME * mask.sum()]
        return self._read(edited, staying, changed)

    def reads_withheld(self, index: int) -> bool:
        """The judge's own test: it must find one object of the unedited picture, without being told of it."""
        others = [other for other in range(len(self.solids)) if other != index]
        visible = self._visible(self.solids, 1.0)
        unknown = ~_grown(_grown(np.any([visible[other] for other in others], axis=0)))
        seen = self._read(self.open(), others, unknown)
        if seen.attributes[len(others) :] != [self.kinds[index]]:
            return False
        return bool(np.linalg.norm(seen.positions[-1] - self.truth.positions[index]) < 0.3)

    def _read(self, image: Image.Image, staying: list[int], changed: np.ndarray) -> Estimate:
        edges = Edges(np.asarray(image, np.float32) / 255, self.camera, _grown(changed))
        solids = [self.solids[index] for index in staying]
        for known in solids:
            edges.explain(known, mask_of(self.camera, known, 1.05))
        rng = np.random.default_rng(0)
        while (solid := self._next_solid(edges, solids, changed, rng)) is not None:
            solids.append(solid)
            mask = mask_of(self.camera, solid, 1.1)
            edges.explain(solid, mask)
            edges.strength[mask] = 0
        new = zip(solids[len(staying) :], self._visible(solids, 0.92)[len(staying) :])
        kinds = [self._kind(image, solid, mask) for solid, mask in new]
        return self._estimate(solids, [*(self.kinds[index] for index in staying), *kinds])

    def _next_solid(
        self, edges: Edges, known: list[Solid], changed: np.ndarray, rng: np.random.Generator
    ) -> Solid | None:
        fits = []
        for half in HALVES.values():
            for pixel in self._starts(edges, half):
                # It stands on the floor, or on a known solid whose top lies just there.
                tops = [np.add(solid.position, (0, 0, solid.half + half)) for solid in known]
                tops = [top for top in tops if np.linalg.norm(self.camera.project(top)[0] - pixel) < 20]
                for base in (0.0, *(top[2] - half for top in tops)):
                    fits += [
                        edges.fit(shape, pixel, half, base, rng) for shape in ("sphere", "cylinder", "cube")
                    ]
        fits = [(score, solid) for score, solid in fits if score > LEAST_SCORE and _stands(solid, known)]
        fits = [
            (score, solid)
            for score, solid in fits
            if changed[mask_of(self.camera, solid)].mean() > LEAST_SAME
        ]
        # A small solid may fit the markings of a large one. And one that seems to stand on another seldom
        # stands on the floor just behind it instead.
        return (
            max(fits, key=lambda fit: fit[0] + 0.15 * fit[1].half + 0.05 * _is_raised(fit[1]))[1]
            if fits
            else None
        )

    def _starts(self, edges: Edges, half: float) -> list[np.ndarray]:
        """The pixels about which edges lie most like a solid of this size."""
        width, height = self.camera.size
        pixels = np.mgrid[GRID:width:GRID, 4 * GRID : height : GRID].reshape(2, -1).T.astype(float)
        positions = self.camera.unproject(pixels, np.full(len(pixels), half))
        return edges.likeliest(pixels, positions, half, STARTS)

    def _kind(self, image: Image.Image, solid: Solid, mask: np.ndarray) -> Attributes:
        if not mask.any():
            mask = mask_of(self.camera, solid)
        hue, saturation, _ = colorsys.rgb_to_hsv(*np.median(np.asarray(image)[mask], axis=0))
        color = min(HUES, key=lambda name: abs((360 * hue - HUES[name] + 180) % 360 - 180))
        said = {
            "shape": solid.shape,
            "size": min(HALVES, key=lambda name: abs(np.log(solid.half / HALVES[name]))),
            "color": color if saturation > LEAST_SATURATION else "gray",
            "material": "metal" if self.glint(image, solid, mask) > METAL else "rubber",
        }
        return self.world.vocabulary.indices(Thing(tuple(said.items())))

    def glint(self, image: Image.Image, solid: Solid, mask: np.ndarray) -> float:
        """How far the object's sharpest ridges and troughs of brightness stand out from the rest."""
        brightness = np.asarray(image, np.float32).sum(2)
        step = max(2, round(0.12 * solid.half * float(self.camera.project(solid.position)[1])))
        ridges = [np.zeros(1)]
        for shift in ((0, step), (step, 0)):
            sides = (shift, (-shift[0], -shift[1]))
            inside = mask & np.roll(mask, sides[0], (0, 1)) & np.roll(mask, sides[1], (0, 1))
            first, second = ((brightness - np.roll(brightness, side, (0, 1)))[inside] for side in sides)
            ridges.append(np.minimum(abs(first), abs(second)) * (first * second > 0))
        return float(np.quantile(np.concatenate(ridges), 0.99) / np.median(brightness[mask]).clip(1))


def _is_raised(solid: Solid) -> bool:
    return solid.position[2] > 1.01 * solid.half


def _stands(solid: Solid, known: list[Solid]) -> bool:
    """Whether it is on the floor and inside no other, or else right on top of one."""
    distances = [np.linalg.norm((solid.position - other.position)[:2]) for other in known]
    if _is_raised(solid):
        return min(distances) < 0.45
    return all(distance > 0.8 * (solid.half + other.half) for distance, other in zip(distances, known))


def _grown(mask: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(mask).convert("L").filter(ImageFilter.MaxFilter(3))) > 0
