"""Data sets with their captions unparsed: the paper's npz files, and Hugging Face imagefolders."""

import re
import statistics
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from wellposed.errors import InputError
from wellposed.io.files import PathLike, read_text, read_versioned
from wellposed.io.images import read_image, require_size, resized
from wellposed.io.tables import read_records

RECORD = "dataset.json"  # how a data set that wellposed wrote was made
FORMAT_VERSION = 1  # of the data sets that wellposed renders
SYNTHETIC_VERSION = 2  # of those that it generates
SPLITS = ("train", "validation", "test")  # the folders of an imagefolder that is split
INDEX_SUFFIXES = (".jsonl", ".csv")
CAPTION_COLUMNS = ("text", "caption", "description", "prompt")
LONGEST_SIDE = 256  # larger pictures in a folder are reduced as they are read
MOST_STRETCH = 0.1  # by which a picture's proportions may differ from its data set's
MOST_PICTURES = 200_000
MOST_BYTES = 20 * 10**9  # of an npz, unpacked


@dataclass(frozen=True)
class Row:
    """One entry of an imagefolder's metadata."""

    index: Path  # the metadata file
    line: int  # from 1
    name: str  # of the picture, relative to the metadata file
    caption: str
    cells: dict[str, Any]  # the other columns, under their names in lower case
    problem: str = ""  # what it lacks, if `read_rows` was asked to go on past such rows

    @property
    def path(self) -> Path:
        return self.index.parent / self.name

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.index}, line {self.line}: {error}") from None


def find_index(source: PathLike) -> Path | None:
    """The metadata file that `source` is, or that it or its train folder holds."""
    path = Path(source)
    inside = [folder / f"metadata{suffix}" for folder in (path, path / "train") for suffix in INDEX_SUFFIXES]
    indexes = (each for each in (path, *inside) if each.suffix.lower() in INDEX_SUFFIXES and each.is_file())
    return next(indexes, None)


def find_indexes(folder: Path) -> list[Path]:
    """The metadata file of an imagefolder, or those of all its splits."""
    first = find_index(folder)
    if first is not None and folder in (first, first.parent):
        return [first]
    return [index for split in SPLITS if (index := find_index(folder / split))]


def require_known_version(source: Path) -> None:
    record = (source if source.is_dir() else source.parent) / RECORD
    # Other tools also write a dataset.json, without our version in it.
    if record.is_file() and '"format_version"' in read_text(record)[:100]:
        read_versioned(record, max(FORMAT_VERSION, SYNTHETIC_VERSION))


def read_rows(source: PathLike, *, strict: bool = True) -> Iterator[Row]:
    """The rows of an imagefolder, or of its metadata file, as they come. No picture is opened.

    A row without a file name or a caption is an error. If not `strict`, it comes with its `problem`.
    """
    require_known_version(Path(source))
    index = find_index(source)
    if index is None:
        raise InputError(f"{source} is not a folder with metadata.jsonl or metadata.csv.")
    return (_row(index, line, record, strict) for line, record in read_records(index))


def _row(index: Path, line: int, record: Any, strict: bool) -> Row:
    written = record if isinstance(record, dict) else {}
    cells = {column.strip().lower(): cell for column, cell in written.items()}
    columns: dict[str, Any] = {
        re.sub(r"[\W_]", "", column): column for column in cells
    }  # "file name" is "filename"
    caption_column = next((columns[key] for key in CAPTION_COLUMNS if key in columns), None)
    caption = cells.pop(caption_column, None)
    name = cells.pop(columns.get("filename"), None)
    row = Row(index, line, _text(name).strip().replace("\\", "/"), _text(caption), cells)
    if isinstance(caption, str) and isinstance(name, str):
        return row
    problem = f"each entry needs file_name, and a caption under {' or '.join(CAPTION_COLUMNS)}."
    if strict:
        raise InputError(f"{index}, line {line}: {problem}")
    return replace(row, problem=problem)


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else ""


def training_rows(source: PathLike) -> list[Row]:
    """All rows of an imagefolder that is to be held in memory."""
    rows = list(islice(read_rows(source), MOST_PICTURES + 1))
    if len(rows) > MOST_PICTURES:
        raise InputError(f"{rows[0].index} lists more than {MOST_PICTURES:,} pictures, which is the limit.")
    if not rows:
        raise InputError(f"{find_index(source)} lists no pictures.")
    return rows


