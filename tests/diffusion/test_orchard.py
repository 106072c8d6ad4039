import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import StableDiffusionPipeline

import wellposed
from wellposed.evaluation.rules import counting
from wellposed.evaluation.rules.judge import SeenFruit, see
from wellposed.io.storage import BUNDLED
from wellposed.worlds.orchard.make import sample_example
from wellposed.worlds.orchard.scenes import KINDS, SEEN


def test_captions_name_the_kinds_and_never_their_places():
    examples = [sample_example(5, index) for index in range(200)]
    assert {len(scene.fruits) for scene, _, _ in examples} == {1, 2, 3}
    assert {fruit.kind for scene, _, _ in examples for fruit in scene.fruits} == {*KINDS}
    assert 0.2 < np.mean([all(fruit.attached for fruit in scene.fruits) for scene, _, _ in examples]) < 0.4
    for scene, _, caption in examples:
        named = {name for name, kind in KINDS.items() if re.search(rf"\b({name}|{kind.plural})\b", caption)}
        assert named in ({fruit.kind for fruit in scene.fruits}, set())
        assert not re.search(r"\b(left|right|above|below|under|top)\b", caption)


def test_the_judge_reads_true_renders_and_refuses_a_cut_stalk():
    scores = counting.judge_scores(90, 11)
    assert scores["accepts_attached"] > 0.99 and scores["identity"] > 0.99
    assert scores["accepts_loose"] == 0 and scores["accepts_cut_stalk"] < 0.02
    assert see(np.zeros((64, 64, 3), np.uint8)) == []


def test_missing_wrong_and_extra_fruit_count_against_identity():
    def found(*kinds):
        return [SeenFruit(kind, 0, 0, True) for kind in kinds]

    cases = [(["pear"] * 2, found("pear")), (["lime"], found("lime", "lime")), (["plum"], found(None))]
    assert counting.identity(cases) == 2 / 5
    assert [len(kinds) for kinds in counting.requests(SEEN, 5, 0)] == [1, 2, 3, 1, 2, 3]


def test_stock_diffusers_loads_the_bundled_pipeline_and_draws_the_same(orchard):
    pipe, text = (
        StableDiffusionPipeline.from_pretrained(BUNDLED / "orchard"),
        "a photo of a lemon on the tree",
    )
    settings = {
        "num_inference_steps": orchard.preset.sampling_steps,
        "guidance_scale": orchard.preset.guidance,
    }
    stock = np.asarray(pipe(text, generator=torch.Generator().manual_seed(2), **settings).images[0])
    ours = np.asarray(orchard.generate(["two pears", "a plum", text])[2].image)
    assert np.abs(stock.astype(int) - ours).max() <= 1 and [fruit.kind for fruit in see(stock)] == ["lemon"]


def test_the_rule_is_learned_from_unrelated_words(orchard):
    scores = wellposed.evaluate_rules(orchard, n=24, seed=41, steps=40, rate=1, timesteps=(0.7, 0.9))
    for kinds in ("seen", "unseen"):
        assert max(scores[method][kinds] for method in ("plain", "unrelated_untrained")) < 0.55
        assert min(scores[method][kinds] for method in ("words", "rule", "unrelated_start")) > 0.8
    assert scores["unrelated_start"]["identity"] > 0.8


def test_data_trains_a_pipeline_that_generates(run):
    assert run("data", "orchard", "-n", 20, "-o", "fruit")[0] == 0
    assert json.loads(Path("fruit/metadata.jsonl").read_text().splitlines()[3])["file_name"] == "000003.png"
    assert run("train", "fruit", "--engine", "diffusion", "--effort", 1e-4, "-o", "model")[:2] == (
        0,
        "model\n",
    )
    assert run("generate", "a pear", "--model", "model", "--steps", 2, "-o", "a.png")[0] == 0
    with pytest.raises(wellposed.InputError, match="other settings"):
        wellposed.train_pipeline("fruit", "model", seed=1, effort=1e-4)
