"""All that the rest of the package does with picture files: reading, writing, and carrying an edit over."""

import math
import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from wellposed.errors import InputError
from wellposed.io.colors import flattened, is_plain, with_edit
from wellposed.io.decoding import FULL_SIZE, decode, opened
from wellposed.io.decoding import Picture as Picture
from wellposed.io.decoding import require_size as require_size
from wellposed.io.encoding import BY_SUFFIX, PNG, encode, format_for
from wellposed.io.files import PathLike, atomic
from wellposed.io.notes import notes_of

SIDE = 128  # relation models and judges work on pictures at the area of a square with this side
MASK_SUFFIX = ".mask.png"  # of the file that numbers the objects of a generated picture
SUFFIXES = (*BY_SUFFIX, ".pgm")  # PGM is only read, as it has no colours


def is_picture(path: PathLike) -> bool:
    """Whether it is a picture's name. Hidden files, such as the twins that macOS leaves, are not pictures."""
    name = Path(path)
    is_folder = str(path).endswith(("/", "\\")) or name.is_dir()
    return name.suffix.lower() in SUFFIXES and not name.name.startswith(".") and not is_folder


def read_image(source: Picture, at_least: int | None = None) -> Image.Image:
    """A path, PIL image, or uint8 array or tensor as an upright 8-bit sRGB image, flattened onto white.

    With `at_least`, a large JPEG or HEIC file may be decoded smaller, and faster, with neither side below
    that length. `full_size` then gives the size that it would have had.
    """
    original = decode(source, at_least)
    image = flattened(original)
    # The rest describes the file's colours, which these no longer are.
    image.info = {key: value for key, value in original.info.items() if key == FULL_SIZE}
    return image


def full_size(image: Image.Image) -> tuple[int, int]:
    """The true upright size of a picture that `read_image` gave."""
    return image.info.get(FULL_SIZE, image.size)


def read_notes(path: PathLike) -> dict[str, str]:
    """A file's text fields, without decoding its pixels. The EXIF comment is given as "parameters"."""
    with opened(path) as image:
        return notes_of(image)


def carry_over(source: Picture, before: Image.Image, after: Image.Image) -> Image.Image:
    """The edit `after`, with the profile and transparency of `source`, and its very pixels where untouched.

    `before` is `read_image(source)`. The result has the source's mode, such as RGBA, CMYK or 16-bit gray,
    except that a palette becomes RGB, as does gray that was given colour.
    """
    if isinstance(source, str | os.PathLike):
        with opened(source) as header:
            if is_plain(header):  # as most photographs are, which spares decoding them again
                return after
    original = decode(source)
    if not original.size == before.size == after.size:
        raise InputError("The picture changed its size while it was being edited.")
    return with_edit(original, before, after)


def working_size(width: int, height: int, side: int = SIDE) -> tuple[int, int]:
    """The size with these proportions that has the area of side x side."""
    scale = side / math.sqrt(width * height)
    return round(width * scale), round(height * scale)


def resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image if image.size == size else image.resize(size, Image.Resampling.BICUBIC)


def require_writable(path: PathLike, source: Picture | None = None) -> None:
    """Refuse, before any work, a name that `write_image` would refuse, for an edit of `source` if given."""
    format_for(path, None if source is None else decode(source))


def require_png(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".png":
        raise InputError(f"This picture is written as PNG, so {path} must end in .png.")


def write_image(path: PathLike, image: Image.Image, notes: dict[str, str] | None = None) -> None:
    """Write the format that the name says, with the picture's profile and transparency.

    `read_notes` gives the notes back, except from BMP, GIF and PPM, which hold no text.
    """
    content = encode(image, format_for(path, image), notes or {})
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_png(path: PathLike, image: Image.Image, text: dict[str, str] | None = None) -> None:
    require_png(path)
    write_image(path, image, text)


def png_bytes(image: Image.Image, text: dict[str, str] | None = None) -> bytes:
    return encode(image, PNG, text or {})


def write_gif(path: PathLike, frames: Sequence[Image.Image]) -> None:
    durations = [60] * (len(frames) - 1) + [1500]
    with atomic(path) as partial:
        frames[0].save(partial, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


def grid(rows: Sequence[tuple[str, Sequence[Image.Image]]]) -> Image.Image:
    """Rows of equal-sized pictures, each under its caption."""
    gap = 4
    line_height = 17
    letter_width = 7
    _, first_pictures = rows[0]
    width, height = first_pictures[0].size
    sheet_width = max(len(pictures) for _, pictures in rows) * (width + gap) + gap
    captions = [textwrap.wrap(caption, math.ceil(sheet_width / letter_width)) for caption, _ in rows]
    sheet_height = sum(len(lines) * line_height + height + 3 * gap for lines in captions)

    sheet = Image.new("RGB", (sheet_width, sheet_height), "white")
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(13)
    top = gap
    for lines, (_, pictures) in zip(captions, rows):
        for line in lines:
            pen.text((gap, top), line, "black", font)
            top += line_height
        for column, picture in enumerate(pictures):
            sheet.paste(picture, (gap + column * (width + gap), top + gap))
        top += height + 3 * gap
    return sheet
