"""Pictures with descriptions, from the paper's npz or a Hugging Face imagefolder."""

import csv
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from wellposed.errors import InputError
from wellposed.files import PathLike, read_text
from wellposed.images import read_image, resized
from wellposed.language import labels
from wellposed.language.description import Description
from wellposed.language.parser import parse
from wellposed.language.vocabulary import Vocabulary

CAPTION_COLUMNS = ("text", "caption", "description", "prompt")
LONGEST_SIDE = 256  # larger pictures in a folder are reduced as they are read
Said = TypeVar("Said")


@dataclass(frozen=True)
class Dataset:
    pictures: np.ndarray  # (N, H, W, 3) uint8
    descriptions: list[Description]

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, part: slice) -> "Dataset":
        return Dataset(self.pictures[part], self.descriptions[part])

    @property
    def size(self) -> tuple[int, int]:
        return self.pictures.shape[2], self.pictures.shape[1]

    def at_size(self, size: tuple[int, int]) -> "Dataset":
        if size == self.size:
            return self
        pictures = [_fitted(Image.fromarray(picture), size, "A picture") for picture in self.pictures]
        return Dataset(np.stack(pictures), self.descriptions)

    def fingerprint(self) -> int:
        said = repr([(d.objects, d.triplets) for d in self.descriptions]).encode()
        return zlib.crc32(np.ascontiguousarray(self.pictures).data, zlib.crc32(said))


def vocabulary_for(source: PathLike, chosen: PathLike | None) -> Vocabulary:
    """The chosen one; or else the data's own vocabulary.json; or else CLEVR's."""
    own = (Path(source) if Path(source).is_dir() else Path(source).parent) / "vocabulary.json"
    return Vocabulary.load(chosen or (own if own.is_file() else "clevr"))


def load_dataset(source: PathLike, vocabulary: Vocabulary) -> Dataset:
    """An npz file, a folder with train.npz, or a folder with metadata.jsonl or metadata.csv."""
    path = Path(source)
    if not path.exists():
        raise InputError(f"There is no data set {path}.")
    if path.is_file() and path.suffix.lower() not in (".jsonl", ".csv"):
        return _from_npz(path, vocabulary)
    if (path / "train.npz").exists():
        return _from_npz(path / "train.npz", vocabulary)
    if (index := _find_index(path)) is None:
        raise InputError(f"{path} has no train.npz, metadata.jsonl or metadata.csv.")
    return Dataset(*_from_folder(index, lambda caption: parse(caption, vocabulary)))


def load_captioned(source: PathLike, size: tuple[int, int]) -> tuple[np.ndarray, list[str]]:
    """An imagefolder's pictures (N, H, W, 3), scaled to `size`, and its captions as free text."""
    if (index := _find_index(Path(source))) is None:
        raise InputError(f"{source} is not a folder with metadata.jsonl or metadata.csv.")
    return _from_folder(index, str, size)


def _find_index(path: Path) -> Path | None:
    indexes = [folder / f"metadata.{kind}" for folder in (path, path / "train") for kind in ("jsonl", "csv")]
    return next((i for i in (path, *indexes) if i.suffix.lower() in (".jsonl", ".csv") and i.is_file()), None)


def read_arrays(path: Path, *keys: str) -> list[np.ndarray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            present = list(archive)
            arrays = [archive[key] for key in keys if key in present]
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(f"{path} is not an npz file of plain arrays: {error}") from None
    if len(arrays) < len(keys):
        raise InputError(
            f"{path} must hold {' and '.join(keys)}, but holds {', '.join(present) or 'nothing'}."
        )
    return arrays


def _from_npz(path: Path, vocabulary: Vocabulary) -> Dataset:
    pictures, rows = read_arrays(path, "ims", "labels")
    if pictures.ndim != 4 or pictures.shape[3] != 3 or pictures.dtype != np.uint8 or not pictures.size:
        raise InputError(f"{path}: ims must be (N, H, W, 3) uint8, not {pictures.shape} {pictures.dtype}.")
    if rows.shape[:1] != pictures.shape[:1]:
        raise InputError(f"{path} has {len(pictures)} pictures, but labels of shape {rows.shape}.")
    try:
        return Dataset(pictures, labels.decode(rows, vocabulary))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _records(index: Path) -> Iterator[tuple[int, Any]]:
    text = read_text(index)
    if index.suffix.lower() == ".csv":
        delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
        for number, row in rows[1:]:
            if any(cell.strip() for cell in row[len(rows[0][1]) :]):
                raise InputError(
                    f"{index}, line {number}: more cells than columns. Put the caption in quotes."
                )
            yield number, dict(zip(rows[0][1], row))
        return
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except json.JSONDecodeError as error:
            raise InputError(f"{index}, line {number}: not valid JSON ({error.msg}).") from None


def _from_folder(
    index: Path, understand: Callable[[str], Said], size: tuple[int, int] | None = None
) -> tuple[np.ndarray, list[Said]]:
    pictures, descriptions = [], []
    for number, record in _records(index):
        try:
            cells = {k.strip().lower(): v for k, v in record.items()} if isinstance(record, dict) else {}
            caption = next((cells[column] for column in CAPTION_COLUMNS if column in cells), None)
            if not isinstance(caption, str) or not isinstance(cells.get("file_name"), str):
                raise InputError(
                    f"each entry needs file_name, and a caption under {' or '.join(CAPTION_COLUMNS)}."
                )
            descriptions.append(understand(caption))
            name = cells["file_name"].strip().replace("\\", "/")
            image = read_image(index.parent / name)
            if size is None:
                image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
                size = image.size
            pictures.append(_fitted(image, size, name))
        except InputError as error:
            raise InputError(f"{index}, line {number}: {error}") from None
    if not pictures:
        raise InputError(f"{index} lists no pictures.")
    return np.stack(pictures), descriptions


def _fitted(image: Image.Image, size: tuple[int, int], name: str) -> np.ndarray:
    if abs(image.width * size[1] / (image.height * size[0]) - 1) > 0.1:
        raise InputError(
            f"{name} is {image.width} x {image.height}, but all training pictures must have the proportions "
            f"{size[0]} x {size[1]}."
        )
    return np.asarray(resized(image, size))
