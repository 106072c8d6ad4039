import json
from itertools import pairwise
from pathlib import Path

import diffusers
import numpy as np
import pytest
import tiny
import torch
from diffusers.models.attention_processor import AttnProcessor
from PIL import Image

import wellposed
from wellposed import DiffusionModel, InputError, Rule
from wellposed.core.boxes import centre, learned_relations, overlap
from wellposed.diffusion.presets import SMALL, Preset
from wellposed.diffusion.steering import callback, samplers
from wellposed.diffusion.steering.attention import attention
from wellposed.diffusion.steering.energy import energy, shares_of
from wellposed.diffusion.steering.layout import cells, choose_layout, spots
from wellposed.fitting.trainer import seeded
from wellposed.language.free_text import parse_free

TEXT = "a cat left of a dog"


def pixels(drawn):
    return np.asarray(getattr(drawn, "image", drawn)).astype(int)


def peaks(*places):
    maps = torch.full((len(places), 8, 8), 0.01)
    for index, (x, y) in enumerate(places):
        maps[index, y, x] = 0.5
    return maps


def tokens(model, text, **options):
    return model._sampling(0, **options).prepare(text).plan.tokens


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"a cat {relation} a dog"
            for relation in "left of,right of,above,below,on,under,in front of,behind,near,far from".split(
                ","
            )
        ),
        "a cat not near a dog",
        "a vase between two candles",
        "a lamp above and in front of a sofa",
        "a cat on a sofa. a lamp left of the sofa. a dog near the lamp. a clock above the cat",
    ],
)
def test_a_layout_meets_the_photo_models_relations(text):
    description, _ = parse_free(text).one_by_one()
    boxes = choose_layout(shares_of(peaks(*[(3, 3)] * len(description.objects))), description.facts, Preset())
    assert description.facts and boxes.min() >= 0 and boxes.max() <= 1
    for predicate, arguments, negated in description.facts:
        assert (learned_relations().odds_of(predicate, *boxes[list(arguments)]) > 0) != negated


def test_a_layout_stays_where_the_model_looks_if_that_is_right():
    facts = parse_free(TEXT).facts
    kept = choose_layout(shares_of(peaks((1, 1), (6, 5))), facts, SMALL)
    assert (8 * centre(kept) - 0.5).round().tolist() == [[1, 1], [6, 5]]
    moved = choose_layout(shares_of(peaks((6, 5), (1, 1))), facts, SMALL)
    assert moved[0, 0] < moved[1, 0] and overlap(*moved) == 0


def test_the_energy_falls_as_the_attention_nears_its_box():
    targets = spots(torch.tensor([[0.0, 0.0, 0.375, 0.375]]), cells(peaks((0, 0))))
    unmet = [energy(peaks((step, step)), targets, Preset()).unmet.item() for step in (1, 2, 4, 7)]
    assert unmet == sorted(unmet) and unmet[0] < unmet[-1] / 2


def test_the_maps_are_the_layers_own_attention():
    unet = tiny.pipeline("sd1").unet
    seen = []
    inputs = torch.randn(2, 4, 6, 10), torch.tensor(500), torch.randn(2, 77, 16)
    maps = attention(unet, *inputs)
    unet.set_attn_processor(AttnProcessor())
    for block in unet.up_blocks[1].attentions:
        layer = block.transformer_blocks[0].attn2
        layer.get_attention_scores = lambda *x, own=layer.get_attention_scores: (
            seen.append(own(*x)) or seen[-1]
        )
    unet(*inputs)
    expected = torch.stack(seen).view(2, 2, 2, 6, 10, 77).mean((0, 2)).permute(0, 3, 1, 2)
    assert torch.allclose(maps, expected, atol=1e-6)


def test_nouns_are_found_among_the_tokens_past_a_rule(orchard):
    rule = Rule("mine", tiny.vectors(orchard.text.widths, 3))
    text = "<mine>, a red apple above a pear. a lime above the apple"
    assert tokens(orchard, text, rules=rule, wording="listed") == ((6, 7), (10,), (13,))
    assert tokens(orchard, "a ((pear:1.2)) BREAK a lime", steer="a pear above a lime") == ((2,), (79,))
    late = "the tree, " * 25 + "a pear above a lime"
    assert tokens(orchard, late, wording="listed") == ((79,), (82,))
    with pytest.raises(InputError, match='"a pear" would be cut off'):
        wellposed.steer(orchard.pipeline, late)


