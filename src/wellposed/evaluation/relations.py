"""The protocols of Liu et al. (2021), and checks that the pictures are not dull. See docs/results.md."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from tqdm import tqdm

from wellposed.errors import InputError, first_line
from wellposed.evaluation import testsets
from wellposed.evaluation.frechet import Features, frechet_distance
from wellposed.evaluation.judge import Estimate, Judge
from wellposed.evaluation.shares import share
from wellposed.evaluation.testsets import TestSet, converse, inverted
from wellposed.files import PathLike
from wellposed.images import resized
from wellposed.language.description import Description
from wellposed.language.vocabulary import Vocabulary
from wellposed.loading import load_relations
from wellposed.relations.model import RelationModel
from wellposed.relations.results import Result
from wellposed.worlds.clevr import MARGIN
from wellposed.worlds.looks import SIZE

GALLERY = 240
NOTE = "Scores on wellposed's renders with its own judge are not the paper's benchmark."
log = logging.getLogger("wellposed")
Scores = dict[str, Any]


def evaluate_relations(
    model: RelationModel | PathLike = "clevr",
    *,
    data: PathLike | None = None,
    judge: PathLike | None = None,
    n: int = 1000,
    seed: int = 0,
    frechet: bool = True,
) -> Scores:
    """Score a CLEVR model on `n` requests a row. Rows are keyed by their number of relations.

    `data` is a test npz or a folder of them; without it, test sets are rendered from `seed`.
    """
    model = load_relations(model)
    clevr = Vocabulary.load("clevr")
    if _names(model.vocabulary) != _names(clevr):
        raise InputError("The judge knows CLEVR's attributes and relations only, and this model has others.")
    if not 2 <= n <= 10_000 or seed < 0:
        raise InputError("An evaluation takes 2 to 10,000 requests a row, and a seed of 0 or more.")
    run = _Run(model, Judge(judge, str(model.engine.device)), clevr, seed)
    sets = testsets.built_in(n, seed, clevr) if data is None else testsets.from_files(data, n, clevr)
    pictured = {row: test for row, test in sets.items() if test.pictures is not None}
    seen = {row: run.judge.see(_pictures(test)) for row, test in pictured.items()}
    true = [estimate for row in seen.values() for estimate in row]
    return {
        "note": NOTE,
        "judge": run.judge_scores(list(pictured.values()), true),
        "generation": {str(row): run.generation(test, true) for row, test in sets.items()},
        "editing": {str(row): run.editing(test, seen[row]) for row, test in pictured.items()},
        "equivalence": {str(row): run.equivalence(test) for row, test in pictured.items()},
        "retrieval": run.retrieval(pictured[max(pictured)]),
        "frechet": run.frechet(list(pictured.values()), true) if frechet else None,
    }


def _names(vocabulary: Vocabulary) -> list[list[str]]:
    return [list(values) for values in (*vocabulary.attributes.values(), vocabulary.relations)]


def _pictures(test: TestSet) -> np.ndarray:
    assert test.pictures is not None
    return test.pictures


def _stack(results: Iterable[Result]) -> np.ndarray:
    pictures = [np.asarray(resized(result.image, (SIZE, SIZE))) for result in results]
    return np.array(pictures, np.uint8).reshape(-1, SIZE, SIZE, 3)


class _Run:
    def __init__(self, model: RelationModel, judge: Judge, vocabulary: Vocabulary, seed: int) -> None:
        self.model, self.judge, self.vocabulary, self.seed = model, judge, vocabulary, seed
        self.rng = np.random.default_rng(seed)

    def judge_scores(self, tests: list[TestSet], estimates: list[Estimate]) -> Scores:
        """Per relation, on true renders."""
        cases = (
            (description, [] if test.present is None else test.present[index].tolist())
            for test in tests
            for index, description in enumerate(test.descriptions)
        )
        true, flipped, wrong = [], [], []
        for (description, present), estimate in zip(cases, estimates):
            for triplet in description.triplets:
                fact = testsets.single(description, triplet)
                true.append(estimate.accepts(fact))
                flipped.append(estimate.accepts(inverted(fact, self.vocabulary)))
                if (
                    list((other := testsets.misnamed(fact, self.vocabulary, self.rng)).objects[0])
                    not in present
                ):
                    wrong.append(estimate.accepts(other))
        return {
            "n": len(true),
            "accepts_true": share(true),
            "accepts_inverted": share(flipped),
            "accepts_wrong_attribute": share(wrong),
            "physical": share(estimate.is_physical() for estimate in estimates),
        }

    def _judged(
        self, requests: list[Description], final: list[Result], first: list[Result]
    ) -> tuple[Scores, list[Estimate]]:
        estimates = self.judge.see(_stack(final))
        return {
            "n": len(requests),
            "accuracy": share(map(Estimate.accepts, estimates, requests)),
            "first_try": share(map(Estimate.accepts, self.judge.see(_stack(first)), requests)),
            "full_margin": share(e.accepts(request, MARGIN) for e, request in zip(estimates, requests)),
            "own_check": share(result.ok for result in final),
            "physical": share(estimate.is_physical() for estimate in estimates),
        }, estimates

    def generation(self, test: TestSet, true: list[Estimate]) -> Scores:
        requests = test.descriptions
        final = list(tqdm(self.model.stream(requests, seed=self.seed), "generation", len(requests)))
        first = [
            result if result.tries == 1 else self.model.generate(request, seed=result.seed, retries=0)[0]
            for request, result in zip(requests, final)
        ]
        scores, estimates = self._judged(requests, final, first)
        drawn, real = (np.concatenate([e.pixels for e in group]) for group in (estimates, true))
        x, y = (drawn.std(0) / real.std(0)).tolist() if len(drawn) else (None, None)
        return {**scores, "spread_x": x, "spread_y": y}

    def editing(self, test: TestSet, before: list[Estimate]) -> Scores:
        """Each request inverts all of a picture's relations."""
        requests, final, first = [], [], []
        for index, picture in enumerate(tqdm(_pictures(test), "editing")):
            request = inverted(test.descriptions[index], self.vocabulary)
            if not before[index].accepts(request):
                result = self.model.edit(picture, request, seed=self.seed + index)
                requests.append(request)
                final.append(result)
                first.append(
                    result
                    if result.tries < 2
                    else self.model.edit(picture, request, seed=result.seed, retries=0)
                )
        return self._judged(requests, final, first)[0]

    def equivalence(self, test: TestSet) -> Scores:
        outcomes = []
        for picture, true in zip(tqdm(_pictures(test), "equivalence"), test.descriptions):
            false = inverted(true, self.vocabulary, int(self.rng.integers(len(true.triplets))))
            ranked = self.model.rank(picture, [true, converse(true, self.vocabulary), false])
            one, other, wrong = (item.energy for item in sorted(ranked, key=lambda item: item.index))
            outcomes.append(max(one, other) < wrong and abs(one - other) < wrong - max(one, other))
        return {"n": len(outcomes), "accuracy": share(outcomes)}

    def retrieval(self, test: TestSet) -> Scores:
        outcomes, gallery = [], []
        for picture, true in zip(tqdm(_pictures(test), "retrieval"), test.descriptions):
            twins = [inverted(true, self.vocabulary, index) for index in range(len(true.triplets))]
            others = (
                test.descriptions[index] for index in self.rng.permutation(len(test.descriptions))[:GALLERY]
            )
            # The true one goes last, so that a tie counts against it.
            gallery = [*[*twins, *(other for other in others if other != true)][: GALLERY - 1], true]
            outcomes.append(self.model.rank(picture, gallery)[0].index == len(gallery) - 1)
        return {"n": len(outcomes), "gallery": len(gallery), "top_1": share(outcomes)}

    def frechet(self, tests: list[TestSet], estimates: list[Estimate]) -> Scores | None:
        """Half of the true renders against the other half, and against pictures of that half's objects."""
        try:
            features = Features(self.judge.device)
        except (ImportError, OSError) as error:
            log.warning("No Fréchet distance: DINOv2 could not be loaded (%s).", first_line(error))
            return None
        pictures = np.concatenate([_pictures(test) for test in tests])
        descriptions = [description for test in tests for description in test.descriptions]
        count = min(len(pictures) // 2, 1000)
        if count < 2:
            return None
        reference, other = self.rng.permutation(len(pictures))[: 2 * count].reshape(2, count)
        requests = []
        for index in other:
            named = descriptions[index]
            unnamed = [seen for seen in estimates[index].attributes if seen not in named.objects]
            requests.append(
                Description((*named.objects, *unnamed)[: max(5, len(named.objects))], named.triplets)
            )
        drawn = _stack(self.model.stream(requests, seed=self.seed))
        base, *rest = map(features, tqdm([pictures[reference], drawn, pictures[other]], "DINOv2 features"))
        return {
            "n": count,
            "generated": frechet_distance(base, rest[0]),
            "true": frechet_distance(base, rest[1]),
        }
