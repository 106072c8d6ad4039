"""A second world, with its own renderer and vocabulary: flat shapes on paper.

`python tests/flat.py FOLDER N` writes it as an imagefolder, with vocabulary.json.
"""

import json
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIZE = 96
COLORS = {"orange": (240, 140, 20), "navy": (20, 40, 140), "pink": (240, 80, 170), "lime": (90, 200, 40)}
CORNERS = {"disc": 32, "square": 4, "triangle": 3}
RELATIONS = {
    "west of": lambda a, b: a[0] < b[0] - 6,
    "east of": lambda a, b: a[0] > b[0] + 6,
    "next to": lambda a, b: np.hypot(*(a - b)) < 30,
}
PLACE = "up north"
VOCABULARY = {
    "attributes": {"shape": list(CORNERS), "color": list(COLORS)},
    "relations": [*RELATIONS, PLACE],
    "arity": {PLACE: 1},
    "symmetric": ["next to"],
    "opposites": [["west of", "east of"]],
}


def is_north(centre):
    return centre[1] < SIZE / 3


def sample(rng):
    """Attributes, centres, and a true (subject, relation, object)."""
    while True:
        count = rng.integers(2, 5)
        centres = rng.uniform(12, SIZE - 12, (count, 2))
        pairs = list(permutations(range(count), 2))
        relation = int(rng.integers(len(RELATIONS)))
        true = [(i, j) for i, j in pairs if [*RELATIONS.values()][relation](centres[i], centres[j])]
        if true and all(np.hypot(*(centres[i] - centres[j])) > 20 for i, j in pairs):
            i, j = true[rng.integers(len(true))]
            return rng.integers([len(CORNERS), len(COLORS)], size=(count, 2)), centres, (i, relation, j)


def draw(rng, attributes, centres):
    image = Image.new("RGB", (3 * SIZE, 3 * SIZE), tuple((rng.integers(-8, 8, 3) + 235).tolist()))
    for (shape, color), centre in zip(attributes, centres):
        circle = (*(3 * centre).tolist(), 3 * rng.uniform(8, 10))
        ImageDraw.Draw(image).regular_polygon(
            circle, [*CORNERS.values()][shape], fill=[*COLORS.values()][color]
        )
    return image.reduce(3)


def write(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    lines = []
    for index in range(count):
        attributes, centres, (i, relation, j) = sample(rng)
        draw(rng, attributes, centres).save(folder / f"{index}.png")
        names = [f"a {[*COLORS][color]} {[*CORNERS][shape]}" for shape, color in attributes]
        text = f"{names[i]} {[*RELATIONS][relation]} {names[j]}"
        if index % 4 == 0 and is_north(centres[0]):
            text = f"{names[0]} {PLACE}"
        lines.append(json.dumps({"file_name": f"{index}.png", "text": text}))
    (folder / "metadata.jsonl").write_text("\n".join(lines))
    (folder / "vocabulary.json").write_text(json.dumps(VOCABULARY))
    return folder


def centres_of(image, color):
    """Where a colour is, read off the pixels alone; None if it is absent."""
    ys, xs = np.nonzero(np.abs(np.asarray(image, int) - COLORS[color]).max(2) < 45)
    return np.array([xs.mean(), ys.mean()]) + 0.5 if len(xs) > 30 else None


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]))
