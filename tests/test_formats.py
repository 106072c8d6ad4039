"""Files saved in format version 1, which every later release must open. Never change or remake them."""

import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import wellposed
from wellposed.core.datasets import load_dataset, vocabulary_for
from wellposed.diffusion.presets import Preset
from wellposed.evaluation.judges.judge import load_judge
from wellposed.io.datasets import load_captioned
from wellposed.io.storage import BUNDLED
from wellposed.language.parser import parse

SAMPLES = Path(__file__).with_name("samples") / "1"
TOWER = "a red cube above a blue cube"
REVERSED = "a blue cube above a red cube"
# That orchard is bundled as `orchard-1`.
MODELS = {"blocks": 628801456, "blocks-pixels": 1288315435, "blocks-judge": 3161171115, "orchard": 2771536036}


def saved_model(name, folder=None):
    folder = folder or SAMPLES / name
    files = sorted(path.as_posix() for path in folder.rglob("*.*"))
    contents = b"".join(Path(file).read_bytes().replace(b"\r\n", b"\n") for file in files)
    assert zlib.crc32(contents) == MODELS[name], f"keep the earlier {name} in {SAMPLES}"
    return folder


@pytest.mark.parametrize("name", ["blocks", "blocks-pixels"])
def test_relation_models_and_a_detector(name):
    model = wellposed.load(saved_model(name), device="cpu")
    judge = load_judge(saved_model("blocks-judge"), "cpu")
    (drawn,) = model.generate(TOWER)
    edited = model.edit(drawn.image, REVERSED)
    sights = judge.see([drawn.image, edited.image])
    assert drawn.ok and edited.ok and model.info["held_out"]["captions_read"] == 1
    assert [sight.accepts(model.parse(TOWER)) for sight in sights] == [True, False]
    assert [sight.accepts(model.parse(REVERSED)) for sight in sights] == [False, True]

    # These models saved nothing about their domain, so they go by their own drawings.
    (render,) = np.load(SAMPLES / "rendered" / "train.npz")["ims"]
    ranked = model.rank(render, [REVERSED, TOWER])
    assert [(item.description, item.holds) for item in ranked] == [(TOWER, True), (REVERSED, False)]
    for other in ("synthetic/00000.png", "photos/plum/000000.png"):
        with pytest.raises(wellposed.InputError, match="is not like"):
            model.check(SAMPLES / other, TOWER)


def test_a_classifier():
    judge = load_judge(SAMPLES / "classifier", "cpu")
    (render,) = np.load(SAMPLES / "rendered" / "train.npz")["ims"]
    (sight,) = judge.see([Image.fromarray(render)])
    # It was barely trained, so these are the answers that it gave when it was saved, not the truth.
    asked = [parse(text, judge.vocabulary) for text in (TOWER, REVERSED, "a green cube")]
    assert [sight.accepts(description) for description in asked] == [False, False, True]
    assert [sight.doubt(description) for description in asked] == pytest.approx(
        [4.762, 14.539, 0.096], abs=0.01
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rendered", "a blue cube below a red cube"),
        ("synthetic", "a small brown metal sphere to the left of a small blue metal sphere"),
    ],
)
def test_data_sets_and_their_vocabularies(name, text):
    words = vocabulary_for(SAMPLES / name, None)
    data = load_dataset(SAMPLES / name, words)
    assert [words.text(d) for d in data.descriptions] == [text] and data.pictures.shape == (1, 128, 128, 3)


def test_ground_truth_and_captioned_photos():
    with np.load(SAMPLES / "rendered" / "truth" / "train.npz") as truth:
        assert truth["format_version"] == 1 and truth["position"].shape[2] == 3
    pictures, captions = load_captioned(SAMPLES / "photos", (64, 64))
    assert len(pictures) == len(captions) == 2


def test_a_pipeline_a_rule_and_a_run_that_goes_on(tmp_path):
    orchard = shutil.copytree(BUNDLED / "orchard-1", tmp_path / "orchard", ignore=lambda *_: ["checker"])
    shutil.copy(SAMPLES / "orchard-preset" / "wellposed.json", orchard)  # the one file that has changed
    model = wellposed.load(saved_model("orchard", orchard), device="cpu")
    assert model.preset == Preset(12, 4.0, 400, 0.1)
    folder = shutil.copytree(SAMPLES, tmp_path / "copy")
    old = wellposed.Rule.load(folder / "rule.safetensors")
    assert (old.vectors[0].shape, old.settings["description"]) == ((6, 48), "It hangs.")
    lesson = {"scene": "fruit", "description": "It hangs.", "previews": 0, "steps": 3}
    steps = []
    new = wellposed.learn_rule(
        folder / "photos",
        folder / "rule.safetensors",
        model=model,
        on_step=lambda *at: steps.append(at),
        **lesson,
    )
    assert steps[-1] == (3, 3) and (2, 3) not in steps and (1, 3) not in steps
    assert new.settings["first_loss"] == old.settings["first_loss"]
    assert 0 < (new.vectors[0] - old.vectors[0]).abs().max() < 0.2
