import shutil

import numpy as np
import pytest
import tiny
import torch
from diffusers import StableDiffusionPipeline
from safetensors.torch import save_file
from transformers import GPT2Config, GPT2LMHeadModel

import wellposed
from wellposed import InputError, Rule
from wellposed.diffusion import checkpoints
from wellposed.diffusion.presets import Preset, read_preset, write_preset


def distance(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).max()


@pytest.mark.parametrize(("marker", "prediction"), [(None, "epsilon"), ("v_pred", "v_prediction")])
def test_a_single_file_checkpoint_is_the_same_model(marker, prediction, families, photos, tmp_path):
    pipe = tiny.pipeline("sd1")
    path = tmp_path / "model.safetensors"
    save_file(tiny.single_file(pipe) | ({marker: torch.zeros(0)} if marker else {}), path)
    single = wellposed.load(path, config=families["sd1"], precision="float32")
    folder = wellposed.load(families["sd1"], precision="float32", prediction=prediction)
    assert distance(*(model.generate("figs", steps=3)[0].image for model in (single, folder))) <= 1
    rule = wellposed.learn_rule(photos, tmp_path / "rule.safetensors", model=single, **tiny.LESSON)
    assert (rule.settings["model"], rule.settings["prediction"]) == ("model.safetensors", prediction)
    with pytest.raises(InputError, match="checkpoint"):
        Rule.load(path)


def test_a_pickled_model_is_never_loaded(tmp_path):
    tiny.pipeline("sd1").save_pretrained(tmp_path, safe_serialization=False)
    with pytest.raises(InputError, match="safetensors"):
        wellposed.load(tmp_path)


@pytest.mark.parametrize("part", ["unet", "vae", "text_encoder", "text_encoder_2", "safety_checker"])
def test_a_folder_that_lacks_a_weight_is_refused(part, families, tmp_path):
    if part == "safety_checker":
        tiny.guarded().save_pretrained(tmp_path)
    else:
        shutil.copytree(families["sdxl"], tmp_path, dirs_exist_ok=True)
    tiny.drop_weight(next(tmp_path.glob(f"{part}/*.safetensors")), "norm")
    with pytest.raises(InputError, match=f"{part}: it lacks 1 of its weights"):
        wellposed.load(tmp_path)


def test_weights_under_the_names_that_real_checkpoints_have_are_all_found(tmp_path):
    pipe = tiny.guarded()
    pipe.save_pretrained(tmp_path)
    for part, old, new in (
        ("text_encoder", "", "text_model."),
        ("safety_checker", "vision_model.", "vision_model." * 2),
    ):
        tensors = getattr(pipe, part).state_dict()
        renamed = {
            new + key.removeprefix(old) if key.startswith(old) else key: tensors[key] for key in tensors
        }
        renamed[f"{new}embeddings.position_ids"] = torch.arange(77)[None]
        save_file(renamed, tmp_path / part / "model.safetensors", {"format": "pt"})
    loaded = wellposed.load(tmp_path, precision="float32", device="cpu")
    assert loaded.fingerprint == wellposed.DiffusionModel(pipe).fingerprint


@pytest.mark.parametrize(
    "part",
    ["model.diffusion_model.middle_block.1.norm", "first_stage_model.decoder.norm_out", "final_layer_norm"],
)
def test_a_single_file_that_lacks_a_weight_is_refused(part, families, tmp_path):
    path = tmp_path / "model.safetensors"
    save_file(tiny.single_file(tiny.pipeline("sd1")), path)
    tiny.drop_weight(path, part)
    with pytest.raises(InputError, match=r"lacks (1|some) of the weights of its"):
        wellposed.load(path, config=families["sd1"])


def test_a_chat_model_that_lacks_a_weight_is_refused(tmp_path):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = "{{ messages[-1].content }}"
    tokenizer.save_pretrained(tmp_path)
    GPT2LMHeadModel(GPT2Config(vocab_size=514, n_embd=8, n_layer=1, n_head=1)).save_pretrained(tmp_path)
    tiny.drop_weight(tmp_path / "model.safetensors", "ln_f")
    with pytest.raises(InputError, match="lacks 1 of its weights"):
        wellposed.describe_rule("fruit", model=tmp_path)


@pytest.mark.parametrize(
    ("marker", "prediction", "config"),
    [({}, "epsilon", "2-1-base"), ({}, "v_prediction", "2-1"), ({"v_pred": torch.zeros(0)}, None, "2-1")],
)
def test_an_sd2_file_takes_its_config_from_the_mirror(marker, prediction, config, tmp_path, monkeypatch):
    path = tmp_path / "sd2.safetensors"
    save_file(
        {"model.diffusion_model.x": torch.ones(1), "cond_stage_model.model.x": torch.ones(1), **marker}, path
    )
    asked = []

    def from_single_file(path, config, dtype):
        asked.append(config)
        return tiny.pipeline("sd2")

    monkeypatch.setattr(StableDiffusionPipeline, "from_single_file", from_single_file)
    wellposed.load(path, prediction=prediction)
    assert asked == [f"sd2-community/stable-diffusion-{config}"]


@pytest.mark.parametrize(
    ("offered", "dtype", "fetched"),
    [
        ([None, "fp16"], torch.float16, "fp16"),
        ([None, "fp16"], torch.bfloat16, "fp16"),
        ([None, "fp16"], torch.float32, None),
        ([None], torch.float16, None),
        (["fp16"], torch.float32, "fp16"),
    ],
)
def test_the_hub_is_asked_for_files_of_the_precision_in_use(
    offered, dtype, fetched, families, tmp_path, monkeypatch
):
    def download(name, variant, use_safetensors):
        if variant not in offered:
            raise ValueError("no such files")
        tiny.pipeline("sd1").save_pretrained(tmp_path, variant=variant)
        return tmp_path

    monkeypatch.setattr(StableDiffusionPipeline, "download", download)
    assert checkpoints.open_folder(families["sd1"], "some/model", dtype).unet.dtype == dtype
    assert [".fp16" in path.name for path in tmp_path.glob("unet/*.safetensors")] == [fetched == "fp16"]


def test_a_preset_reads_back_and_a_damaged_one_is_named(tmp_path):
    preset = Preset(guidance=3, world="orchard", travel=1)
    write_preset(tmp_path, preset)
    assert read_preset(tmp_path) == preset
    for damage in ({"sampling_steps": 1.5}, {"travel": None}, {"rule_rate": float("nan")}, {"world": 3}):
        write_preset(tmp_path, Preset(**damage))
        with pytest.raises(InputError, match=f"{next(iter(damage))} cannot be"):
            read_preset(tmp_path)
