"""Asks for edits of each kind, and has an independent judge compare each result with the true scene."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from wellposed.core.relation_model import RelationModel
from wellposed.errors import InputError
from wellposed.evaluation.edits.originals import Original, load_originals
from wellposed.evaluation.edits.requests import KINDS, Request, Requests, kinds_of
from wellposed.evaluation.edits.verdicts import Comparison
from wellposed.evaluation.judges.detector import DetectorJudge, Estimate
from wellposed.evaluation.relations import testsets
from wellposed.evaluation.relations.protocol import choose_judge, choose_world
from wellposed.evaluation.shares import share
from wellposed.fitting.cluster import Cluster
from wellposed.io.files import PathLike
from wellposed.models import load_relations

RENDERED = "Judged by the world's detector, which shares no weights or pictures with the model."
ORIGINAL = "Judged by fitting true solids to the changed pixels, with CLEVR's scenes and no learned weights."
log = logging.getLogger("wellposed")


class Case(NamedTuple):
    """A picture, its true scene, and the judge of its edits."""

    image: Callable[[], Image.Image]
    truth: Estimate
    see: Callable[[Image.Image], Estimate]
    is_read_right: Callable[[np.random.Generator], bool]  # the judge's own test, on the unedited picture


def evaluate_edits(
    model: RelationModel | PathLike = "clevr",
    *,
    data: PathLike | None = None,
    n: int = 100,
    seed: int = 0,
    kinds: Sequence[str] = tuple(KINDS),
) -> dict[str, Any]:
    """Count how often each kind of edit does what it is told.

    Args:
        model: A relation model or its name.
        data: Original CLEVR pictures with their scenes.json, or a test set that `make_data` wrote.
            Pictures are used again if there are fewer than `n`. Without it, pictures are rendered.
        n: The edits of each kind.
        seed: Decides the pictures and the requests.
        kinds: By default, all that the model's world allows.

    Example:
        scores = wellposed.evaluate_edits("clevr", n=30, kinds=["move", "remove"])
    """
    if not 1 <= n <= 10_000 or seed < 0:
        raise InputError("An evaluation takes 1 to 10,000 requests a row, and a seed of 0 or more.")
    if isinstance(kinds, str) or not {*kinds} <= KINDS.keys():
        raise InputError(f"The kinds of edit must be a list of some of these: {', '.join(KINDS)}.")
    model = load_relations(model)
    cluster = Cluster(model.device)
    is_original = data is not None and Path(data, "scenes.json").is_file()
    cases = load_cases(model, data, n, seed, is_original)
    own = cluster.share(min(n, len(cases)))
    tests = cluster.gather([cases[i].is_read_right(np.random.default_rng([seed, i])) for i in own])
    scores: dict[str, Any] = {"note": ORIGINAL if is_original else RENDERED}
    scores["judge"] = {"n": len(tests), "accuracy": share(tests)}
    for kind in kinds:
        requests = list(islice(draw_requests(cases, kind, seed), n))
        mine = cluster.share(len(requests))
        trials = (try_edit(model, *requests[index], seed + index) for index in mine)
        if outcomes := cluster.gather(list(cluster.progress(trials, kind, len(mine)))):
            names = outcomes[0]
            scores[kind] = {"n": len(outcomes)} | {name: share(o[name] for o in outcomes) for name in names}
    return scores


def load_cases(
    model: RelationModel, data: PathLike | None, n: int, seed: int, is_original: bool
) -> list[Case]:
    world = choose_world(model.vocabulary, "clevr" if is_original else None, data)
    if model.kind != "objects" or world is None:
        raise InputError("Edits are scored for an objects model of a rendered world, such as clevr.")
    if data is not None and is_original:
        return [_case_of(original) for original in load_originals(Path(data), world)]
    judge = choose_judge(model, None, world)
    if data is None:
        sets = testsets.built_in(world, -(-n // testsets.PICTURED), seed, Cluster(model.device))
    else:
        sets = testsets.from_files(Path(data), n, model.vocabulary, world)
    pairs = [pair for test in sets.values() for pair in zip(test.images, test.truths or ())]
    if not isinstance(judge, DetectorJudge) or not pairs:
        raise InputError(
            "Scoring edits needs a world with a bundled detector, and pictures with their truth."
        )

    def rendered(image: Image.Image, truth: Estimate) -> Case:
        def see(picture: Image.Image) -> Estimate:
            return judge.see([picture])[0]

        def is_read_right(rng: np.random.Generator) -> bool:
            return Comparison(Request(()), truth, see(image), image.size).succeeded()

        return Case(lambda: image, truth, see, is_read_right)

    return [rendered(*pair) for pair in pairs]


def draw_requests(cases: list[Case], kind: str, seed: int) -> Iterator[tuple[Case, Requests, Request]]:
    """One for each picture that allows any, round and round."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    known = kinds_of(cases[0].truth)
    scenes = ((case, Requests(case.truth, known)) for case in cases)
    options = ((case, requests, list(KINDS[kind](requests))) for case, requests in scenes)
    for case, requests, listed in cycle(option for option in options if option[2]):
        yield case, requests, listed[rng.integers(len(listed))]


def try_edit(
    model: RelationModel, case: Case, requests: Requests, request: Request, seed: int
) -> dict[str, bool]:
    """A refusal counts as a failure."""
    image = case.image()
    try:
        result = model.edit(image, requests.edit(request), seed=seed)
    except InputError as error:
        log.debug("Refused: %s", error)
        return {"accuracy": False, "physical": True, "far_pixels": True, "own_check": False}
    comparison = Comparison(request, case.truth, case.see(result.image), image.size)
    return {
        "accuracy": comparison.succeeded(),
        "physical": comparison.after.is_physical(),
        "far_pixels": comparison.keeps_far_pixels(image, result.image),
        "own_check": result.ok,
    }


def _case_of(original: Original) -> Case:
    def is_read_right(rng: np.random.Generator) -> bool:
        return original.reads_withheld(int(rng.integers(len(original.solids))))

    return Case(original.open, original.truth, original.see, is_read_right)
