"""Reads steered pictures back, with a model that is handed in: `photos`, or a small pipeline's own."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import combinations, product

import torch
from PIL import Image

from wellposed.core.boxes import between_odds, learned_relations, place_odds
from wellposed.core.model import Model, things_in
from wellposed.core.results import Check
from wellposed.core.retrying import Text
from wellposed.core.scene import Reader, Scene
from wellposed.diffusion.presets import Preset
from wellposed.diffusion.results import Drawn
from wellposed.errors import InputError, first_line
from wellposed.io.images import Picture
from wellposed.language.description import Count, Description, Thing
from wellposed.language.inflection import singular
from wellposed.language.phrasing import listing
from wellposed.language.vocabulary import Vocabulary
from wellposed.language.wording import Wording, open_vocabulary
from wellposed.language.words import split

NO_CHECKER = 'The model has no checker. Give it one, as in `checker=wellposed.load("photos")`.'
log = logging.getLogger("wellposed")


class Checking:
    """The checks of one call of `generate` or `edit`. What cannot be checked is drawn, and said to be so."""

    def __init__(self, checker: Model | None, preset: Preset) -> None:
        self.checker = checker
        self.preset = preset
        self._told: set[str] = set()

    @cached_property
    def _trouble(self) -> str:
        """Why the checker cannot read any picture, if it cannot. Detectors are fetched at their first use."""
        if self.checker is None:
            return NO_CHECKER
        try:
            self.checker.read([Image.new("RGB", (64, 64))], [()])
        except (InputError, ImportError) as error:
            return first_line(error)
        return ""

    def checked(self, drawn: Drawn, wording: Wording) -> Drawn:
        if not wording.facts or drawn.flagged:
            return drawn
        try:
            check, unjudged = self._check(drawn.image, wording)
        except InputError as error:
            self._tell(f"A steered picture is unchecked, so it may be wrong. {error}")
            return replace(drawn, unchecked=str(error))
        if unjudged:
            quoted = listing([f'"{word}"' for word in unjudged])
            self._tell(f"The check leaves out {quoted}, which the checker cannot judge.")
        return replace(drawn, check=check, unchecked="", unjudged=unjudged)

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            log.warning("%s", message)

    def _check(self, image: Image.Image, wording: Wording) -> tuple[Check, tuple[str, ...]]:
        """Also gives the words that it leaves out."""
        if self.checker is None or self._trouble:
            raise InputError(self._trouble)
        description, owners = wording.one_by_one()
        known = {thing: _known(self.checker, thing) for thing in description.objects}
        _require_distinct(known)
        understood = replace(description, objects=tuple(known[thing] for thing in description.objects))
        # A large number is steered as one group, but all of it must be there.
        counts = [
            Count(known[noun.thing], least=noun.number)
            for index, noun in enumerate(wording.nouns)
            if noun.number and noun.number > owners.count(index)
        ]
        if isinstance(self.checker, OwnChecker) and self._names_everything(wording):
            counts.append(Count(Thing(), most=len(understood.objects)))
        understood = replace(understood, counts=tuple(counts))
        (check,) = self.checker.check_each([self.checker.open(image)], [self.checker.understand(understood)])
        left_out = (word for pair in known.items() for word in _words(pair[0]) if word not in _words(pair[1]))
        return check, tuple(dict.fromkeys(left_out))

    def _names_everything(self, wording: Wording) -> bool:
        """Whether the steered things are all that the prompt asks for, so that any other is a fault."""
        spans = [span for noun in wording.nouns for span in noun.spans]
        named = [word for word in split(wording.text) if singular(word.key) in self.preset.nouns]
        are_steered = all(any(start <= word.start < end for start, end in spans) for word in named)
        number = sum(noun.number or 0 for noun in wording.nouns)
        return bool(named) and are_steered and number == len(wording.one_by_one()[1])


def _known(checker: Model, thing: Thing) -> Thing:
    """The fullest form of the thing that the checker can judge: "fluffy teddy bear" may be "teddy bear"."""
    name, of, rest = (thing.get("noun") or "").partition(" of ")
    colors = tuple(value for value in thing.values if value[0] != "noun")
    said = name.split()
    for kept, start in product((colors, ()), range(len(said))):
        plainer = Thing((("noun", " ".join(said[start:]) + of + rest), *kept))
        with suppress(InputError):
            checker.understand(Description((plainer,)))
            return plainer
    return thing


def _words(thing: Thing) -> list[str]:
    return open_vocabulary().name(thing).split()


def _require_distinct(known: dict[Thing, Thing]) -> None:
    """Else "an old man left of a young man" would pass whichever was on the left."""
    for first, second in combinations(known, 2):
        if known[first] == known[second]:
            names = map(open_vocabulary().name, (first, second))
            raise InputError('The checker cannot tell "{}" from "{}".'.format(*names))


class OwnChecker(Model):
    """A small pipeline's reader, which finds every thing in a picture, with the photo model's relations."""

    kind = "checker"
    title = "A small pipeline's checker"

    def __init__(
        self, finder: Reader, nouns: Sequence[str], size: tuple[int, int], device: torch.device
    ) -> None:
        self.reader = _Relating(finder)
        self.nouns = nouns
        self.size = size
        self._device = device

    @property
    def vocabulary(self) -> Vocabulary:
        return open_vocabulary()

    @property
    def device(self) -> torch.device:
        return self._device

    def open(self, image: Picture) -> Image.Image:
        picture = super().open(image)
        if picture.size != self.size:
            width, height = self.size
            raise InputError(
                f"This model's checker reads only its own pictures, of {width} x {height} pixels."
            )
        return picture

    def understand(self, description: Text) -> Description:
        parsed = super().understand(description)
        for thing in things_in([parsed]):
            values = (*thing.values, *thing.excluded)
            if any(attribute != "noun" or value not in self.nouns for attribute, value in values):
                raise InputError(
                    f'This model\'s checker does not know "{self.vocabulary.name(thing)}". '
                    f"It can find: {', '.join(self.nouns)}."
                )
        return parsed


class _Relating:
    def __init__(self, finder: Reader) -> None:
        self.finder = finder

    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]]) -> list[Scene]:
        return [_related(scene, image.size) for scene, image in zip(self.finder.read(images, things), images)]


def _related(scene: Scene, size: tuple[int, int]) -> Scene:
    boxes = torch.tensor([item.box for item in scene.objects]).view(-1, 4) / torch.tensor(size * 2)
    odds = learned_relations().odds(*torch.broadcast_tensors(boxes[:, None], boxes)) | place_odds(boxes)
    odds["between"] = between_odds(boxes[:, None, None], boxes[:, None], boxes)
    return replace(scene, odds={name: table.numpy() for name, table in odds.items()})
