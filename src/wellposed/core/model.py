"""The interface of every kind of model. What a kind cannot do, it refuses by name."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, ClassVar

import torch
from PIL import Image

from wellposed.core.matching import Matcher
from wellposed.core.results import Check, Ranked, Result
from wellposed.core.retrying import MOST_PICTURES, Text
from wellposed.core.scene import Finding, Reader, Scene
from wellposed.errors import InputError, about
from wellposed.io.images import Picture, read_image
from wellposed.language.consistency import require_possible
from wellposed.language.description import Description, Thing
from wellposed.language.parser import parse
from wellposed.language.vocabulary import Vocabulary

# One lock serves all models, since two of them may share a pipeline's parts.
_TURN = threading.RLock()


@contextmanager
def working(device: torch.device) -> Iterator[None]:
    """Around any use of a model's networks, so that a seed gives one picture wherever it is asked for.

    Threads take turns, and the caller's inference mode and autocast are set aside.
    """
    with _TURN, torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
        yield


class Model:
    """What every kind of model has. Get one from `wellposed.load`. What a kind cannot do, it refuses.

    A picture may be a path, a PIL image, or a `uint8` array or tensor. Threads may share a model, and take
    turns. PyTorch's inference mode and autocast do not change its results.

    Example:
        print(wellposed.load("clevr").reading("two balls with a box between them"))
    """

    kind: ClassVar[str]  # as saved in config.json
    title: ClassVar[str]  # for messages, such as "A pixel model"
    reader: Reader | None = None

    @property
    def vocabulary(self) -> Vocabulary:
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        raise NotImplementedError

    @property
    def fingerprint(self) -> str:
        """Changes with the weights, and with whatever else decides the model's results."""
        raise NotImplementedError

    def parse(self, description: Text) -> Description:
        """What a text says. Raises InputError if it is not understood, or cannot be true."""
        parsed = self.understand(description)
        require_possible(parsed, self.vocabulary)
        return parsed

    def understand(self, description: Text) -> Description:
        """`parse`, but a description that cannot be true passes."""
        if isinstance(description, Description):
            return description
        if not isinstance(description, str):
            raise InputError(f"A description must be text, not {type(description).__name__}.")
        return parse(description, self.vocabulary)

    def wording(self, description: Text) -> str:
        return description if isinstance(description, str) else self.vocabulary.text(description)

    def reading(self, description: Text) -> str:
        """How a text is read, in one line of plain words."""
        return self.vocabulary.reading(self.understand(description))

    def open(self, image: Picture) -> Image.Image:
        """The picture as the model takes it. A kind refuses here the pictures that it cannot judge."""
        return read_image(image)

    def generate(self, description: Text | Sequence[Text], n: int = 1, **options: Any) -> Sequence[Result]:
        """`n` pictures of each description. Picture i has the seed `seed + i`, whatever else is drawn."""
        return list(self.stream(description, n, **options))

    def stream(self, description: Any, n: int = 1, **options: Any) -> Iterator[Result]:
        """`generate`, a picture at a time. Every description is checked before it starts."""
        raise InputError(f"{self.title} reads pictures, but does not draw them. Try --model clevr.")

    def edit(self, image: Picture, description: Any, **options: Any) -> Result:
        raise InputError(f"{self.title} reads pictures, but does not edit them.")

    def describe(self, image: Picture) -> Scene:
        """Find the objects in `image`, and every relation that holds between them, in both directions.

        Example:
            scene = wellposed.load("clevr").describe("cube.png")
        """
        return self.read([self.open(image)], [()])[0]

    def check(self, image: Picture, description: Text) -> Check:
        """Give a verdict on `image`, and an energy, for each statement of `description`.

        Example:
            assert wellposed.load("clevr").check("cube.png", "a cube left of a ball").holds
        """
        parsed = self.parse(description)
        return self.check_each([self.open(image)], [parsed])[0]

    def rank(self, image: Picture, descriptions: Iterable[Text]) -> list[Ranked]:
        """Sort `descriptions` by their match to `image`: those that hold, then the rest, each by energy.

        Example:
            ranked = wellposed.load("clevr").rank("cube.png", ["a green cube", "a red cube"])
        """
        if isinstance(descriptions, str):
            raise InputError("rank takes a list of descriptions, not one string.")
        texts = list(islice(descriptions, MOST_PICTURES + 1))
        if len(texts) > MOST_PICTURES:
            raise InputError(f"rank takes up to {MOST_PICTURES:,} descriptions.")
        parsed = {}
        for text in dict.fromkeys(texts):
            with about(text):
                parsed[text] = self.understand(text)
        findings = dict(zip(parsed, self.match(self.open(image), list(parsed.values()))))
        ranked = (
            Ranked(index, self.wording(text), findings[text].energy, findings[text].holds)
            for index, text in enumerate(texts)
        )
        return sorted(ranked, key=lambda item: (not item.holds, item.energy))

    # The steps of the above, on pictures that are already open and descriptions that are already parsed.

    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]]) -> list[Scene]:
        if self.reader is None:
            raise InputError(f"{self.title} does not find objects in a picture. Try --model photos.")
        with working(self.device):
            return self.reader.read(images, things)

    def check_each(self, images: Sequence[Image.Image], descriptions: Sequence[Description]) -> list[Check]:
        """Each picture against its own description."""
        scenes = self.read(images, [things_in([description]) for description in descriptions])
        return [Matcher(scene, self.vocabulary).check(d) for scene, d in zip(scenes, descriptions)]

    def match(self, image: Image.Image, descriptions: Sequence[Description]) -> list[Finding]:
        """One picture against each description."""
        (scene,) = self.read([image], [things_in(descriptions)])
        matcher = Matcher(scene, self.vocabulary)
        return [matcher.assign(description).finding for description in descriptions]


def things_in(descriptions: Iterable[Description]) -> list[Thing]:
    """All that the descriptions name or count, each once."""
    things = (t for d in descriptions for t in (*d.objects, *(count.thing for count in d.counts)))
    return list(dict.fromkeys(things))
