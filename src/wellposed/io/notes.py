"""The text that a picture file holds beside its pixels."""

import json
from contextlib import suppress
from typing import IO

from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo, PngStream

PARAMETERS = "parameters"  # AUTOMATIC1111's name for the prompt and its settings
UNICODE = b"UNICODE\0"  # the first eight bytes of an EXIF comment name its encoding
PNG_SIGNATURE_LENGTH = 8
PNG_CHECKSUM_LENGTH = 4


def png_text(notes: dict[str, str]) -> PngInfo:
    chunks = PngInfo()
    for key, value in notes.items():
        chunks.add_text(key, value.encode(errors="replace").decode())  # a shell may pass undecodable bytes
    return chunks


def exif_text(notes: dict[str, str], has_comment: bool) -> Image.Exif:
    """All notes as JSON in the description, and the parameters also where AUTOMATIC1111 looks for them."""
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = json.dumps(notes)
    if has_comment and PARAMETERS in notes:
        comment = UNICODE + notes[PARAMETERS].encode("utf-16-be", errors="replace")
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = comment
    return exif


def notes_of(image: Image.Image) -> dict[str, str]:
    """Of a file that is open and not yet decoded."""
    if image.format == "PNG":
        return _from_png(image.fp)  # type: ignore[attr-defined]
    exif = image.getexif()
    notes = _from_description(exif.get(ExifTags.Base.ImageDescription))
    comment = _from_comment(exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment))
    if comment:
        notes[PARAMETERS] = comment
    return notes


def _from_png(file: IO[bytes]) -> dict[str, str]:
    """Text may follow the pixels, and Pillow's own `text` would decode them to get there."""
    file.seek(PNG_SIGNATURE_LENGTH)
    stream = PngStream(file)
    while True:
        kind, start, length = stream.read()
        if kind == b"IEND":
            return {key: str(value) for key, value in stream.im_text.items()}
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            stream.call(kind, start, length)
        file.seek(start + length + PNG_CHECKSUM_LENGTH)


def _from_description(description: object) -> dict[str, str]:
    """Cameras put their maker's name here, so only our own JSON counts."""
    if isinstance(description, str):
        with suppress(ValueError, RecursionError):
            notes = json.loads(description)
            if isinstance(notes, dict):
                return {key: value for key, value in notes.items() if isinstance(value, str)}
    return {}


def _from_comment(comment: object) -> str:
    if not isinstance(comment, bytes):
        return comment.strip("\0 ") if isinstance(comment, str) else ""
    body = comment[len(UNICODE) :]
    if not comment.startswith(UNICODE):
        encoding = "utf-8"
    elif body[1::2].count(0) > body[::2].count(0):  # writers disagree on the order of the bytes
        encoding = "utf-16-le"
    else:
        encoding = "utf-16-be"
    return body.decode(encoding, errors="replace").strip("\0 \ufeff")
