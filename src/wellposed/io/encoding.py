"""The formats that pictures are written in, and what each can hold."""

import io
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.PngImagePlugin import PngInfo
lazy import pillow_heif

from wellposed.errors import InputError, first_line
from wellposed.io.colors import PROFILE, alpha_of, in_srgb
from wellposed.io.files import PathLike
from wellposed.io.notes import exif_text, png_text

PNG_FIXED_POINT = 100_000  # PNG stores gamma and chromaticity as whole numbers, multiplied by this


@dataclass(frozen=True)
class Format:
    name: str  # Pillow's
    suffixes: str
    modes: str
    options: dict[str, Any] = field(default_factory=dict)  # lossless, or as near as the format goes
    has_metadata: bool = True  # a colour profile and text

    @property
    def has_alpha(self) -> bool:
        return "RGBA" in self.modes.split()


PNG = Format("PNG", ".png", "RGB RGBA L LA I;16 I;16B", {"compress_level": 2})
FORMATS = (
    PNG,
    Format("JPEG", ".jpg .jpeg .jpe .jfif", "RGB L CMYK", {"quality": 95, "subsampling": 0}),
    Format("TIFF", ".tif .tiff", "RGB RGBA L LA CMYK I;16 I;16B I F", {"compression": "tiff_adobe_deflate"}),
    Format("WEBP", ".webp", "RGB RGBA", {"lossless": True, "exact": True}),
    Format("AVIF", ".avif", "RGB RGBA", {"quality": 100, "subsampling": "4:4:4"}),
    Format("HEIF", ".heic .heif", "RGB RGBA", {"quality": 95, "chroma": 444}),
    Format("BMP", ".bmp", "RGB L", has_metadata=False),
    Format("GIF", ".gif", "RGB L", has_metadata=False),
    Format("PPM", ".ppm", "RGB", has_metadata=False),
)
BY_SUFFIX = {suffix: kind for kind in FORMATS for suffix in kind.suffixes.split()}


def format_for(path: PathLike, image: Image.Image | None = None) -> Format:
    """The format that the name says. It is refused if it would lose the picture's transparency."""
    kind = BY_SUFFIX.get(Path(path).suffix.lower())
    if kind is None:
        suffixes = ", ".join(kind.suffixes.split()[0] for kind in FORMATS)
        raise InputError(f"{path} does not name a format that can be written. End it in one of: {suffixes}.")
    if image is not None and not kind.has_alpha and alpha_of(image) is not None:
        raise InputError(f"{path} would lose the picture's transparency. End it in .png, .webp or .tif.")
    if kind.name == "HEIF":
        pillow_heif.register_heif_opener()
    return kind


def encode(image: Image.Image, kind: Format, notes: dict[str, str]) -> bytes:
    image = _storable(image, kind)
    options = dict(kind.options)
    if kind.has_metadata:
        options[PROFILE] = image.info.get(PROFILE)
    if kind is PNG:
        options["pnginfo"] = _with_color_chunks(png_text(notes), image)
    elif kind.has_metadata and notes:
        # Pillow cannot nest the comment's directory in a compressed TIFF.
        options["exif"] = exif_text(notes, has_comment=kind.name != "TIFF")
    file = io.BytesIO()
    try:
        image.save(file, kind.name, **options)
    except ValueError as error:  # such as a side or a text that is too long for the format
        raise InputError(f"The picture cannot be written as {kind.name}: {first_line(error)}") from None
    return file.getvalue()


def _storable(image: Image.Image, kind: Format) -> Image.Image:
    """The picture itself, or else one that looks the same in a mode that the format has."""
    keeps_profile = kind.has_metadata or not image.info.get(PROFILE)
    if image.mode in kind.modes.split() and keeps_profile and "transparency" not in image.info:
        return image
    converted = in_srgb(image).copy()
    converted.info = {}
    alpha = alpha_of(image)
    if alpha is not None:
        converted.putalpha(alpha)
    return converted


def _with_color_chunks(chunks: PngInfo, image: Image.Image) -> PngInfo:
    """Viewers obey these as they do a profile. Pillow reads them, but does not write them."""
    if "gamma" in image.info:
        chunks.add(b"gAMA", struct.pack(">I", round(image.info["gamma"] * PNG_FIXED_POINT)))
    if "chromaticity" in image.info:
        numbers = [round(value * PNG_FIXED_POINT) for value in image.info["chromaticity"]]
        chunks.add(b"cHRM", struct.pack(f">{len(numbers)}I", *numbers))
    if "srgb" in image.info:
        chunks.add(b"sRGB", bytes([image.info["srgb"]]))
    return chunks
