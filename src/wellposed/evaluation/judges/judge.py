"""What every judge offers, and how one is opened."""

from collections.abc import Sequence
from typing import Any, Protocol

from PIL import Image

from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.language.description import Description
from wellposed.language.vocabulary import Vocabulary
lazy from wellposed.evaluation.judges import classifier, detector


class Sight(Protocol):
    """What a judge made of one picture."""

    def accepts(self, description: Description) -> bool: ...

    def doubt(self, description: Description) -> float:
        """Lower for a better match."""


class Judge(Protocol):
    vocabulary: Vocabulary
    config: dict[str, Any]

    def see(self, images: Sequence[Image.Image]) -> Sequence[Sight]: ...


def load_judge(folder: PathLike, device: str | None = None) -> Judge:
    config = storage.read_config(folder, classifier.KIND, *detector.KINDS)
    kind = classifier.ClassifierJudge if config["kind"] == classifier.KIND else detector.DetectorJudge
    with storage.building(folder):
        return kind(folder, config, storage.choose_device(device))
