from contextlib import nullcontext
from dataclasses import replace

import flat
import pytest
import torch

import wellposed
from wellposed.pixels.presets import PRESETS

MODES = {
    "plain": nullcontext,
    "inference": torch.inference_mode,
    "no_grad": torch.no_grad,
    "autocast": lambda: torch.autocast("cpu"),
}


def train_model(data, out):
    preset = replace(PRESETS["small"], steps=2, chain=2, sampling_steps=1, batch=2, review_size=1)
    wellposed.train(data, out, engine="pixels", preset=preset, device="cpu")
    return out / "weights.safetensors"


def train_judge(data, out):
    wellposed.train_judge(data, out, effort=0.0001, device="cpu")
    return out / "weights.safetensors"


@pytest.mark.parametrize("train", [train_model, train_judge])
def test_a_callers_modes_do_not_change_what_is_learned(tmp_path, train):
    data = flat.write(tmp_path / "data", 24)
    weights = {}
    for name, mode in MODES.items():
        with mode():
            before = (torch.is_grad_enabled(), torch.is_autocast_enabled("cpu"))
            weights[name] = train(data, tmp_path / name).read_bytes()
            assert (torch.is_grad_enabled(), torch.is_autocast_enabled("cpu")) == before
    assert [name for name in MODES if weights[name] != weights["plain"]] == []
