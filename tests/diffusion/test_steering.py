import json
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from diffusers.models.attention_processor import AttnProcessor
from PIL import Image, ImageOps

import wellposed
from wellposed import DiffusionModel, InputError, Rule
from wellposed.diffusion.steering.attention import attention
from wellposed.diffusion.steering.energy import energy, moments
from wellposed.diffusion.steering.plan import make_plan
from wellposed.evaluation.steering import orchard as protocol
from wellposed.evaluation.steering import visor
from wellposed.evaluation.steering.cases import Request
from wellposed.io.locating import DETECTOR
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
    triplets = parse_free(f"a cat {relation} a dog").facts
    right, wrong = (
        energy(spots(*places), triplets)[1].item() for places in ((subject, other), (other, subject))
    )
    assert right < 0.001 and wrong > 0.5
    assert energy(spots(other, subject), triplets * 2)[1].item() == pytest.approx(2 * wrong, rel=1e-4)


def test_the_maps_are_the_layers_own_attention():
    unet, seen = tiny.pipeline("sd1").unet, []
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
    with pytest.raises(InputError, match='"a pear" would be cut off'):
        orchard.generate("the tree, " * 25 + "a pear above a lime")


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

    before, plain, model = state(), stock(TEXT), DiffusionModel(pipe)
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


def test_steering_places_fruit(orchard):
    asked = protocol.requests(2, 32, 5)
    unsteered = protocol.generated(orchard, asked, 0, steering=0, wording="listed")
    assert unsteered["right"] < 0.35 and protocol.generated(orchard, asked, 0)["right"] >= 0.6
    assert protocol.edited(orchard, protocol.requests(1, 8, 5), 0)["right"] >= 0.6


def test_the_commands(run):
    line = "generate --model orchard --attention -o".split()
    assert run(*line, "a.png", "a plum left of a lemon on the tree")[:2] == (0, "a.png\n")
    assert Image.open("a.png").text["prompt"] == "a plum and a lemon on the tree"
    assert Image.open("a.attention.png").height > 2 * 192
    assert run("edit", "a.png", "a plum right of a lemon", "--model", "orchard", "-o", "b.png")[0] == 0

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
        "eval rules --steering 1": "--steering is not for eval rules",
    }.items():
        status, _, errors = run(*line.split())
        assert status == 2 and message in errors


def test_visor_from_known_findings():
    left = Request(("cat", "dog"), (("cat", "to the left of", "dog"),))
    right, wrong, lone = (
        {"cat": [(1, 5)], "dog": [(2, 0)]},
        {"cat": [(3, 0)], "dog": [(2, 0)]},
        {"cat": [(1, 1)]},
    )
    scores = visor.visor([left] * 8, [right, right, right, wrong, right, wrong, lone, lone])
    assert [*scores.values()] == [0.5, 0.75, 4 / 6, 1, 0.5, 0.5, 0, 8]
    assert len({*visor.OBJECTS}) == 80


def test_a_real_detector_judges_places(run, model, families):
    try:
        detector = visor.Detector(DETECTOR, torch.device("cpu"))
    except InputError as error:
        if isinstance(error.__context__, OSError):
            pytest.skip("the hub is out of reach")
        raise
    (result,) = model.generate("a large red rubber cube left of a large blue rubber sphere")
    request = Request(("red cube", "blue ball", "giraffe"), (("red cube", "to the left of", "blue ball"),))
    found, mirrored = (detector(request, image) for image in (result.image, ImageOps.mirror(result.image)))
    pair = Request(request.things[:2], request.facts)
    assert not found["giraffe"] and pair.is_right(found)
    assert pair.is_present(mirrored) and not pair.is_right(mirrored)

    line = "eval", "steering", "--model", families["sdxl"], "-n", 4, "--steps", 2, "--json"
    rows = json.loads(run(*line)[1])["1"]
    assert [(name, row["pictures"], row["visor_4"]) for name, row in rows.items()] == [
        ("plain", 4, 0),
        ("steered", 4, 0),
    ]
