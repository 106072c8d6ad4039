"""Pictures with descriptions, from the paper's npz or a Hugging Face imagefolder."""

import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from wellposed.errors import InputError
from wellposed.io.files import PathLike, read_text, read_versioned
from wellposed.io.images import read_image, require_size, resized
from wellposed.language import labels
from wellposed.language.description import Description
from wellposed.language.parser import parse
from wellposed.language.vocabulary import Vocabulary

CAPTION_COLUMNS = ("text", "caption", "description", "prompt")
LONGEST_SIDE = 256  # larger pictures in a folder are reduced as they are read
FORMAT_VERSION = 1  # of every data set that wellposed writes
MOST_PICTURES = 200_000
MOST_BYTES = 20 * 10**9  # of an npz, unpacked


@dataclass(frozen=True)
class Dataset:
    pictures: np.ndarray  # (N, H, W, 3) uint8
    descriptions: list[Description]

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, part: slice) -> Dataset:
        return Dataset(self.pictures[part], self.descriptions[part])

    @property
    def size(self) -> tuple[int, int]:
        return self.pictures.shape[2], self.pictures.shape[1]

    def at_size(self, size: tuple[int, int]) -> Dataset:
        if size == self.size:
            return self
        pictures = [_fitted(Image.fromarray(picture), size, "A picture") for picture in self.pictures]
        return Dataset(np.stack(pictures), self.descriptions)

    def fingerprint(self, vocabulary: Vocabulary) -> int:
        """It is saved with runs and models, so its spelling of the captions can never change."""
        said = ", ".join(_spelled(description, vocabulary) for description in self.descriptions)
        return zlib.crc32(np.ascontiguousarray(self.pictures).data, zlib.crc32(f"[{said}]".encode()))


def _spelled(description: Description, vocabulary: Vocabulary) -> str:
    facts = [
        f"Triplet(subject={fact.subject}, relation={vocabulary.relation_index.get(fact.predicate)}, "
        f"object={', '.join(map(str, fact.arguments[1:]))}, negated={fact.negated})"
        for fact in description.facts
    ]
    objects = tuple(map(vocabulary.indices, description.objects))
    return f"({objects}, ({', '.join(facts)}{',' * (len(facts) == 1)}))"


def vocabulary_for(source: PathLike, chosen: PathLike | None) -> Vocabulary:
    """The chosen one; or else the data's own vocabulary.json; or else CLEVR's."""
    own = (Path(source) if Path(source).is_dir() else Path(source).parent) / "vocabulary.json"
    return Vocabulary.load(chosen or (own if own.is_file() else "clevr"))


def load_dataset(source: PathLike, vocabulary: Vocabulary) -> Dataset:
    """An npz file, a folder with train.npz, or a folder with metadata.jsonl or metadata.csv."""
    path = Path(source)
    if not path.exists():
        raise InputError(f"There is no data set {path}.")
    _require_known(path)
    if path.is_file() and path.suffix.lower() not in (".jsonl", ".csv"):
        return _from_npz(path, vocabulary)
    if (path / "train.npz").exists():
        return _from_npz(path / "train.npz", vocabulary)
    if (index := _find_index(path)) is None:
        raise InputError(f"{path} has no train.npz, metadata.jsonl or metadata.csv.")
    return Dataset(*_from_folder(index, lambda caption: parse(caption, vocabulary)))


def load_captioned(source: PathLike, size: tuple[int, int]) -> tuple[np.ndarray, list[str]]:
    """An imagefolder's pictures (N, H, W, 3), scaled to `size`, and its captions as free text."""
    _require_known(Path(source))
    if (index := _find_index(Path(source))) is None:
        raise InputError(f"{source} is not a folder with metadata.jsonl or metadata.csv.")
    return _from_folder(index, str, size)


def _require_known(path: Path) -> None:
    """Other tools also write a dataset.json, without our version in it."""
    record = (path if path.is_dir() else path.parent) / "dataset.json"
    if record.is_file() and '"format_version"' in read_text(record)[:100]:
        read_versioned(record, FORMAT_VERSION)


def _find_index(path: Path) -> Path | None:
    indexes = [folder / f"metadata.{kind}" for folder in (path, path / "train") for kind in ("jsonl", "csv")]
    return next((i for i in (path, *indexes) if i.suffix.lower() in (".jsonl", ".csv") and i.is_file()), None)


def read_arrays(path: Path, *keys: str) -> list[np.ndarray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            assert archive.zip is not None
            if (size := sum(member.file_size for member in archive.zip.infolist())) > MOST_BYTES:
                raise InputError(
                    f"{path} unpacks to {size / 1e9:.0f} GB. The limit is {MOST_BYTES // 10**9}."
                )
            present = list(archive)
            arrays = [np.asarray(archive[key]) for key in keys if key in present]
    except InputError:
        raise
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
    require_size((pictures.shape[2], pictures.shape[1]), f"Each picture of {path}")
    if rows.shape[:1] != pictures.shape[:1]:
        raise InputError(f"{path} has {len(pictures)} pictures, but labels of shape {rows.shape}.")
    try:
        return Dataset(pictures, labels.decode(rows, vocabulary))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _key(column: str) -> str:
    return re.sub(r"[\W_]", "", column.lower())


def _csv_records(index: Path, text: str) -> Iterator[tuple[int, Any]]:
    """The header is the first line that names the files' column. Spreadsheets put titles above it."""
    header = re.search(r'(?im)^(.*[,;\t])?[" ]*file[ _-]?name[" ]*([,;\t].*)?$', text)
    if header is None:
        raise InputError(f"{index} needs a header line, such as: file_name,text")
    delimiter, above = max(",;\t", key=header[0].count), text.count("\n", 0, header.start())
    reader = csv.reader(io.StringIO(text[header.start() :]), delimiter=delimiter, skipinitialspace=True)
    try:
        columns = next(reader)
        for row in reader:
            if any(cell.strip() for cell in row[len(columns) :]):
                raise csv.Error("more cells than columns. Put the caption in quotes")
            if any(cell.strip() for cell in row):
                yield above + reader.line_num, dict(zip(columns, row))
    except csv.Error as error:
        raise InputError(f"{index}, line {above + reader.line_num}: {error}.") from None


def _json_records(index: Path, text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                f"{index}, line {number}: not valid JSON ({getattr(error, 'msg', error)})."
            ) from None


def _from_folder[Said](
    index: Path, understand: Callable[[str], Said], size: tuple[int, int] | None = None
) -> tuple[np.ndarray, list[Said]]:
    records = (_csv_records if index.suffix.lower() == ".csv" else _json_records)(index, read_text(index))
    pictures, descriptions, listed = [], [], list(islice(records, MOST_PICTURES + 1))
    if len(listed) > MOST_PICTURES:
        raise InputError(f"{index} lists more than {MOST_PICTURES:,} pictures, which is the limit.")
    for number, record in listed:
        try:
            cells = {_key(k): v for k, v in record.items()} if isinstance(record, dict) else {}
            caption = next((cells[column] for column in CAPTION_COLUMNS if column in cells), None)
            if not isinstance(caption, str) or not isinstance(cells.get("filename"), str):
                raise InputError(
                    f"each entry needs file_name, and a caption under {' or '.join(CAPTION_COLUMNS)}."
                )
            descriptions.append(understand(caption))
            name = cells["filename"].strip().replace("\\", "/")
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
