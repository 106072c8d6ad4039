"""The scaffold of every training: claim the folder, resume or start, save, and tidy up."""

import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wellposed.errors import InputError
from wellposed.fitting.checkpoint import FORMAT_VERSION
from wellposed.fitting.cluster import Cluster
from wellposed.fitting.trainer import Stage, Trainer
from wellposed.io import storage
from wellposed.io.files import PathLike, claim_folder

MOST_EFFORT = 1000


@contextmanager
def claimed(folder: Path, record: dict[str, Any], cluster: Cluster) -> Iterator[None]:
    """Hold a run's folder: a new one, or one whose run.json holds the same `record` of its settings."""
    with cluster.locking(folder):
        cluster.once(lambda: claim_folder(folder, "run.json", {"format_version": FORMAT_VERSION, **record}))
        yield


@dataclass(frozen=True)
class Training:
    """Where and how hard to train. Repeating a training in its folder resumes it."""

    folder: Path
    seed: int
    effort: float  # scales every stage's steps
    cluster: Cluster
    minutes: float | None = None  # for all stages together, in place of their steps

    @classmethod
    def at(cls, out: PathLike, seed: int, effort: float, device: str | None) -> Training:
        if not 0 < effort <= MOST_EFFORT:
            raise InputError(f"The effort must be above 0 and at most {MOST_EFFORT}, not {effort}.")
        return cls(Path(out), seed, effort, Cluster(storage.choose_device(device)))

    def within(self, minutes: float | None) -> Training:
        if minutes is not None and not (0 < minutes < math.inf and self.effort == self.cluster.size == 1):
            raise InputError("--minutes takes a time above 0, for one process and without --effort.")
        return replace(self, minutes=minutes)

    def record(self, settings: dict[str, Any]) -> dict[str, Any]:
        """All that decides the result."""
        timed = {} if self.minutes is None else {"minutes": self.minutes}
        return {**settings, "seed": self.seed, "effort": self.effort, **timed}

    def run[Learned](
        self,
        settings: dict[str, Any],
        stages: list[Stage],
        learn: Callable[[Trainer], Learned],
        save: Callable[[Learned], object],
        last: str = "config.json",
    ) -> None:
        """`learn` fits the stages, and the leading process then calls `save`.

        `save` writes the file `last` after all others, since that file marks the run as finished.
        """
        with claimed(self.folder, self.record(settings), self.cluster):
            checkpoints = self.folder / "checkpoints"
            if not (self.folder / last).exists():
                trainer = Trainer(checkpoints, stages, self.seed, self.effort, self.cluster, self.minutes)
                with trainer.progress:
                    learned = learn(trainer)
                self.cluster.once(lambda: save(learned))
            self.cluster.once(lambda: shutil.rmtree(checkpoints, ignore_errors=True))

    def publish(self, write: Callable[[Path], object], last: str = "config.json") -> None:
        """For a library that writes a whole folder: it writes aside, and the files then move into place."""
        staging = self.folder / "checkpoints" / "staging"
        write(staging)
        files = [path for path in staging.rglob("*") if path.is_file()]
        for path in sorted(files, key=lambda path: path == staging / last):
            target = self.folder / path.relative_to(staging)
            target.parent.mkdir(exist_ok=True)
            path.replace(target)
