import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from PIL import Image

import wellposed
from wellposed import Diverged, InputError, Rule
from wellposed.diffusion.rules.memory import samples_that_fit
from wellposed.diffusion.rules.objective import Objective
from wellposed.diffusion.rules.photos import find_photos, read_photos
from wellposed.diffusion.rules.reviewing import Reviewer
from wellposed.diffusion.rules.samples import Samples
from wellposed.fitting import trainer as training
from wellposed.io.storage import read_tensors


@pytest.fixture
def model():
    return wellposed.DiffusionModel(tiny.pipeline("sd1"))


@pytest.fixture
def learn(model, photos, tmp_path):
    def learn(name="rule", source=photos, **changes):
        arguments = {"model": model} | tiny.LESSON | changes
        return wellposed.learn_rule(source, tmp_path / f"{name}.safetensors", **arguments)

    return learn


def test_every_vector_trains_and_nothing_else(model, learn):
    parts = torch.nn.ModuleList([model.pipeline.unet, model.pipeline.text_encoder, model.pipeline.vae])
    before = {key: value.clone() for key, value in parts.state_dict().items()}
    rule = learn()
    assert (rule.vectors[0] != model.text.summarize("it hangs", 6)[0]).any(1).all()
    assert all(torch.equal(value, before[key]) for key, value in parts.state_dict().items())
    assert all(weight.requires_grad and weight.grad is None for weight in parts.parameters())


def test_momentum_carries_the_first_gradient_into_the_second_step(learn, tmp_path):
    def average(name, **changes):
        learn(name, **changes)
        return read_tensors(tmp_path / f"{name}.run" / "learn.safetensors")["solver0/0/exp_avg"]

    first = average("one", steps=1)
    second = average("two")
    assert torch.allclose(
        average("usual", momentum=0.9), 0.09 * first + 0.1 * second, atol=1e-4 * first.max()
    )


def test_the_defaults_on_a_real_model_are_the_papers(model):
    settings = wellposed.RuleSettings("a", "b").filled(model.preset, 512, 12)
    assert (settings.vectors, settings.omega, settings.rate, settings.batch, settings.steps) == (
        6,
        3,
        5e-4,
        4,
        3000,
    )
    assert settings.timesteps == (0, 1)
    assert not any([settings.mirror, settings.paired_noise, settings.decay, settings.patience])


@pytest.mark.parametrize(
    "changes", [{}, {"decay": True, "mirror": True, "patience": 9, "held_out": 1, "timesteps": (0.5, 1)}]
)
def test_a_resumed_run_equals_an_unbroken_one(changes, learn, monkeypatch, tmp_path):
    whole = learn("whole", steps=5, **changes)
    batch = Samples.batch
    calls = []

    def interrupted(self):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return batch(self)

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Samples, "batch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        learn(steps=5, **changes)
    assert not (tmp_path / "rule.safetensors").exists()
    resumed = learn(steps=5, **changes)
    assert torch.equal(resumed.vectors[0], whole.vectors[0]) and resumed.settings == whole.settings
    assert len(calls) == 6


def test_a_run_goes_on_for_more_steps_but_never_replaces_another_rule(learn, tmp_path):
    learn(steps=2)
    assert torch.equal(learn(steps=4).vectors[0], learn("long", steps=4).vectors[0])
    saved = (tmp_path / "rule.safetensors").read_bytes()
    for changes in ({"steps": 3}, {"steps": 4, "omega": 1}):
        with pytest.raises(InputError, match="another name"):
            learn(**changes)
    assert (tmp_path / "rule.safetensors").read_bytes() == saved


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS ...)")]
)
def test_running_out_of_memory_shrinks_the_micro_batch_and_keeps_the_result(error, model, learn, monkeypatch):
    expected = learn("roomy", batch=4)
    losses = Objective.losses

    def cramped(self, samples, vectors):
        if torch.is_grad_enabled() and (len(samples) > 1 or not self.pipeline.unet.is_gradient_checkpointing):
            raise error
        return losses(self, samples, vectors)

    monkeypatch.setattr(Objective, "losses", cramped)
    assert torch.allclose(learn(batch=4).vectors[0], expected.vectors[0], atol=2e-5)
    assert not model.pipeline.unet.is_gradient_checkpointing


def test_the_micro_batch_allows_for_the_family_the_size_and_the_precision():
    def fitting(family, side, dtype):
        return samples_that_fit(wellposed.DiffusionModel(tiny.pipeline(family).to(dtype)), side, 16 * 10**9)

    assert fitting("sd1", 512, torch.float16) == 6 and fitting("sd1", 512, torch.float32) == 3
    assert fitting("sd1", 768, torch.float16) == 2 and fitting("sdxl", 1024, torch.float16) == 1


def test_the_same_rule_is_learned_in_any_mode_and_in_threads(learn):
    expected = learn().vectors[0]
    for name, mode in {"a": torch.inference_mode(), "b": torch.no_grad(), "c": torch.autocast("cpu")}.items():
        with mode:
            assert torch.equal(learn(name).vectors[0], expected)
    with ThreadPoolExecutor(2) as pool:
        assert all(torch.equal(rule.vectors[0], expected) for rule in pool.map(learn, "de"))


def test_a_second_run_cannot_enter_the_folder(learn):
    def intrude(step, steps):
        if step == 1:
            with pytest.raises(InputError, match="Another run"):
                learn()

    assert learn(on_step=intrude).settings["kept_step"] == 2


