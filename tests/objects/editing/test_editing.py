import numpy as np
import pytest
import torch
from PIL import Image

from wellposed.evaluation.judges.judge import load_judge
from wellposed.io import storage

SIMPLE = "a large red rubber cube left of a small blue metal sphere"
FIGURES = [
    "A small green metal cube below the large yellow rubber cube. "
    "A large blue metal cylinder above the large red rubber sphere",
    "A small red metal cylinder below a small green rubber cube. "
    "A small red metal cylinder to the right of a large blue rubber cube. "
    "A small red metal cylinder above a small brown metal cylinder",
    "A large blue metal sphere above a small red rubber cylinder. "
    "A large blue metal sphere to the left of a small blue metal cylinder. "
    "A large blue metal sphere behind a small cyan metal sphere",
    "A large red rubber cylinder above a small green rubber cylinder. "
    "A small cyan metal sphere above a small green rubber cylinder. "
    "A small cyan metal sphere above a large red rubber cylinder. "
    "A small green rubber cylinder in front of a small blue rubber cylinder",
    "A large gray metal sphere on the left of a small red metal cube. "
    "A small red metal cube on the right of a large brown metal cube. "
    "A large brown metal cube below a large green rubber cylinder",
]


@pytest.fixture(scope="module")
def sees(model):
    judge = load_judge(storage.BUNDLED / "clevr-judge", "cpu")
    return lambda image, text: judge.see([image])[0].accepts(model.parse(text))


@pytest.fixture(scope="module")
def picture(model):
    return model.generate(SIMPLE + ". a small yellow rubber cylinder behind the cube and the sphere")[0].image


def pixels(image):
    return np.asarray(image, int)


def test_an_edit_that_already_holds_changes_nothing(model, picture):
    assert model.edit(picture, SIMPLE).image == picture


@pytest.mark.parametrize("text", ["the cube right of the sphere", "the sphere on the cube"])
def test_an_edit_moves_one_object_and_leaves_no_trace(model, sees, picture, text):
    result = model.edit(picture, text)
    assert result.ok and sees(result.image, text)
    before, after = (
        {o.attributes["shape"]: (o.x, o.y) for o in model.describe(i).objects}
        for i in (picture, result.image)
    )
    (moved,) = (shape for shape in before if np.hypot(*np.subtract(before[shape], after[shape])) > 1.5)
    ys, xs = np.nonzero((pixels(picture) != pixels(result.image)).any(2))
    assert np.min([np.hypot(xs - x, ys - y) for x, y in (before[moved], after[moved])], 0).max() < 55
    with torch.no_grad():
        afresh = (
            model.engine.draw(model.reader.readings([result.image])[0].objects).permute(1, 2, 0).numpy() * 255
        )
    assert (np.abs(afresh - pixels(result.image)).max(2) > 20).mean() < 0.01


def test_an_edit_adds_what_is_missing(model, sees, picture):
    text = "a green cylinder in front of the red cube"
    assert sees(model.edit(picture, text).image, f"{SIMPLE}. {text}. a yellow cylinder")
    assert model.edit(Image.new("RGB", (128, 128), "gray"), "a red cube left of a blue ball").ok


def test_an_edit_keeps_a_large_pictures_size_and_far_pixels(model, picture):
    large = picture.resize((1100, 1100))
    result = model.edit(large, "the cylinder in front of the sphere")
    assert result.ok and result.image.size == large.size
    assert 0.5 < (pixels(large) == pixels(result.image)).all(2).mean() < 1
