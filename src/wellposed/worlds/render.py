"""Path-traced pictures of scenes, by Mitsuba 3.

A batch is rendered as one Mitsuba scene, with the members side by side in a row and a camera for each.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
from scipy.ndimage import gaussian_filter

from wellposed.worlds.looks import SIZE, Lighting
from wellposed.worlds.solids import Mesh, Piece, sheet, turned
from wellposed.worlds.tracer import register_floor_tracer
from wellposed.worlds.world import Scene, World

BATCH = 10  # Mitsuba offsets rays in proportion to their coordinates, so the row must stay short
SPACING = 20.0
HORIZON = 400


@cache
def variant() -> str:
    """The vectorised back end is much faster, but aborts the process under LLVM 15."""
    vectorised = dr.has_backend(dr.JitBackend.LLVM) and dr.detail.llvm_version()[0] >= 19
    name = "llvm_ad_rgb" if vectorised else "scalar_rgb"
    mi.set_variant(name)
    if vectorised:
        register_floor_tracer()
    return name


def render(
    world: World, scenes: Sequence[Scene], lighting: Lighting, seed: int, size: int = SIZE
) -> np.ndarray:
    """Up to BATCH scenes as (N, size, size, 3) uint8 sRGB."""
    is_scalar = variant() == "scalar_rgb"
    places = [np.array([(index - (len(scenes) - 1) / 2) * SPACING, 0, 0]) for index in range(len(scenes))]
    materials = _materials(lighting)
    pieces_by_finish = _pieces(world, scenes, places)
    description = {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": 3} if is_scalar else {"type": "floor_tracer"},
        "sky": {
            "type": "envmap",
            "bitmap": mi.Bitmap(lighting.environment()),
            "to_world": mi.ScalarTransform4f().rotate([1, 0, 0], 90),
        },
        "sensor": {
            "type": "batch",
            "film": _film(len(scenes), size),
            "sampler": {"type": "multijitter", "sample_count": lighting.samples},
            **{f"camera{index:02}": _camera(*pair, size) for index, pair in enumerate(zip(scenes, places))},
        },
        **{finish: _merge(pieces, materials[finish]) for finish, pieces in pieces_by_finish.items()},
    }
    loaded = _load(description)
    row = np.nan_to_num(np.array(mi.render(loaded, seed=seed)))
    if is_scalar:
        # The library's tracer does not mark the scenery, so a quick pass without it finds the objects.
        objects = {key: value for key, value in description.items() if key not in ("scenery", "sky")}
        row[..., -1] = np.array(mi.render(_load(objects), spp=4))[..., -1]
        if world.scenery(scenes[0].look):  # nor does it stop there, and walls would light each other
            direct_light = _load({"type": "path", "max_depth": 2})
            direct = mi.render(loaded, integrator=direct_light, seed=seed, spp=9)
            row[..., :3] = np.where(row[..., -1:] > 0, row[..., :3], np.array(direct)[..., :3])
    exposure = np.array([scene.look.exposure for scene in scenes], np.float32)[:, None, None, None]
    channels = np.stack(np.split(row, len(scenes), 1))
    return _to_srgb(_smooth_floor(channels, lighting.smoothing) * exposure)


def _load(description: dict[str, Any]) -> Any:
    """Parallel loading never ends on a machine with one core."""
    return mi.load_dict(description, parallel=False)


def _pieces(world: World, scenes: Sequence[Scene], places: list[np.ndarray]) -> dict[str, list[Piece]]:
    """All that is in the scenes, by its finish, moved to its scene's place in the row."""
    pieces: dict[str, list[Piece]] = defaultdict(list)
    for scene, place in zip(scenes, places):
        floor = _floor(place is places[0], place is places[-1])
        for piece in (Piece(floor, scene.look.floor_colors(floor.points)), *world.scenery(scene.look)):
            moved = piece.mesh._replace(points=piece.mesh.points + place)
            pieces["scenery"].append(Piece(moved, piece.color))
        for item in scene.solids:
            for (points, normals, faces), paint, finish in world.pieces(item, scene.look):
                placed = Mesh(item.placed(points) + place, turned(normals, item.turn), faces)
                pieces[finish].append(Piece(placed, paint))
    return pieces


def _materials(lighting: Lighting) -> dict[str, dict[str, Any]]:
    color = {"type": "mesh_attribute", "name": "vertex_color"}
    matte = {"type": "diffuse", "reflectance": color}
    return {
        "scenery": {"type": "twosided", "both": matte},
        "matte": matte,
        "glossy": {
            "type": "blendbsdf",
            "weight": 0.1,
            "a": matte,
            "b": {"type": "roughconductor", "alpha": 0.2},
        },
        "metal": {
            "type": "roughconductor",
            "alpha": float(lighting.roughness),
            "specular_reflectance": color,
        },
    }


def _to_srgb(light: np.ndarray) -> np.ndarray:
    linear = light.clip(0, 1)
    srgb = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return (srgb * 255).round().astype(np.uint8)


def _smooth_floor(channels: np.ndarray, sigma: float) -> np.ndarray:
    """Average the grain out of the bare scenery: where the last channel, alpha, is 0."""
    color = channels[..., :3]
    floor = channels[..., -1:] < 1e-3
    blurred = gaussian_filter(np.concatenate([color * floor, floor], -1), (0, sigma, sigma, 0))
    return np.where(floor, blurred[..., :3] / blurred[..., 3:].clip(1e-6), color)


@cache
def _floor(first: bool, last: bool) -> Mesh:
    """One scene's strip of floor. The strips at the row's ends reach out to the horizon."""
    across = [*np.linspace(-SPACING / 2, SPACING / 2, 21)]
    if first:
        across.insert(0, -HORIZON)
    if last:
        across.append(HORIZON)
    x, y = np.meshgrid(across, [-60, *np.linspace(-10, 16, 27), HORIZON])
    return sheet(np.stack([x, y, 0 * x], -1))


def _film(pictures: int, side: int) -> dict[str, Any]:
    size = {"width": side * pictures, "height": side}
    return {"type": "hdrfilm", "pixel_format": "rgba", "rfilter": {"type": "box"}, **size}


def _camera(scene: Scene, place: np.ndarray, size: int) -> dict[str, Any]:
    camera = scene.look.camera
    eye = camera.eye + place
    return {
        "type": "perspective",
        "fov": float(np.degrees(2 * np.arctan(SIZE / 2 / camera.focal_length))),
        "to_world": mi.ScalarTransform4f().look_at(eye.tolist(), (eye + camera.forward).tolist(), [0, 0, 1]),
        "film": _film(1, size),
    }


def _merge(pieces: list[Piece], material: dict[str, Any]) -> Any:
    meshes = [piece.mesh for piece in pieces]
    colors = [np.broadcast_to(piece.color, piece.mesh.points.shape) for piece in pieces]
    starts = np.cumsum([0] + [len(mesh.points) for mesh in meshes])
    faces = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts)])
    merged = mi.Mesh("merged")
    merged.from_fields(
        faces=faces.astype(np.uint32),
        positions=np.concatenate([mesh.points for mesh in meshes], dtype=np.float32),
        normals=np.concatenate([mesh.normals for mesh in meshes], dtype=np.float32),
    )
    merged.set_bsdf(_load(material))
    merged.add_attribute("vertex_color", np.concatenate(colors, dtype=np.float32))
    return merged
