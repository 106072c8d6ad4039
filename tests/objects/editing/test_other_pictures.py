"""Edits to original CLEVR pictures, and to photographs of block towers."""

from itertools import groupby

import numpy as np
import pytest
from PIL import Image

HUES = {"red": 250, "yellow": 40, "green": 100, "blue": 158}


def mask_of(image, color):
    hue, saturation, _ = np.moveaxis(np.asarray(image.convert("HSV"), int), 2, 0)
    return (abs((hue - HUES[color] + 128) % 256 - 128) < 25) & (saturation > 90)


def colors_from_the_top(image):
    widths = np.array([mask_of(image, color).sum(1) for color in HUES])
    rows = [[*HUES][column.argmax()] for column in widths.T if column.max() > 20]
    return [color for color, run in groupby(rows) if len([*run]) > 10]


def test_edit_and_check_give_one_verdict(model, original):
    text = "a small green metal cube"
    result = model.edit(original(6), text)
    assert result.changes == (f"added {text}",)
    assert result.ok
    assert result.check == model.check(result.image, text)


def test_recolouring_keeps_the_shading(model, original):
    picture = original(24)
    result = model.edit(picture, "make the red cube blue")
    assert result.ok
    cube = np.s_[170:270, 190:290]
    assert mask_of(result.image, "blue")[cube].mean() > 0.8
    assert not mask_of(result.image, "red")[150:300, 160:320].any()
    before, after = (np.asarray(image)[cube].max(2).ravel() for image in (picture, result.image))
    assert np.corrcoef(before, after)[0, 1] > 0.9


def test_removing_leaves_plain_floor_and_far_pixels(model, original):
    picture = original(42)
    edited = np.asarray(model.edit(picture, "remove the cube").image, int)
    hole = edited[85:185, 310:420]
    assert np.ptp(hole, axis=2).max() < 12
    assert np.abs(np.diff(hole, axis=1)).max() < 8
    assert (edited == np.asarray(picture))[:, :150].all()


@pytest.mark.parametrize(
    ("text", "colors"),
    [
        ("a blue cube below the green cube", "yellow red green blue"),
        ("remove the red cube", "yellow green"),
        ("put the green cube on top", "green yellow red"),
        ("move the green cube up", "yellow green red"),
        ("add a blue cube between the red cube and the green cube", "yellow red blue green"),
    ],
)
def test_a_real_tower_is_rebuilt_where_it_stands(blocks, shared, text, colors):
    photograph = Image.open(shared / "blocks" / "295.png").convert("RGB")
    result = blocks.edit(photograph, text)
    assert result.ok
    assert colors_from_the_top(result.image) == colors.split()
    assert (np.asarray(result.image) == np.asarray(photograph))[:, 165:].all()
    for color in colors.split():
        # A block fills most of its bounding box, which a ragged one does not, and is as wide as the others.
        mask = mask_of(result.image, color)
        ys, xs = np.nonzero(mask & (mask.sum(1, keepdims=True) > 20))
        width, height = (np.ptp(np.quantile(axis, [0.005, 0.995])) for axis in (xs, ys))
        assert len(xs) > 0.8 * width * height
        assert 33 < width < 48
