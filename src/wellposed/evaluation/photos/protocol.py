"""`wellposed eval photos`: sides, absent nouns, colours, counts, VSR's claims and retrieval."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from wellposed.core.matching import Matcher
from wellposed.core.model import Model, things_in
from wellposed.core.scene import Features, Finding
from wellposed.errors import InputError
from wellposed.evaluation.photos import trials
from wellposed.evaluation.photos.plain import THRESHOLD, PlainReader
from wellposed.fitting.cluster import Cluster
from wellposed.io.files import PathLike
from wellposed.language.description import Description
from wellposed.language.vocabulary import Vocabulary
from wellposed.models import load
from wellposed.photos.captions import Miner
from wellposed.photos.coco import Photo, read_album
from wellposed.photos.colors import COLORS
from wellposed.photos.model import PhotoModel
from wellposed.photos.reader import PhotoReader

POOL = 200
FIRST = 10
MODEL = "model"
ALONE = "without DETR"
PLAIN = "plain reader"
NOTE = (
    "The truth is mined from the boxes and captions, so a thing that was not boxed counts as absent. "
    f"The plain reader is OWL-ViT at 768 px, each noun's surest box, a threshold of {THRESHOLD} and geometry."
)

type Outcome = tuple[str, dict[str, float]]  # a test's name, and one case's result on each of its measures


class Candidate(NamedTuple):
    """A reader under test."""

    reader: PhotoReader | PlainReader
    vocabulary: Vocabulary

    def judge(self, pictures: Sequence[Features], description: Description) -> list[Finding]:
        scenes = self.reader.scenes(pictures, things_in([description]))
        return [Matcher(scene, self.vocabulary).assign(description).finding for scene in scenes]


def evaluate_photos(
    data: PathLike,
    model: Model | PathLike = "photos",
    *,
    n: int | None = None,
    baseline: bool = True,
    detector: PathLike | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """Measure a photo model, in rows named "TEST, READER". docs/results.md describes each test.

    Args:
        data: A folder in COCO's format.
        model: A photo model or its name.
        n: Use only the first so many pictures.
        baseline: Also measure OWL-ViT with a plain threshold.
        detector: As in `load`, and so is `device`.

    Example:
        scores = wellposed.evaluate_photos("coco", baseline=False)
    """
    if n is not None and n < 1:
        raise InputError(f"n must be at least 1, not {n}.")
    album = read_album(data)
    loaded = load(model, device=device, detector=detector)
    if not isinstance(loaded, PhotoModel):
        raise InputError(f"{loaded.title} cannot be measured on photographs. Try --model photos.")
    exam = _Exam(loaded, album.nouns, baseline)
    photos = album.photos[:n]
    # The pool is filled first with the pictures that can be asked for.
    sides = [list(trials.sides(photo, album.nouns)) for photo in photos]
    pool = sorted(range(len(photos)), key=lambda index: not sides[index])[:POOL]

    cluster = Cluster(loaded.device)
    results = []
    for index in cluster.progress(cluster.share(len(photos)), "reading"):
        features = exam.look(photos[index])
        outcomes = [outcome for name in features for outcome in exam.sit(name, photos[index], features[name])]
        results.append((outcomes, features if index in pool else {}))
    results = cluster.gather(results)
    outcomes = [outcome for own, _ in results for outcome in own]
    pooled = [results[index][1] for index in pool]
    for place, index in enumerate(pool):
        if sides[index]:
            outcomes += exam.retrieve(random.Random(index).choice(sides[index]).true, place, pooled)
    return {**_rows(outcomes), "note": NOTE}


class _Exam:
    def __init__(self, model: PhotoModel, nouns: list[str], baseline: bool) -> None:
        self.model = model
        self.nouns = nouns
        self.miner = Miner(nouns, model.vocabulary)
        self.candidates = {MODEL: Candidate(model.reader, model.vocabulary)}
        if model.settings.detr_pixels:
            alone = PhotoReader(model.weights, replace(model.settings, detr_pixels=0), model.reader.detector)
            self.candidates[ALONE] = Candidate(alone, model.vocabulary)
        if baseline:
            self.candidates[PLAIN] = Candidate(PlainReader(model.device), model.vocabulary)

    def look(self, photo: Photo) -> dict[str, Features]:
        image = photo.open()
        return {name: candidate.reader.features([image])[0] for name, candidate in self.candidates.items()}

    def sit(self, name: str, photo: Photo, features: Features) -> Iterator[Outcome]:
        """Every test of one reader on one picture."""

        def judge(description: Description) -> Finding:
            return self.candidates[name].judge([features], description)[0]

        for sides in trials.sides(photo, self.nouns):
            true = judge(sides.true)
            mirrored = judge(sides.mirrored)
            measures: dict[str, float] = {
                "true side wins": _standing(true) < _standing(mirrored),
                "true accepted": true.holds,
                "mirrored accepted": mirrored.holds,
                "absent accepted": judge(sides.absent).holds,
                "absent noun found": judge(sides.lacking).holds,
            }
            yield f"sides, {name}", measures
            if name != MODEL and set(sides.nouns) <= set(self.model.info.get("held_out", ())):
                yield f"sides of held-out nouns, {name}", measures
        for noun, _, color in self.miner.colors(photo):
            findings = {each: judge(Description((trials.thing(noun, each),))) for each in COLORS}
            true = findings.pop(color)
            wins = [_standing(true) < _standing(false) for false in findings.values()]
            accepted = [false.holds for false in findings.values()]
            yield (
                f"colours, {name}",
                {
                    "true colour wins": _mean(wins),
                    "true accepted": true.holds,
                    "false accepted": _mean(accepted),
                },
            )
        if name != PLAIN:
            for noun, number in trials.numbers(photo).items():
                is_exact = judge(trials.exactly(noun, number)).holds
                yield f"counts of 1 to 4, {name}", {"exact": is_exact}
                if number > 1:
                    yield f"counts of 2 to 4, {name}", {"exact": is_exact}
        for sentence, is_true in photo.claims:
            try:
                description = self.model.understand(sentence)
            except InputError:
                if name == MODEL:
                    yield "claims refused", {}
            else:
                yield f"claims, {name}", claim_outcome(is_true, judge(description).holds)

    def retrieve(
        self, description: Description, place: int, pool: list[dict[str, Features]]
    ) -> Iterator[Outcome]:
        for name, candidate in self.candidates.items():
            standings = list(map(_standing, candidate.judge([own[name] for own in pool], description)))
            rank = sum(standing <= standings[place] for standing in standings)  # a tie counts against it
            yield (
                f"retrieval among {len(pool)}, {name}",
                {"first": rank == 1, "in the first ten": rank <= FIRST},
            )


def claim_outcome(is_true: bool, is_accepted: bool) -> dict[str, float]:
    return {"true accepted" if is_true else "false accepted": is_accepted}


def summarize(cases: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each measure's mean over the cases that have it. Claims also get their balanced accuracy."""
    names = dict.fromkeys(name for case in cases for name in case)
    row = {"n": len(cases), **{name: _mean([case[name] for case in cases if name in case]) for name in names}}
    if all(len(case) == 1 for case in cases) and {"true accepted", "false accepted"} <= names.keys():
        row["n true"] = sum("true accepted" in case for case in cases)
        row["balanced accuracy"] = (row["true accepted"] + 1 - row["false accepted"]) / 2
    return row


def _rows(outcomes: Sequence[Outcome]) -> dict[str, dict[str, float]]:
    cases = defaultdict(list)
    for name, case in outcomes:
        cases[name].append(case)
    return {name: summarize(cases[name]) for name in sorted(cases)}


def _standing(finding: Finding) -> tuple[bool, float]:
    """As `rank` and `find` order their results: lower is better."""
    return not finding.holds, finding.energy


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)
