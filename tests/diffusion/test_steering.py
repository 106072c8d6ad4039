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
from wellposed.diffusion.presets import Preset
from wellposed.diffusion.steering import callback, samplers
from wellposed.diffusion.steering.attention import attention
from wellposed.diffusion.steering.energy import energy, moments
from wellposed.diffusion.steering.plan import make_plan
from wellposed.fitting.trainer import seeded
from wellposed.language.free_text import parse_free

TEXT = "a cat left of a dog"


def pixels(drawn):
    return np.asarray(getattr(drawn, "image", drawn)).astype(int)


def spots(*places):
    maps = torch.zeros(len(places), 4, 8)
    for index, (x, y) in enumerate(places):
        maps[index, y, x] = 0.5
    return maps


def test_moments_of_known_maps():
    centres, variances, peaks = moments(spots((1, 3), (5, 3)).sum(0, keepdim=True))
    assert centres[0].tolist() == pytest.approx([3.5 / 8, 3.5 / 4])
    assert (variances.item(), peaks.item()) == pytest.approx((0.25**2, 0.5))


@pytest.mark.parametrize(
    ("relation", "subject", "other"),
    [
        ("left of", (0, 1), (7, 1)),
        ("right of", (7, 1), (0, 1)),
        ("above", (3, 0), (3, 3)),
        ("below", (3, 3), (3, 0)),
        ("in front of", (3, 3), (3, 1)),
        ("behind", (3, 1), (3, 3)),
        ("not left of", (7, 1), (0, 1)),
    ],
)
def test_an_energy_is_low_only_where_its_relation_holds(relation, subject, other):
    facts = parse_free(f"a cat {relation} a dog").facts
    right, wrong = (
        energy(spots(*places), facts, Preset())[1].item() for places in ((subject, other), (other, subject))
    )
    assert right < 0.001 and wrong > 0.5
    assert energy(spots(other, subject), facts * 2, Preset())[1].item() == pytest.approx(2 * wrong, rel=1e-4)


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
    plan = make_plan(
        "<mine>, a red apple above a pear. a lime above the apple", orchard.text, [rule], "listed"
    )
    assert plan.tokens == ((6, 7), (10,), (13,))
    late = "the tree, " * 25 + "a pear above a lime"
    assert make_plan(late, orchard.text, [], "listed").tokens == ((79,), (82,))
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
    assert (
        make_plan(text, DiffusionModel(pipe).text, [], "typed").tokens[0]
        == (6, 7, 8, 9)
        == (*sorted(expected),)
    )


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
    assert (pixels(model.generate("a cat on a mat", **options)[0]) == stock("a cat on a mat")).all()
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
    assert Image.open("a.png").text["prompt"] == "a plum and a lemon on the tree"
    assert Image.open("a.attention.png").height > 2 * 192
    assert run("edit", "a.png", "a plum right of a lemon", "--model", "orchard", "-o", "b.png")[0] == 0

    status, _, errors = run(
        *line, "c.png", "a plum above a lime", "--negative", "a pear", "--width", 96, "--steps", 2
    )
    assert status == 0 and "Read as: a plum above a lime" in errors
    assert (Image.open("c.png").size, Image.open("c.png").text["negative"]) == ((96, 64), "a pear")

    Rule("rule", tiny.vectors((48,))).save("rule.safetensors")
    line = "eval steering -n 2 --steps 3 --rule rule.safetensors --steering 1 0.5".split()
    scores = json.loads(run(*line, "--json")[1])
    steered = ["steered_1", "steered_0.5"]
    assert [*scores["2"]] == ["plain", "listed", *steered, "rule", *(f"{name}_rule" for name in steered)]
    assert scores["1"]["plain"]["pictures"] == 2 and [*scores["edit"]] == ["listed", *steered]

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
