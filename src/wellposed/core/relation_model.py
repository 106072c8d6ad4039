"""A model that learned its own world from pictures and sentences, and draws in it."""

import json
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from PIL import Image

from wellposed.core.domain import DOMAIN_FILE, STRICTNESS, Domain
from wellposed.core.model import Model, working
from wellposed.core.results import Check, Result
from wellposed.core.retrying import RETRIES, Request, Text, draw_each, require_counts, until_right
from wellposed.core.scene import Scene
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.images import Picture, carry_over, read_image, require_size, resized
from wellposed.language.consistency import canonical, require_possible
from wellposed.language.description import Description, Thing
from wellposed.language.edits import Edit
from wellposed.language.parser import parse_edit
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.fingerprints import fingerprint

MOST_OBJECTS = 8  # that one description may ask to have drawn
BATCH = 384
RECORDED_BATCH = 4  # every step of these is kept as a picture
SURVEYED = 1000  # the most training pictures from which a model learns its domain
TYPICAL = 24  # its own drawings that it adds to them


class Drawing(NamedTuple):
    image: Image.Image
    frames: tuple[Image.Image, ...] = ()  # those that led to it, if they were asked for
    scene: Scene | None = None  # what was painted, if it was asked for
    layout: Any = None  # from which the engine can paint it again


class Edited(NamedTuple):
    image: Image.Image
    check: Check
    changes: tuple[str, ...] = ()  # in words; none if the picture was left as it was