def test_a_noun_is_found_in_both_of_sdxls_encoders():
    pipe = tiny.pipeline("sdxl")
    for name, pad in {"tokenizer": "<|endoftext|>", "tokenizer_2": "!"}.items():
        setattr(pipe, name, tiny.tokenizer(pad, merges=[("!", "!</w>")]))
    text = "wow!! a cat left of a dog"
    expected = set()
    for tokenizer in (pipe.tokenizer, pipe.tokenizer_2):
        start = tokenizer.convert_ids_to_tokens(tokenizer(text).input_ids).index("c")
        expected.update(range(start, start + 3))
    assert tokens(DiffusionModel(pipe), text, wording="typed")[0] == (6, 7, 8, 9) == (*sorted(expected),)


def test_the_prompt_is_a_string_or_a_list_as_the_description_was():
    pipe = tiny.pipeline("sd1")
    for description, negative in ((TEXT, "blur"), ([TEXT], ["blur"])):
        steered = wellposed.steer(pipe, description, wording="typed")
        assert steered.prompt == description
        pipe(steered.prompt, negative_prompt=negative, callback_on_step_end=steered, num_inference_steps=2)


@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, {}) for name in samplers.STEERABLE), ("PNDMScheduler", {"skip_prk_steps": True})],
)
def test_every_push_is_kept_by_the_scheduler(name, options):
    """With a UNet whose answer ignores the latents, only the scheduler can carry a push to the end."""

    def sample(pushed):
        scheduler = getattr(diffusers, name).from_config({**tiny.BETAS, "clip_sample": False, **options})
        scheduler.set_timesteps(6)
        latents = torch.ones(1, 1, 2, 2)
        trail = []
        with seeded(name):
            for step, time in enumerate(scheduler.timesteps):
                scheduler.scale_model_input(latents, time)
                latents = scheduler.step(torch.zeros_like(latents), time, latents).prev_sample
                trail.append(latents.mean().item())
                if step == pushed:
                    latents = latents + 1
                    samplers.keep_push(scheduler)
        return trail, samplers.whole_steps(scheduler, len(trail))

    plain, whole = sample(None)
    assert whole[-1] == len(plain) - 1
    for step, following in pairwise(whole):
        moved = sample(step)[0][following] - plain[following]
        assert moved > 0.1, (step, moved)


def test_what_cannot_be_steered_is_refused_by_name():
    pipe = tiny.pipeline("sd2")
    model = DiffusionModel(pipe)
    with pytest.raises(InputError, match="too few"):
        model.generate(TEXT, steps=1)
    pipe.scheduler = diffusers.LCMScheduler()
    with pytest.raises(InputError, match="LCMScheduler cannot be steered"):
        model.stream(TEXT)
    steered = wellposed.steer(pipe, TEXT)
    with pytest.raises(InputError, match="LCMScheduler cannot be steered"):
        pipe(steered.prompt, callback_on_step_end=steered, num_inference_steps=2)
    assert model.generate("a cat", steps=1)[0].ok and model.generate(TEXT, steps=1, steering=0)[0].ok
    with pytest.raises(InputError, match="latent consistency model"):
        DiffusionModel(tiny.pipeline("sd1", time_cond_proj_dim=4)).stream(TEXT)


