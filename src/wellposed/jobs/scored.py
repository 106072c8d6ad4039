"""What `score` and `find` say of one picture, and the way that both go through a folder."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any

from PIL import Image

from wellposed.core.model import Model
from wellposed.core.showing import Mark
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io.files import PathLike
from wellposed.io.images import read_image
from wellposed.models import load

ENOUGH_PIXELS = 1024  # a side; no reader looks closer, and a large JPEG decodes far faster when reduced


@dataclass(frozen=True)
class Scored:
    """What `score` or `find` says of one picture.

    Example:
        print(next(wellposed.score("outputs")).to_json())
    """

    image: str  # its path
    text: str
    holds: bool | None  # None if the picture or its text could not be read; `reason` then says why
    energy: float | None
    reason: str
    # Outcomes that a Summary adds up, such as {"relation/left": [True]}.
    outcomes: dict[str, list[bool]] = field(default_factory=dict, repr=False)
    marks: tuple[Mark, ...] = field(default=(), repr=False)  # the objects that the verdict is about

    def best_first(self) -> tuple[bool, bool, float]:
        """A key to sort by: those that hold, then the rest, each by energy, and last the unread."""
        return self.holds is None, not self.holds, self.energy or 0

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("image", "text", "holds", "energy", "reason")}


def unscored(path: Path, text: str, problem: object) -> Scored:
    reason = str(problem) if str(path) in str(problem) else f"{path}: {problem}"
    return Scored(str(path), text, None, None, reason)


def load_reading_model(model: Model | PathLike) -> Model:
    loaded = load(model)
    if loaded.reader is None:
        raise InputError(f"{loaded.title} does not find objects in a picture. Try --model photos.")
    return loaded


def open_reduced(model: Model, path: Path) -> Image.Image:
    return model.open(read_image(path, at_least=ENOUGH_PIXELS))


def in_batches[Item](
    work: Callable[[list[Item]], list[Scored]], items: Iterable[Item], size: int, cluster: Cluster
) -> Iterator[Scored]:
    """Under a launcher each process takes a share of every batch, and all of them yield every result."""
    for batch in batched(items, size * cluster.size):
        yield from cluster.gather(work([batch[index] for index in cluster.share(len(batch))]))
