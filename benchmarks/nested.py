"""Trains on a flat world of hollow, nested, overlapping and long thin things, and judges by the pixels.

    python benchmarks/nested.py FOLDER [--pictures 4000] [--effort 1] [-n 200] [--find-by captions]

The training is given pictures and captions only, with no vocabulary. The judge uses no network: it finds a
thing by its colour, and tells its shape from the geometry of those pixels. Some captions are
decoys, which must be reported as not learned: a relation of random objects, and a thing that is not drawn.
"""

import json
from argparse import ArgumentParser
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

import wellposed
from wellposed.io.images import grid

SIZE = 128
FINER = 4  # shapes are drawn so many times too large, and reduced
COLORS = {
    "red": (215, 40, 40),
    "blue": (35, 70, 200),
    "green": (40, 160, 60),
    "yellow": (240, 190, 20),
    "black": (25, 25, 25),
}
# The least and the most of half a shape's width.
SHAPES = {"disc": (5, 9), "triangle": (7, 10), "ring": (12, 27), "frame": (12, 27), "bar": (15, 28)}
HOLLOW = ("ring", "frame")
STROKE = 3.5
RELATIONS = ("inside", "overlapping", "left of", "above")
DECOYS = 0.15  # of the captions


class Shape(NamedTuple):
    noun: str
    color: str
    mask: np.ndarray  # (SIZE, SIZE), from 0 to 1


# The world.


def stencil(rng, noun, centre, half):
    image = Image.new("L", (FINER * SIZE, FINER * SIZE))
    pen = ImageDraw.Draw(image)
    square = (FINER * np.concatenate([centre - half, centre + half])).tolist()
    stroke = round(FINER * STROKE)
    if noun == "disc":
        pen.ellipse(square, fill=255)
    elif noun == "triangle":
        pen.regular_polygon((*(FINER * centre).tolist(), FINER * half), 3, fill=255)
    elif noun == "ring":
        pen.ellipse(square, outline=255, width=stroke)
    elif noun == "frame":
        pen.rectangle(square, outline=255, width=stroke)
    else:
        turn = rng.uniform(0, np.pi)
        reach = half * np.array([np.cos(turn), np.sin(turn)])
        pen.line((FINER * np.concatenate([centre - reach, centre + reach])).tolist(), 255, stroke)
    return np.asarray(image.reduce(FINER)) / 255


def scene(rng):
    """Two to four shapes of different colours. Half of those that follow a hollow one are tried in it."""
    shapes = []
    holes = []
    for color in rng.permutation(list(COLORS))[: rng.integers(2, 5)]:
        noun = str(rng.choice(list(SHAPES)))
        for _ in range(6):
            half = rng.uniform(*SHAPES[noun])
            centre = rng.uniform(half + 2, SIZE - half - 2, 2)
            hosts = [(middle, room - half) for middle, room in holes if room > half]
            if hosts and rng.random() < 0.5:
                middle, play = hosts[rng.integers(len(hosts))]
                centre = middle + rng.uniform(-0.7, 0.7, 2) * play
            mask = stencil(rng, noun, centre, half)
            # Things overlap, but none hides more than a quarter of another.
            if all((mask * old.mask).sum() < min(mask.sum(), old.mask.sum()) / 4 for old in shapes):
                shapes.append(Shape(noun, str(color), mask))
                holes += [(centre, half - STROKE - 2)] if noun in HOLLOW else []
                break
    return shapes


def picture_of(rng, shapes):
    canvas = np.ones((SIZE, SIZE, 3)) * (238 + rng.integers(-6, 7, 3))
    for shape in shapes:
        canvas += shape.mask[..., None] * (COLORS[shape.color] - canvas)
    return Image.fromarray(canvas.round().astype(np.uint8))


def truths(a, b):
    """The relations from one whole mask to another."""
    across, down = centre_of(a) - centre_of(b)
    touching = (a & b).sum()
    inside = not touching and ndimage.binary_fill_holes(b)[a].all()
    return dict(zip(RELATIONS, (inside, touching > 8, across < -10, down < -10)))


def centre_of(mask):
    return np.argwhere(mask.T).mean(0)


def example(rng):
    """A picture, and the true facts of each relation, as (subject, other)."""
    shapes = scene(rng)
    facts = {}
    for a, b in permutations(shapes, 2):
        for relation, holds in truths(a.mask > 0.5, b.mask > 0.5).items():
            if holds:
                facts.setdefault(relation, []).append(((a.color, a.noun), (b.color, b.noun)))
    return picture_of(rng, shapes), facts


def captioned(rng):
    """Endless pictures, each with one true (subject, relation, other). The rarer relations are preferred."""
    while True:
        picture, facts = example(rng)
        if facts:
            weights = np.array([4.0 if name in RELATIONS[:2] else 1.0 for name in facts])
            relation = str(rng.choice(list(facts), p=weights / weights.sum()))
            subject, other = facts[relation][rng.integers(len(facts[relation]))]
            yield picture, (subject, relation, other)


def caption(subject, relation, other):
    return f"a {' '.join(subject)} {relation} a {' '.join(other)}"


