"""Between a picture's own mode, profile and transparency, and the opaque 8-bit sRGB that models work in."""

import io
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageChops
lazy from PIL import ImageCms

PROFILE = "icc_profile"
COLOR_KEYS = (PROFILE, "gamma", "chromaticity", "srgb")  # of Image.info. The last three are PNG's own.
PROFILE_SPACES = {"L": "GRAY", "RGB": "RGB ", "CMYK": "CMYK"}
FAINT = 16  # an edit of up to this many levels does not show well enough to make a clear pixel opaque


def alpha_of(image: Image.Image) -> Image.Image | None:
    """None if every pixel is opaque."""
    if not image.has_transparency_data:
        return None
    if _is_deep(image):
        alpha = Image.fromarray(np.asarray(image) != image.info["transparency"]).convert("L")
    else:
        alpha = image.convert("RGBA").getchannel("A")
    return None if alpha.getextrema() == (255, 255) else alpha


def in_srgb(image: Image.Image) -> Image.Image:
    """Its colours as 8-bit sRGB, without its transparency. It may be `image` itself."""
    colors = _colors_of(image)
    to_srgb = _to_srgb(image.info.get(PROFILE), colors.mode)
    if to_srgb is not None:
        return to_srgb.apply(colors)
    return colors if colors.mode == "RGB" else colors.convert("RGB")


def flattened(image: Image.Image) -> Image.Image:
    """As it looks on a white page, in 8-bit sRGB. It may be `image` itself."""
    colors = in_srgb(image)
    alpha = alpha_of(image)
    if alpha is None:
        return colors
    layer = Image.merge("RGBA", (*colors.split(), alpha))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), layer).convert("RGB")


def is_plain(image: Image.Image) -> bool:
    """Whether flattening leaves it as it is, and loses nothing. A file's header is enough to tell."""
    return (
        image.mode == "RGB" and not image.has_transparency_data and image.info.keys().isdisjoint(COLOR_KEYS)
    )


def with_edit(original: Image.Image, before: Image.Image, after: Image.Image) -> Image.Image:
    """`original`, with the pixels in which `after` differs from `before`, which is its flattened form."""
    box = ImageChops.difference(before, after).getbbox() or (0, 0, 1, 1)  # only this part is worked on
    edited = np.asarray(after.crop(box))
    changed = (edited != np.asarray(before.crop(box))).any(axis=2)
    wanted = edited[changed]  # (N, 3)
    alpha = alpha_of(original)
    if alpha is not None:
        opacity = np.array(alpha.crop(box))
        wanted, opacity[changed] = _unflattened(wanted, opacity[changed])
        alpha.paste(Image.fromarray(opacity), box)

    needs_color = bool(np.ptp(wanted, axis=1).any())
    result = _base_for(original, needs_color, needs_alpha=alpha is not None)
    if len(wanted):
        patch = result.crop(box)
        pixels = np.array(patch)
        pixels[changed] = _in_space_of(result, wanted)
        patch.frombytes(pixels.tobytes())
        result.paste(patch, box)
    if alpha is not None:
        result.putalpha(alpha)
    return result


def _is_deep(image: Image.Image) -> bool:
    """16-bit gray, or floating point from 0 to 1. `convert` would cut off their values, not scale them."""
    return image.mode[0] in "IF"


def _white_of(image: Image.Image) -> int:
    return 1 if image.mode == "F" else 65535


def _colors_of(image: Image.Image) -> Image.Image:
    """In mode L, RGB or CMYK, and still in its own colour space."""
    if _is_deep(image):
        levels = np.asarray(image) * np.float32(255 / _white_of(image))
        return Image.fromarray(np.nan_to_num(levels).round().clip(0, 255).astype(np.uint8))
    if image.mode in PROFILE_SPACES:
        return image
    if image.mode in ("1", "LA"):
        return image.convert("L")
    # Pillow warns when a palette with transparency goes straight to RGB.
    return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the values are to be taken as they are."""
    if not profile:
        return None
    try:
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if own.profile.xcolor_space != PROFILE_SPACES[mode]:
            return None
        to_srgb = ImageCms.buildTransform(own, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, ImageCms.PyCMSError:  # viewers, too, ignore a damaged profile
        return None
    # Most profiles are one of the many editions of sRGB. Applying those would only add rounding errors.
    levels = np.arange(0, 256, 15, dtype=np.uint8)
    probe = Image.fromarray(np.stack(np.meshgrid(levels, levels, levels), -1).reshape(1, -1, 3))
    if mode == "RGB" and np.abs(np.asarray(to_srgb.apply(probe), int) - np.asarray(probe)).max() <= 1:
        return None
    return to_srgb


def _unflattened(wanted: np.ndarray, opacity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours (N, 3) and opacities (N,) that look like `wanted` on white.

    A pixel keeps its opacity, unless that would hide what was painted there. Then it becomes opaque.
    """
    depth = 255 - wanted.astype(np.float32)  # how far below white
    is_hidden = depth.max(axis=1, initial=0) > opacity.astype(np.float32) + FAINT
    opacity = np.where(is_hidden, np.uint8(255), opacity)
    colors = 255 - depth * 255 / np.maximum(opacity, 1)[:, None]
    return colors.round().clip(0, 255).astype(np.uint8), opacity


def _base_for(original: Image.Image, needs_color: bool, needs_alpha: bool) -> Image.Image:
    """A copy of the original's colours, in the mode nearest to its own that can hold the edit."""
    info: dict[Any, Any] = {key: original.info[key] for key in COLOR_KEYS if key in original.info}
    base = _colors_of(original)
    if base.mode == "L" and needs_color:
        base = in_srgb(original)
        info.pop(PROFILE, None)  # a gray profile cannot describe colours
    elif _is_deep(original) and not needs_alpha:
        base = original
    base = base.copy()
    base.info = info
    return base


def _in_space_of(base: Image.Image, wanted: np.ndarray) -> np.ndarray:
    """sRGB colours (N, 3) as pixel values of `base`."""
    mode = "L" if _is_deep(base) else base.mode
    strip = Image.fromarray(wanted[None])
    if _to_srgb(base.info.get(PROFILE), mode) is None:
        values = np.asarray(strip.convert(mode))[0]
    else:
        own = io.BytesIO(base.info[PROFILE])
        from_srgb = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), own, "RGB", mode)
        values = np.asarray(from_srgb.apply(strip))[0]
    return values * (_white_of(base) / 255) if _is_deep(base) else values
