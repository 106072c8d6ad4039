import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import binary_dilation, binary_erosion
from scipy.spatial import ConvexHull

import wellposed
from wellposed.evaluation.judges.judge import load_judge
from wellposed.io.storage import BUNDLED
from wellposed.objects.large import canvas
from wellposed.objects.large.ellipses import Ellipses
from wellposed.objects.model import ObjectModel
from wellposed.objects.windows import Window

TEXTS = {
    "clevr": "a small red metal cube left of a large blue rubber sphere",
    "rooms": "a red leather sofa behind a maple table",
    "blocks": "a red cube on a blue cube",
}


def redness(image):
    red, green, _ = np.moveaxis(np.asarray(image, float), 2, 0)
    return red - green


def edge_width(image):
    """Of the one red object: the pixels that are neither it nor floor, for each pixel of its outline."""
    red = redness(image)
    level = np.median(red[red > 30])
    solid = red > level / 2
    return ((red > 0.15 * level) & (red < 0.6 * level)).sum() / (solid & ~binary_erosion(solid)).sum()


@pytest.mark.parametrize("name", TEXTS)
def test_a_seed_gives_one_picture_at_every_size(name):
    model = wellposed.load(name, device="cpu")
    (small,), (large,) = (model.generate(TEXTS[name], seed=3, size=size) for size in (None, 512))
    assert (small.image.size, large.image.size) == ((128, 128), (512, 512))
    assert all(map(torch.equal, small.layout, large.layout, strict=True))
    assert np.abs(np.asarray(large.image.reduce(4), int) - small.image).mean() < 2.5
    (sight,) = load_judge(BUNDLED / f"{name}-judge", "cpu").see([large.image])
    assert large.ok and sight.accepts(model.parse(TEXTS[name]))


def test_a_cube_has_sharp_straight_edges(model):
    for result in model.generate("a large red rubber cube", 3, size=512):
        enlarged = model.paint(result.layout).resize((512, 512), Image.Resampling.BICUBIC)
        assert edge_width(result.image) < 1 < edge_width(enlarged)
        solid = redness(result.image) > 30
        # A wavy outline leaves bays in its hull.
        assert solid.sum() > 0.995 * ConvexHull(np.argwhere(solid)).volume


@pytest.mark.parametrize("shape", ["sphere", "cylinder"])
def test_metal_shines_and_rubber_does_not(model, shape):
    def shine(material):
        (result,) = model.generate(f"a large red {material} {shape}", size=512)
        red = np.asarray(result.image)[..., 0][redness(result.image) > 30]
        return red.max() / np.median(red)

    assert shine("rubber") < 1.4 < shine("metal")


@pytest.mark.parametrize("size", [300, 512])
def test_masks_follow_the_large_picture(model, size):
    (result,) = model.generate("a large red rubber cube below a large gray rubber sphere", size=size)
    visible, whole = model.masks(result.layout, size)
    cube = int(result.layout.boxes[:, 1].argmax())
    red = redness(result.image) > 25
    assert (binary_erosion(visible[cube]) <= red).all() and (red <= binary_dilation(visible[cube])).all()
    assert visible[cube].sum() < whole[cube].sum() and not visible.all(0).any()


def test_skipping_empty_pixels_changes_nothing(model):
    layout = model.generate("a large cube")[0].layout
    style = model.large.styles(model.engine, layout)
    window = Window.of_box(layout.boxes[0], model.engine.frame, (512, 512))
    _, alpha = canvas.object_in(model.large, style, window)
    xs, ys = window.offsets(model.device).reshape(1, -1, 2).unbind(2)
    everywhere = model.large.solidity(style, xs, ys)[0].view_as(alpha)
    assert torch.equal(alpha > 0.5, everywhere > 0)


def test_an_ellipse_has_its_centre_and_its_axes():
    # Half as wide as a circle of radius 3, about (1, 2).
    numbers = torch.tensor([[[1.0, 0, 1, 0, 0, 0, 3]]])
    ellipse = Ellipses.shaped(numbers, torch.tensor([0.0, 2]), 1.0, torch.full((1, 1, 1), 4.0))
    values = ellipse.at(torch.tensor([[1, 2.5, -0.5, 1, 1, 9]]), torch.tensor([[2.0, 2, 2, 5, -1, 9]]))
    assert values.flatten().tolist() == pytest.approx([4, 2, 2, 2, 2, 0], abs=1e-3)


def test_an_edit_of_a_large_picture_is_as_sharp(model):
    picture = model.generate("a small blue sphere on the left", size=512)[0].image
    result = model.edit(picture, "add a large red rubber cube on the right")
    assert result.ok and edge_width(result.image) < 1
    assert (np.asarray(result.image) == np.asarray(picture))[:, :100].all()


def test_removing_furniture_bares_the_sharp_room():
    rooms = wellposed.load("rooms", device="cpu")
    result = rooms.generate("a red leather sofa", size=512)[0]
    edited = rooms.edit(result.image, "remove the sofa").image
    assert np.abs(np.asarray(edited, int) - rooms.paint(result.layout.take([]), 512)).max() < 12


@pytest.mark.parametrize("size", [63, 513, 256.0, True])
def test_other_sizes_are_refused(model, size):
    with pytest.raises(wellposed.InputError, match="from 64 to 512 px"):
        model.generate("a cube", size=size)


def test_a_model_without_the_painter_says_how_to_get_one(model):
    with pytest.raises(wellposed.InputError, match="train-painter"):
        ObjectModel(model.engine).generate("a cube", size=256)


def test_a_damaged_painter_is_refused(tmp_path):
    folder = shutil.copytree(BUNDLED / "blocks", tmp_path / "blocks")
    (folder / "large.safetensors").write_bytes(b"cut off")
    with pytest.raises(wellposed.InputError, match=r"large\.safetensors is damaged"):
        wellposed.load(folder)
