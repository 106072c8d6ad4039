from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from PIL import Image
from transformers import CLIPModel, CLIPProcessor

import wellposed
from wellposed import InputError, Rule, Scene
from wellposed.evaluation import clip as clips
from wellposed.evaluation.rules import counting, tables
from wellposed.evaluation.rules.comparing import in_words
from wellposed.evaluation.rules.counting import count
from wellposed.evaluation.rules.judge import see, seen_fruit
from wellposed.evaluation.rules.protocol import UNRELATED, learn_fruit_rule
from wellposed.io.files import locked
from wellposed.worlds.orchard.rules import RULES
from wellposed.worlds.orchard.scenes import SEEN


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return tiny.save_clip(tmp_path_factory.mktemp("clip"))


def test_the_judge_reads_true_renders_and_refuses_a_cut_stalk():
    scores = counting.judge_scores(90, 11)
    assert scores["accepts_attached"] > 0.99 and scores["identity"] > 0.99
    assert scores["accepts_loose"] == 0 and scores["accepts_cut_stalk"] < 0.02
    assert see(np.zeros((64, 64, 3), np.uint8)).objects == ()


def test_missing_wrong_and_extra_fruit_count_against_identity():
    def found(*kinds):
        return Scene(tuple(seen_fruit(kind, 0, 0, True) for kind in kinds))

    cases = [(["pear"] * 2, found("pear")), (["lime"], found("lime", "lime")), (["plum"], found(None))]
    assert counting.identity(cases) == 2 / 5
    assert [len(kinds) for kinds in counting.requests(SEEN, 5, 0)] == [1, 2, 3, 4] * 2


@pytest.mark.parametrize(("name", "key"), [("stalk", "unseen"), ("shadow", "shadows_unseen")])
def test_a_rule_is_learned_from_unrelated_words(orchard, name, key):
    rule = learn_fruit_rule(orchard, 41, UNRELATED, name, steps=40, rate=1, held_out=0)
    plain, ruled = (count(orchard, 8, 41, rules) for rules in ((), rule))
    assert plain[key] < 0.4 and ruled[key] > 0.75 and ruled["identity"] > 0.75


def test_the_stalk_can_be_asked_for_in_words_but_not_the_shadows(orchard):
    said = " ".join(rule.description for rule in RULES.values())
    scores = count(orchard, 8, 41, wording=partial(in_words, description=said))
    assert scores["unseen"] > 0.75 and scores["shadows_unseen"] < 0.4


def test_clip_t_is_the_cosine_with_the_plain_prompt_on_the_same_seeds(orchard, clip):
    rule = Rule("r", tiny.vectors([48]), {"description": "It hangs.", "scene": "figs"})
    rows = wellposed.compare_rule(rule, model=orchard, n=2, seed=4, clip=clip).rows
    endings = ["", ". It hangs.", " with the rule of <r>."]
    assert [row.pictures[0].prompt for row in rows] == [f"a photo of figs{ending}" for ending in endings]
    model = CLIPModel.from_pretrained(clip)
    processor = CLIPProcessor.from_pretrained(clip)
    for row in rows:
        assert [drawn.seed for drawn in row.pictures] == [4, 5]
        inputs = processor(
            text=["a photo of figs"], images=[d.image for d in row.pictures], return_tensors="pt"
        )
        cosines = model(**inputs).logits_per_image / model.logit_scale.exp()
        assert row.clip_t == pytest.approx(100 * cosines.mean().item(), abs=1e-3)


