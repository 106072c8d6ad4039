"""Atomic writes and plain-text reads."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wellposed.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".partial-{uuid.uuid4().hex}{target.suffix}")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: PathLike, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def require_version(found: object, newest: int, path: PathLike) -> None:
    """Refuse a file whose format this release does not know."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path} has no valid format version, so wellposed did not write it.")
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this release reads up to {newest}. Upgrade wellposed."
        )


def claim_folder(folder: Path, record: str, settings: dict[str, Any]) -> None:
    """Start a resumable job in an empty folder, or accept a folder begun with the same settings."""
    path = folder / record
    if path.exists():
        before = read_json(path)
        require_version(before.get("format_version"), settings["format_version"], path)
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
