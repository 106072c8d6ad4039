"""Writes generated pictures to a file or a folder, never over other work, and resumes."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from PIL import Image

from wellposed.core.model import Model
from wellposed.core.relation_model import RelationModel
from wellposed.core.results import Result
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io.datasets import find_index
from wellposed.io.files import PathLike, require_not_input
from wellposed.io.images import SUFFIXES, read_notes, require_writable, write_image
lazy from wellposed.jobs.synthesis import remove_set

SETTINGS = "settings"  # a note in a picture, by which a repeated command knows it for its own
TROUBLE = "trouble"  # a note in a picture that failed its check


def side_files(path: Path, film: bool = False, attention: bool = False) -> list[Path]:
    """The names that wellposed chooses for what it writes beside a picture."""
    wanted = {".gif": film, ".attention.png": attention}
    return [path.with_suffix(suffix) for suffix, is_wanted in wanted.items() if is_wanted]


def names_one_picture(out: str) -> bool:
    """A name such as out.eps does too, though it is then refused: nobody means a folder by it."""
    path = Path(out)
    if not path.suffix or path.is_dir() or out.endswith(("/", "\\")):
        return False
    return path.suffix.lower() in SUFFIXES or path.suffix.lower() in {".svg", *Image.registered_extensions()}


def require_free(paths: Iterable[Path]) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise InputError(
                f"{path} exists, and is from other work. Choose another name, or add --overwrite."
            )


def notes_if_same(path: Path, text: str, seed: int) -> dict[str, str] | None:
    """The notes of the picture at `path`, if there is one and it was made from this text and seed."""
    if not path.is_file():
        return None
    try:
        notes = read_notes(path)
    except InputError:
        return None
    wanted = {"description": text.encode(errors="replace").decode(), "seed": str(seed)}
    return notes if wanted.items() <= notes.items() else None


def trouble_of(result: Result) -> str:
    """What is wrong with a picture, worded to follow its name. Empty if nothing is."""
    if result.ok:
        return ""
    tries = f" after {result.tries} tries" if result.tries > 1 else ""
    return f"fails its check{tries}: {result.check.reason}."


def save(result: Result, path: Path, notes: dict[str, str] | None = None) -> None:
    """The picture comes last, so that its presence shows that what goes beside it is there too."""
    if result.frames:
        result.save_gif(*side_files(path, film=True))
    if getattr(result, "attention", None):
        result.save_attention(*side_files(path, attention=True))  # type: ignore[attr-defined]
    write_image(path, result.image, result.notes | (notes or {}))


def _clear_captions(folder: Path) -> None:
    """A data set's captions and boxes would pass for those of new pictures, so the set goes."""
    if find_index(folder):
        remove_set(folder)


@dataclass
class PictureJob:
    """`n` pictures of each text. `out` names one picture, or else a folder."""

    model: Model
    texts: Sequence[str]
    n: int
    out: str
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)  # for the model's `stream`

    @contextmanager
    def started(self, inputs: Sequence[PathLike], overwrite: bool) -> Iterator[Iterator[tuple[Path, str]]]:
        """Refuses what cannot be done, and holds the folder. Gives this process's pictures and troubles."""
        # Every process checks the whole request, so that all refuse it or none.
        self.model.stream(self.texts, self.n, seed=self.seed, **self.options)
        if self.is_one_file:
            require_writable(self.out)
            if self.total > 1:
                raise InputError(f"{self.total} pictures need a folder, but {self.out} names one picture.")
        for folder in self.path(0).parents:
            if folder.is_file():
                raise InputError(f"{folder} is a file, so {self.path(0)} cannot be written in it.")
        folder = Path(self.out)
        with nullcontext() if self.is_one_file else self.cluster.locking(folder):
            done = self._survey(inputs, overwrite)
            if overwrite and not self.is_one_file:
                self.cluster.once(lambda: _clear_captions(folder))
            yield self._write(done)
            self.cluster.gather([])  # the leader holds the lock until all are done

    @property
    def total(self) -> int:
        return len(self.texts) * self.n

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(self.model.device)

    @property
    def own(self) -> range:
        return self.cluster.share(self.total)

    @cached_property
    def is_one_file(self) -> bool:
        return names_one_picture(self.out)

    @cached_property
    def settings(self) -> str:
        """A digest of all that decides a picture, other than its text and seed."""
        rules = [Path(rule).read_bytes() for rule in self.options.get("rules", ())]
        weights = self.model.fingerprint
        if isinstance(self.model, RelationModel):
            weights = self.model.fingerprint_at(self.options.get("size"))
        stated = repr([weights, sorted(self.options.items()), rules])
        return hashlib.sha256(stated.encode()).hexdigest()[:16]

    def path(self, index: int) -> Path:
        if self.is_one_file:
            return Path(self.out)
        digits = max(5, len(str(self.total - 1)))
        return Path(self.out, f"{index:0{digits}}.png")

    def _beside(self, path: Path) -> list[Path]:
        return side_files(path, self.options.get("record", False), self.options.get("attention", False))

    def _earlier(self, index: int) -> dict[str, str] | None:
        """The notes of the picture that this same request left there, if it did."""
        notes = notes_if_same(self.path(index), self.texts[index // self.n], self.seed + index)
        return notes if notes and (self.is_one_file or notes.get(SETTINGS) == self.settings) else None

    def _survey(self, inputs: Sequence[PathLike], overwrite: bool) -> dict[int, str]:
        """The troubles of this process's pictures that are there already. One's refusal stops all."""
        done = {}
        refusals = []
        try:
            for index in self.own:
                notes = None if overwrite else self._earlier(index)
                self._require_room(self.path(index), inputs, may_replace=overwrite or notes is not None)
                if notes is not None and not self.is_one_file:
                    done[index] = notes.get(TROUBLE, "")
        except InputError as error:
            refusals.append(str(error))
        if refusals := self.cluster.gather(refusals):
            raise InputError(refusals[0])
        return done

    def _require_room(self, path: Path, inputs: Sequence[PathLike], may_replace: bool) -> None:
        beside = self._beside(path)
        if path in beside:
            raise InputError(f"--gif writes {path} beside the picture, so the picture needs another name.")
        for name in (path, *beside):
            require_not_input(name, *inputs)
        if not may_replace:  # the name of a single picture is the user's own choice
            require_free(beside if self.is_one_file else [path, *beside])

    def _write(self, done: dict[int, str]) -> Iterator[tuple[Path, str]]:
        for is_done, run in groupby(self.own, done.__contains__):
            if is_done:
                yield from ((self.path(index), done[index]) for index in run)
            else:
                yield from self._draw(list(run))

    def _draw(self, indices: list[int]) -> Iterator[tuple[Path, str]]:
        """The indices follow one another."""
        texts = [self.texts[index // self.n] for index in indices]
        for index, result in zip(
            indices, self.model.stream(texts, seed=self.seed + indices[0], **self.options)
        ):
            path = self.path(index)
            notes = {} if self.is_one_file else {SETTINGS: self.settings}
            if not result.ok:
                notes[TROUBLE] = trouble_of(result)
            save(result, path, notes)
            yield path, trouble_of(result)