def test_ablate_sweeps_and_resumes(run, families, photos, clip, monkeypatch):
    model = wellposed.DiffusionModel(tiny.pipeline("sd1"))
    model.preset = type(model.preset)(sampling_steps=2)
    lesson = {
        "scene": "figs",
        "description": "hang",
        "steps": 2,
        "batch": 1,
        "held_out": 0,
        "n": 1,
        "clip": clip,
    }
    sweeps = ["prompt", "photos", "negative", "steps"]
    table = wellposed.ablate_rule(photos, "sweeps", model=model, sweeps=sweeps, **lesson)
    values = ["plain", "no scene", "no frame", "both", "2 x 3", "4 x 1", "4 x 3", "off", "on", *"12356"]
    assert [row["value"] for row in table] == values and all(row["clip_t"] for row in table)
    learned = {
        row["value"]: Rule.load(f"sweeps/rules/{row['name']}.safetensors").settings for row in table[1:]
    }
    assert (learned["off"]["omega"], learned["4 x 1"]["photos"], learned["5"]["kept_step"]) == (0, 4, 5)
    assert "CLIP-T" in Path("sweeps/table.md").read_text() and Image.open("sweeps/plots.png").width > 500
    with locked(Path("sweeps")), pytest.raises(InputError, match="Another run"):
        wellposed.ablate_rule(photos, "sweeps", model=model, sweeps=sweeps, **lesson)
    monkeypatch.setattr(model, "generate", None)  # nothing is drawn twice
    assert wellposed.ablate_rule(photos, "sweeps", model=model, sweeps=sweeps, **lesson) == table


def test_ablate_counts_fruit_on_the_orchard(run, photos):
    line = "--model orchard --scene fruit --description hangs --steps 2 --sweeps negative -n 1 --counted 3"
    line += " --held-out 0 --seeds 2 --clip none -o sweeps"
    status, out, _ = run("rule", "ablate", photos, *line.split())
    assert status == 0 and "attached, unseen" in out and "% ± " in out and len(out.splitlines()) == 5
    assert Rule.load("sweeps/rules/negative-off-seed1.safetensors").settings["seed"] == 1


def test_a_row_holds_the_mean_of_its_seeds_and_its_standard_error():
    variant = {"sweep": "negative", "value": "off", "name": "off"}
    runs = [variant | {"shadows_seen": 0.5, "took": False}, variant | {"shadows_seen": 0.9, "took": True}]
    assert "| off | 70.0% ± 20.0% | 1 of 2 |" in tables.markdown([tables.averaged(runs)])
    assert "failure" in tables.averaged([*runs, variant | {"failure": "not finite"}])


def test_the_judge_goes_by_what_the_model_holds_or_the_user_says(orchard, photos, tmp_path):
    def columns(folder, name, world, **options):
        preset = replace(orchard.preset, world=world, sampling_steps=2)
        model = wellposed.DiffusionModel(orchard.pipeline, name, preset)
        lesson = {"scene": "fruit", "description": "hangs", "n": 1, "counted": 1, "clip": None, "sweeps": []}
        return wellposed.ablate_rule(photos, tmp_path / folder, model=model, **lesson, **options)[0]

    assert "seen" in columns("renamed", "copy", "orchard")
    assert "seen" not in columns("namesake", "orchard", None)
    assert "seen" in columns("asked", "mine", None, judge=True)


def test_a_clip_that_lacks_weights_is_refused(tmp_path):
    folder = tiny.save_clip(tmp_path)
    tiny.drop_weight(folder / "model.safetensors", "text_projection")
    with pytest.raises(InputError, match="lacks 1 of its weights, such as text_projection"):
        clips.load_clip(folder, torch.device("cpu"))


def test_the_default_clip_opens_from_the_cache_alone(tmp_path, monkeypatch):
    """Laid out as the hub has it: main lacks safetensors, and a later commit adds them."""
    repository = tmp_path / f"models--{clips.CLIP.replace('/', '--')}"
    main = "1" * 40
    for commit in (main, clips.CLIP_REVISION):
        tiny.save_clip(repository / "snapshots" / commit)
    (repository / "snapshots" / main / "model.safetensors").unlink()
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(main)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert (
        len(clips.require_clip(clips.CLIP, torch.device("cpu")).score("a", [Image.new("RGB", (9, 9))])) == 1
    )
