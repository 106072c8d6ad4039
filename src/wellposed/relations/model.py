"""A relation model, as users call it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from wellposed import storage
from wellposed.errors import InputError
from wellposed.files import PathLike
from wellposed.images import Picture, read_image, resized
from wellposed.language.consistency import canonical, require_possible
from wellposed.language.description import Description
from wellposed.language.parser import parse
from wellposed.language.vocabulary import Vocabulary
from wellposed.layers import from_image, to_image
from wellposed.relations.objects import editing, generating
from wellposed.relations.objects.engine import Engine, Reading, working_size
from wellposed.relations.objects.examples import Examples
from wellposed.relations.objects.matching import Matcher
from wellposed.relations.results import Check, Ranked, Result, Scene, SeenObject, SeenRelation

MOST_OBJECTS = 8
MOST_PICTURES = 1_000_000
RETRIES = 3
BATCH = 384
READ_AT_ONCE = 12

Text = str | Description


class RelationModel:
    """Generates, edits and reads pictures. Get one from `wellposed.load` or `wellposed.train`."""

    def __init__(self, engine: Engine, info: dict[str, Any] | None = None) -> None:
        self.engine = engine
        self.info = info or {}  # how it was trained, and its held-out scores

    @classmethod
    def from_pretrained(cls, folder: PathLike, device: str | None = None) -> "RelationModel":
        config = storage.read_config(folder, "objects")
        try:
            vocabulary, (width, height) = Vocabulary.from_json(config["vocabulary"]), config["size"]
            with torch.random.fork_rng(devices=[]):
                engine = Engine(vocabulary, (width, height))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{Path(folder, 'config.json')} is damaged: {error}") from None
        storage.load_weights(folder, engine)
        return cls(engine.to(storage.choose_device(device)), config.get("training"))

    def save_pretrained(self, folder: PathLike) -> None:
        config = {"size": self.engine.size, "training": self.info, "vocabulary": self.vocabulary.to_json()}
        storage.save_model(Path(folder), "objects", config, self.engine)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.engine.vocabulary

    @cached_property
    def _examples(self) -> Examples:
        return Examples(self.engine)

    def parse(self, description: Text, most_objects: int | None = MOST_OBJECTS) -> Description:
        """The description's objects and triplets. Raises InputError if it is not understood or impossible."""
        parsed = parse(description, self.vocabulary) if isinstance(description, str) else description
        require_possible(parsed, self.vocabulary, most_objects)
        return parsed

    def _text(self, description: Text) -> str:
        return description if isinstance(description, str) else self.vocabulary.text(description)

    def generate(
        self,
        description: Text | Sequence[Text],
        n: int = 1,
        *,
        seed: int = 0,
        retries: int = RETRIES,
        record: bool = False,
    ) -> list[Result]:
        """`n` pictures of each description. Picture i has the seed `seed + i`, whatever else is in the batch.

        A picture that fails the model's own check is sampled again, up to `retries` times; see `Result.ok`.
        `record` keeps the sampling in `Result.frames`.
        """
        return list(self.stream(description, n, seed=seed, retries=retries, record=record))

    def stream(
        self,
        description: Text | Sequence[Text],
        n: int = 1,
        *,
        seed: int = 0,
        retries: int = RETRIES,
        record: bool = False,
    ) -> Iterator[Result]:
        """`generate`, a picture at a time. Every description is checked before it starts."""
        texts = [description] if isinstance(description, str | Description) else description
        if n < 1 or n * len(texts) > MOST_PICTURES:
            raise InputError(f"Ask for 1 to {MOST_PICTURES:,} pictures, not {n * len(texts):,}.")
        _require_counts(seed, retries)
        for text in texts:
            self.parse(text)
        parsed = ((self._text(text), self.parse(text)) for text in texts)  # twice, so that none is kept
        requests = enumerate((request for request in parsed for _ in range(n)), seed)
        batches = iter(lambda: list(islice(requests, 4 if record else BATCH)), [])
        return (result for batch in batches for result in self._generate(dict(batch), retries, record))

    @torch.no_grad()
    def _generate(
        self, requests: dict[int, tuple[str, Description]], retries: int, record: bool
    ) -> list[Result]:
        """`requests` is keyed by seed."""
        results: dict[int, Result] = {}
        pending = list(requests)
        for attempt in range(retries + 1):
            wanted = [canonical(requests[seed][1], self.vocabulary) for seed in pending]
            rngs = [np.random.default_rng([seed, attempt]) for seed in pending]
            films = [
                [resized(to_image(self.engine.draw(objects)), self.engine.size) for objects in steps]
                for steps in generating.lay_out(self.engine, self._examples, wanted, rngs, record)
            ]
            for seed, film, reading in zip(pending, films, self._read([film[-1] for film in films])):
                text, description = requests[seed]
                check = Matcher(reading, self.vocabulary).check(description)
                result = Result(film[-1], text, seed, check, attempt + 1, tuple(film[:-1]))
                results[seed] = _better(results.get(seed), result)
            if not (pending := [seed for seed in pending if not results[seed].ok]):
                break
        return list(results.values())

    @torch.no_grad()
    def edit(self, image: Picture, description: Text, *, seed: int = 0, retries: int = RETRIES) -> Result:
        """Move as little as possible, and add what is missing, so that the description holds.

        The result has the input's size, and the same pixels away from the changed objects and their shadows.
        """
        _require_counts(seed, retries)
        parsed, text, original = self.parse(description), self._text(description), read_image(image)
        (reading,) = self._read([original])
        if check := Matcher(reading, self.vocabulary, editing.TOLERANCE).check(parsed):
            return Result(original, text, seed, check, 0)
        tries = editing.edits(
            self.engine, self._examples, original, reading, canonical(parsed, self.vocabulary), seed
        )
        best = None
        for count, edited in enumerate(islice(tries, retries + 1), 1):
            check = Matcher(self._read([edited])[0], self.vocabulary, editing.TOLERANCE).check(parsed)
            if (best := _better(best, Result(edited, text, seed, check, count))).ok:
                break
        assert best is not None
        return best

    def describe(self, image: Picture) -> Scene:
        """The objects, and every relation that holds between them, in both directions."""
        picture = read_image(image)
        (reading,) = self._read([picture])
        centres = reading.objects.boxes[:, :2].cpu().numpy() * picture.size / working_size(*picture.size)
        objects = (
            SeenObject(self.vocabulary.names(attributes), *centre)
            for attributes, centre in zip(reading.objects.attributes.tolist(), centres.round(1).tolist())
        )
        names = list(self.vocabulary.relations)
        facts = (reading.odds > 0).nonzero().tolist()
        return Scene(tuple(objects), tuple(SeenRelation(i, names[r], j) for i, j, r in facts if i != j))

    def check(self, image: Picture, description: Text) -> Check:
        """A verdict and an energy for each relation."""
        parsed = self.parse(description, most_objects=None)
        return Matcher(self._read([read_image(image)])[0], self.vocabulary).check(parsed)

    def rank(self, image: Picture, descriptions: Iterable[Text]) -> list[Ranked]:
        """Best match first: those that hold, then the rest, each by energy. The picture is read once."""
        if isinstance(descriptions, str):
            raise InputError("rank takes a list of descriptions, not one string.")
        matcher, ranked = Matcher(self._read([read_image(image)])[0], self.vocabulary), []
        for index, text in enumerate(descriptions):
            _, holds, energy = matcher.assign(parse(text, self.vocabulary) if isinstance(text, str) else text)
            ranked.append(Ranked(index, self._text(text), energy, holds))
        return sorted(ranked, key=lambda item: (not item.holds, item.energy))

    @torch.no_grad()
    def _read(self, images: Sequence[Image.Image]) -> list[Reading]:
        """Pictures of one size."""
        readings = []
        for start in range(0, len(images), READ_AT_ONCE):
            batch = [
                from_image(resized(image, working_size(*image.size)))
                for image in images[start:][:READ_AT_ONCE]
            ]
            pictures = torch.stack(batch).contiguous(memory_format=torch.channels_last)
            readings += self.engine.read(pictures.to(self.engine.device))
        return readings


def _require_counts(seed: int, retries: int) -> None:
    if seed < 0 or retries < 0:
        raise InputError("The seed and the number of retries must be 0 or more.")


def _better(old: Result | None, new: Result) -> Result:
    keep_old = old is not None and not new.ok and old.check.energy <= new.check.energy
    return replace(old, tries=new.tries) if old is not None and keep_old else new
