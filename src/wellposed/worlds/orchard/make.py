"""Orchard data sets, as Hugging Face imagefolders."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from wellposed.errors import InputError
from wellposed.io.datasets import FORMAT_VERSION, MOST_PICTURES, RECORD
from wellposed.io.files import PathLike, claim_folder, listed, locked, write_json_lines
from wellposed.io.images import write_png
from wellposed.worlds.orchard.captions import caption
from wellposed.worlds.orchard.render import render
from wellposed.worlds.orchard.scenes import (
    KINDS,
    MOST_FRUIT,
    Scene,
    sample_attachment,
    sample_kinds,
    sample_scene,
)

# The datasets library takes any file with "train" or "test" in its name for a split, and ignores the rest.
TRUTH = "truth/fruit.jsonl"
EARLIER_TRUTH = "truth/train.jsonl"


def sample_example(
    seed: int, index: int, kinds: Sequence[str] = tuple(KINDS), attached: bool = False
) -> tuple[Scene, np.ndarray, str]:
    """A scene, its picture and its caption. With `attached`, pictures take the kinds in turn, one each."""
    rng = np.random.default_rng([seed, index, attached])
    if attached:
        count = 1 + (index // len(kinds) + index % len(kinds)) % MOST_FRUIT
        scene = sample_scene(rng, [kinds[index % len(kinds)]] * count, [True] * count)
    else:
        count = int(rng.integers(1, MOST_FRUIT + 1))
        scene = sample_scene(rng, sample_kinds(rng, count, kinds), sample_attachment(rng, count))
    return scene, render(scene, rng), caption(scene, rng)


def make_orchard(
    out: PathLike, n: int, *, seed: int = 0, kinds: str | Iterable[str] | None = None, attached: bool = False
) -> Path:
    """Write `n` pictures and metadata.jsonl into the folder `out`, and their truth into out/truth.

    `attached` gives photos to learn the rule from: all fruit hangs, and each of `kinds` has a subfolder.
    Run it again to resume.
    """
    kinds = listed(kinds or KINDS)
    for kind in kinds:
        if kind not in KINDS:
            raise InputError(f"The orchard has no {kind!r}. Its kinds are {', '.join(KINDS)}.")
    if not (0 < n <= MOST_PICTURES and seed >= 0):
        raise InputError(f"A set takes 1 to {MOST_PICTURES:,} pictures, and a seed of 0 or more.")
    folder = Path(out)
    settings = {"world": "orchard", "n": n, "seed": seed, "kinds": kinds, "attached": attached}
    with locked(folder):
        claim_folder(folder, RECORD, {"format_version": FORMAT_VERSION, **settings})
        _write_examples(folder, n, seed, kinds, attached)
        (folder / EARLIER_TRUTH).unlink(missing_ok=True)
    return folder


def _write_examples(folder: Path, n: int, seed: int, kinds: list[str], attached: bool) -> None:
    captions = []
    truth = []
    for index in tqdm(range(n), "orchard", unit="picture", delay=2):
        scene, picture, text = sample_example(seed, index, kinds, attached)
        name = f"{scene.fruits[0].kind}/{index:06}.png" if attached else f"{index:06}.png"
        if not (folder / name).exists():
            write_png(folder / name, Image.fromarray(picture))
        captions.append({"file_name": name, "text": text})
        truth.append({"file_name": name, "fruits": [asdict(fruit) for fruit in scene.fruits]})
    write_json_lines(folder / TRUTH, truth)
    write_json_lines(folder / "metadata.jsonl", captions)
