"""Read and edit photographs of block towers: python benchmarks/real_towers.py FOLDER [MODEL] [SHEET.png]

FOLDER holds the pictures and labels.json, which gives each one's `colours_top_to_bottom`.
"""

import json
import sys
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

import wellposed
from wellposed.io.images import grid, read_image, write_png

HUES = {"red": 250, "yellow": 40, "green": 100, "blue": 158}


def tower(scene):
    """The colours of the tallest stack, from the top, going by the relations alone."""
    over = [
        {r.object for r in scene.relations if (r.subject, r.relation) == (index, "above")}
        for index in range(len(scene.objects))
    ]
    top = max(range(len(over)), key=lambda index: len(over[index]), default=None)
    members = [] if top is None else sorted({top, *over[top]}, key=lambda index: -len(over[index]))
    ordered = all(over[index] == {*members[rank + 1 :]} for rank, index in enumerate(members))
    return [scene.objects[index].attributes["color"] for index in members] if ordered else None


def order_of_hues(image):
    """The runs of rows that are mostly one colour, from the top. No model is involved."""
    hue, saturation, _ = np.moveaxis(np.asarray(image.convert("HSV"), int), 2, 0)
    widths = np.array(
        [((abs((hue - h + 128) % 256 - 128) < 25) & (saturation > 90)).sum(1) for h in HUES.values()]
    )
    rows = [[*HUES][column.argmax()] for column in widths.T if column.max() > image.width / 25]
    runs = [colour for colour, run in groupby(rows) if len([*run]) > image.height / 25]
    return [colour for colour, _ in groupby(runs)]


def measure(folder, model="blocks", sheet=None):
    model = wellposed.load(model)
    labels = json.loads(Path(folder, "labels.json").read_text())
    counts = {"n": len(labels), "read": 0, "hues_right": 0, "edited": 0}
    pairs = []
    for name, label in labels.items():
        image = read_image(Path(folder, name))
        colours = label["colours_top_to_bottom"]
        wanted = ". ".join(f"a {upper} cube above a {lower} cube" for upper, lower in pairwise(colours[::-1]))
        edited = model.edit(image, wanted).image
        counts["read"] += tower(model.describe(image)) == colours
        counts["hues_right"] += order_of_hues(image) == colours
        counts["edited"] += order_of_hues(edited) == colours[::-1]
        pairs.append((image, edited))
    if sheet:
        rows = [
            ("photographs, and each with its tower reversed", [p for pair in pairs[i : i + 4] for p in pair])
            for i in range(0, len(pairs), 4)
        ]
        write_png(sheet, grid(rows))
    return counts


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
