"""The photos that a rule is learned from, and their latents."""

import copy
import logging
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image, ImageOps
from torch import Tensor

from wellposed.diffusion.checkpoints import Pipeline
from wellposed.errors import InputError
from wellposed.io.images import Picture, is_picture, read_image
from wellposed.nn.layers import from_image

MOST_PHOTOS = 1000
RUN_SUFFIX = ".run"
log = logging.getLogger("wellposed")


@dataclass(frozen=True)
class Photo:
    image: Image.Image  # at the size it is learned at
    original: tuple[int, int]  # width and height


def find_photos(folder: Path) -> list[Path]:
    """The pictures in a folder and under it. Other files are listed and skipped."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Put the photos in one.")
    photos, strays = list[Path](), list[str]()
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            n for n in folders if not n.startswith((".", "__MACOSX", "@eaDir")) and not n.endswith(RUN_SUFFIX)
        ]
        for path in (Path(parent, name) for name in names):
            if is_picture(path):
                photos.append(path)
            else:
                strays.append(path.relative_to(folder).as_posix())
        if len(photos) > MOST_PHOTOS:
            raise InputError(f"{folder} holds more than {MOST_PHOTOS:,} photos. A dozen is usual.")
    if not photos:
        raise InputError(f"{folder} holds no photos.")
    if strays:
        more = f" and {len(strays) - 20} more" * (len(strays) > 20)
        log.warning("Skipped in %s, as not photos: %s%s", folder, ", ".join(sorted(strays)[:20]), more)
    return sorted(photos)


def read_photos(sources: Sequence[Picture], side: int, multiple: int) -> list[Photo]:
    """Each at about side x side pixels, keeping its proportions up to 2:1 so that nothing is cropped away."""
    if not 0 < len(sources) <= MOST_PHOTOS:
        raise InputError(f"A rule is learned from 1 to {MOST_PHOTOS:,} photos, not {len(sources):,}.")
    photos = []
    for image in map(read_image, sources):
        size = fitting_size(min(max(image.width / image.height, 0.5), 2), side, multiple)
        photos.append(Photo(ImageOps.fit(image, size, Image.Resampling.LANCZOS), image.size))
    return photos


def fitting_size(ratio: float, side: int, multiple: int) -> tuple[int, int]:
    """The width and height, in about that ratio, that have the area of side x side."""
    width, height = (max(1, round(side * ratio**power / multiple)) * multiple for power in (0.5, -0.5))
    return width, height


def fingerprint(photos: Sequence[Photo]) -> int:
    return zlib.crc32(repr([zlib.crc32(photo.image.tobytes()) for photo in photos]).encode())


@torch.no_grad()
def encode(pipeline: Pipeline, photos: Sequence[Photo], mirror: bool) -> dict[str, Tensor]:
    """For each photo's number, (views, 2, C, H, W): the mean and spread of its scaled latents."""
    vae, config, device = pipeline.vae, pipeline.vae.config, pipeline._execution_device
    if vae.dtype != torch.float32:  # SDXL's overflows in float16
        vae = copy.deepcopy(vae).float()
    centre, spread = torch.tensor(0.0), torch.tensor(1.0)
    if config.get("latents_mean") is not None and config.get("latents_std") is not None:
        centre, spread = (torch.tensor(config[key])[:, None, None] for key in ("latents_mean", "latents_std"))
    latents = {}
    for number, photo in enumerate(photos):
        pixels = from_image(photo.image)[None].to(device) * 2 - 1
        views = [vae.encode(view).latent_dist for view in (pixels, pixels.flip(3))[: 1 + mirror]]
        moments = torch.stack([torch.cat([view.mean.cpu() - centre, view.std.cpu()]) for view in views])
        if not moments.isfinite().all():
            raise InputError("The model's VAE gives numbers that are not finite. Its weights may be damaged.")
        latents[str(number)] = moments * config.scaling_factor / spread
    return latents
