"""Atomic writes and plain-text reads."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

lazy import filelock

from wellposed.errors import InputError

PathLike = str | os.PathLike[str]
MOST_TEXT = 400_000_000
PIECE = 1_000_000  # characters read at once
LOCK = ".wellposed-lock"
PARTIAL = ".partial-"


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{PARTIAL}{uuid.uuid4().hex}{target.suffix}")
    try:
        yield partial
        partial.replace(target)
    except OSError as error:  # a full disk names no file, and other errors would name the temporary one
        raise OSError(error.errno, error.strerror or str(error), str(target)) from None
    finally:
        partial.unlink(missing_ok=True)


def read_text(path: PathLike) -> str:
    too_long = InputError(f"{path} is too long. A text file may have {MOST_TEXT // 10**6} MB.")
    pieces = []
    with Path(path).open(encoding="utf-8-sig") as file:
        if os.fstat(file.fileno()).st_size > MOST_TEXT:
            raise too_long
        try:
            # A pipe has no size to ask for, and one read of the limit would reserve that much memory.
            while piece := file.read(PIECE):
                pieces.append(piece)
                if len(pieces) > MOST_TEXT // PIECE:
                    raise too_long
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return "".join(pieces)


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: PathLike, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def require_version(found: object, newest: int, path: PathLike) -> None:
    """Refuse a file whose format this release does not know."""
    if not isinstance(found, int) or found < 1:
        raise InputError(
            f"{path} has no valid format version: format_version must be a whole number, such as 1."
        )
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this release reads up to {newest}. Upgrade wellposed."
        )


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """A JSON object that carries a format version."""
    saved = read_json(path)
    require_version(saved.get("format_version") if isinstance(saved, dict) else None, newest, path)
    return saved


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder, which is made if need be. A killed run's lock ends with it."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another run is writing in {folder}. Wait, or choose another folder.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes no open file, and there the library does it afterwards
            (folder / LOCK).unlink()
        lock.release()
        if is_new:
            with suppress(OSError):  # only a folder that stayed empty goes
                folder.rmdir()


def claim_folder(folder: Path, record: str, settings: dict[str, Any]) -> None:
    """Start a resumable job in an empty folder, or accept a folder begun with the same settings."""
    path = folder / record
    if path.exists():
        before = read_versioned(path, settings["format_version"])
        changed = [key for key, value in settings.items() if before.get(key) != value]
        if changed:
            raise InputError(
                f"{folder} holds a run with other settings ({', '.join(changed)}). "
                "Repeat those settings to resume it, or choose another folder."
            )
    elif folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose a new or empty folder.")
    else:
        write_json(path, settings)
    for leftover in folder.rglob(f"{PARTIAL}*"):  # of a run that was killed as it wrote
        leftover.unlink()
