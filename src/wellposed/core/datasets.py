"""Pictures with descriptions, from the paper's npz or a Hugging Face imagefolder."""

import logging
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from wellposed.errors import InputError
from wellposed.io.datasets import (
    find_index,
    fitted,
    read_labelled,
    read_pictures,
    require_known_version,
    training_rows,
)
from wellposed.io.files import PathLike
from wellposed.language import drafting, labels
from wellposed.language.description import Description
from wellposed.language.parser import parse
from wellposed.language.vocabulary import Vocabulary

log = logging.getLogger("wellposed")
DRAFT_FILE = "vocabulary.draft.json"  # under this name, a corrected draft is still a draft
MOST_UNREAD = 0.25  # the share of the captions that a draft may be unable to read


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
        pictures = [fitted(Image.fromarray(picture), size, "A picture") for picture in self.pictures]
        return Dataset(np.stack(pictures), self.descriptions)

    def fingerprint(self, vocabulary: Vocabulary) -> int:
        """It is saved with runs and models, so its spelling of the captions can never change."""
        said = ", ".join(_spelled(description, vocabulary) for description in self.descriptions)
        return zlib.crc32(np.ascontiguousarray(self.pictures).data, zlib.crc32(f"[{said}]".encode()))


def _spelled(description: Description, vocabulary: Vocabulary) -> str:
    relations = vocabulary.relation_index
    facts = [
        f"Triplet(subject={fact.subject}, relation={relations.get(fact.predicate, fact.predicate)}, "
        f"object={', '.join(map(str, fact.arguments[1:]))}, negated={fact.negated})"
        for fact in description.facts
    ]
    objects = tuple(map(vocabulary.indices, description.objects))
    listed = f"{facts[0]}," if len(facts) == 1 else ", ".join(facts)  # as Python writes a tuple
    spelled = f"({objects}, ({listed}))"
    excluded = [thing.excluded for thing in description.objects]
    if description.counts or any(excluded):  # only where present, since the first captions had neither
        spelled += f" {excluded} {[vocabulary.count_phrase(description, c) for c in description.counts]}"
    return spelled


def vocabulary_for(source: PathLike, chosen: PathLike | None, known: Vocabulary | None = None) -> Vocabulary:
    """The chosen one; or the data's vocabulary.json; or `known` or CLEVR's, if that will do; or a draft."""
    path = Path(source)
    own = (path if path.is_dir() else path.parent) / "vocabulary.json"
    if chosen or own.is_file():
        return (drafting.Draft if Path(chosen or own).name == DRAFT_FILE else Vocabulary).load(chosen or own)
    usual = known or Vocabulary.load("clevr")
    if (path / "train.npz").exists() or find_index(path) is None:
        return usual
    captions = [row.caption for row in training_rows(path)]
    if _reads_all(usual, captions):
        return usual
    drafted = drafting.draft(captions, known)
    log.warning(
        "No vocabulary was given, so this was drafted from the captions:\n%s", drafting.outline(drafted)
    )
    return drafted


def _reads_all(vocabulary: Vocabulary, captions: Iterable[str]) -> bool:
    try:
        return all(parse(caption, vocabulary) for caption in captions)
    except InputError:
        return False


def load_dataset(source: PathLike, vocabulary: Vocabulary) -> Dataset:
    """An npz file, a folder with train.npz, or a folder with metadata.jsonl or metadata.csv."""
    path = Path(source)
    if not path.exists():
        raise InputError(f"There is no data set {path}.")
    require_known_version(path)
    if (path / "train.npz").exists():
        return _from_npz(path / "train.npz", vocabulary)
    if find_index(path) is not None:
        return _from_folder(path, vocabulary)
    if path.is_file():
        return _from_npz(path, vocabulary)
    raise InputError(f"{path} has no train.npz, metadata.jsonl or metadata.csv.")


def _from_npz(path: Path, vocabulary: Vocabulary) -> Dataset:
    pictures, rows, more = read_labelled(path)
    try:
        return Dataset(pictures, labels.decode(rows, vocabulary, more))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _from_folder(path: Path, vocabulary: Vocabulary) -> Dataset:
    rows = training_rows(path)
    kept = []
    descriptions = []
    faults = []
    for row in rows:  # all captions first, as a fault in them is found much sooner than the pictures are read
        try:
            with row.named_in_errors():
                descriptions.append(drafting.read_caption(row.caption, vocabulary))
            kept.append(row)
        except InputError as error:
            if not isinstance(vocabulary, drafting.Draft):
                raise
            faults.append(str(error))
            if len(faults) > MOST_UNREAD * len(rows):
                raise InputError(
                    f"The drafted vocabulary cannot read over {MOST_UNREAD:.0%} of the captions. "
                    f"Reword them, or give --vocabulary. The first: {faults[0]}"
                ) from None
    if faults:
        log.warning(
            "Left out %d of %d captions as unreadable. The first: %s", len(faults), len(rows), faults[0]
        )
    return Dataset(read_pictures(kept), descriptions)
