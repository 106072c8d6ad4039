"""The model that checks real pictures."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from wellposed.core.boxes import BoxRelations
from wellposed.core.model import Model, things_in, working
from wellposed.core.results import Check
from wellposed.core.retrying import Text
from wellposed.core.scene import Scene
from wellposed.errors import InputError
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.images import Picture
from wellposed.language.description import BIGGER, SAME, SMALLER, Description, Thing
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.fingerprints import fingerprint
from wellposed.photos.calibration import Calibration, Settings, Weights
from wellposed.photos.detectors import OpenDetector
from wellposed.photos.nouns import EVERYDAY
from wellposed.photos.reader import PhotoReader, is_person, nouns_of

MOST_COPIES = 20
MOST_NOUNS = 1000
COMPARISONS = (BIGGER, SMALLER, f"{SAME}color")
log = logging.getLogger("wellposed")


class PhotoModel(Model):
    """A `Model` that reads any picture for any nouns. `describe` also takes the `nouns` to look for.

    Example:
        scene = wellposed.load("photos").describe("beach.jpg", nouns=["dog", "surfboard"])
    """

    kind = "photos"
    title = "A photo model"
    reader: PhotoReader

    def __init__(
        self, weights: Weights, settings: Settings, vocabulary: Vocabulary, detector: OpenDetector
    ) -> None:
        self.weights = weights
        self.settings = settings
        self.reader = PhotoReader(weights, settings, detector)
        self.info: dict[str, Any] = {}  # what it was taught from
        self._vocabulary = vocabulary

    @classmethod
    def from_pretrained(
        cls, folder: PathLike, *, device: str | None = None, detector: PathLike | None = None
    ) -> PhotoModel:
        """`detector` is another OWL-ViT or OWLv2, as a hub id or a folder. It is used uncalibrated."""
        config = storage.read_config(folder, cls.kind)
        with storage.building(folder):
            settings = Settings(**config["settings"])
            vocabulary = Vocabulary.from_json(config["vocabulary"], Path(folder, "config.json"))
            weights = Weights(Calibration(config["width"]), BoxRelations(config["relations"]))
            taught = config["detector_fingerprint"]
        storage.load_weights(folder, weights)
        name = settings.detector if detector is None else str(detector)
        network = OpenDetector(name, settings.area, storage.choose_device(device))
        if network.fingerprint != taught:
            settings = replace(settings, detector=name, area=1.0, detr_pixels=0)
            network.area = settings.area
            with working(network.device), storage.building(folder):
                weights.calibration = Calibration.untaught(network).requires_grad_(False)
            log.warning(
                "This model was calibrated for another detector, so %s is used alone, at a plain threshold. "
                "`wellposed train --engine photos --detector` calibrates it.",
                name,
            )
        model = cls(weights, settings, vocabulary, network)
        model.info = config.get("info", {})
        return model

    def save_pretrained(self, folder: PathLike) -> None:
        config = {
            "settings": asdict(self.settings),
            "detector_fingerprint": self.reader.detector.fingerprint,
            "width": self.weights.calibration.landmarks.shape[1],
            "relations": self.weights.relations.learned,
            "vocabulary": self.vocabulary.to_json(),
            "info": self.info,
        }
        storage.save_model(Path(folder), self.kind, config, self.weights)

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def device(self) -> torch.device:
        return self.reader.detector.device

    @cached_property
    def fingerprint(self) -> str:
        settings = zlib.crc32(repr((self.settings, self.reader.identity)).encode())
        return f"{fingerprint(self.weights)}{settings:08x}"

    def understand(self, description: Text) -> Description:
        parsed = super().understand(description)
        self._require_judgeable(parsed)
        return parsed

    def check_each(self, images: Sequence[Image.Image], descriptions: Sequence[Description]) -> list[Check]:
        # As another model's checker, it is handed descriptions that it did not parse.
        return super().check_each(images, [self.understand(description) for description in descriptions])

    def describe(self, image: Picture, nouns: Sequence[str] | None = None) -> Scene:
        """The things among `nouns` that are there, and their relations. By default, `nouns.EVERYDAY`."""
        if isinstance(nouns, str):
            raise InputError('nouns must be a list, such as ["dog", "traffic cone"].')
        names = [" ".join(noun.casefold().split()) for noun in (EVERYDAY if nouns is None else nouns)]
        if not 0 < len(names) <= MOST_NOUNS or not all(names):
            raise InputError(f"Give from 1 to {MOST_NOUNS:,} nouns, none of them empty.")
        return self.reader.survey(self.open(image), nouns_of([Thing((("noun", name),)) for name in names]))

    def _require_judgeable(self, description: Description) -> None:
        things = things_in([description])
        nouns_of(things)
        for thing in things:
            color = thing.get("color") or dict(thing.excluded).get("color")
            noun = str(thing.get("noun"))
            if color and is_person(noun):
                raise InputError(f'A photo model does not judge the colour of a person: leave out "{color}".')
        for fact in (*description.facts, *(fact for count in description.counts for fact in count.facts)):
            if fact.predicate not in (*self.vocabulary.relations, *COMPARISONS):
                raise InputError(f'A photo model cannot judge "{fact.predicate}".')
        numbers = [max(count.least, count.most or 0) for count in description.counts]
        if max([len(description.objects), *numbers]) > MOST_COPIES:
            raise InputError(f"A photo model counts up to {MOST_COPIES} things.")
