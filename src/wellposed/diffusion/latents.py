"""From pictures to the latents that the UNet works on."""

import copy
from collections.abc import Iterable

import torch
from PIL import Image
from torch import Tensor

from wellposed.diffusion.pipelines import Pipeline, not_finite
from wellposed.nn.layers import from_image


def fitting_size(ratio: float, side: int, multiple: int) -> tuple[int, int]:
    """The width and height, in about that ratio, that have the area of side x side."""
    width = max(1, round(side * ratio**0.5 / multiple)) * multiple
    height = max(1, round(side * ratio**-0.5 / multiple)) * multiple
    return width, height


@torch.no_grad()
def encode(pipeline: Pipeline, images: Iterable[Image.Image], mirror: bool = False) -> list[Tensor]:
    """For each picture, (views, 2, C, H, W): the mean and spread of its scaled latents, on the CPU.

    With `mirror`, a second view is its mirror image.
    """
    vae = pipeline.vae
    if vae.dtype != torch.float32:  # SDXL's overflows in float16
        vae = copy.deepcopy(vae).float()
    config = vae.config
    centre = torch.tensor(0.0)
    spread = torch.tensor(1.0)
    if config.get("latents_mean") is not None and config.get("latents_std") is not None:
        centre = torch.tensor(config.latents_mean)[:, None, None]
        spread = torch.tensor(config.latents_std)[:, None, None]
    latents = []
    for image in images:
        pixels = from_image(image)[None].to(pipeline._execution_device) * 2 - 1
        views = [pixels, pixels.flip(3)] if mirror else [pixels]
        posteriors = [vae.encode(view).latent_dist for view in views]
        moments = torch.stack([torch.cat([each.mean.cpu() - centre, each.std.cpu()]) for each in posteriors])
        if not moments.isfinite().all():
            raise not_finite("VAE", vae.dtype)
        latents.append(moments * config.scaling_factor / spread)
    return latents
