import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from PIL import Image, ImageCms

import wellposed
from wellposed import DiffusionModel, InputError, Result, Rule
from wellposed.evaluation.rules.judge import see
from wellposed.language.description import Fact

TEXT = "a cat left of a dog"
PICTURE = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)


@pytest.fixture
def model():
    return DiffusionModel(tiny.pipeline("sd1"))


def pixels(results):
    return [result.image.tobytes() for result in results]


def stock(pipe, prompt, **options):
    generator = torch.Generator().manual_seed(0)
    return np.asarray(pipe(prompt, num_inference_steps=2, generator=generator, **options).images[0], int)


def test_it_says_what_it_steers_and_refuses_to_read_pictures(model):
    text = "oil painting, a black cat not left of a dog"
    description = model.parse(text)
    assert [thing.get("noun") for thing in description.objects] == ["black cat", "dog"]
    assert description.facts == (Fact("left", (0, 1), negated=True),)
    assert model.reading(text) == model.wording(description) == "a black cat not to the left of a dog"
    assert model.reading("a (plum:1.2) above a ((pear))") == "a plum above a pear"
    assert model.reading("a cat") == "no relation, so nothing is steered"
    for call in (
        model.describe,
        lambda image: model.check(image, TEXT),
        lambda image: model.rank(image, [TEXT]),
    ):
        with pytest.raises(InputError, match="does not read them"):
            call(PICTURE)


def test_a_flagged_picture_fails_its_check_and_may_be_tried_again():
    model = DiffusionModel(tiny.guarded())
    (drawn,) = model.generate("figs", steps=2, steering=0)
    assert isinstance(drawn, Result) and drawn.flagged and not drawn.ok and drawn.tries == 1
    assert "safety checker" in drawn.check.reason
    assert model.generate("figs", steps=2, retries=2)[0].tries == 3


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_negative_width_and_height_are_stock_diffusers(family):
    pipe = tiny.pipeline(family)
    model = DiffusionModel(pipe)
    (drawn,) = model.generate("figs", steps=2, negative="blur", width=32)
    assert drawn.image.size == (32, 16) and drawn.notes["negative"] == "blur"
    assert abs(stock(pipe, "figs", negative_prompt="blur", width=32, height=16) - drawn.image).max() <= 1
    assert abs(stock(pipe, "figs", width=32, height=16) - drawn.image).max() > 1


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("figs", {"width": 20}, "multiples of 8"),
        ("figs", {"height": 0}, "multiples of 8"),
        ("figs", {"negative": "blur", "guidance": 1}, "would be ignored"),
        ("[a fig] above a lemon <lora:detail:0.7>", {}, "<lora:detail:0.7> asks for a LoRA"),
        ("figs <LyCo:my style:1>", {"steering": 0}, "asks for a LoRA"),
        ("x" * 601, {"steering": 0}, "600 tokens, not 601"),
        ([None], {}, "must be text"),
    ],
)
def test_what_would_be_ignored_is_refused_before_any_drawing(text, options, message, model):
    with pytest.raises(InputError, match=message):
        model.stream(text, **options)


def test_an_embedding_named_in_the_negative_prompt_stays_out_of_the_positive(model):
    bad = Rule("badhands", tiny.vectors([16]))
    (drawn,) = model.generate("figs", steps=2, rules=bad, negative="badhands")
    wellposed.attach(model.pipeline, bad)
    assert drawn.prompt == "figs"
    assert abs(stock(model.pipeline, "figs", negative_prompt="<badhands>") - drawn.image).max() <= 1


def test_words_past_the_token_limit_are_drawn(orchard):
    kinds = ["plum", "lemon", "apple"]
    texts = ["a photo of the tree, " * 13 + f"a {kind} on the tree" for kind in kinds]
    *late, short = orchard.generate([*texts, "a pear"])
    for kind, drawn in zip(kinds, late):
        assert {fruit.attributes["noun"] for fruit in see(np.asarray(drawn.image)).objects} == {kind}
    assert pixels([short]) == pixels(orchard.generate("a pear", seed=3))


