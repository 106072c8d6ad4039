"""The pixel engine: its mathematics, its training, and the bundled model."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file, save_file

import wellposed
from wellposed.core.langevin import Step, langevin
from wellposed.evaluation.judges.judge import load_judge
from wellposed.fitting import trainer as training
from wellposed.fitting.cluster import Cluster
from wellposed.io.storage import BUNDLED
from wellposed.language.parser import parse
from wellposed.pixels.contrastive import engine as engines
from wellposed.pixels.contrastive.modulation import modulate
from wellposed.pixels.contrastive.network import MANY_FILTERS, Filter
from wellposed.pixels.contrastive.objective import Replay
from wellposed.pixels.contrastive.reviewing import Review
from wellposed.pixels.presets import PRESETS
from wellposed.worlds.catalog import load_world
from wellposed.worlds.make import sample_example

TOWER = "a red cube above a blue cube. the blue cube above a yellow cube"
# Every feature of the paper's recipe, at a size that takes a moment.
TINY = replace(
    PRESETS["paper"],
    side=16,
    filters=32,
    towers="hab b",
    embedding=8,
    steps=6,
    batch=3,
    review_every=2,
    review_size=2,
    chain=2,
    replay=8,
    augment=True,
    sampling_steps=3,
    editing_steps=3,
)


@pytest.fixture(scope="module")
def bundled():
    return wellposed.load("blocks-pixels", device="cpu")


@pytest.fixture
def train(towers, tmp_path):
    def train(name="model", preset=TINY, **settings):
        return wellposed.train(
            towers, tmp_path / name, engine="pixels", preset=preset, device="cpu", **settings
        )

    return train


def test_the_paper_preset_has_the_authors_size(clevr):
    with torch.device("meta"):
        engine = engines.ContrastiveEngine(clevr, (128, 128), PRESETS["paper"])
    assert sum(weight.numel() for weight in engine.parameters()) == pytest.approx(48.5e6, rel=0.005)


@pytest.mark.parametrize("filters", [5, MANY_FILTERS])
def test_a_halving_filter_is_a_convolution_and_an_average(filters):
    with training.seeded("halving"):
        layer = Filter(3, filters, halving=True)
        x = torch.randn(2, 3, 9, 12)
    layer.prepare(torch.float32)
    assert torch.allclose(
        layer(x), F.avg_pool2d(F.conv2d(x, layer.weight, layer.bias, padding=1), 2), atol=1e-5
    )


def test_the_quick_gradient_of_a_modulation_is_autograds():
    with training.seeded("modulate"):
        x, outer = torch.randn(2, 2, 64, 5, 7) * 3 + 1
        shift, scale = torch.randn(2, 2, 64, 1, 1)
    quick, plain = (
        torch.autograd.grad(modulate(x.requires_grad_(), shift, given, True), x, outer)[0]
        for given in (scale, scale.clone().requires_grad_())
    )
    assert torch.allclose(quick, plain, atol=1e-5) and not torch.equal(quick, plain)


def test_the_spectral_norm_tends_to_one():
    with training.seeded("spectral"):
        layer = Filter(4, 6, spectral=True)
    for _ in range(300):
        layer.track_spectral_norm()
    assert torch.linalg.matrix_norm(layer.kernel().flatten(1), 2).item() == pytest.approx(1, abs=1e-3)


def test_a_traced_step_has_the_known_derivative():
    """With E = k x^2 / 2, a step takes x to (1 - size k) x."""
    k = torch.tensor(2.0, requires_grad=True)
    x = torch.tensor([0.5, 3.0])
    moved = langevin(lambda x, _: k * x**2 / 2, x, [Step(0.1, 0)], [x], bounded=True, traced=True)
    (derivative,) = torch.autograd.grad(moved.sum(), k)
    assert moved.tolist() == pytest.approx([0.4, 1])
    assert derivative == pytest.approx(-0.05)


def test_the_shared_pass_equals_one_pass_a_relation_and_bfloat16_is_near(bundled):
    with training.seeded("shared"):
        engine = engines.ContrastiveEngine(bundled.vocabulary, (16, 16), TINY)
        picture = torch.rand(1, 3, 16, 16)
    conditions, owner = engine.conditions([parse(TOWER, bundled.vocabulary)], False)

    def gradient(rows, dtype=torch.float32):
        engine.network.prepare(dtype)
        x = picture.clone().requires_grad_()
        return torch.autograd.grad(engine.energy(conditions[rows], owner[rows])(x, 0).sum(), x)[0]

    separate = (gradient([0]) + gradient([1])) / 2
    assert (gradient([0, 1]) - separate).norm() < 1e-4 * separate.norm()
    assert 0 < (gradient([0, 1], torch.bfloat16) - separate).norm() < 0.05 * separate.norm()


def test_a_run_keeps_its_best_review(train, tmp_path, monkeypatch):
    seen = {}
    review = Review.__call__

    def scripted(self, step):
        review(self, step)
        seen[step] = self.engine.network.style.weight.half()
        return [0.9, {2: 2.0, 4: 1.0, 6: 3.0}[step]]

    monkeypatch.setattr(Review, "__call__", scripted)
    model = train()
    assert model.info["chosen_step"] == 4 and [r["step"] for r in model.info["reviews"]] == [2, 4, 6]
    assert torch.equal(model.engine.network.style.weight.half(), seen[4])
    assert not torch.equal(seen[4], seen[6])
    assert len(list((tmp_path / "model" / "samples").iterdir())) == 4


def test_a_resumed_run_equals_an_unbroken_one(train, tmp_path, monkeypatch):
    train("whole")
    advance = training.Trainer._advance
    steps = []

    def interrupted(self, run, *rest):
        steps.append(run.step)
        if len(steps) == 4:
            raise KeyboardInterrupt
        advance(self, run, *rest)

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(training.Trainer, "_advance", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train("broken")
    with pytest.raises(wellposed.InputError, match="holistic"):
        train("broken", holistic=True)
    train("broken")
    whole, broken = ((tmp_path / name / "weights.safetensors").read_bytes() for name in ("whole", "broken"))
    assert steps == [0, 1, 2, 3, 3, 4, 5] and whole == broken


@pytest.mark.parametrize("times", [1, 99])
def test_a_divergence_is_rolled_back_and_told(train, tmp_path, monkeypatch, caplog, times):
    advance = training.Trainer._advance
    rates = []

    def spoiled(self, run, stage, loss, rate):
        rates.append((run.step, rate))
        if run.step == 3 and run.setbacks < times:
            run.module["live"].network.towers[0].out.bias.data += 100
        advance(self, run, stage, loss, rate)

    monkeypatch.setattr(training.Trainer, "_advance", spoiled)
    if times == 1:
        model = train()
        assert model.info["rollbacks"] == 1 and model.engine.network.towers[0].out.bias.abs() < 1
        assert rates[3:8] == [(3, 1e-4), (2, 5e-5), (3, 5e-5), (4, 5e-5), (5, 5e-5)]
    else:  # it gives up, and keeps the best review from before
        assert train().info["chosen_step"] == 2 and "Stopped" in caplog.text
    assert "diverged at step 4. Rolled back to step 2" in caplog.text


def test_chains_that_lose_the_data_are_noticed():
    def alarms(gaps):
        replay = Replay(50, (2, 2))
        found = []
        for gap in gaps:
            replay.add(torch.zeros(1, 3, 2, 2), Cluster())
            found.append(replay.is_lost(torch.tensor(gap), Cluster()))
        return any(found)

    assert alarms([0.0] * 100 + [1.0] * 50)
    assert not alarms([0.0] * 100 + [1.0] * 10 + [0.0] * 50) and not alarms([1.0] * 200)


@pytest.mark.parametrize(
    ("embedding", "encoder"), [("phrases", "clip"), ("sentence", "sentence-transformers/all-MiniLM-L6-v2")]
)
def test_text_encoders(train, tmp_path, embedding, encoder):
    if encoder == "clip":
        encoder = tiny.save_clip(tmp_path / "clip")
    try:
        model = train(preset=replace(TINY, steps=2), embedding=embedding, text_encoder=encoder)
    except wellposed.InputError as error:
        if isinstance(encoder, Path) or "cannot be loaded" not in str(error):
            raise
        pytest.skip("the hub is out of reach")
    texts = [
        "a red cube above a blue cube",
        "a blue cube above a red cube",
        "a red block on top of a blue box",
    ]
    one, swapped, reworded = model.engine.embedding([model.parse(text) for text in texts])
    assert torch.allclose(one, reworded) and not torch.allclose(one, swapped, atol=0.01)
    assert not any("encoder" in name for name in model.engine.state_dict())
    assert model.generate(TOWER)[0].image != model.as_holistic().generate(TOWER)[0].image


def test_an_encoder_that_lacks_weights_is_refused(train, tmp_path):
    folder = tiny.save_clip(tmp_path / "clip")
    weights = load_file(folder / "model.safetensors")
    del weights["text_model.final_layer_norm.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(wellposed.InputError, match="lacks 1 of its weights"):
        train(embedding="phrases", text_encoder=folder)


def test_a_missing_encoder_is_named(train, tmp_path):
    with pytest.raises(wellposed.InputError, match=r"text encoder .* cannot be loaded"):
        train(embedding="phrases", text_encoder=tmp_path)
    assert not (tmp_path / "model").exists()


def test_the_commands_take_a_pixel_model(run, bundled):
    model = ("--model", "blocks-pixels")
    assert run("generate", "a red cube above a blue cube", *model, "--gif", "-o", "a.png")[0] == 0
    assert Image.open("a.png").size == (32, 32) and Image.open("a.gif").n_frames > 10
    assert run("check", "a.png", "a blue cube below a red cube", *model)[0] == 0
    assert run("check", "a.png", "a blue cube above a red cube", *model)[0] == 1
    Path("list.txt").write_text("a red cube below a blue cube\na red cube above a blue cube\n")
    assert (
        json.loads(run("rank", "a.png", "--from", "list.txt", "--json", *model)[1].splitlines()[0])["index"]
        == 1
    )
    assert run("edit", "a.png", "a blue cube above a red cube", *model, "-o", "b.png")[0] == 0
    assert run("describe", "a.png", *model)[0] == 2


def test_a_descriptions_energy_is_the_sum_of_its_relations(bundled):
    (result,) = bundled.generate(TOWER)
    parts = [bundled.check(result.image, text).energy for text in TOWER.split(".")]
    assert bundled.check(result.image, TOWER).energy == pytest.approx(sum(parts), abs=0.01)


def test_an_edit_keeps_the_size_and_far_pixels(bundled, towers):
    picture = Image.fromarray(np.load(towers / "test_1R.npz")["ims"][0]).resize((200, 200))
    texts = ["a red cube above a blue cube", "a blue cube above a red cube"]
    edited = bundled.edit(picture, bundled.rank(picture, texts)[-1].description).image
    assert 0.4 < (np.asarray(edited) == np.asarray(picture)).all(2).mean() < 1


def test_the_bundled_model_composes_better_than_its_holistic_self(bundled):
    judge = load_judge(BUNDLED / "blocks-judge", "cpu")
    wanted = [sample_example(load_world("blocks"), 77, 2, index)[1] for index in range(48)]

    def right(model):
        sights = judge.see([result.image for result in model.generate(wanted, retries=0)])
        return np.mean([sight.accepts(description) for sight, description in zip(sights, wanted)])

    assert right(bundled) > 0.45 > right(bundled.as_holistic())