def load_captioned(source: PathLike, size: tuple[int, int]) -> tuple[np.ndarray, list[str]]:
    """An imagefolder's pictures (N, H, W, 3), scaled to `size`, and its captions as free text."""
    rows = training_rows(source)
    pictures = []
    for row in rows:
        with row.named_in_errors():
            pictures.append(fitted(read_image(row.path), size, row.name))
    return np.stack(pictures), [row.caption for row in rows]


def read_pictures(rows: Sequence[Row], longest: int = LONGEST_SIDE) -> np.ndarray:
    """The rows' pictures (N, H, W, 3), at the size that is usual among them, with no side above `longest`."""
    images = []
    reduced_sizes: dict[tuple[int, int], tuple[int, int]] = {}
    for row in rows:
        with row.named_in_errors():
            image = read_image(row.path)
        # `thumbnail` and `resized` round differently, and a run resumes only on the very same pixels.
        original_size = image.size
        if original_size not in reduced_sizes:
            image.thumbnail((longest, longest))
            reduced_sizes[original_size] = image.size
        images.append(resized(image, reduced_sizes[original_size]))

    width, height = _usual_size([image.size for image in images])
    pictures = np.empty((len(rows), height, width, 3), np.uint8)
    for number in reversed(range(len(rows))):  # from the end, so that each image is freed once it is copied
        with rows[number].named_in_errors():
            pictures[number] = fitted(images.pop(), (width, height), rows[number].name)
    return pictures


def read_unlabelled(source: Path, longest: int) -> np.ndarray:
    """The pictures (N, H, W, 3) of an npz, a folder with train.npz, or an imagefolder (up to `longest`)."""
    if not source.exists():
        raise InputError(f"There is no data set {source}.")
    require_known_version(source)
    archive = source / "train.npz" if source.is_dir() else source
    if archive.is_file() and archive != find_index(source):
        return np.ascontiguousarray(read_labelled(archive)[0])
    return read_pictures(training_rows(source), longest)


def _usual_size(sizes: list[tuple[int, int]]) -> tuple[int, int]:
    """The median size among those of the median proportions. The order of the pictures has no say."""
    usual_ratio = statistics.median_high(width / height for width, height in sizes)
    alike = [(width, height) for width, height in sizes if abs(width / height / usual_ratio - 1) < 0.02]
    return statistics.median_high(alike)


def fitted(image: Image.Image, size: tuple[int, int], name: str) -> np.ndarray:
    width, height = size
    if abs(image.width * height / (image.height * width) - 1) > MOST_STRETCH:
        raise InputError(
            f"{name} has the proportions {image.width} x {image.height}, but all training pictures must have "
            f"the proportions {width} x {height}."
        )
    return np.asarray(resized(image, size))


def read_arrays(path: Path, *keys: str) -> list[np.ndarray]:
    with _archive(path, keys) as archive:
        return [np.asarray(archive[key]) for key in keys]


@contextmanager
def _archive(path: Path, keys: Sequence[str]) -> Iterator[np.lib.npyio.NpzFile]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            assert archive.zip is not None
            size = sum(member.file_size for member in archive.zip.infolist())
            if size > MOST_BYTES:
                raise InputError(
                    f"{path} unpacks to {size / 1e9:.0f} GB. The limit is {MOST_BYTES // 10**9}."
                )
            if not set(keys) <= set(archive):
                present = ", ".join(archive) or "nothing"
                raise InputError(f"{path} must hold {' and '.join(keys)}, but holds {present}.")
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(f"{path} is not an npz file of plain arrays: {error}") from None


def read_labelled(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The pictures (N, H, W, 3) of an npz file in the paper's format, its labels, and any `more_labels`."""
    with _archive(path, ("ims", "labels")) as archive:
        pictures = np.asarray(archive["ims"])
        labels = np.asarray(archive["labels"])
        more = np.asarray(archive["more_labels"]) if "more_labels" in archive else None
    if pictures.ndim != 4 or pictures.shape[3] != 3 or pictures.dtype != np.uint8 or not pictures.size:
        raise InputError(f"{path}: ims must be (N, H, W, 3) uint8, not {pictures.shape} {pictures.dtype}.")
    require_size((pictures.shape[2], pictures.shape[1]), f"Each picture of {path}")
    if labels.shape[:1] != pictures.shape[:1]:
        raise InputError(f"{path} has {len(pictures)} pictures, but labels of shape {labels.shape}.")
    return pictures, labels, more
