"""Files with one description a line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wellposed.errors import InputError
from wellposed.io.files import read_text


@contextmanager
def descriptions_in(path: Path) -> Iterator[list[str]]:
    """The lines that are not blank. Within the block, an error about one of them gets its number."""
    lines = [line.strip() for line in read_text(path).split("\n")]
    if not any(lines):
        raise InputError(f"{path} holds no descriptions.")
    try:
        yield [line for line in lines if line]
    except InputError as error:
        if not isinstance(error.description, str):
            raise
        raise InputError(f"{path}, line {lines.index(error.description) + 1}: {error}") from None
