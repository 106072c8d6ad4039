import re

import numpy as np
import torch
from diffusers import StableDiffusionPipeline

from wellposed.evaluation.rules.judge import see
from wellposed.io.storage import BUNDLED
from wellposed.worlds.orchard.make import sample_example
from wellposed.worlds.orchard.scenes import KINDS


def test_captions_name_the_kinds():
    examples = [sample_example(5, index) for index in range(200)]
    assert {len(scene.fruits) for scene, _, _ in examples} == {1, 2, 3, 4}
    assert {fruit.kind for scene, _, _ in examples for fruit in scene.fruits} == {*KINDS}
    assert 0.2 < np.mean([all(fruit.attached for fruit in scene.fruits) for scene, _, _ in examples]) < 0.4
    for scene, _, caption in examples:
        named = {name for name, kind in KINDS.items() if re.search(rf"\b({name}|{kind.plural})\b", caption)}
        assert named in ({fruit.kind for fruit in scene.fruits}, set())


def test_stock_diffusers_loads_the_bundled_pipeline_and_draws_the_same(orchard):
    pipe = StableDiffusionPipeline.from_pretrained(BUNDLED / "orchard")
    text = "a photo of a lemon on the tree"
    settings = {
        "num_inference_steps": orchard.preset.sampling_steps,
        "guidance_scale": orchard.preset.guidance,
    }
    stock = np.asarray(pipe(text, generator=torch.Generator().manual_seed(2), **settings).images[0])
    ours = np.asarray(orchard.generate(["two pears", "a plum", text])[2].image)
    assert np.abs(stock.astype(int) - ours).max() <= 1
    assert [fruit.attributes["noun"] for fruit in see(stock).objects] == ["lemon"]
