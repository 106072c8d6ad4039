"""A visitor's own folder, and copies of their pictures that a browser can show."""

import math
import re
import threading
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from wellposed.core.results import Result
from wellposed.io.images import full_size, read_image, write_image

LARGEST_FILE = 100 * 10**6  # bytes
LONGEST_NAME = 60  # characters, which may take four bytes each
PREVIEW = 720  # pixels a side; a picture of more than twice as many is reduced
THUMBNAIL = 320
UNSAFE = re.compile(r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]')
_DECODING = threading.Semaphore(2)  # a picture may take hundreds of megabytes


@dataclass(frozen=True)
class Stored:
    """A picture's file, with the addresses of it and its copies."""

    path: Path
    size: tuple[int, int]
    url: str
    preview: str
    thumbnail: str

    def view(self) -> dict[str, Any]:
        addresses = {"url": self.url, "preview": self.preview, "thumbnail": self.thumbnail}
        return {"name": self.path.name, "size": self.size, **addresses}


class Files:
    def __init__(self, folder: Path, address: str) -> None:
        self.folder = folder
        self.address = address
        self.shared: dict[str, Path] = {}  # all that can be fetched; a visitor never names a path
        self._numbers = count(1)

    def new(self, name: str) -> Path:
        """A path with nearly that name, in a folder of its own."""
        safe = Path(UNSAFE.sub("_", name).strip(". ") or "file")
        suffix = safe.suffix[:16]
        folder = self.folder / str(next(self._numbers))
        folder.mkdir()
        return folder / f"{safe.stem[: LONGEST_NAME - len(suffix)]}{suffix}"

    def share(self, path: Path) -> str:
        """The address of a file from `new`."""
        self.shared[path.parent.name] = path
        return f"{self.address}/{path.parent.name}"

    def without_folders(self, message: str) -> str:
        """A visitor knows a file by its name alone."""
        return re.sub(re.escape(str(self.folder)) + r"([/\\]\d+)?[/\\]?", "", message)

    def save(self, image: Image.Image, name: str) -> str:
        path = self.new(name)
        write_image(path, image)
        return self.share(path)

    def keep(self, result: Result, name: str) -> Stored:
        path = self.new(name)
        result.save(path)
        if max(result.image.size) > 2 * PREVIEW:
            return self._with_copies(path, read_image(result.image))
        url = self.share(path)
        return Stored(path, result.image.size, url, url, url)

    def adopt(self, path: Path) -> Stored:
        """A file from `new`, in any format. Raises InputError if it is no picture."""
        with _DECODING:
            return self._with_copies(path, read_image(path, at_least=PREVIEW))

    def _with_copies(self, path: Path, image: Image.Image) -> Stored:
        small = image.reduce(math.ceil(max(image.size) / (2 * PREVIEW)))  # a whole factor is quick
        preview = self.save(small, "preview.jpg")
        thumbnail = preview
        if max(small.size) > THUMBNAIL:
            small.thumbnail((THUMBNAIL, THUMBNAIL))
            thumbnail = self.save(small, "thumbnail.jpg")
        return Stored(path, full_size(image), self.share(path), preview, thumbnail)
