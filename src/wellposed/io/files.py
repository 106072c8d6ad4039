"""Atomic writes, plain-text reads, and folders that one run at a time may write in."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

lazy import filelock

from wellposed.errors import InputError

PathLike = str | os.PathLike[str]
MOST_TEXT = 400_000_000
LONGEST_LINE = 10_000_000
PIECE = 1_000_000  # characters read at once
LOCK = ".wellposed-lock"
PARTIAL = ".partial-"


def listed(given: object) -> list[Any]:
    """For an option that takes several texts or paths. A single one is a list of one, and not its letters."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [given]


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


def same_file(first: PathLike, second: PathLike) -> bool:
    """Whether two names lead to one file or folder, or will once the folders on their way are made."""
    one = Path(first).resolve()
    other = Path(second).resolve()
    if one.exists() and other.exists():
        return one.samefile(other)  # hard links, and file systems that ignore case
    return one == other


def require_not_input(out: PathLike, *inputs: object) -> None:
    """Refuse to write over an input. Inputs that are not paths, such as None or an image, are ignored."""
    for source in inputs:
        if isinstance(source, str | os.PathLike) and same_file(out, source):
            raise InputError(f"{out} is the input {source}, which is never overwritten. Choose another name.")


@contextmanager
def _text_file(path: PathLike) -> Iterator[IO[str]]:
    with Path(path).open(encoding="utf-8-sig") as file:
        try:
            yield file
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _require_short(length: int, path: PathLike) -> None:
    if length > MOST_TEXT:
        raise InputError(f"{path} is too long. A text file may have {MOST_TEXT // 10**6} MB.")


def read_text(path: PathLike) -> str:
    pieces: list[str] = []
    with _text_file(path) as file:
        _require_short(os.fstat(file.fileno()).st_size, path)
        # A pipe has no size to ask for, and one read of the limit would reserve that much memory.
        while piece := file.read(PIECE):
            _require_short(len(pieces) * PIECE + len(piece), path)
            pieces.append(piece)
    return "".join(pieces)


def read_lines(path: PathLike) -> Iterator[str]:
    """A file's lines as they come, without their ends. Only their length has a limit, not their number."""
    with _text_file(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 1):
            if len(line) > LONGEST_LINE:
                raise InputError(f"{path}, line {number}: a line may have {LONGEST_LINE:,} characters.")
            yield line.removesuffix("\n")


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


def write_json_lines(path: PathLike, records: Iterable[object]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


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
        # The file goes before the lock does. The library refuses a lock on a file that is gone, so a run that
        # opened it a moment ago cannot share the folder with one that makes it anew.
        with suppress(OSError):  # Windows removes no open file, and there the library does it afterwards
            (folder / LOCK).unlink()
        lock.release()
        if is_new:
            with suppress(OSError):  # only a folder that stayed empty goes
                folder.rmdir()


def claim_folder(folder: Path, record: str, settings: dict[str, Any], other_way: str = "") -> None:
    """Start a resumable job in an empty folder, or accept a folder begun with the same settings.

    The caller holds the folder's lock, so any half-written files in it are a killed run's, and are removed.
    `other_way` is one more remedy for a refusal to offer.
    """
    alternative = f" Or {other_way}." if other_way else ""
    path = folder / record
    if path.exists():
        before = read_versioned(path, settings["format_version"])
        changed = [key for key, value in settings.items() if before.get(key) != value]
        if changed:
            raise InputError(
                f"{folder} holds a run with other settings ({', '.join(changed)}). "
                f"Repeat those settings to resume it, or choose another folder.{alternative}"
            )
    elif folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose a new or empty folder.{alternative}")
    else:
        write_json(path, settings)
    for parent, subfolders, names in folder.walk():
        # A subfolder with its own lock belongs to another run, which may be writing at this moment.
        subfolders[:] = [name for name in subfolders if not (parent / name / LOCK).exists()]
        for name in names:
            if name.startswith(PARTIAL):
                (parent / name).unlink(missing_ok=True)
