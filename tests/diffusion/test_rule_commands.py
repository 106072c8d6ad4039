import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from PIL import Image

import wellposed
from wellposed import Rule

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return tiny.save_clip(tmp_path_factory.mktemp("clip"))


def test_learn_info_generate_compare(run, photos, clip):
    Path("templates.txt").write_bytes(
        b"\xef\xbb\xbfa view of {scene} with the rule of [V].\r\n\r\n{rule}\r\n"
    )
    lesson = [
        "--model",
        "orchard",
        "--scene",
        "fruit",
        "--description",
        "It hangs.",
        "--steps",
        3,
        "--seed",
        2,
    ]
    line = ["rule", "learn", photos, *lesson, "--templates", "templates.txt", "--previews", 0, "-o"]
    status, out, errors = run(*line, "a.safetensors", "--description", "A letter.")
    assert (status, out) == (1, "a.safetensors\n") and "The rule did not take" in errors
    assert "The rule did not take" in run("rule", "info", "a.safetensors")[1]
    status, _, errors = run(*line, "b.safetensors", "--omega", 0, "--vectors", 2, "--held-out", 0)
    assert status == 0 and "no photo was held out" in errors

    info = json.loads(run("rule", "info", "b.safetensors", "--json")[1])
    assert {*vars(wellposed.RuleSettings("a", "b"))} <= {*info} and len(info["templates"]) == 2
    assert [info[key] for key in ("omega", "vectors", "seed", "photos", "model")] == [0, 2, 2, 12, "orchard"]
    assert info["took"] is None and '"It hangs."' in run("rule", "info", "b.safetensors")[1]

    both = "--rule a.safetensors --rule b.safetensors --model orchard --steps 2".split()
    assert run("generate", "a lime", *both, "-n", 2, "-o", "out")[0] == 0
    assert (
        Image.open("out/00001.png").text.items()
        >= {
            "description": "a lime",
            "prompt": "a lime with the rule of <a>, with the rule of <b>.",
            "seed": "1",
        }.items()
    )

    line = "rule compare a.safetensors --model orchard --fruits limes plums -n 2 --json -o grid.png --clip"
    scores = json.loads(run(*line.split(), clip)[1])
    assert list(scores) == ["plain", "words", "rule"] and Image.open("grid.png").height > 6 * 64
    assert [*scores["rule"]["clip_t_by_prompt"]][1] == "A few plums are growing on the tree"


def test_a_flagged_picture_is_reported_and_not_scored(run, clip):
    tiny.guarded().save_pretrained("guarded")
    status, _, errors = run("generate", "figs", "--model", "guarded", "--steps", 2, "-o", "a.png")
    assert status == 1 and "safety checker flagged" in errors and not np.asarray(Image.open("a.png")).any()
    model = wellposed.DiffusionModel(tiny.guarded())
    model.preset = type(model.preset)(sampling_steps=2)
    rule = Rule("r", tiny.vectors([16]), {"description": "b", "scene": "a"})
    scores = wellposed.compare_rule(rule, model=model, n=2, clip=clip).to_json()
    assert (scores["rule"]["clip_t"], scores["rule"]["flagged"]) == (None, 2)


def test_a_real_chat_model_drafts_one_sentence(run):
    try:
        sentence = wellposed.describe_rule("fruit and trees", model=CHAT)
    except wellposed.InputError as error:
        if isinstance(error.__context__, OSError):
            pytest.skip("the hub is out of reach")
        raise
    assert "fruit" in sentence.lower() and sentence.count(".") <= 1 and "\n" not in sentence


LEARN = "rule learn photos --model orchard --scene fruit --description hangs"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{LEARN} -o x.pt", ".safetensors"),
        (f"{LEARN} -o wide.safetensors", "not this run's"),
        (f"{LEARN} --vectors 0 -o x.safetensors", "Vectors must be"),
        (f"{LEARN} --rate nan -o x.safetensors", "Rate must be"),
        (f"{LEARN} --timesteps 0.9 0.2 -o x.safetensors", "two rising numbers"),
        (f"{LEARN} --vectors 70 -o x.safetensors", "cut off"),
        (f"{LEARN} --held-out 1 -o x.safetensors", "leaves none"),
        (f"{LEARN} --templates list.txt -o x.safetensors", "list.txt, line 2"),
        (f"{LEARN} --description ' ' -o x.safetensors", "description is empty"),
        (f"{LEARN} --model clevr -o x.safetensors", "not a Stable Diffusion model"),
        (f"{LEARN} --model wide.safetensors -o x.safetensors", "--rule"),
        (f"{LEARN} --model old.ckpt -o x.safetensors", "pickles"),
        (f"{LEARN.replace('photos', 'absent')} -o x.safetensors", "not a folder"),
        (f"{LEARN.replace('learn', 'ablate')} --sweeps size -o x", "no sweep 'size'"),
        (f"{LEARN.replace('learn', 'ablate')} -o photos/x", "among the photos"),
        ("rule info old.ckpt", "pickle"),
        ("rule info list.txt", "not safetensors"),
        ("rule describe ' '", "topic"),
        ("rule describe fruit --model ./photos", "chat model"),
        ("rule compare wide.safetensors --model orchard -o x.png", "--description"),
        ("generate 'a pear' --model orchard --rule wide.safetensors -o x.png", "Stable Diffusion 1.x"),
        ("generate 'a pear <hang>' --model orchard -o x.png", "No rule is called <hang>"),
        ("generate 'a pear <lora:x:0.7>' --model orchard -o x.png", "LoRA"),
        ("generate 'a cube' --rule wide.safetensors -o x.png", "--rule is not for clevr"),
        ("generate 'a pear' --model orchard --gif -o x.png", "--gif"),
        ("generate 'a pear' --model orchard --steps 0 -o x.png", "1 to 999"),
        ("describe photos/a.png --model orchard", "Stable Diffusion"),
        ("data orchard -n 2 --kinds fig -o x", "no 'fig'"),
        ("eval rules -n 0", "1 to 10,000"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(run, line, message):
    Path("photos").mkdir()
    Image.new("RGB", (64, 64)).save("photos/a.png")
    Path("list.txt").write_text("{scene} {rule}\na photo of {scene}\n")
    Path("old.ckpt").write_text("not read")
    Rule("wide", (torch.ones(2, 768),)).save("wide.safetensors")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    status, out, errors = run(*shlex.split(line))
    assert (status, out, errors.count("wellposed: ")) == (2, "", 1) and message in errors
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
