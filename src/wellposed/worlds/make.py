"""Labelled data sets of a rendered world: seeded, rendered on every core, and resumable."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from wellposed.core.datasets import FORMAT_VERSION, MOST_PICTURES
from wellposed.errors import InputError
from wellposed.io.files import PathLike, atomic, claim_folder, write_json
from wellposed.language import labels
from wellposed.language.description import Description
from wellposed.worlds.catalog import load_world
from wellposed.worlds.render import BATCH, render
from wellposed.worlds.statements import true_description
from wellposed.worlds.world import Scene, World

SHARD = 20 * BATCH
Arrays = dict[str, np.ndarray]


def sample_example(
    world: World, seed: int, row: int, index: int, varied: bool = False
) -> tuple[Scene, Description]:
    """Row 0 is the training set, with one relation a picture. Row K is the test set with K relations."""
    rng = np.random.default_rng([seed, row, index, varied])
    look = world.varied_look(rng) if varied else world.studio
    while True:
        scene = world.sample_scene(rng, look, fewest=2 if row else 1)
        if row and len({solid.attributes for solid in scene.solids}) < len(scene.solids):
            continue  # test labels identify objects by their attributes
        if description := true_description(rng, world, scene, row or min(1, len(scene.solids) - 1)):
            return scene, description


def render_examples(world: World, seed: int, row: int, indices: range, varied: bool = False) -> Arrays:
    """Pictures, labels and ground truth. `indices` starts on a multiple of BATCH."""
    pictures, examples = [], []
    for start in indices[::BATCH]:
        # Whole batches only, so that a picture does not depend on how many were asked for.
        batch = [sample_example(world, seed, row, index, varied) for index in range(start, start + BATCH)]
        rng = np.random.default_rng([seed, row, start, varied, 1])
        lighting = world.varied_lighting(rng) if varied else world.lights
        pictures.append(render(world, [scene for scene, _ in batch], lighting, int(rng.integers(2**31))))
        examples += batch
    rows = np.stack([labels.encode(description, world.vocabulary) for _, description in examples])
    arrays = {"ims": np.concatenate(pictures), "labels": rows if row else rows[:, 0]}
    arrays |= _truth([scene for scene, _ in examples])
    return {key: value[: len(indices)] for key, value in arrays.items()}


def _truth(scenes: list[Scene]) -> Arrays:
    shape = (len(scenes), scenes[0].look.most_objects)
    truth: Arrays = {key: np.full(shape, -1, np.int8) for key in ("stack", "form")}
    truth["attributes"] = np.full((*shape, len(scenes[0].solids[0].attributes)), -1, np.int8)
    truth |= {key: np.zeros((*shape, width), np.float32) for key, width in [("position", 3), ("pixel", 2)]}
    truth |= {key: np.zeros(shape, np.float32) for key in ("half", "turn")}
    for number, scene in enumerate(scenes):
        for slot, solid in enumerate(scene.solids):
            for key, value in {**vars(solid), "pixel": scene.look.camera.project(solid.position)[:2]}.items():
                truth[key][number, slot] = value
    return truth


def make_data(
    name: str, out: PathLike, n: int, *, test_size: int | None = None, seed: int = 0, varied: bool = False
) -> Path:
    """Render the world `name` into `out`: train.npz, test_1R.npz and so on, and their truth in out/truth.

    `test_size` is the number of pictures in each test set: by default n / 20, at most 1,000.
    `varied` gives each picture its own camera, light and floor. Run it again to resume.
    """
    test_size = min(1000, max(1, n // 20)) if test_size is None else test_size
    if not (0 < n <= MOST_PICTURES and 0 <= test_size <= MOST_PICTURES and seed >= 0):
        raise InputError(f"A set takes 1 to {MOST_PICTURES:,} pictures, and a seed of 0 or more.")
    folder, world = Path(out), load_world(name)
    settings = {"world": name, "n": n, "test_size": test_size, "seed": seed, "varied": varied}
    claim_folder(folder, "dataset.json", {"format_version": FORMAT_VERSION, **settings})
    write_json(folder / "vocabulary.json", world.vocabulary.to_json())
    sets = [("train", 0, n)] + [(f"test_{row}R", row, test_size) for row in world.rows if test_size]
    for name, row, count in sets:
        shards = folder / f".{name}"
        if not (folder / f"{name}.npz").exists():
            parts = {start: shards / f"{start}.npz" for start in range(0, count, SHARD)}
            missing = [start for start, path in parts.items() if not path.exists()]
            done = max(0, count - len(missing) * SHARD)
            with tqdm(desc=name, total=count, initial=done, unit="picture") as progress:
                for start in missing:
                    indices = range(start, min(start + SHARD, count))
                    _save(parts[start], render_examples(world, seed, row, indices, varied))
                    progress.update(len(indices))
            _join(list(parts.values()), folder, name)
        shutil.rmtree(shards, ignore_errors=True)
    return folder


make_clevr = partial(make_data, "clevr")


def _join(shards: list[Path], folder: Path, name: str) -> None:
    parts = []
    for shard in shards:
        with np.load(shard) as part:
            parts.append(dict(part))
    truth = {key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])}
    public = {key: truth.pop(key) for key in ("ims", "labels")}
    version = {"format_version": np.array(FORMAT_VERSION)}
    _save(folder / "truth" / f"{name}.npz", truth | version)
    _save(folder / f"{name}.npz", public)  # last, since its presence marks the set as finished


def _save(path: Path, arrays: Arrays) -> None:
    with atomic(path) as unfinished:
        np.savez(unfinished, allow_pickle=False, **arrays)
