"""Starts a training from another small pipeline's weights."""

from pathlib import Path

import torch
from diffusers import StableDiffusionPipeline
from transformers import CLIPTokenizer

from wellposed.diffusion.presets import FILE
from wellposed.diffusion.small.parts import QUIET
from wellposed.errors import InputError
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.locating import is_pipeline, locate

WEIGHTS = {
    "vae": "diffusion_pytorch_model.safetensors",
    "unet": "diffusion_pytorch_model.safetensors",
    "text_encoder": "model.safetensors",
}


def find_start(start: PathLike) -> Path:
    folder, on_hub = locate(start)
    if on_hub or not (is_pipeline(folder) and (folder / FILE).is_file()):
        raise InputError(f"--start takes a pipeline that was trained here, such as orchard, and not {start}.")
    return folder


@torch.no_grad()
def take_weights(pipeline: StableDiffusionPipeline, start: Path) -> None:
    """Copy the weights, as far as they fit, and the vector of every token that both know."""
    for part, file in WEIGHTS.items():
        saved = storage.read_tensors(start / part / file)
        for name, weight in getattr(pipeline, part).named_parameters():
            if name not in saved:
                continue
            common = [slice(min(sides)) for sides in zip(weight.shape, saved[name].shape, strict=True)]
            if name.endswith("token_embedding.weight"):
                before = CLIPTokenizer.from_pretrained(start / "tokenizer").get_vocab()
                now = pipeline.tokenizer.get_vocab()
                shared = list(before.keys() & now.keys())
                vectors = saved[name][[before[token] for token in shared], common[1]]
                weight[[now[token] for token in shared], common[1]] = vectors.to(weight)
            else:
                weight[*common] = saved[name][*common].to(weight)
    pipeline.vae.quant_conv.bias[pipeline.vae.config.latent_channels :] += QUIET
