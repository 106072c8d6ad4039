import json

import numpy as np
import pytest
import torch
from PIL import Image

import wellposed
from wellposed.diffusion.small import training
from wellposed.diffusion.small.checker import Checker, _regions
from wellposed.fitting.trainer import Trainer

FRUIT = {"engine": "diffusion", "effort": 1e-4}


@pytest.fixture(scope="module")
def fruit(tmp_path_factory):
    return wellposed.make_orchard(tmp_path_factory.mktemp("fruit"), 20)


def test_a_checker_learns_where_things_are_from_captions_alone(tmp_path):
    rng = np.random.default_rng(0)
    named = torch.from_numpy(rng.random((64, 2)) < 0.4)
    pictures = torch.full((64, 64, 64, 3), 200, dtype=torch.uint8)
    for picture, (has_red, has_blue) in zip(pictures, named):
        if has_red:
            picture[8:24, 8:24] = torch.tensor([220, 30, 30])
        if has_blue:
            picture[32:48, 40:56] = torch.tensor([30, 30, 220])
    pace = training.Pace(torch.device("cpu"))
    checker = Checker(["brick", "tile"])
    lessons = training.Lessons(Trainer(tmp_path, [training.SPOT], 0, effort=0.05), pace, pictures)
    covered = lessons.spot(checker, named.float()).unflatten(1, (8, 8))
    assert torch.equal(covered[:, 1, 1, 0] > 0.9, named[:, 0])
    assert covered[:, 6:, :3].max() == 0

    unseen = np.full((64, 64, 3), 200, np.uint8)
    unseen[40:56, 4:20] = unseen[4:20, 30:46] = (30, 30, 220)
    unseen[30:38, 50:58] = (220, 30, 30)  # too small to be a brick
    (scene,) = checker.read([Image.fromarray(unseen)], [()])
    assert [item.attributes for item in scene.objects] == [{"noun": "tile"}, {"noun": "tile"}, {}]
    assert [(item.x, item.y) for item in scene.objects[:2]] == pytest.approx(
        np.array([(12, 48), (38, 12)]), abs=1
    )


def test_things_that_touch_are_told_apart_and_a_long_one_is_not_cut():
    y, x = np.mgrid[:64, :64]
    touching = (np.hypot(x - 20, y - 30) < 8) | (np.hypot(x - 35, y - 30) < 8)
    assert [round(columns.mean()) for _, columns in _regions(touching)] == [20, 35]
    assert len(_regions(np.hypot((x - 30) / 2, y - 30) < 8)) == 1


def test_data_trains_a_pipeline_that_checks_its_pictures(run, fruit):
    options = ["--engine", "diffusion", "--effort", 1e-4, "--nouns", "pear", "Plum", "--start", "orchard"]
    assert run("train", fruit, *options, "-o", "model")[:2] == (0, "model\n")
    model = wellposed.load("model")
    assert model.checker.nouns == ("pear", "plum")
    (drawn,) = model.generate("a pear left of a plum", steps=3, retries=0)
    assert drawn.checked

    start = wellposed.load("orchard").pipeline
    assert torch.allclose(model.pipeline.unet.conv_in.weight, start.unet.conv_in.weight, atol=0.02)
    with pytest.raises(wellposed.InputError, match="other settings"):
        wellposed.train_pipeline(fruit, "model", seed=1, effort=1e-4)


def test_a_run_of_the_first_release_ends_in_its_own_design(fruit, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.delitem(training.parts.DESIGNS, 2)
        patch.setattr(training.Learned, "write", interrupt)
        wellposed.train(fruit, tmp_path, **FRUIT)
    record = json.loads((tmp_path / "run.json").read_text())
    kept = ("format_version", "engine", "data", "seed", "effort")
    (tmp_path / "run.json").write_text(json.dumps({key: record[key] for key in kept}))
    assert wellposed.train(fruit, tmp_path, **FRUIT).text.widths == (48,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nouns": ["zebra"]}, "common in the captions"),
        ({"nouns": ["red apple"]}, "one word"),
        ({"minutes": 0}, "above 0"),
        ({"minutes": 1, "effort": 2}, "without --effort"),
        ({"start": "clevr"}, "a pipeline that was trained here"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(fruit, tmp_path, options, message):
    with pytest.raises(wellposed.InputError, match=message):
        wellposed.train(fruit, tmp_path / "model", engine="diffusion", **options)
    assert not (tmp_path / "model").exists()
