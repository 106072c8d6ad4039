"""Labelled data sets of a rendered world: seeded, rendered on every core, and resumable."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from wellposed.errors import InputError
from wellposed.io.datasets import FORMAT_VERSION, MOST_BYTES, MOST_PICTURES
from wellposed.io.files import PathLike, atomic, claim_folder, locked, write_json
from wellposed.language import labels
from wellposed.language.description import Description
from wellposed.worlds.catalog import load_world
from wellposed.worlds.looks import SIZE
lazy from wellposed.worlds.render import BATCH, render
lazy from wellposed.worlds.statements import further_description, true_description
lazy from wellposed.worlds.world import Scene, World

SHARD = 200  # pictures that are saved together; a multiple of the renderer's BATCH
SIZES = range(64, 1025)
MOST_SAMPLES = 256  # Mitsuba counts a batch's samples in 32 bits

type Arrays = dict[str, np.ndarray]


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
        description = true_description(rng, world, scene, row or min(1, len(scene.solids) - 1))
        if description is not None:
            return scene, description


def render_examples(
    world: World,
    seed: int,
    row: int,
    indices: range,
    varied: bool = False,
    size: int = SIZE,
    samples: int | None = None,
) -> Arrays:
    """Pictures, labels and ground truth. `indices` starts on a multiple of BATCH."""
    pictures = []
    examples = []
    for start in indices[::BATCH]:
        # Whole batches only, so that a picture does not depend on how many were asked for.
        batch = [sample_example(world, seed, row, index, varied) for index in range(start, start + BATCH)]
        rng = np.random.default_rng([seed, row, start, varied, 1])
        lighting = world.varied_lighting(rng) if varied else world.lights
        lighting = replace(lighting, samples=samples or lighting.samples)
        scenes = [scene for scene, _ in batch]
        pictures.append(render(world, scenes, lighting, int(rng.integers(2**31)), size))
        examples += batch
    rows = np.stack([labels.encode(description, world.vocabulary) for _, description in examples])
    arrays = {"ims": np.concatenate(pictures), "labels": rows if row else rows[:, 0]}
    arrays |= truth_arrays([scene for scene, _ in examples])
    return {key: value[: len(indices)] for key, value in arrays.items()}


def truth_arrays(scenes: list[Scene]) -> Arrays:
    """As in a set's truth files: each has a row for each scene, and in it a place for each object."""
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


def more_labels(world: World, truth: Arrays, seed: int) -> np.ndarray:
    """For each training picture, up to three facts that the paper's labels cannot state."""
    rows = []
    for index, stacks in enumerate(truth["stack"]):
        present = {key: truth[key][index, stacks >= 0] for key in ("attributes", "pixel", "position", "half")}
        stacks = stacks[stacks >= 0]
        kinds = [tuple(kind) for kind in present["attributes"].tolist()]
        layout = world.layout(
            kinds, present["pixel"], present["position"], stacks == stacks[:, None], present["half"]
        )
        # A stream of its own, so that these facts have no bearing on the pictures.
        rng = np.random.default_rng([seed, 0, index, 0, 2])
        description = further_description(rng, world, kinds, layout)
        rows.append(labels.encode_more(description, world.vocabulary, labels.MOST_ARGUMENTS))
    return np.stack(rows)


def make_data(
    name: str,
    out: PathLike,
    n: int,
    *,
    test_size: int | None = None,
    seed: int = 0,
    varied: bool = False,
    size: int = SIZE,
    samples: int | None = None,
) -> Path:
    """Render labelled pictures of a world. Call it again to resume.

    Args:
        name: The world, such as "clevr".
        out: A folder for train.npz, test_1R.npz and so on, and for their truth.
        n: The training pictures.
        test_size: The pictures in each test set. By default it is n / 20, and at most 1,000.
        seed: Decides the scenes.
        varied: Give each picture its own camera, light and floor.
        size: A picture's side in pixels.
        samples: The rays for each pixel, by default 16.

    Example:
        wellposed.make_data("clevr", "data-512", 400, test_size=0, size=512, samples=9)
    """
    test_size = min(1000, max(1, n // 20)) if test_size is None else test_size
    if not (0 < n <= MOST_PICTURES and 0 <= test_size <= MOST_PICTURES and seed >= 0):
        raise InputError(f"A set takes 1 to {MOST_PICTURES:,} pictures, and a seed of 0 or more.")
    if size not in SIZES or not (samples is None or 1 <= samples <= MOST_SAMPLES):
        raise InputError(
            f"The size must be {SIZES[0]} to {SIZES[-1]} px, and the samples 1 to {MOST_SAMPLES}."
        )
    if (most := MOST_BYTES // (3 * size**2 + 1000)) < max(n, test_size):
        raise InputError(f"At {size} px, a set takes up to {most:,} pictures.")
    folder = Path(out)
    world = load_world(name)
    settings = {"world": name, "n": n, "test_size": test_size, "seed": seed, "varied": varied}
    # The usual size is recorded as none, which is what sets from before there was a choice say.
    settings |= {"size": None if size == SIZE else size, "samples": samples}
    look = {"varied": varied, "size": size, "samples": samples}
    with locked(folder):
        claim_folder(folder, "dataset.json", {"format_version": FORMAT_VERSION, **settings})
        _make_set(world, folder / "train.npz", 0, n, seed, look)
        for row in world.rows if test_size else ():
            _make_set(world, folder / f"test_{row}R.npz", row, test_size, seed, look)
    return folder


def make_clevr(out: PathLike, n: int, **options: Any) -> Path:
    """`make_data` for the world "clevr", with the same `out`, `n` and `options`.

    Example:
        wellposed.make_clevr("clevr-data", 12000)
    """
    return make_data("clevr", out, n, **options)


def _make_set(world: World, path: Path, row: int, count: int, seed: int, look: dict[str, Any]) -> None:
    shards = path.with_name(f".{path.stem}")
    if not path.exists():
        write_json(path.with_name("vocabulary.json"), world.vocabulary.to_json())
        parts = {start: shards / f"{start}.npz" for start in range(0, count, SHARD)}
        missing = [start for start, part in parts.items() if not part.exists()]
        done = max(0, count - len(missing) * SHARD)
        with tqdm(desc=path.stem, total=count, initial=done, unit="picture") as progress:
            for start in missing:
                indices = range(start, min(start + SHARD, count))
                _save(parts[start], render_examples(world, seed, row, indices, **look))
                progress.update(len(indices))
        truth = _joined(list(parts.values()))
        public = {key: truth.pop(key) for key in ("ims", "labels")}
        if row == 0 and len(labels.directed(world.vocabulary)) < len(world.vocabulary.relations):
            public["more_labels"] = more_labels(world, truth, seed)
        _save(path.parent / "truth" / path.name, truth | {"format_version": np.array(FORMAT_VERSION)})
        _save(path, public)  # last, since its presence marks the set as finished
    shutil.rmtree(shards, ignore_errors=True)


def _joined(shards: list[Path]) -> Arrays:
    parts = []
    for shard in shards:
        with np.load(shard) as part:
            parts.append(dict(part))
    return {key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])}


def _save(path: Path, arrays: Arrays) -> None:
    with atomic(path) as unfinished:
        np.savez(unfinished, allow_pickle=False, **arrays)
