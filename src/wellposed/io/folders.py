"""The one walk over a folder of pictures."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.images import MASK_SUFFIX, is_picture

RUN_SUFFIX = ".run"  # of the folder in which a rule is learned, whose previews are not the user's pictures
# Archivers, network drives and file systems put thumbnails and deleted files in these.
SYSTEM_FOLDERS = {
    "__macosx",
    "@eadir",
    "#recycle",
    "$recycle.bin",
    "system volume information",
    "lost+found",
}


def find_pictures(
    folder: PathLike, *, most: int | None = None, on_other: Callable[[Path], object] | None = None
) -> list[Path]:
    """The pictures in a folder and under it, sorted. Linked folders are followed, and each is read once.

    It refuses a folder with no pictures or more than `most`, a subfolder that cannot be read, and a broken
    link. Hidden and system entries are passed over, and `on_other` is told of masks and other files.
    """
    root = Path(folder)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Put the pictures in one.")
    pictures = []
    for path in _files_under(root):
        if is_picture(path) and not path.name.endswith(MASK_SUFFIX):
            pictures.append(path)
        elif on_other is not None:
            on_other(path)
        if most is not None and len(pictures) > most:
            raise InputError(f"{root} holds more than {most:,} pictures, which is the limit.")
    if not pictures:
        raise InputError(f"{root} holds no pictures.")
    return sorted(pictures)


def _files_under(root: Path) -> Iterator[Path]:
    # A link to a folder above the root is a loop too, and would bring in all that lies beside the root.
    seen = {_identity(parent) for parent in root.resolve().parents}
    pending = deque([root])
    while pending:
        folder = pending.popleft()
        try:
            identity = _identity(folder)
            if identity in seen:
                continue
            seen.add(identity)
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            raise InputError(f"The folder {folder} cannot be read: {error.strerror}.") from None
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in SYSTEM_FOLDERS:
                continue
            path = folder / entry.name
            if entry.is_symlink() and not path.exists():
                raise InputError(f"{path} is a link to {path.readlink()}, which is missing or unreadable.")
            if not entry.is_dir():
                yield path
            elif entry.name.endswith(RUN_SUFFIX):
                continue
            elif entry.is_symlink():
                pending.append(path)  # last, so that a folder that is also linked goes by its own name
            else:
                pending.appendleft(path)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
