"""The one image reader, and PNG, GIF and grid writers."""

import io
import math
import struct
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo

from wellposed.errors import InputError, first_line
from wellposed.io.files import PathLike, atomic

SIDE = 128  # relation models and judges work on pictures at the area of a square with this side
MOST_PIXELS = 64_000_000
LONGEST_RATIO = 4
SUFFIXES = ".png .jpg .jpeg .jpe .jfif .webp .avif .heic .heif .tif .tiff .bmp .gif .ppm .pgm".split()
FORMATS = "PNG JPEG WEBP HEIF AVIF TIFF BMP GIF PPM".split()  # not EPS, which would start Ghostscript
LIMITS = f"The limits are {MOST_PIXELS // 10**6} megapixels, and one side {LONGEST_RATIO} times the other."
Picture = PathLike | Image.Image | np.ndarray


def is_picture(path: Path) -> bool:
    """By its name. Hidden files, such as the twins that macOS leaves, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def read_image(source: Picture) -> Image.Image:
    """A path, PIL image or (H, W, 3) uint8 array as an upright 8-bit RGB image, flattened onto white."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim != 3 or source.shape[2] not in (3, 4):
            raise InputError(f"A picture array must be (H, W, 3) uint8, not {source.shape} {source.dtype}.")
        source = Image.fromarray(source)
    if isinstance(source, Image.Image):
        require_size(source.size, "The picture")
        return _upright_rgb(source.copy(), "The picture")
    if Path(source).suffix.lower() in (".heic", ".heif"):
        import pillow_heif

        pillow_heif.register_heif_opener()
    try:
        with Image.open(
            source, formats=[name for name in FORMATS if name != "HEIF" or name in Image.OPEN]
        ) as image:
            return _upright_rgb(image, str(source))
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no picture {source}.") from None
    except Image.DecompressionBombError:
        raise InputError(f"{source} is too large. {LIMITS}") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError, struct.error) as error:
        raise InputError(f"{source} cannot be read as a picture: {first_line(error)}") from None


def require_size(size: tuple[int, int], name: str) -> None:
    if not 0 < size[0] * size[1] <= MOST_PIXELS or max(size) > LONGEST_RATIO * min(size):
        raise InputError(f"{name} is {size[0]} x {size[1]}. {LIMITS}")


def _upright_rgb(image: Image.Image, name: str) -> Image.Image:
    """It may change `image`, or return it."""
    require_size(image.size, name)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":  # 16-bit gray, or floating point from 0 to 1, which `convert` would spoil
        values, white = np.asarray(image), 1 if image.mode == "F" else 65535
        values = np.where(values == image.info.get("transparency"), white, values) * np.float32(255 / white)
        image = Image.fromarray(np.nan_to_num(values).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def working_size(width: int, height: int, side: int = SIDE) -> tuple[int, int]:
    """The size with these proportions that has the area of side x side."""
    scale = side / math.sqrt(width * height)
    return round(width * scale), round(height * scale)


def resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if image.size == size else image.resize(size, Image.Resampling.BICUBIC)


def require_png(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".png":
        raise InputError(f"Pictures are written as PNG, so {path} must end in .png.")


def png_bytes(image: Image.Image, text: dict[str, str] | None = None) -> bytes:
    info, file = PngInfo(), io.BytesIO()
    for key, value in (text or {}).items():
        info.add_text(key, value.encode(errors="replace").decode())  # a shell may pass undecodable bytes
    image.save(file, "PNG", pnginfo=info, compress_level=2)
    return file.getvalue()


def write_png(path: PathLike, image: Image.Image, text: dict[str, str] | None = None) -> None:
    require_png(path)
    with atomic(path) as partial:
        partial.write_bytes(png_bytes(image, text))


def write_gif(path: PathLike, frames: Sequence[Image.Image]) -> None:
    durations = [60] * (len(frames) - 1) + [1500]
    with atomic(path) as partial:
        frames[0].save(partial, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


def grid(rows: Sequence[tuple[str, Sequence[Image.Image]]]) -> Image.Image:
    """Rows of equal-sized pictures, each under its caption."""
    width, height = rows[0][1][0].size
    gap, line = 4, 17
    total = max(len(pictures) for _, pictures in rows) * (width + gap) + gap
    captions = [textwrap.wrap(caption, math.ceil(total / 7)) for caption, _ in rows]
    sheet = Image.new("RGB", (total, sum(len(c) * line + height + 3 * gap for c in captions)), "white")
    pen, font, top = ImageDraw.Draw(sheet), ImageFont.load_default(13), gap
    for caption, (_, pictures) in zip(captions, rows):
        for text in caption:
            pen.text((gap, top), text, "black", font)
            top += line
        for column, picture in enumerate(pictures):
            sheet.paste(picture, (gap + column * (width + gap), top + gap))
        top += height + 3 * gap
    return sheet
