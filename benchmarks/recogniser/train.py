"""Trains the bundled recogniser: python benchmarks/recogniser/train.py RUNS PHOTOS OUT [STEPS]

RUNS holds the rendered sets of the bundled models (docs/worlds.md), and PHOTOS is a folder of photographs.
Pictures of one world are drawn together and all others are pushed apart. A picture of no world is paired only
with another view of itself, so that such pictures spread out and leave room for the worlds that users bring.
"""

import sys
from pathlib import Path

import made_up
import numpy as np
import torch
import torch.nn.functional as F
from made_up import BICUBIC, SIZE, cropped, degraded, pick
from PIL import Image

from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.io.images import read_image
from wellposed.io.storage import has_bfloat16, save_model
from wellposed.nn.layers import jitter_colors, to_float
from wellposed.nn.recogniser import SIDE, STRANGERS, Recogniser

WORLDS = [("studio", "varied"), ("furnished", "furnished-varied"), ("towers", "towers-varied")]
VIEWS_OF_A_WORLD = 8000
STRANGER_PAIRS = 15_000
SIMPLE_WORLDS = 1000
VIEWS_OF_A_SIMPLE_WORLD = 8
# A batch has so many pictures of each rendered world, pairs of strangers, and pairs from simple worlds.
BATCH = (11, 30, 9)
TEMPERATURE = 0.1
TOGETHER = 0.9  # the cosine that pictures of one rendered world should reach
APART = 0.2  # and that nothing else should reach with them


def small(rng, image):
    return np.asarray(degraded(rng, image).resize((SIDE, SIDE), BICUBIC))


def spotlight(rng):
    """A factor for each pixel and channel: a pool of tinted light, with darker surroundings."""
    places = np.indices(SIZE, np.float32).transpose(1, 2, 0)
    distance = np.linalg.norm((places - rng.uniform(25, 103, 2)) / rng.uniform(30, 80, 2), axis=2)
    pool = 1 / (1 + distance ** pick(rng, [2, 4, 8]))
    warmth = rng.normal(0.02, 0.06) * np.array([1, 0, -1])
    return rng.uniform(0.55, 1) * (1 + rng.uniform(0.1, 0.7) * pool[..., None] * (1 + warmth)) * (1 + warmth)


def world_view(rng, fixed, varied, floor, photos):
    """A render as another renderer might make it: fuller, under a spotlight, or on creased cloth."""
    is_varied = rng.random() < 0.65
    picture = pick(rng, varied if is_varied else fixed)
    if not is_varied and rng.random() < 0.3:
        for _ in range(pick(rng, [1, 1, 2])):
            other = pick(rng, fixed)
            differs = np.abs(other - floor.astype(np.int16)).max(2, keepdims=True) > 25
            picture = np.where(differs, other, picture)
    if rng.random() < 0.02:
        picture = floor
    if rng.random() < 0.35:
        creases = np.asarray(cropped(rng, pick(rng, photos), 0.2).convert("L"), np.float32)[..., None] / 255
        light = 1 + rng.uniform(0, 0.4) * (creases - creases.mean())
        picture = (picture * light).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.35:
        picture = (picture * spotlight(rng)).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.3:  # a wider view
        margins = [*rng.integers(0, 20, (2, 2)), (0, 0)]
        picture = np.pad(picture, margins, "edge")
    image = Image.fromarray(picture)
    return small(rng, cropped(rng, image, 0.6) if rng.random() < 0.6 else image)