def test_a_gradient_that_overflows_half_precision_still_steers(monkeypatch):
    model = DiffusionModel(tiny.pipeline("sd1").to(torch.float16))
    expected = pixels(model.generate(TEXT, steps=3)[0])
    assert abs(pixels(model.generate(TEXT, steps=3, steering=0, wording="listed")[0]) - expected).mean() > 1
    monkeypatch.setattr(callback, "SCALES", (1e12, 256.0))
    assert (pixels(model.generate(TEXT, steps=3)[0]) == expected).all()
    monkeypatch.setattr(callback, "SCALES", (1e12,))
    with pytest.raises(InputError, match="Try --precision float32"):
        model.generate(TEXT, steps=3)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_users_pipeline_is_steered_and_left_as_it_was(family):
    pipe = tiny.pipeline(family)
    pipe.unet.enable_gradient_checkpointing()

    def stock(prompt, **extra):
        generator = torch.Generator().manual_seed(5)
        return pixels(pipe(prompt, num_inference_steps=4, generator=generator, **extra).images[0])

    def state():
        hooks = [(len(m._forward_hooks), len(m._forward_pre_hooks)) for m in pipe.unet.modules()]
        return hooks, pipe.unet.attn_processors, [(w.requires_grad, w.grad) for w in pipe.unet.parameters()]

    before = state()
    plain = stock(TEXT)
    model = DiffusionModel(pipe)
    options = {"seed": 5, "steps": 4, "wording": "typed"}
    assert (pixels(model.generate("a cat in the rain", **options)[0]) == stock("a cat in the rain")).all()
    assert (pixels(model.generate(TEXT, steering=0, attention=True, **options)[0]) == plain).all()

    (steered,) = model.generate(TEXT, attention=True, **options)
    assert [(name, values.shape) for name, values in steered.attention] == [
        ("a cat", (8, 8)),
        ("a dog", (8, 8)),
    ]
    steering = wellposed.steer(pipe, TEXT, wording="typed")
    with torch.inference_mode():
        assert (pixels(steered) == stock(steering.prompt, callback_on_step_end=steering)).all()
    assert abs(pixels(steered) - plain).mean() > 1
    wide = {"height": 16, "width": 24, "num_images_per_prompt": 2, "guidance_scale": 1}
    assert stock(steering.prompt, callback_on_step_end=steering, **wide).shape == (16, 24, 3)

    photo = Image.effect_noise((50, 30), 40)
    edits = [model.edit(photo, TEXT, steering=strength, **options) for strength in (0, 1)]
    assert edits[1].image.size == (50, 30) and (pixels(edits[0]) != pixels(edits[1])).any()
    assert state() == before and (stock(TEXT) == plain).all()


def test_a_picture_does_not_depend_on_its_batch(orchard):
    texts = ["a plum above a lemon", "two pears", "an apple left of a lime. a peach below the lime"]
    for seed, drawn in enumerate(orchard.generate(texts, seed=3), 3):
        assert abs(pixels(drawn) - pixels(orchard.generate(drawn.description, seed=seed)[0])).max() <= 2


def test_the_commands(run):
    line = "generate --model orchard --attention -o".split()
    assert run(*line, "a.png", "a plum left of a lemon on the tree")[:2] == (0, "a.png\n")
    assert Image.open("a.png").text["prompt"] == "a plum left of a lemon on the tree"
    assert Image.open("a.attention.png").height > 2 * 192
    assert run("edit", "a.png", "a plum above a lemon", "--model", "orchard", "-o", "b.png")[1] == "b.png\n"

    status, _, errors = run(
        *line, "c.png", "a plum above a lime", "--negative", "a pear", "--width", 96, "--steps", 2
    )
    assert status == 0 and "Read as: a plum above a lime" in errors
    assert (Image.open("c.png").size, Image.open("c.png").text["negative"]) == ((96, 64), "a pear")

    Rule("rule", tiny.vectors((48,))).save("rule.safetensors")
    line = "eval steering -n 2 --steps 3 --relations 2 --rule rule.safetensors --steering 1 0.5".split()
    scores = json.loads(run(*line, "--retries", 0, "--json")[1])
    steered = ["steered_1", "steered_0.5"]
    assert [*scores["2"]] == ["plain", "listed", *steered, "rule", *(f"{name}_rule" for name in steered)]
    assert scores["2"]["plain"]["pictures"] == 2 and [*scores["edit"]] == ["plain", "listed", *steered]

    Path("list.txt").write_text("a plum\n\na plum above a lime. the lime above the plum\n")
    for line, message in {
        "generate --from list.txt --model orchard -o x": "line 3: These cannot all hold",
        "generate plums --model orchard --steering -1 -o x.png": "from 0 to 10",
        "generate cube --steering 0 -o x.png": "--steering is not for clevr",
        "edit a.png plums --model orchard --noise 0.1 -o x.png": "noise",
        "eval steering --detector absent/ -n 1": "cannot be loaded",
        "eval rules --steering 1": "--steering",
    }.items():
        status, _, errors = run(*line.split())
        assert status == 2 and message in errors
