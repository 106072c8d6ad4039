"""Rule files, in this package and in stock diffusers."""

import json

import numpy as np
import pytest
import tiny
import torch
from diffusers import DiffusionPipeline
from safetensors.torch import load_file, save_file

import wellposed
from wellposed import InputError, Rule


def stock_picture(pipe, prompt, seed=5):
    pipe.set_progress_bar_config(disable=True)
    return pipe(prompt, num_inference_steps=3, generator=torch.Generator().manual_seed(seed)).images[0]


def distance(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).max()


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_learned_file_gives_the_same_picture_in_stock_diffusers(family, families, photos, tmp_path):
    model = wellposed.load(families[family], precision="float32")
    path = tmp_path / "fruit_rule.safetensors"
    wellposed.learn_rule(photos, path, model=model, **tiny.LESSON)
    tensors = load_file(path)
    shapes = {"sd1": {"emb_params": (6, 16)}, "sd2": {"emb_params": (6, 24)}}
    assert {k: t.shape for k, t in tensors.items()} == shapes.get(
        family, {"clip_l": (6, 16), "clip_g": (6, 8)}
    )
    assert all(tensor.dtype == torch.float32 for tensor in tensors.values())

    pipe = DiffusionPipeline.from_pretrained(families[family]).to(model.device)
    assert distance(stock_picture(pipe, "figs"), model.generate("figs", seed=5, steps=3)[0].image) <= 1
    if family == "sdxl":  # as docs/rules.md has it
        pipe.load_textual_inversion(tensors["clip_l"], "<fruit_rule>", pipe.tokenizer, pipe.text_encoder)
        pipe.load_textual_inversion(tensors["clip_g"], "<fruit_rule>", pipe.tokenizer_2, pipe.text_encoder_2)
        pipe.text_encoder_2.text_model.eos_token_id = pipe.tokenizer_2.eos_token_id
    else:
        pipe.load_textual_inversion(str(path), token="<fruit_rule>")
    (drawn,) = model.generate("figs", seed=5, steps=3, rules=path)
    assert drawn.prompt == "figs with the rule of <fruit_rule>."
    assert distance(stock_picture(pipe, drawn.prompt), drawn.image) <= 1
    assert distance(stock_picture(pipe, "figs with the rule of ."), drawn.image) > 1


@pytest.mark.parametrize("family", ["sd1", "sdxl"])
def test_rules_attach_detach_and_attach_again(family):
    pipe = tiny.pipeline(family)
    model = wellposed.DiffusionModel(tiny.pipeline(family))
    names = ["My Rule", "my_rule2"]
    rules = [Rule(name, tiny.vectors(model.text.widths, 3, i), {"steps": 1}) for i, name in enumerate(names)]
    other = wellposed.attach(pipe, Rule("other", tiny.vectors(model.text.widths, 2, 9)))
    before = stock_picture(pipe, other.prompt("figs"))
    size = len(pipe.tokenizer)
    expected = model.generate("<MY_RULE2> figs.", seed=5, steps=3, rules=rules)[0].image
    for _ in range(2):
        wellposed.attach(pipe, *rules)
        attached = wellposed.attach(pipe, *rules)
        assert attached.prompt("<MY_RULE2> figs.") == "<my_rule2> figs with the rule of <my_rule>."
        assert distance(stock_picture(pipe, attached.prompt("<MY_RULE2> figs.")), expected) <= 1
        with pytest.raises(InputError, match="cut off"):
            attached.prompt("x" * 70)
        attached.detach()
        assert len(pipe.tokenizer) == size
        assert distance(stock_picture(pipe, other.prompt("figs")), before) == 0


@pytest.mark.parametrize(
    "tensors",
    [
        {"<token>": torch.ones(2, 48)},
        {"emb_params": torch.ones(48, dtype=torch.bfloat16)},
        {"aaa": torch.ones(3), "emb_params": torch.ones(2, 48).half()},
    ],
)
def test_other_tools_embeddings_load(tensors, orchard, tmp_path):
    save_file(tensors, tmp_path / "style.safetensors")
    (drawn,) = orchard.generate("a pear", steps=1, rules=tmp_path / "style.safetensors")
    assert drawn.prompt == "a pear, <style>."


