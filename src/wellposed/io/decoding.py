"""Opens a picture as its owner has it: upright, but with its own mode, profile and transparency."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
lazy import pillow_heif
lazy import torch

from wellposed.errors import InputError, first_line
from wellposed.io.files import PathLike

MOST_PIXELS = 64_000_000
LONGEST_RATIO = 4
LIMITS = f"The limits are {MOST_PIXELS // 10**6} megapixels, and one side {LONGEST_RATIO} times the other."
FORMATS = "PNG JPEG WEBP AVIF TIFF BMP GIF PPM".split()  # not EPS, which would start Ghostscript
HEIF_BRANDS = b"heic heix heim heis hevc hevx hevm hevs mif1 msf1".split()
QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height
FULL_SIZE = "full_size"  # the key in Image.info of a picture that was decoded small

type Picture = PathLike | Image.Image | np.ndarray | torch.Tensor


def decode(source: Picture, at_least: int | None = None) -> Image.Image:
    """An upright picture that the caller may change."""
    if isinstance(source, str | os.PathLike):
        with opened(source) as image:
            require_size(image.size, str(source))
            _upright(image, at_least)
            # Some other formats' classes still consult their decoder. A copy does not, but it takes time.
            return image if image.format in ("JPEG", "PNG") else image.copy()
    image = source if isinstance(source, Image.Image) else Image.fromarray(_as_array(source))
    require_size(image.size, "The picture")
    with _reading("The picture"):  # the caller may have opened a file without decoding it
        return _upright(image.copy(), None)


@contextmanager
def opened(path: PathLike) -> Iterator[Image.Image]:
    """The file with only its header read. Its content decides the format, whatever its name."""
    with _reading(str(path)), _open(Path(path)) as image:
        yield image


def require_size(size: tuple[int, int], name: str) -> None:
    width, height = size
    if not 0 < width * height <= MOST_PIXELS or max(size) > LONGEST_RATIO * min(size):
        raise InputError(f"{name} is {width} x {height}. {LIMITS}")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no picture {name}.") from None
    except Image.DecompressionBombError:
        raise InputError(f"{name} is too large. {LIMITS}") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError, struct.error) as error:
        raise InputError(f"{name} cannot be read as a picture: {first_line(error)}") from None


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        if not _is_heif(path):
            raise
    pillow_heif.register_heif_opener()  # only now, since it is an extra
    return Image.open(path, formats=["HEIF"])


def _is_heif(path: Path) -> bool:
    if not path.is_file():  # a pipe cannot be read a second time
        return False
    with path.open("rb") as file:
        header = file.read(12)
    return header[4:8] == b"ftyp" and header[8:] in HEIF_BRANDS


def _upright(image: Image.Image, at_least: int | None) -> Image.Image:
    image.info.pop(FULL_SIZE, None)
    width, height = image.size
    if at_least is not None and image.draft(None, (at_least, at_least)):
        is_turned = image.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS
        image.info[FULL_SIZE] = (height, width) if is_turned else (width, height)
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _as_array(source: object) -> np.ndarray:
    """Only bytes are taken, since floats may run from 0 or from -1, and up to 1 or to 255."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim != 3 or source.shape[2] not in (3, 4):
            raise InputError(f"A picture array must be (H, W, 3) uint8, not {source.shape} {source.dtype}.")
        return source
    if not isinstance(source, torch.Tensor):
        raise InputError(
            f"A picture must be a path, a PIL image, or a uint8 array or tensor, not {type(source).__name__}."
        )
    channel_axes = [axis for axis in (0, 2) if source.ndim == 3 and source.shape[axis] in (3, 4)]
    if source.dtype != torch.uint8 or len(channel_axes) != 1:
        raise InputError(
            f"A picture tensor must be (3, H, W) or (H, W, 3) uint8, not {tuple(source.shape)} "
            f"{source.dtype}. For values from 0 to 1, pass (tensor * 255).round().byte()."
        )
    return source.movedim(channel_axes[0], 2).cpu().numpy()