def gather(runs, folder):
    """Groups of pictures that belong together, each kind as (groups, views, SIDE, SIDE, 3)."""
    rng = np.random.default_rng(0)
    photos = [read_image(path).resize((256, 256), BICUBIC) for path in sorted(folder.glob("*.jpg"))]
    worlds = []
    floors = []
    for names in WORLDS:
        fixed, varied = (np.load(runs / name / "train.npz")["ims"] for name in names)
        floor = np.sort(fixed[:101], 0)[50]
        floors.append(Image.fromarray(floor).resize(SIZE))
        worlds.append([world_view(rng, fixed, varied, floor, photos) for _ in range(VIEWS_OF_A_WORLD)])
    strangers = []
    for _ in range(STRANGER_PAIRS):
        image = made_up.stranger(rng, photos, floors)
        strangers.append([small(rng, image), small(rng, cropped(rng, image, 0.75))])
    simple = []
    for _ in range(SIMPLE_WORLDS):
        world = made_up.SimpleWorld(rng, photos)
        simple.append([small(rng, world.picture(rng)) for _ in range(VIEWS_OF_A_SIMPLE_WORLD)])
    groups = {"worlds": worlds, "strangers": strangers, "simple": simple}
    return {name: torch.from_numpy(np.array(pictures)) for name, pictures in groups.items()}


def batch(groups):
    """Pictures, the rendered worlds' first, and a number for each that is equal within a group."""
    views, strangers, simple = BATCH
    counts = {"worlds": (len(WORLDS), views), "strangers": (strangers, 2), "simple": (simple, 2)}
    pictures = []
    sizes = []
    for name, (count, size) in counts.items():
        pool = groups[name]
        chosen = torch.randperm(len(pool))[:count]
        seen = torch.rand(count, pool.shape[1]).topk(size).indices
        pictures.append(pool[chosen[:, None], seen].flatten(0, 1))
        sizes += [size] * count
    joined = torch.cat(pictures)
    mirrored = torch.rand(len(joined)) < 0.5
    joined[mirrored] = joined[mirrored].flip(2)
    return jitter_colors(to_float(joined), 1.0), torch.repeat_interleave(torch.tensor(sizes))


def contrast(signatures, labels):
    """The supervised contrastive loss, and a fixed margin around each rendered world."""
    cosines = signatures @ signatures.T
    itself = torch.eye(len(labels), dtype=torch.bool)
    same = (labels == labels[:, None]) & ~itself
    others = labels != labels[:, None]
    scores = cosines / TEMPERATURE
    rivals = scores.masked_fill(~others, -torch.inf).logsumexp(1, keepdim=True)
    ranking = (F.softplus(rivals - scores) * same).sum(1) / same.sum(1)

    members = F.one_hot(labels)[:, : len(WORLDS)].float()
    to_centres = signatures @ F.normalize(members.T @ signatures, dim=1).T
    too_far = (TOGETHER - to_centres).relu() * members
    too_near = (to_centres - APART).relu() * (1 - members)
    margin = (too_far + 2 * too_far.square()).sum() / members.sum() + (too_near + too_near.square()).sum(
        1
    ).mean()

    # Shapes on a photograph must differ from a photograph alone.
    views, pairs, _ = BATCH
    first = len(WORLDS) * views
    simple_to_strangers = cosines[first + 2 * pairs :, first : first + 2 * pairs]
    mistaken = (simple_to_strangers.amax(1) - APART).relu().mean()
    return ranking.mean() + 8 * margin + 2 * mistaken


def train(runs, photos, out, steps=5500):
    with seeded("recogniser"):
        network = Recogniser().to(memory_format=torch.channels_last)
    trainer = Trainer(Path(out, "checkpoints"), [Stage("recognise", int(steps), 6e-3, decay=0.1)], 0)
    groups = trainer.remember("pictures", lambda: gather(Path(runs), Path(photos)))

    def loss():
        pictures, labels = batch(groups)
        with torch.autocast("cpu", enabled=has_bfloat16(pictures.device)):
            signatures = network(pictures)
        return contrast(signatures, labels)

    trainer.fit("recognise", network, loss)
    with torch.no_grad():
        parts = groups["strangers"][:STRANGERS, 0].split(100)
        network.strangers.copy_(torch.cat([network(to_float(part)) for part in parts]))
    save_model(Path(out), "recogniser", {"training": {"steps": int(steps), "seed": 0}}, network)


if __name__ == "__main__":
    train(*sys.argv[1:])
