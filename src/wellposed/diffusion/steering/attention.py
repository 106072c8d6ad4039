"""Reads a UNet's cross-attention through hooks, so that every layer keeps its own processor and kernel."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn

from wellposed.errors import InputError
from wellposed.io.images import grid


class _Enough(Exception):
    """Ends a pass after the last layer that is read."""


def attention(unet: Any, latents: Tensor, time: Tensor, context: Tensor, **conditions: Any) -> Tensor:
    """Each token's attention (B, tokens, H, W), averaged over the decoder's coarsest attending block."""
    unet = getattr(unet, "_orig_mod", unet)  # compiled code ignores new hooks
    if unet.encoder_hid_proj is not None:
        raise InputError("Steering cannot be used while an IP-Adapter is loaded.")
    attending = [(i, block) for i, block in enumerate(unet.up_blocks) if hasattr(block, "attentions")]
    if not attending:
        raise InputError("This model's decoder has no cross-attention to steer.")
    index, block = attending[0]
    seen: list[tuple[Any, Tensor]] = []

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        seen.append((layer, inputs[0]))

    def stop(*_: object) -> None:
        raise _Enough

    with ExitStack() as hooks, suppress(_Enough):
        for name, layer in block.named_modules():
            if name.endswith(".attn2"):
                hooks.enter_context(layer.register_forward_pre_hook(note))
        hooks.enter_context(block.attentions[-1].register_forward_hook(stop))
        unet(latents, time, context, **conditions)
    mean = torch.stack([_probabilities(layer, states, context) for layer, states in seen]).mean(0)
    shrink = 2 ** (len(unet.up_blocks) - 1 - index)
    return mean.mT.unflatten(2, [math.ceil(side / shrink) for side in latents.shape[2:]])


def _probabilities(layer: Any, states: Tensor, context: Tensor) -> Tensor:
    def heads(project: nn.Module, tokens: Tensor) -> Tensor:
        return project(tokens).float().unflatten(2, (layer.heads, -1)).transpose(1, 2)

    queries = heads(layer.to_q, states)
    keys = heads(layer.to_k, context)
    return (queries @ keys.mT * layer.scale).softmax(3).mean(1)


def attention_sheet(image: Image.Image, maps: Sequence[tuple[str, np.ndarray]]) -> Image.Image:
    """For each noun a row: its map, and the picture lit by it."""
    image = image if image.width >= 192 else ImageOps.scale(image, 192 / image.width)
    rows = []
    for name, values in maps:
        light = Image.fromarray((values / max(values.max(), 1e-30) * 255).astype(np.uint8))
        heat = ImageOps.colorize(light, "black", "yellow", "red").resize(image.size, Image.Resampling.NEAREST)
        dim = image.point(lambda value: value // 5)
        lit = Image.composite(image, dim, light.resize(image.size, Image.Resampling.BICUBIC))
        rows.append((f"{name} (peak {values.max():.2f})", [heat, lit]))
    return grid(rows)
