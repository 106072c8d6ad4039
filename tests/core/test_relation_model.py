"""What both relation engines owe: one picture for a seed, and edits that keep the file's form."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms

import wellposed
from wellposed.pixels.presets import PRESETS

TOWER = "a red cube on a blue cube"
REVERSED = "a blue cube on a red cube"
MODES = {
    "inference": torch.inference_mode,
    "no_grad": torch.no_grad,
    "autocast": lambda: torch.autocast("cpu"),
}


@pytest.fixture(scope="module", params=["blocks", "blocks-pixels"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def outside(name):
    return wellposed.load(name, device="cpu")


def outcome(model, seed=0):
    (result,) = model.generate(TOWER, seed=seed, retries=0)
    edited = model.edit(result.image, REVERSED, seed=seed, retries=0)
    return result.image.tobytes(), edited.image.tobytes(), edited.check.energy


@pytest.fixture(scope="module")
def expected(outside):
    return outcome(outside)


@pytest.mark.parametrize("mode", MODES)
def test_the_callers_modes_change_nothing(name, outside, expected, mode):
    with MODES[mode]():
        inside = wellposed.load(name, device="cpu")
        assert outcome(inside) == expected
        assert outcome(outside) == expected
    assert outcome(inside) == expected


def test_threads_keep_their_own_pictures(outside, expected):
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda seed: outcome(outside, seed), [0, 1, 0]))
    assert outcomes[0] == outcomes[2] == expected
    assert outcomes[1] != expected


def test_training_inside_all_modes_gives_the_same_model(towers, tmp_path):
    preset = replace(PRESETS["small"], steps=2, batch=2, chain=2, sampling_steps=2, editing_steps=2)
    wellposed.train(towers, tmp_path / "plain", engine="pixels", preset=preset, device="cpu")
    with torch.inference_mode(), torch.no_grad(), torch.autocast("cpu"):
        wellposed.train(towers, tmp_path / "inside", engine="pixels", preset=preset, device="cpu")
    for file in ("weights.safetensors", "domain.json"):
        assert (tmp_path / "plain" / file).read_bytes() == (tmp_path / "inside" / file).read_bytes()


def test_an_edit_keeps_the_profile_and_the_transparency(outside, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    pixels = np.array(outside.generate(TOWER)[0].image.convert("RGBA"))
    pixels[..., 3] = 250
    pixels[0, 0, 3] = 200
    Image.fromarray(pixels).save(tmp_path / "in.png", icc_profile=profile)
    result = outside.edit(tmp_path / "in.png", REVERSED)
    result.save(tmp_path / "out.png")
    saved = Image.open(tmp_path / "out.png")
    assert saved.info["icc_profile"] == profile
    assert saved.getpixel((0, 0)) == (*pixels[0, 0, :3], 200)
    assert 0.5 < (np.asarray(saved) == pixels).all(2).mean() < 1
    check = outside.check(tmp_path / "out.png", REVERSED)
    assert result.ok and check.holds
    assert result.check.energy == pytest.approx(check.energy, abs=1e-4)