def test_a_rule_that_does_not_fit_moves_whole_into_the_next_window():
    text = DiffusionModel(tiny.pipeline("sdxl")).text
    vectors = tiny.vectors(text.widths, 6)
    whole = text.encode([["x" * 72, vectors, "y"], ["z"]], 2)
    apart = text.encode([["x" * 72], [vectors, "y"], ["z"], []])
    assert torch.allclose(whole.context, apart.context.reshape(2, 154, -1), atol=1e-5)
    assert torch.allclose(whole.pooled, apart.pooled[::2], atol=1e-5)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize("layer", ["unet.conv_out", "vae.decoder.conv_out"])
def test_numbers_that_are_not_finite_make_no_picture(layer, value, model):
    part, _, inner = layer.partition(".")
    torch.nn.init.constant_(getattr(model.pipeline, part).get_submodule(inner).bias, value)
    with pytest.raises(InputError, match=f"(?i){part}.* not finite"):
        model.generate(TEXT, steps=3)
    with pytest.raises(InputError, match=f"(?i){part}.* not finite"):
        model.edit(PICTURE, "figs", steps=3)


def test_sdxls_vae_goes_back_to_half_precision_after_a_failure():
    model = DiffusionModel(tiny.pipeline("sdxl").to(torch.float16))
    torch.nn.init.constant_(model.pipeline.vae.decoder.conv_out.bias, torch.nan)
    with pytest.raises(InputError, match="VAE"):
        model.generate("figs", steps=1)
    assert model.pipeline.vae.dtype == torch.float16


def test_a_seed_gives_one_picture_in_any_mode(families):
    def draw(model):
        return pixels([*model.generate(TEXT, steps=3), model.edit(PICTURE, TEXT, steps=3)])

    def load():
        model = wellposed.load(families["sd1"], precision="float32", device="cpu")
        model.checker = None
        return model

    outside = load()
    expected = draw(outside)
    for mode in (torch.inference_mode, torch.no_grad, lambda: torch.autocast("cpu")):
        with mode():
            inside = load()
            assert draw(inside) == draw(outside) == expected
        assert draw(inside) == expected
    with torch.inference_mode():
        assert draw(DiffusionModel(tiny.pipeline("sd1"))) == expected


def test_threads_do_not_mix_their_requests(model):
    rules = [Rule(f"rule{seed}", tiny.vectors([16], seed=seed)) for seed in range(4)]

    def draw(seed):
        return pixels(model.generate(TEXT, seed=seed, steps=2 + seed, rules=rules[seed]))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, range(4))) == list(map(draw, range(4)))


def test_an_edit_keeps_the_profile_and_transparency_and_says_what_it_did(model, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    alpha = np.arange(256, dtype=np.uint8).reshape(16, 16)
    Image.fromarray(np.dstack([PICTURE, alpha])).save(tmp_path / "in.png", icc_profile=profile)
    result = model.edit(tmp_path / "in.png", TEXT, steps=3)
    result.save(tmp_path / "out.png")
    saved = Image.open(tmp_path / "out.png")
    assert saved.info["icc_profile"] == profile and (np.asarray(saved)[..., 3] == alpha).all()
    assert result.changes == (
        "drew the whole picture again, from a copy with 85% noise",
        "steered it towards a cat to the left of a dog",
        "kept its transparency, so nothing shows where it was clear",
    )
    with pytest.raises(InputError, match='no instructions, such as "remove the'):
        model.edit(PICTURE, "remove the cat")


def test_steering_takes_its_settings_from_the_preset(model):
    unsteered = pixels(model.generate(TEXT, steps=3, steering=0, wording="typed"))
    before = model.fingerprint
    model.preset = replace(model.preset, travel=0, wording="typed")
    assert pixels(model.generate(TEXT, steps=3)) == unsteered and model.fingerprint != before


def test_every_job_keeps_its_tensors_on_a_second_device(tmp_path):
    script = Path(__file__).with_name("second_device.py")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    finished = subprocess.run(
        [sys.executable, script, tmp_path], capture_output=True, text=True, env=environment
    )
    assert finished.returncode == 0, finished.stderr[-3000:]