class RelationModel(Model, ABC):
    """A `Model` that draws, edits and reads one world, such as `clevr`. `wellposed.train` makes one.

    Example:
        wellposed.load("blocks").save_pretrained("copy")
    """

    def __init__(self, engine: Any, info: dict[str, Any] | None = None) -> None:
        self.engine = engine  # the networks
        self.info = info or {}  # how it was trained, and its held-out scores

    @classmethod
    def from_pretrained(cls, folder: PathLike, device: str | None = None) -> Self:
        config = storage.read_config(folder, cls.kind)
        where = Cluster(storage.choose_device(device)).device
        with working(where):
            with storage.building(folder):
                require_size(tuple(config["size"]), f"The size in {Path(folder, 'config.json')}")
                model = cls.from_config(config, Vocabulary.from_json(config["vocabulary"]), where)
            storage.load_weights(folder, model.engine)
            model.engine.to(where)
            model._load_extras(Path(folder), config)
        if Path(folder, DOMAIN_FILE).exists():
            model.domain = Domain.load(Path(folder))
        return model

    def save_pretrained(self, folder: PathLike) -> None:
        config = {"size": self.size, **self.settings(), "training": self.info}
        config["vocabulary"] = self.vocabulary.to_json()
        config |= self._save_extras(Path(folder))
        self.domain.save(Path(folder))  # before config.json, which marks a training as finished
        storage.save_model(Path(folder), self.kind, config, self.engine)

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

    @property
    def largest_size(self) -> int:
        """The largest `size` that `generate` takes."""
        return max(self.size)

    def size_for(self, size: int | None) -> tuple[int, int]:
        """The width and height of its pictures when their longer side is `size`, which it may refuse."""
        own = max(self.size)
        if size is None or size == own:
            return self.size
        self._require_size(size)
        width, height = self.size
        return round(width * size / own), round(height * size / own)

    def _require_size(self, size: int) -> None:
        raise InputError(f"{self.title} draws only at its own size, which is {max(self.size)} px.")

    @cached_property
    def fingerprint(self) -> str:
        choices = json.dumps([self.size, self.settings(), self.vocabulary.to_json()], default=str)
        return f"{fingerprint(self.engine)}{zlib.crc32(choices.encode()):08x}"

    def fingerprint_at(self, size: int | None) -> str:
        """`fingerprint`, with whatever else decides its pictures of this size."""
        return self.fingerprint if self.size_for(size) == self.size else f"{self.fingerprint}-{size}"

    @cached_property
    def domain(self) -> Domain:
        """The pictures that it reads. If its folder does not say, they are those like its own drawings."""
        return Domain.of(self._drawings())

    def learn_domain(self, pictures: np.ndarray, strictness: float = STRICTNESS) -> None:
        """From now on it reads pictures like these (N, H, W, 3) and like its own drawings, and no others."""
        chosen = np.random.default_rng(0).permutation(len(pictures))[:SURVEYED]
        images = [Image.fromarray(pictures[index]) for index in chosen]
        self.domain = Domain.of(images, self._drawings(), strictness=strictness)

    def _drawings(self) -> list[Image.Image]:
        with working(self.device):
            return self.typical_pictures()

    def open(self, image: Picture) -> Image.Image:
        picture = read_image(image)
        if not self.domain.includes(picture):
            name = os.fspath(image) if isinstance(image, str | os.PathLike) else "The picture"
            raise InputError(
                f"{name} is not like the pictures that this model learned from, so it cannot read it. "
                "To describe or check photographs and other pictures, use --model photos."
            )
        return picture

    def parse_drawable(self, description: Text) -> Description:
        """`parse`, for a description that is to be drawn."""
        parsed = self.understand(description)
        require_possible(parsed, self.vocabulary, MOST_OBJECTS)
        return parsed

    def parse_edit(self, instruction: Text | Edit) -> Edit:
        """What an instruction to edit says. Raises InputError if it is not understood, or cannot be done."""
        if isinstance(instruction, str):
            edit = parse_edit(instruction, self.vocabulary)
        elif isinstance(instruction, Edit):
            edit = instruction
        else:
            edit = Edit(self.understand(instruction))
        if not edit.changes:  # changes alter the things, so only the editor can tell what clashes
            self.parse_drawable(edit.wanted)
        return edit

    def generate(self, description: Text | Sequence[Text], n: int = 1, **options: Any) -> list[Result]:
        """Draw pictures. Picture i has the seed `seed + i`, whatever else is in the batch.

        `stream` takes the same arguments, and yields the pictures one at a time.

        Args:
            description: One text, or a list of them.
            n: The pictures of each description.
            **options: `seed`; `size`, the longer side in pixels, which leaves the layout as it is;
                `retries`, for a picture that fails the model's own check; `record`, to keep the sampling
                in `Result.frames`; and `annotate`, to list what was painted in `Result.scene`.

        Example:
            results = wellposed.load("clevr").generate("a red cube left of a blue sphere", n=4, seed=7)
        """
        return list(self.stream(description, n, **options))

    def stream(  # type: ignore[override]
        self,
        description: Text | Sequence[Text],
        n: int = 1,
        *,
        seed: int = 0,
        retries: int = RETRIES,
        record: bool = False,
        annotate: bool = False,
        size: int | None = None,
    ) -> Iterator[Result]:
        """`generate`, a picture at a time. Every description is checked before it starts."""
        self.size_for(size)
        texts = [description] if isinstance(description, str | Description) else description
        # Tries are judged at the model's own size, so that the size has no say in which one is kept.
        results = draw_each(
            partial(self.draw_once, record=record, annotate=annotate),
            texts,
            n,
            seed=seed,
            retries=retries,
            at_once=RECORDED_BATCH if record else BATCH,
            require=self.parse_drawable,
        )
        return (self.at_size(result, texts[index // n], size) for index, result in enumerate(results))

    def at_size(self, result: Result, description: Text, size: int | None) -> Result:
        """A result that it drew of `description`, painted at another size and checked again."""
        shape = self.size_for(size)
        if shape == result.image.size:
            return result
        with working(self.device):
            drawing = self.repaint(result.layout, size, annotate=result.scene is not None)
            (check,) = self.check_each([drawing.image], [self.parse_drawable(description)])
        frames = tuple(resized(frame, shape) for frame in result.frames)
        return replace(result, image=drawing.image, check=check, frames=frames, scene=drawing.scene)

    def draw_once(
        self, requests: list[Request], attempt: int, record: bool = False, annotate: bool = False
    ) -> list[Result]:
        """One checked try at each request."""
        parsed = {text: self.parse_drawable(text) for text in {request.text for request in requests}}
        asked = [parsed[request.text] for request in requests]
        # Equal meanings must give one picture, whatever their wording.
        wanted = [canonical(description, self.vocabulary) for description in asked]
        rngs = [np.random.default_rng([request.seed, attempt]) for request in requests]
        with working(self.device):
            drawings = self.draw(wanted, rngs, record, annotate)
            checks = self.check_each([drawing.image for drawing in drawings], asked)
        return [
            Result(seed=seed, description=self.wording(text), check=check, **drawing._asdict())
            for (seed, text), drawing, check in zip(requests, drawings, checks)
        ]

    def edit(  # type: ignore[override]
        self, image: Picture, description: Text | Edit, *, seed: int = 0, retries: int = RETRIES
    ) -> Result:
        """Carry out an instruction, or change as little as possible so that a description holds.

        Args:
            image: The result has its size, colour profile and transparency.
            description: An instruction or a description.
            seed: Decides among the ways to do it.
            retries: For a result that fails the model's own check.

        Example:
            print(wellposed.load("clevr").edit("cube.png", "make the cube green").changes)
        """
        require_counts(seed, retries)
        edit = self.parse_edit(description)
        text = description if isinstance(description, str) else self.wording(edit.wanted)
        picture = self.open(image)
        tries = self.edits(picture, edit, seed)

        def try_once(requests: list[Request], attempt: int) -> list[Result]:
            edited = next(tries)
            finished = carry_over(image, picture, edited.image)
            check = edited.check
            # A profile or transparency may not hold every new colour, and the verdict is about the file.
            if not edit.changes and finished is not edited.image:
                as_read = read_image(finished)
                if as_read.tobytes() != edited.image.tobytes():
                    (check,) = self.check_each([as_read], [edit.wanted])
            return [Result(finished, text, seed, check, changes=edited.changes)]

        with working(self.device):
            (result,) = until_right(try_once, [Request(seed, text)], retries)
        return replace(result, tries=0) if result.ok and not result.changes else result

    # What an engine supplies.

    @classmethod
    @abstractmethod
    def from_config(cls, config: dict[str, Any], vocabulary: Vocabulary, device: torch.device) -> Self:
        """The model that a saved config describes, without its weights."""

    def settings(self) -> dict[str, Any]:
        """What `from_config` needs beyond the size and the vocabulary."""
        return {}

    def _save_extras(self, folder: Path) -> dict[str, Any]:
        """Write any networks that it has beside its engine. Returns their part of the config."""
        return {}

    def _load_extras(self, folder: Path, config: dict[str, Any]) -> None:
        """Read what `_save_extras` wrote."""
        return

    def typical_pictures(self) -> list[Image.Image]:
        """Some drawings that show its world."""
        wanted = [Description((Thing(),) * (1 + index % 3)) for index in range(TYPICAL)]
        rngs = [np.random.default_rng(index) for index in range(TYPICAL)]
        return [drawing.image for drawing in self.draw(wanted, rngs, record=False, annotate=False)]

    @abstractmethod
    def draw(
        self, wanted: list[Description], rngs: list[np.random.Generator], record: bool, annotate: bool
    ) -> list[Drawing]:
        """One try at each picture."""

    def repaint(self, layout: Any, size: int | None, annotate: bool) -> Drawing:
        """The layout of one of its drawings, at a size that `size_for` allows."""
        raise NotImplementedError

    @abstractmethod
    def edits(self, image: Image.Image, edit: Edit, seed: int) -> Iterator[Edited]:
        """An endless run of tries. If there is nothing to do, the first is the picture as it is."""
