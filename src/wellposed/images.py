"""The one image reader, and PNG, GIF and grid writers."""

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo

from wellposed.errors import InputError
from wellposed.files import PathLike, atomic

MOST_PIXELS = 64_000_000
LONGEST_RATIO = 4
SUFFIXES = ".png .jpg .jpeg .jpe .jfif .webp .avif .heic .heif .tif .tiff .bmp .gif .ppm".split()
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
        return _upright_rgb(source, "The picture")
    if Path(source).suffix.lower() in (".heic", ".heif"):
        import pillow_heif

        pillow_heif.register_heif_opener()
    try:
        with Image.open(source) as image:
            return _upright_rgb(image, str(source))
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no picture {source}.") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{source} cannot be read as a picture: {error}") from None


def _upright_rgb(image: Image.Image, name: str) -> Image.Image:
    width, height = image.size
    if not 0 < width * height <= MOST_PIXELS or max(image.size) > LONGEST_RATIO * min(image.size):
        raise InputError(
            f"{name} is {width} x {height}. The limits are {MOST_PIXELS // 10**6} megapixels, "
            f"and one side {LONGEST_RATIO} times the other."
        )
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit gray, which `convert` would clip
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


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
