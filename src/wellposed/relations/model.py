"""A relation model, as users call it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypedDict, Unpack

import numpy as np
import torch
from PIL import Image

from wellposed import storage
from wellposed.cluster import Cluster
from wellposed.errors import InputError, about
from wellposed.files import PathLike
from wellposed.images import Picture, read_image, require_size
from wellposed.language.consistency import canonical, require_possible
from wellposed.language.description import Description
from wellposed.language.parser import parse
from wellposed.language.vocabulary import Vocabulary
from wellposed.relations.results import Check, Ranked, Result, Scene

MOST_OBJECTS = 8
MOST_PICTURES = 1_000_000
RETRIES = 3
BATCH = 384

Text = str | Description


class Options(TypedDict, total=False):
    seed: int
    retries: int
    record: bool  # keep the sampling in `Result.frames`
    annotate: bool  # keep what was painted, with boxes, in `Result.scene`


class Film(NamedTuple):
    frames: list[Image.Image]  # the picture, after those that led to it if they are recorded
    layout: Any = None  # the engine's own account of it


class RelationModel(ABC):
    """Generates, edits and reads pictures. Get one from `wellposed.load` or `wellposed.train`."""

    kind: ClassVar[str]  # its engine's name

    def __init__(self, engine: Any, info: dict[str, Any] | None = None) -> None:
        self.engine = engine
        self.info = info or {}  # how it was trained, and its held-out scores

    @staticmethod
    def from_pretrained(folder: PathLike, device: str | None = None) -> RelationModel:
        from wellposed.relations.objects.model import ObjectModel
        from wellposed.relations.pixels.model import PixelModel

        kinds: dict[str, type[RelationModel]] = {"objects": ObjectModel, "pixels": PixelModel}
        config, where = storage.read_config(folder, *kinds), Cluster(storage.choose_device(device)).device
        with storage.building(folder):
            require_size(tuple(config["size"]), f"The size in {Path(folder, 'config.json')}")
            model = kinds[config["kind"]]._build(config, Vocabulary.from_json(config["vocabulary"]), where)
        storage.load_weights(folder, model.engine)
        model.engine.to(where)
        return model

    def save_pretrained(self, folder: PathLike) -> None:
        config = {"size": self.size, **self._settings(), "training": self.info}
        storage.save_model(
            Path(folder), self.kind, config | {"vocabulary": self.vocabulary.to_json()}, self.engine
        )

    @property
    def vocabulary(self) -> Vocabulary:
        return self.engine.vocabulary

    @property
    def device(self) -> torch.device:
        return self.engine.device

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the pictures that it generates."""
        return self.engine.size

    def parse(self, description: Text, most_objects: int | None = MOST_OBJECTS) -> Description:
        """The description's objects and triplets. Raises InputError if it is not understood or impossible."""
        parsed = parse(description, self.vocabulary) if isinstance(description, str) else description
        require_possible(parsed, self.vocabulary, most_objects)
        return parsed

    def _text(self, description: Text) -> str:
        return description if isinstance(description, str) else self.vocabulary.text(description)

    def generate(
        self, description: Text | Sequence[Text], n: int = 1, **options: Unpack[Options]
    ) -> list[Result]:
        """`n` pictures of each description. Picture i has the seed `seed + i`, whatever else is in the batch.

        A picture that fails the model's own check is sampled again, up to `retries` times; see `Result.ok`.
        """
        return list(self.stream(description, n, **options))

    def stream(
        self,
        description: Text | Sequence[Text],
        n: int = 1,
        *,
        seed: int = 0,
        retries: int = RETRIES,
        record: bool = False,
        annotate: bool = False,
    ) -> Iterator[Result]:
        """`generate`, a picture at a time. Every description is checked before it starts."""
        texts = [description] if isinstance(description, str | Description) else description
        if n < 1 or n * len(texts) > MOST_PICTURES:
            raise InputError(f"Ask for 1 to {MOST_PICTURES:,} pictures, not {n * len(texts):,}.")
        _require_counts(seed, retries)
        for text in dict.fromkeys(texts):
            with about(text):
                self.parse(text)
        requests = enumerate((text for text in texts for _ in range(n)), seed)
        batches = iter(lambda: list(islice(requests, 4 if record else BATCH)), [])
        return (
            result for batch in batches for result in self._generate(dict(batch), retries, record, annotate)
        )

    @torch.no_grad()
    def _generate(
        self, asked: dict[int, Text], retries: int = RETRIES, record: bool = False, annotate: bool = False
    ) -> list[Result]:
        """`asked` is keyed by seed."""
        parsed = {text: self.parse(text) for text in {*asked.values()}}
        requests = {seed: (self._text(text), parsed[text]) for seed, text in asked.items()}
        results: dict[int, Result] = {}
        pending = list(requests)
        for attempt in range(retries + 1):
            wanted = [canonical(requests[seed][1], self.vocabulary) for seed in pending]
            rngs = [np.random.default_rng([seed, attempt]) for seed in pending]
            films = self._draw(wanted, rngs, record)
            checks = self._check([film.frames[-1] for film in films], [requests[seed][1] for seed in pending])
            for seed, ((*frames, image), layout), check in zip(pending, films, checks):
                scene = self._painted(layout) if annotate else None
                result = Result(image, requests[seed][0], seed, check, attempt + 1, tuple(frames), scene)
                results[seed] = _better(results.get(seed), result)
            if not (pending := [seed for seed in pending if not results[seed].ok]):
                break
        return list(results.values())

    @torch.no_grad()
    def edit(self, image: Picture, description: Text, *, seed: int = 0, retries: int = RETRIES) -> Result:
        """Move as little as possible, and add what is missing, so that the description holds.

        The result has the input's size, and its very pixels away from what changed.
        """
        _require_counts(seed, retries)
        parsed, text = self.parse(description), self._text(description)
        best = None
        for count, (edited, check) in enumerate(
            islice(self._edits(read_image(image), parsed, seed), retries + 2)
        ):
            if (count or check) and (best := _better(best, Result(edited, text, seed, check, count))).ok:
                break
        assert best is not None
        return best

    @abstractmethod
    def describe(self, image: Picture) -> Scene:
        """The objects, and every relation that holds between them, in both directions."""

    def check(self, image: Picture, description: Text) -> Check:
        """A verdict and an energy for each relation."""
        parsed = self.parse(description, most_objects=None)
        return self._check([read_image(image)], [parsed])[0]

    def rank(self, image: Picture, descriptions: Iterable[Text]) -> list[Ranked]:
        """Best match first: those that hold, then the rest, each by energy. The picture is read once."""
        if isinstance(descriptions, str):
            raise InputError("rank takes a list of descriptions, not one string.")
        if len(texts := list(islice(descriptions, MOST_PICTURES + 1))) > MOST_PICTURES:
            raise InputError(f"rank takes up to {MOST_PICTURES:,} descriptions.")

        def read(text: Text) -> Description:
            with about(text):
                return parse(text, self.vocabulary) if isinstance(text, str) else text

        ranked = (
            Ranked(index, self._text(texts[index]), energy, holds)
            for index, (holds, energy) in enumerate(self._match(read_image(image), map(read, texts)))
        )
        return sorted(ranked, key=lambda item: (not item.holds, item.energy))

    # What an engine supplies.

    @classmethod
    @abstractmethod
    def _build(cls, config: dict[str, Any], vocabulary: Vocabulary, device: torch.device) -> RelationModel:
        """The model that a saved config describes, without its weights."""

    def _settings(self) -> dict[str, Any]:
        """What `_build` needs beyond the size and the vocabulary."""
        return {}

    @abstractmethod
    def _draw(self, wanted: list[Description], rngs: list[np.random.Generator], record: bool) -> list[Film]:
        """One try at each picture."""

    def _painted(self, layout: Any) -> Scene:
        raise InputError("This model paints pixels, not objects, so it has no boxes to give.")

    @abstractmethod
    def _check(self, images: Sequence[Image.Image], descriptions: Sequence[Description]) -> list[Check]:
        """Pictures of one size, each against its own description."""

    @abstractmethod
    def _edits(
        self, image: Image.Image, wanted: Description, seed: int
    ) -> Iterator[tuple[Image.Image, Check]]:
        """The picture as it is, and then an endless run of tries."""

    @abstractmethod
    def _match(self, image: Image.Image, descriptions: Iterable[Description]) -> Iterator[tuple[bool, float]]:
        """Whether each description holds, and its energy."""


def _require_counts(seed: int, retries: int) -> None:
    if seed < 0 or retries < 0:
        raise InputError("The seed and the number of retries must be 0 or more.")


def _better(old: Result | None, new: Result) -> Result:
    keep_old = old is not None and not new.ok and old.check.energy <= new.check.energy
    return replace(old, tries=new.tries) if old is not None and keep_old else new
