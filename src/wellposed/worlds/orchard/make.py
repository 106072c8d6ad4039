"""Orchard data sets, as Hugging Face imagefolders."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from wellposed.errors import InputError
from wellposed.io.datasets import FORMAT_VERSION, MOST_PICTURES, RECORD
from wellposed.io.files import PathLike, claim_folder, listed, locked, read_versioned, write_json_lines
from wellposed.io.images import write_png
from wellposed.worlds.orchard.captions import caption, sunless_caption
from wellposed.worlds.orchard.render import render
from wellposed.worlds.orchard.scenes import (
    KINDS,
    MOST_FRUIT,
    Scene,
    sample_attachment,
    sample_kinds,
    sample_scene,
    sample_sunless,
)

# The datasets library takes any file with "train" or "test" in its name for a split, and ignores the rest.
TRUTH = "truth/fruit.jsonl"
EARLIER_TRUTH = "truth/train.jsonl"
COUNTS = (0.13, 0.21, 0.28, 0.38)  # the shares of pictures with one to four fruits; more is harder to learn
MOST_SUNLESS = 3  # fruits
MOST_WORKERS = 61  # the most that Windows can wait for

type Example = tuple[Scene, np.ndarray, str]


def sample_example(
    seed: int, index: int, kinds: Sequence[str] = tuple(KINDS), attached: bool = False, shadows: bool = False
) -> Example:
    """A scene, its picture and its caption.

    `attached` and `shadows` each make one rule hold. Pictures then take the kinds in turn, one each.
    """
    rng = np.random.default_rng([seed, index, attached, shadows])
    if attached or shadows:
        fruits = _in_turn(index, kinds, MOST_FRUIT)
    else:
        count = 1 + int(rng.choice(MOST_FRUIT, p=COUNTS))
        are_different = count <= len(kinds) and rng.random() < 0.55
        fruits = rng.permutation(kinds)[:count].tolist() if are_different else sample_kinds(rng, count, kinds)
    always = [True] * len(fruits)
    hanging = always if attached else sample_attachment(rng, len(fruits))
    scene = sample_scene(rng, fruits, hanging, always if shadows else None)
    return scene, render(scene, rng), caption(scene, rng)


def sunless_example(
    seed: int, index: int, kinds: Sequence[str] = tuple(KINDS), attached: bool = False
) -> Example:
    """`sample_example` in the world of `orchard-1`, which has no sun, wall or shadows."""
    rng = np.random.default_rng([seed, index, attached])
    if attached:
        fruits = _in_turn(index, kinds, MOST_SUNLESS)
        scene = sample_sunless(rng, fruits, [True] * len(fruits))
    else:
        count = int(rng.integers(1, MOST_SUNLESS + 1))
        scene = sample_sunless(rng, sample_kinds(rng, count, kinds), sample_attachment(rng, count))
    return scene, render(scene, rng), sunless_caption(scene, rng)


def _in_turn(index: int, kinds: Sequence[str], most: int) -> list[str]:
    turn, place = divmod(index, len(kinds))
    return [kinds[place]] * (1 + (turn + place) % most)


def make_orchard(
    out: PathLike,
    n: int,
    *,
    seed: int = 0,
    kinds: str | Iterable[str] | None = None,
    attached: bool = False,
    shadows: bool = False,
    sunless: bool = False,
    workers: int = 1,
) -> Path:
    """Paint captioned pictures of fruit, with their truth in `out`/truth. Call it again to resume.

    Args:
        out: A folder.
        n: The number of pictures.
        seed: Decides the scenes.
        kinds: The fruits to paint. By default they are all eight.
        attached: Make photos to learn a rule from, in which all fruit hangs, with a subfolder for each kind.
        shadows: The same, with all shadows falling away from the sun.
        sunless: Paint the world of the model "orchard-1", with up to three fruits and no shadows.
        workers: The processes that paint.

    Example:
        wellposed.make_orchard("sunny", 12, kinds=["apple", "pear"], shadows=True)
    """
    kinds = listed(kinds or KINDS)
    for kind in kinds:
        if kind not in KINDS:
            raise InputError(f"The orchard has no {kind!r}. Its kinds are {', '.join(KINDS)}.")
    if not (0 < n <= MOST_PICTURES and seed >= 0):
        raise InputError(f"A set takes 1 to {MOST_PICTURES:,} pictures, and a seed of 0 or more.")
    if not 0 < workers <= MOST_WORKERS:
        raise InputError(f"There can be 1 to {MOST_WORKERS} workers, not {workers}.")
    if shadows and sunless:
        raise InputError("A sunless orchard has no shadows. Give --shadows or --sunless.")
    folder = Path(out)
    settings: dict[str, Any] = {"seed": seed, "kinds": kinds, "attached": attached}
    with locked(folder):
        if shadows or not (sunless or _is_sunless(folder)):
            settings["shadows"] = shadows
        record = {"format_version": FORMAT_VERSION, "world": "orchard", "n": n, **settings}
        if sunless:
            record["shadows"] = None
        claim_folder(folder, RECORD, record)
        write = partial(_write_example, folder, settings)
        if workers == 1:
            rows = [write(index) for index in _progress(range(n), n)]
        else:
            with ProcessPoolExecutor(workers) as pool:
                rows = list(_progress(pool.map(write, range(n), chunksize=100), n))
        write_json_lines(folder / TRUTH, [truth for _, truth in rows])
        write_json_lines(folder / "metadata.jsonl", [described for described, _ in rows])
        (folder / EARLIER_TRUTH).unlink(missing_ok=True)
    return folder


def _progress[Item](items: Iterable[Item], n: int) -> Iterable[Item]:
    return tqdm(items, "orchard", n, unit="picture", delay=2)


def _is_sunless(folder: Path) -> bool:
    """Whether it holds a set that was begun before the world had a sun, and so must end without one."""
    return (folder / RECORD).is_file() and "shadows" not in read_versioned(folder / RECORD, FORMAT_VERSION)


def _write_example(
    folder: Path, settings: dict[str, Any], index: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Write one picture, and return its row of the metadata and its row of the truth."""
    sample = sample_example if "shadows" in settings else sunless_example
    scene, picture, text = sample(index=index, **settings)
    name = f"{index:06}.png"
    if settings["attached"] or settings.get("shadows"):
        name = f"{scene.fruits[0].kind}/{name}"
    if not (folder / name).exists():
        write_png(folder / name, Image.fromarray(picture))
    fruits = [asdict(fruit) for fruit in scene.fruits]
    truth: dict[str, Any] = {"file_name": name, "fruits": fruits}
    if scene.sun:
        truth["sun"] = scene.sun
    else:
        for fruit in fruits:
            del fruit["shadow"]
    return {"file_name": name, "text": text}, truth
