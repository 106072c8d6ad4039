"""Files saved in format version 1, which every later release must open. Never change or remake them."""

import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest

import wellposed
from wellposed.core.datasets import load_captioned, load_dataset, vocabulary_for
from wellposed.diffusion.presets import Preset
from wellposed.evaluation.judges.judge import load_judge
from wellposed.io.storage import BUNDLED

SAMPLES = Path(__file__).with_name("samples") / "1"
# Models are too large to keep twice. Before replacing one of these in the package, move it into SAMPLES.
MODELS = {"blocks": 628801456, "blocks-pixels": 1288315435, "blocks-judge": 3161171115, "orchard": 2771536036}


def saved_model(name):
    folder = SAMPLES / name if (SAMPLES / name).exists() else BUNDLED / name
    files = sorted(path.as_posix() for path in folder.rglob("*.*"))
    contents = b"".join(Path(file).read_bytes().replace(b"\r\n", b"\n") for file in files)
    assert zlib.crc32(contents) == MODELS[name], f"keep the earlier {name} in {SAMPLES}"
    return folder


@pytest.mark.parametrize("name", ["blocks", "blocks-pixels"])
def test_relation_models_and_a_detector(name):
    model = wellposed.load(saved_model(name), device="cpu")
    wanted = model.parse("a red cube above a blue cube")
    (result,) = model.generate(wanted)
    (sight,) = load_judge(saved_model("blocks-judge"), model.device).see([result.image])
    assert result.ok and sight.accepts(wanted) and model.info["held_out"]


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
    model = wellposed.load(saved_model("orchard"), device="cpu")
    assert model.preset == Preset(12, 4.0, 400, 0.1)
    folder = shutil.copytree(SAMPLES, tmp_path / "copy")
    old = wellposed.Rule.load(folder / "rule.safetensors")
    assert (old.vectors[0].shape, old.settings["description"]) == ((6, 48), "It hangs.")
    lesson, steps = {"scene": "fruit", "description": "It hangs.", "previews": 0, "steps": 3}, []
    new = wellposed.learn_rule(
        folder / "photos",
        folder / "rule.safetensors",
        model=model,
        on_step=lambda *at: steps.append(at),
        **lesson,
    )
    assert steps == [(3, 3)] and new.settings["first_loss"] == old.settings["first_loss"]
    assert 0 < (new.vectors[0] - old.vectors[0]).abs().max() < 0.2
