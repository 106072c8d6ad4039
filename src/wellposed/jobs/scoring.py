"""`wellposed.score`: a verdict for each picture of a folder and its text."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

from wellposed.core.matching import Matcher
from wellposed.core.model import Model, things_in
from wellposed.core.scene import Scene
from wellposed.core.showing import Mark, marks_of_check
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io.cache import Cache, key_for, open_cache
from wellposed.io.datasets import SPLITS
from wellposed.io.files import PathLike
from wellposed.jobs.cases import Case, cases_in
from wellposed.jobs.measures import outcomes
from wellposed.jobs.scored import Scored, in_batches, load_reading_model, open_reduced, unscored
from wellposed.language.description import Count, Description, Thing
from wellposed.language.free_text import parse_prompt

BATCH = 8  # rows; a killed run loses no more than these


def score(
    folder: PathLike, *, model: Model | PathLike | None = None, strict: bool = False, cache: bool = True
) -> Iterator[Scored]:
    """Yield a verdict for each row of a folder's metadata, or for each picture that holds its prompt.

    Args:
        folder: An imagefolder, GenEval's layout, or pictures alone.
        model: A model that reads, or its name. By default it is `photos`.
        strict: Also fail extra copies of any named thing.
        cache: Keep the verdicts, so that a run that was killed resumes.

    Example:
        failures = [row for row in wellposed.score("outputs") if not row.holds]
    """
    cases = cases_in(Path(folder))
    return _Scorer(load_reading_model(model or default_model(Path(folder))), strict).run(cases, cache)


def default_model(folder: Path) -> str:
    root = folder.parent if folder.name in SPLITS else folder
    if (root / "dataset.json").is_file() and (root / "vocabulary.json").is_file():
        raise InputError(f"{folder} is in one model's own words. Name the model, as in --model clevr.")
    return "photos"


def without_extras(description: Description) -> Description:
    """With a limit on each named thing: as many as the description names that could be one."""

    def could_be(other: Thing, thing: Thing) -> bool:
        return all(other.get(attribute) in (None, value) for attribute, value in thing.values)

    counted = {count.thing for count in description.counts if not count.facts}
    limits = (
        Count(thing, 0, sum(could_be(other, thing) for other in description.objects))
        for thing in dict.fromkeys(description.objects)
        if thing not in counted
    )
    return replace(description, counts=(*description.counts, *limits))


class _Scorer:
    def __init__(self, model: Model, strict: bool) -> None:
        self.model = model
        self.strict = strict
        self.settings = ("verdict", version("wellposed"), model.fingerprint, strict)
        self.parse = lru_cache(1024)(self._parse)

    def run(self, cases: Iterator[Case], use_cache: bool) -> Iterator[Scored]:
        with open_cache(use_cache) as cache:
            yield from in_batches(
                lambda batch: self._batch(batch, cache), cases, BATCH, Cluster(self.model.device)
            )

    def _parse(self, text: str, is_prompt: bool) -> Description:
        return self.model.parse(parse_prompt(text, self.model.vocabulary) if is_prompt else text)

    def _batch(self, cases: list[Case], cache: Cache) -> list[Scored]:
        done: dict[Case, Scored] = {}
        asked: dict[Case, Description] = {}
        keys: dict[Case, bytes] = {}
        for case in cases:
            try:
                if case.problem:
                    raise InputError(case.problem)
                asked[case] = self.parse(case.text, case.is_prompt)
                keys[case] = key_for(case.path, self.settings, asked[case], case.task)
            except InputError as error:
                done[case] = unscored(case.path, case.text, error)
            except OSError as error:
                done[case] = unscored(case.path, case.text, f"{error.strerror}.")
        kept = cache.get(list(keys.values()))
        done |= {case: _restored(case, kept[key]) for case, key in keys.items() if key in kept}
        fresh = self._judge({case: asked[case] for case in keys if case not in done})
        cache.put({keys[case]: _stored(row) for case, row in fresh.items() if row.holds is not None})
        done |= fresh
        return [done[case] for case in cases]

    def _judge(self, asked: dict[Case, Description]) -> dict[Case, Scored]:
        """A picture that stands in several rows is read once."""
        by_picture: dict[Path, list[Case]] = {}
        for case in asked:
            by_picture.setdefault(case.path, []).append(case)
        rows: dict[Case, Scored] = {}
        for path, cases in by_picture.items():
            try:
                picture = open_reduced(self.model, path)
                (scene,) = self.model.read([picture], [things_in(asked[case] for case in cases)])
            except InputError as error:
                rows |= {case: unscored(path, case.text, error) for case in cases}
                continue
            rows |= {case: self._row(case, asked[case], scene, picture.size) for case in cases}
        return rows

    def _row(self, case: Case, description: Description, scene: Scene, size: tuple[int, int]) -> Scored:
        matcher = Matcher(scene, self.model.vocabulary)
        try:
            check = matcher.check(without_extras(description) if self.strict else description)
        except InputError as error:
            return unscored(case.path, case.text, error)
        marks = tuple(marks_of_check(check, size, self.model.vocabulary))
        measured = outcomes(description, check, matcher, case.task)
        return Scored(str(case.path), case.text, check.holds, check.energy, check.reason, measured, marks)


def _stored(row: Scored) -> bytes:
    return json.dumps([row.holds, row.energy, row.reason, row.outcomes, row.marks]).encode()


def _restored(case: Case, stored: bytes) -> Scored:
    holds, energy, reason, measured, marks = json.loads(stored)
    return Scored(str(case.path), case.text, holds, energy, reason, measured, tuple(Mark(*m) for m in marks))