@pytest.mark.parametrize(
    ("tensors", "header", "message"),
    [
        ({"emb_params": torch.ones(2, 768)}, None, "is for Stable Diffusion 1.x"),
        ({"clip_l": torch.ones(2, 768), "clip_g": torch.ones(2, 1280)}, None, "is for SDXL"),
        ({"clip_l": torch.ones(2, 768), "clip_g": torch.ones(3, 1280)}, None, "no rule"),
        ({"a": torch.ones(2), "b": torch.ones(2)}, None, "checkpoint"),
        ({"emb_params": torch.full((2, 48), torch.nan)}, None, "not finite"),
        ({"emb_params": torch.ones(76, 48)}, None, "1 to 75 vectors"),
        ({"emb_params": torch.ones(2, 48)}, {"wellposed": json.dumps({"format_version": 99})}, "Upgrade"),
        ({"emb_params": torch.ones(2, 48)}, {"wellposed": "{"}, "damaged header"),
    ],
)
def test_a_wrong_file_is_named(tensors, header, message, orchard, tmp_path):
    save_file(tensors, tmp_path / "x.safetensors", header)
    with pytest.raises(InputError, match=message):
        orchard.generate("a pear", rules=tmp_path / "x.safetensors")


@pytest.mark.parametrize(
    ("text", "prompt"),
    [
        ("mystyle plum", "<mystyle> plum"),
        ("a plum, MyStyle, on the tree", "a plum, <mystyle>, on the tree"),
        ("embedding:mystyle plum", "<mystyle> plum"),
        ("<cat-toy> plum", "<mystyle> plum"),
        ("cat-toy plum", "<mystyle> plum"),
        ("mystyles of mystyle-2 plum", "mystyles of mystyle-2 plum, <mystyle>."),
        ("1 < 2 plums > 0 >_<", "1 < 2 plums > 0 >_<, <mystyle>."),
    ],
)
def test_another_tools_embedding_goes_where_its_trigger_stands(text, prompt, orchard, tmp_path):
    save_file({"<cat-toy>": torch.ones(2, 48)}, tmp_path / "mystyle.safetensors")
    assert orchard.generate(text, steps=1, rules=tmp_path / "mystyle.safetensors")[0].prompt == prompt


def test_a_learned_rule_does_not_take_over_the_word_that_it_is_named_after(orchard):
    rule = Rule("fruit", tiny.vectors([48]), {"steps": 1})
    drawn = orchard.generate(["fruit", "fruit with the rule of fruit."], steps=1, rules=rule)
    assert [each.prompt for each in drawn] == ["fruit with the rule of <fruit>."] * 2


def test_a_name_that_no_rule_has_is_refused_everywhere(photos, tmp_path):
    pipe = tiny.pipeline("sd1")
    model = wellposed.DiffusionModel(pipe)
    rule = Rule("hang", tiny.vectors([16]))
    attached = wellposed.attach(pipe, rule)
    lesson = tiny.LESSON | {"scene": "<hnag>"}
    for call in (
        lambda: model.stream("figs <hnag>", rules=rule),
        lambda: model.stream("figs", negative="<hnag>"),
        lambda: model.edit(np.zeros((16, 16, 3), np.uint8), "<hnag>", steering=0),
        lambda: attached.prompt("<hang> figs <hnag>"),
        lambda: wellposed.steer(pipe, "a <hnag> left of a fig"),
        lambda: wellposed.learn_rule(photos, tmp_path / "rule.safetensors", model=model, **lesson),
    ):
        with pytest.raises(InputError, match="No rule is called <hnag>"):
            call()
    assert model.generate("figs <hang>", steps=1)[0].ok  # the pipeline itself holds this one
