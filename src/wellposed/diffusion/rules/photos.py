"""The photos that a rule is learned from."""

import logging
import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps

from wellposed.diffusion.latents import fitting_size
from wellposed.errors import InputError
from wellposed.io.folders import find_pictures
from wellposed.io.images import Picture, read_image

MOST_PHOTOS = 1000
MOST_LISTED = 20
log = logging.getLogger("wellposed")


@dataclass(frozen=True)
class Photo:
    image: Image.Image  # at the size it is learned at
    original: tuple[int, int]  # width and height


def find_photos(folder: Path) -> list[Path]:
    """The pictures in a folder and under it. Other files are listed and skipped."""
    others: list[Path] = []
    photos = find_pictures(folder, most=MOST_PHOTOS, on_other=others.append)
    if others:
        names = sorted(path.relative_to(folder).as_posix() for path in others)
        more = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
        log.warning("Skipped in %s, as not photos: %s%s", folder, ", ".join(names[:MOST_LISTED]), more)
    return photos


def read_photos(
    sources: Sequence[Picture], side: int, multiple: int, pause: Callable[[], object] = lambda: None
) -> list[Photo]:
    """Each at about side x side pixels, in its own proportions so that nothing is cropped away.

    A file that cannot be read is named and skipped. `pause` is called before each photo.
    """
    if not 0 < len(sources) <= MOST_PHOTOS:
        raise InputError(f"A rule is learned from 1 to {MOST_PHOTOS:,} photos, not {len(sources):,}.")
    photos = []
    failures = []
    for source in sources:
        pause()
        try:
            image = read_image(source)
        except InputError as error:
            if not isinstance(source, str | os.PathLike):
                raise
            failures.append(error)
            continue
        size = fitting_size(image.width / image.height, side, multiple)
        photos.append(Photo(ImageOps.fit(image, size, Image.Resampling.LANCZOS), image.size))
    if not photos:
        raise InputError(f"No photo can be read. {failures[0]}")
    for failure in failures:
        log.warning("Skipped a photo: %s", failure)
    return photos


def fingerprint(photos: Sequence[Photo]) -> int:
    return zlib.crc32(repr([zlib.crc32(photo.image.tobytes()) for photo in photos]).encode())