def decoy(rng):
    while len(shapes := scene(rng)) < 2:
        pass
    subject, other = ((shapes[index].color, shapes[index].noun) for index in rng.permutation(len(shapes))[:2])
    if rng.random() < 0.5:
        return picture_of(rng, shapes), caption(subject, "admiring", other)
    return picture_of(rng, shapes), caption((rng.choice(list(COLORS)), "ghost"), "left of", other)


def write(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    decoys = np.random.default_rng(2)
    for index, (picture, fact) in zip(range(count), captioned(np.random.default_rng(0))):
        text = caption(*fact)
        if decoys.random() < DECOYS:
            picture, text = decoy(decoys)
        picture.save(folder / f"{index}.png")
        lines.append(json.dumps({"file_name": f"{index}.png", "text": text}))
    (folder / "metadata.jsonl").write_text("\n".join(lines))


# The judge.


def pixels_of(image, color):
    """Where a colour covers at least half of a pixel of paper, specks aside."""
    paint = np.array(list(COLORS.values())) - 238
    seen = np.asarray(image, float) - 238
    cover = (seen @ paint.T / np.square(paint).sum(1)).clip(0, 1)
    error = np.linalg.norm(seen[:, :, None] - cover[..., None] * paint, axis=3)
    index = list(COLORS).index(color)
    mask = (error.argmin(2) == index) & (cover[..., index] > 0.5) & (error[..., index] < 30)
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    return mask & (np.bincount(labels.flat)[labels] >= 10)


def hull_of(mask):
    corners = np.argwhere(mask)[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
    sides = ConvexHull(corners.reshape(-1, 2)).equations
    centres = np.stack(np.indices(mask.shape), 2) + 0.5
    return (centres @ sides[:, :2].T + sides[:, 2] <= 0).all(2)


def whole(image, color):
    """The noun of the thing of one colour, and its mask with the hidden parts filled in; or None."""
    mask = pixels_of(image, color)
    if mask.sum() < 30:
        return None
    hull = hull_of(mask)
    places = np.argwhere(hull)
    width, length = np.sqrt(12 * np.linalg.eigvalsh(np.cov(places.T)))
    if length > 4 * width:
        return ("bar", hull) if length > 24 and mask.sum() > 0.55 * hull.sum() else None
    if length > 1.35 * width:
        return None
    filled = hull.sum() / (np.ptp(places, axis=0) + 1).prod()  # of its bounding box
    hole = ndimage.distance_transform_edt(hull) > STROKE + 0.5
    if length > 18 and mask[hole].mean() < 0.15:
        rim = hull & ~hole
        # A hollow thing must go nearly all the way round, where nothing else covers it.
        paper = np.abs(np.asarray(image, int) - 238).max(2) < 40
        if paper[rim].mean() < 0.25 and mask[rim].mean() > 0.45:
            return ("frame" if filled > 0.9 else "ring"), rim
    elif mask.sum() > 0.65 * hull.sum() and length < 20:
        return ("disc" if filled > 0.7 else "triangle"), hull
    return None


def judge(image, subject, relation, other):
    """Both things must have their shapes, and the relation must hold between their pixels."""
    a, b = (whole(image, color) for color, _ in (subject, other))
    if a is None or b is None or (a[0], b[0]) != (subject[1], other[1]):
        return False
    return bool(truths(a[1], b[1])[relation])


def measure(model, count, sheet):
    """Requests are the captions of fresh pictures. The judge's score on those pictures is its ceiling."""
    cases = {relation: [] for relation in RELATIONS}
    for picture, fact in captioned(np.random.default_rng(1)):
        cases[fact[1]].append((picture, fact))
        if min(map(len, cases.values())) >= count:
            break
    print("| Relation | First try | With retries | Of those reported right | True pictures |")
    print("|---|---|---|---|---|")
    rows = []
    for relation, listed in cases.items():
        pictures, facts = zip(*listed[:count])
        texts = [caption(*fact) for fact in facts]
        try:
            first = model.generate(texts, retries=0)
        except wellposed.InputError as error:
            print(f"| {relation} | {error} |")
            continue
        last = model.generate(texts)
        columns = ([result.image for result in first], [result.image for result in last], pictures)
        once, retried, true = (np.array([judge(i, *fact) for i, fact in zip(c, facts)]) for c in columns)
        reported = retried[[result.ok for result in last]]
        shares = " | ".join(f"{np.mean(verdicts):.1%}" for verdicts in (once, retried, reported, true))
        print(f"| {relation} | {shares} |", flush=True)
        rows.append((relation, columns[1][:10]))
    if rows:
        grid(rows).save(sheet)


def main():
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pictures", type=int, default=4000)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--find-by")
    parser.add_argument("-n", type=int, default=200, help="requests for each relation")
    options = parser.parse_args()
    data = options.folder / "data"
    if not (data / "metadata.jsonl").exists():
        write(data, options.pictures)
    settings = {"effort": options.effort, "seed": options.seed, "find_by": options.find_by}
    model = wellposed.train(data, options.folder / "model", **settings)
    for word, mark in model.info["held_out"]["words"].items():
        print(word, mark)
    measure(model, options.n, options.folder / "drawn.png")


if __name__ == "__main__":
    main()
