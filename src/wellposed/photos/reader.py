"""From pictures to scenes, in two steps: the detectors' features, and then the nouns that are asked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from wellposed.core.boxes import between_odds, place_odds
from wellposed.core.model import working
from wellposed.core.scene import WORST, Features, Finding, Scene, SeenObject
from wellposed.errors import InputError
from wellposed.language.description import Thing, Value
from wellposed.photos import features as stored
from wellposed.photos.calibration import Settings, Weights
from wellposed.photos.colors import COLORS
from wellposed.photos.detectors import CocoDetector, OpenDetector
from wellposed.photos.features import Batch
from wellposed.photos.nouns import COCO, LANDMARKS, Search, search_for
from wellposed.photos.presence import FEWEST_PROPOSALS, Proposals, lifted, propose
from wellposed.photos.qualities import unjudged

CPU = torch.device("cpu")
ROWS = 1024  # pictures times nouns, weighed at once
KEPT_PHRASES = 4096
DOUBTFUL = -2.5  # the odds below which a further copy of a noun is left out of a scene
TEST_SLOPE = 3.0
LONGEST_SIDE = 1280  # a larger picture is first reduced by a whole factor, which is quick
VAGUE = ("object", "thing", "item", "something", "anything", "shape", "stuff")
COLOR_VALUES = [("color", name) for name in COLORS]


class Sightings(NamedTuple):
    """One entry for each noun that a thing may be."""

    picture: Tensor
    noun: Tensor
    thing: Tensor  # the box that stands for it
    odds: Tensor


class PhotoReader:
    def __init__(self, weights: Weights, settings: Settings, detector: OpenDetector) -> None:
        self.calibration = weights.calibration
        self.relations = weights.relations
        self.settings = settings
        self.detector = detector
        self.second = CocoDetector(settings.detr_pixels, detector.device) if settings.detr_pixels else None
        self.vector = lru_cache(KEPT_PHRASES)(self._vector)

    @property
    def identity(self) -> str:
        detector = self.detector
        parts = [stored.VERSION, detector.fingerprint, detector.area, self.settings.detr_pixels]
        return "-".join(map(str, ["photos", *parts, detector.device.type, detector.dtype]))

    def download(self) -> list[Path]:
        """The detectors' folders. Otherwise the first picture fetches them, while other threads wait."""
        return [detector.folder for detector in (self.detector, self.second) if detector]

    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]]) -> list[Scene]:
        return [self.scenes(self.features([image]), asked)[0] for image, asked in zip(images, things)]

    def features(self, images: Sequence[Image.Image]) -> list[Features]:
        # One at a time, since a batch would round each picture's numbers by its neighbours.
        with working(self.detector.device):
            return [self._features(image) for image in images]

    def _features(self, image: Image.Image) -> Features:
        small = image.reduce(math.ceil(max(image.size) / LONGEST_SIDE))
        regions = self.detector.look(small)
        queries = self.second.look(small) if self.second else None
        vectors = (self.calibration.landmarks, self.calibration.color_vectors)
        return {**stored.summarize(small, regions, queries, *vectors), "size": np.array(image.size)}

    def scenes(self, features: Sequence[Features], things: Sequence[Thing]) -> list[Scene]:
        """Doubtful things are in the scenes too, with findings that do not hold."""
        nouns = nouns_of(things)
        if not nouns:
            return [Scene(()) for _ in features]
        scenes = []
        with working(CPU):
            for part in batched(features, max(1, ROWS // (len(nouns) + 2))):
                batch = Batch.of(part)
                scenes += self._scenes(batch, nouns, self._sightings(batch, nouns, 1.0))
        return scenes

    def survey(self, image: Image.Image, nouns: Sequence[str]) -> Scene:
        """Only the things that are there. The longer the list, the more proof each noun needs."""
        benefit = max(0.0, 1 - math.log(len(nouns)) / math.log(len(COCO)))
        batch = Batch.of(self.features([image]))
        with working(CPU):
            sightings = self._sightings(batch, nouns, benefit)
            present = Sightings(*(column[sightings.odds > 0] for column in sightings))
            return self._scenes(batch, nouns, present)[0]

    def _vector(self, phrase: str) -> Tensor:
        if phrase in LANDMARKS:
            return self.calibration.landmarks[LANDMARKS.index(phrase)]
        with working(self.detector.device):
            return self.detector.embed([phrase])[0]

    def _logits(self, batch: Batch, phrases: Sequence[str]) -> Tensor:
        return batch.logits(torch.stack([self.vector(phrase) for phrase in phrases]))

    def proposals(self, batch: Batch, searches: Sequence[Search]) -> Proposals:
        logits = self._logits(batch, [search.query for search in searches])
        if batch.chances is None:
            return propose(batch, logits, None)
        classes = torch.tensor([[float(name in search.classes) for name in COCO] for search in searches])
        return propose(batch, logits, (batch.chances.float() @ classes.T).mT)

    def _sightings(self, batch: Batch, nouns: Sequence[str], benefit: float) -> Sightings:
        """`benefit` is the share that each noun gets of the benefit of the doubt."""
        searches = [search_for(noun) for noun in nouns]
        calibration = self.calibration
        found = self.proposals(batch, searches)
        further = benefit * self.settings.further_lift
        group = found.picture * len(nouns) + found.noun
        odds = lifted(calibration.alone(found.clues), group, benefit * float(calibration.alone.lift), further)
        if batch.chances is not None:
            together = calibration.with_detr(found.clues, self.settings.open_discount)
            together = lifted(together, group, benefit * float(calibration.together.lift), further)
            is_known = torch.tensor([bool(search.classes) for search in searches])[found.noun]
            odds = together.where(is_known, odds)
        thing = batch.things[found.picture, found.box]
        for index, search in enumerate(searches):
            own = found.noun == index
            for passing in self._tests(batch, search, found.picture[own], found.region[own], thing[own]):
                odds[own] = odds[own].minimum(passing)
        sightings = Sightings(found.picture, found.noun, thing, odds)
        is_kept = (found.rank < FEWEST_PROPOSALS) | (odds > DOUBTFUL)
        return Sightings(*(column[is_kept] for column in sightings))

    def _tests(
        self, batch: Batch, search: Search, picture: Tensor, region: Tensor, thing: Tensor
    ) -> Iterator[Tensor]:
        """The odds that each proposal passes each of the name's further tests."""
        for test in search.tests:
            logits = self._logits(batch, [test.phrase, *test.rivals])[picture, :, region]
            yield TEST_SLOPE * (logits[:, 0] - logits[:, 1:].amax(1) + self.settings.test_margin)
        if search.colors:
            scores = self.calibration.color(batch.colors[picture, thing])
            is_named = torch.tensor([color in search.colors for color in COLORS])
            best_other = scores.masked_fill(is_named, -WORST).amax(1)
            yield scores[:, is_named].amin(1) - best_other + self.settings.color_margin

    def _scenes(self, batch: Batch, nouns: Sequence[str], sightings: Sightings) -> list[Scene]:
        boxes_each = batch.boxes.shape[1]
        keys, member = (sightings.picture * boxes_each + sightings.thing).unique(return_inverse=True)
        picture = keys // boxes_each
        thing = keys % boxes_each
        boxes = batch.boxes[picture, thing]
        order = (4 * picture.double() + boxes[:, 0] + boxes[:, 2]).argsort(stable=True)  # from left to right

        color_odds = self._color_odds(batch.colors[picture, thing])
        is_plain = (color_odds > 0).sum(1) == 1
        colors = [COLORS[i] if i >= 0 else None for i in color_odds.argmax(1).where(is_plain, -1).tolist()]
        findings = [_Findings(row) for row in color_odds.tolist()]
        names = [""] * len(keys)
        rising = sightings.odds.argsort(stable=True)  # so that each thing's likeliest noun is written last
        columns = (member, sightings.noun, sightings.odds)
        for index, noun, odds in zip(*(column[rising].tolist() for column in columns)):
            names[index] = nouns[noun]
            findings[index].odds["noun", nouns[noun]] = odds

        pixels = (boxes * batch.size[picture].repeat(1, 2)).double().round(decimals=1).tolist()
        objects = [_object(names[i], colors[i], pixels[i], findings[i]) for i in order.tolist()]
        counts = picture.bincount(minlength=len(batch.size)).tolist()
        return list(self._related(objects, boxes[order], counts))

    def _color_odds(self, clues: Tensor) -> Tensor:
        """Each colour against the best of the others. Two may hold, as of a black and white cat."""
        scores = self.calibration.color(clues)
        best, second = scores.topk(2).values[..., None].unbind(1)
        return scores - second.where(scores == best, best) + self.settings.color_margin

    def _related(self, objects: list[SeenObject], boxes: Tensor, counts: list[int]) -> Iterator[Scene]:
        """All the pictures' pairs are weighed together."""
        starts = np.cumsum([0, *counts]).tolist()
        pairs = np.concatenate(
            [start + np.indices((n, n)).reshape(2, -1) for start, n in zip(starts, counts)], 1
        )
        tables = {name: odds.numpy() for name, odds in self.relations.odds(*boxes[pairs]).items()}
        places = {name: odds.numpy() for name, odds in place_odds(boxes).items()}
        pair = 0
        for start, n in zip(starts, counts):
            known = {name: odds[pair : pair + n * n].reshape(n, n) for name, odds in tables.items()}
            known |= {name: odds[start : start + n] for name, odds in places.items()}
            yield Scene(tuple(objects[start : start + n]), _Odds(known, boxes[start : start + n].numpy()))
            pair += n * n


class _Findings(Mapping[Value, Finding]):
    """A thing's findings, each made from its odds when it is wanted."""

    def __init__(self, color_odds: list[float]) -> None:
        self.odds = dict(zip(COLOR_VALUES, color_odds))

    def __getitem__(self, value: Value) -> Finding:
        odds = self.odds[value]
        return Finding(odds > 0, math.log1p(math.exp(-odds)) if odds > -WORST else WORST)

    def __iter__(self) -> Iterator[Value]:
        return iter(self.odds)

    def __len__(self) -> int:
        return len(self.odds)


class _Odds(Mapping[str, np.ndarray]):
    """A scene's odds. Those of "between" are many and seldom wanted, so they wait until they are."""

    def __init__(self, known: dict[str, np.ndarray], boxes: np.ndarray) -> None:
        self.known = known
        self.boxes = boxes
        self.names = [*known, "between"]

    def __getitem__(self, name: str) -> np.ndarray:
        if name == "between" and name not in self.known:
            boxes = torch.from_numpy(self.boxes)
            self.known[name] = between_odds(boxes[:, None, None], boxes[:, None], boxes).numpy()
        return self.known[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def nouns_of(things: Sequence[Thing]) -> list[str]:
    """Each once. A thing that cannot be looked for is refused."""
    nouns = []
    for thing in things:
        noun = thing.get("noun")
        if noun is None or noun in VAGUE:
            raise InputError(
                "A photo model finds things by name, and cannot list all that a picture holds. "
                f'Name the thing, in place of "{noun or "object"}", "only" or "nothing".'
            )
        for attribute, value in (*thing.values, *thing.excluded):
            if attribute == "noun":
                _require_plain(value)
                nouns.append(value)
            elif (attribute, value) not in COLOR_VALUES:
                raise InputError(f"A photo model cannot judge whether a thing is {value}.")
    return list(dict.fromkeys(nouns))


def _require_plain(noun: str) -> None:
    qualities, name = unjudged(noun)
    if qualities:
        raise InputError(
            f'A photo model judges kinds and colours, and cannot judge "{qualities[0]}" in "{noun}". '
            f'Ask for "{name}".'
        )


def _object(noun: str, color: str | None, box: list[float], findings: _Findings) -> SeenObject:
    # The colour of a person's box is that of clothes, and would be taken for that of the skin.
    attributes = {"noun": noun}
    if color and not is_person(noun):
        attributes["color"] = color
    left, top, right, bottom = box
    return SeenObject(
        attributes, (left + right) / 2, (top + bottom) / 2, (left, top, right, bottom), findings
    )


@lru_cache(KEPT_PHRASES)
def is_person(noun: str) -> bool:
    return search_for(noun).query == "person"