def test_a_preview_that_is_not_finite_stops_the_run(model, learn, tmp_path):
    torch.nn.init.constant_(model.pipeline.vae.decoder.conv_out.bias, torch.nan)
    model.preset = type(model.preset)(sampling_steps=2)
    with pytest.raises(InputError, match="VAE gives numbers that are not finite"):
        learn(previews=1)
    assert not list(tmp_path.iterdir())


def test_a_latent_consistency_model_is_refused(learn):
    with pytest.raises(InputError, match="distilled from"):
        learn(model=wellposed.DiffusionModel(tiny.pipeline("sd1", time_cond_proj_dim=4)))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_resumed_run_does_not_keep_its_checkpoint_mapped(learn, tmp_path):
    """Windows cannot replace a file that is mapped into memory."""

    def look(step, steps):
        assert str(tmp_path / "rule.run" / "learn.safetensors") not in Path("/proc/self/maps").read_text()

    learn(steps=2)
    learn(steps=3, on_step=look)


def test_one_template_is_not_taken_for_its_letters_and_a_wide_photo_is_not_cropped():
    assert wellposed.RuleSettings("a", "b", templates="{scene} {rule}").templates == ("{scene} {rule}",)
    assert read_photos([Image.new("RGB", (400, 100))], 16, 4)[0].image.size == (32, 8)


def test_photos_in_a_linked_folder_are_learned_from(photos, tmp_path):
    shutil.copytree(photos / "apple", tmp_path / "apple")
    (tmp_path / "pear").symlink_to(photos / "pear")
    assert len(find_photos(tmp_path)) == 6


def test_a_run_that_goes_wrong_stops_with_the_cause_and_saves_nothing(model, learn, tmp_path):
    with pytest.raises(Diverged, match="too low"):
        learn(rate=1e-12)
    for name, module in model.pipeline.unet.named_modules():
        if name.endswith("attn2.to_out.0"):
            torch.nn.init.zeros_(module.weight)
    with pytest.raises(Diverged, match="No gradient"):
        learn()
    torch.nn.init.constant_(model.pipeline.unet.conv_out.bias, torch.nan)
    with pytest.raises(Diverged, match="not finite"):
        learn()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precision_moves_the_vectors_as_float32_does(precision, families, learn, model):
    start = model.text.summarize("it hangs", 6)[0]
    half = learn("half", model=wellposed.load(families["sd1"], precision=precision)).vectors[0]
    assert half.dtype == torch.float32
    assert torch.cosine_similarity((half - start).flatten(), (learn().vectors[0] - start).flatten(), 0) > 0.8


def test_the_last_preview_is_what_the_saved_file_draws(orchard, learn, tmp_path):
    learn(model=orchard, previews=1, held_out=None)
    run = tmp_path / "rule.run"
    preview = np.asarray(Image.open(run / "preview-00002.png"))
    drawn = orchard.generate("a photo of fruit", 4, rules=tmp_path / "rule.safetensors")[0]
    assert (preview[-68:-4, 4:68] == np.asarray(drawn.image)).all()
    assert (run / "loss.csv").read_text().startswith("step,training,held_out\n0,,") and (
        run / "loss.png"
    ).exists()


def test_patience_stops_the_run_and_keeps_the_best(learn, model, monkeypatch):
    model.preset = type(model.preset)(rule_steps=20)  # a review at every step
    scores = iter([9, 5, 3, 4, 4, 1])
    start = Reviewer.__init__

    def scripted(self, *arguments):
        start(self, *arguments)
        self.score = lambda: next(scores)

    short = learn("short", steps=2, held_out=1)
    monkeypatch.setattr(Reviewer, "__init__", scripted)
    rule = learn(steps=200, patience=2, held_out=1)
    assert (rule.settings["kept_step"], rule.settings["last_loss"], next(scores)) == (2, 3, 1)
    assert torch.equal(rule.vectors[0], short.vectors[0])


def test_a_folder_as_people_keep_it(photos, learn, tmp_path, caplog):
    folder = shutil.copytree(photos / "apple", tmp_path / "mes pommes")
    (folder / "._000000.png").write_bytes(b"\0\5\26\7")
    (folder / ".DS_Store").write_bytes(b"\0")
    (folder / "notes.txt").write_text("mine")
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter
    Image.new("RGB", (64, 32), "red").save(folder / "été.JPG", exif=exif)
    assert read_photos(find_photos(folder), 16, 4)[-1].image.size == (12, 24)
    assert learn(source=folder, batch=4).settings["photos"] == 4 and "notes.txt" in caplog.text
    (folder / "torn.png").write_bytes((folder / "000000.png").read_bytes()[:200])
    assert learn("other", source=folder).settings["photos"] == 4 and "torn.png" in caplog.text
    with pytest.raises(InputError, match=r"No photo can be read.*torn\.png"):
        learn("none", source=[folder / "torn.png"])


def test_two_processes_learn_what_one_does(families, photos, learn, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    launcher += [
        "--local-addr=127.0.0.1",
        "-m",
        "wellposed",
        "rule",
        "learn",
        photos,
        "--model",
        families["sd1"],
    ]
    launcher += "--scene fruit --steps 3 --batch 3 --previews 0 --precision float32 --device cpu".split()
    launcher += ["--held-out", "0"]  # random weights learn no rule, and the status would say so
    launcher += ["--description", "it hangs", "-o", tmp_path / "two.safetensors"]
    result = subprocess.run(
        launcher, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    assert result.returncode == 0, result.stderr
    two = Rule.load(tmp_path / "two.safetensors")
    one = learn(steps=3, batch=3)
    assert torch.allclose(two.vectors[0], one.vectors[0], atol=2e-5)
    assert two.settings["last_loss"] == pytest.approx(one.settings["last_loss"], rel=1e-4)
