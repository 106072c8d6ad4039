"""Generation and editing as a judge scores them, the judge's own scores, and checks against dull pictures."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np
from PIL import Image

from wellposed.core.relation_model import BATCH, RelationModel
from wellposed.core.results import Result
from wellposed.core.retrying import RETRIES, Draw, until_right
from wellposed.core.retrying import Request as Try
from wellposed.errors import InputError, first_line
from wellposed.evaluation.judges.detector import SCREEN_DIRECTIONS, DetectorJudge, Estimate
from wellposed.evaluation.judges.judge import Judge, Sight
from wellposed.evaluation.relations.frechet import Features, frechet_distance
from wellposed.evaluation.relations.reading import Scores
from wellposed.evaluation.relations.statements import Request, true_and_false
from wellposed.evaluation.relations.testsets import TestSet
from wellposed.evaluation.shares import share
from wellposed.fitting.cluster import Cluster
from wellposed.io.images import resized
from wellposed.language.description import Description, Thing
from wellposed.language.variations import clauses, inverted, is_reversible, misnamed
from wellposed.pixels.model import PixelModel
from wellposed.worlds.world import MARGIN

log = logging.getLogger("wellposed")


class Outcome(NamedTuple):
    request: Description
    final: Result
    first: Result  # without retries


@dataclass(frozen=True)
class Trial:
    """Each process does its share of the requests, and all return the same scores."""

    model: RelationModel
    judge: Judge
    seed: int
    cluster: Cluster

    def _shares(self, cases: list[dict[str, bool]]) -> Scores:
        cases = self.cluster.gather(cases)
        names = dict.fromkeys(name for case in cases for name in case)
        return {"n": len(cases)} | {name: share(c[name] for c in cases if name in c) for name in names}

    def _own(self, test: TestSet) -> tuple[range, list[Image.Image]]:
        own = self.cluster.share(len(test.descriptions))
        return own, test.images[own.start : own.stop]

    def judge_scores(self, tests: list[TestSet]) -> Scores:
        """Per relation, on true pictures, which are first reduced if the model's are smaller."""
        cases: list[dict[str, bool]] = []
        for test in tests:
            own, images = self._own(test)
            sights = self.judge.see([resized(image, min(image.size, self.model.size)) for image in images])
            for index, sight in zip(own, sights):
                cases += _questions(test, index, sight, np.random.default_rng([self.seed, index]))
        scores = self._shares(cases)
        directed = [case for case in cases if "accepts_true" in case]
        scores["n"] = sum(self.cluster.gather([len(directed)]))
        return scores

    def _judged(self, outcomes: list[Outcome]) -> tuple[list[dict[str, bool]], Sequence[Sight]]:
        cases = []
        sights = self.judge.see([outcome.final.image for outcome in outcomes])
        retried = iter(self.judge.see([first.image for _, final, first in outcomes if final.tries > 1]))
        for (request, final, _), sight in zip(outcomes, sights):
            at_first = next(retried) if final.tries > 1 else sight
            case = {"accuracy": sight.accepts(request), "first_try": at_first.accepts(request)}
            if isinstance(sight, Estimate):
                case["full_margin"] = sight.accepts(request, MARGIN)
                case["physical"] = sight.is_physical()
                if any(fact.predicate in SCREEN_DIRECTIONS for fact in request.facts):
                    case["clear"] = sight.is_clear(request)
            cases.append(case | {"own_check": final.ok, "wrongly_passed": final.ok and not case["accuracy"]})
        return cases, sights

    def true_spread(self, tests: list[TestSet]) -> np.ndarray | None:
        sights = [sight for test in tests for sight in self.judge.see(self._own(test)[1])]
        return self._spread(sights)

    def _spread(self, sights: Sequence[Sight]) -> np.ndarray | None:
        """The standard deviations of the objects' centres, across and down."""
        centres = self.cluster.gather(
            [p for s in sights if isinstance(s, Estimate) for p in s.pixels.tolist()]
        )
        return np.std(centres, 0) if centres else None

    def _mine(self, requests: list[Description]) -> tuple[list[Description], int]:
        """This process's share, and the seed of its first picture."""
        own = self.cluster.share(len(requests))
        return requests[own.start : own.stop], self.seed + own.start

    def _generate(self, requests: list[Description], retries: int = RETRIES) -> list[Result]:
        mine, seed = self._mine(requests)
        results = self.model.stream(mine, seed=seed, retries=retries) if mine else ()
        return list(self.cluster.progress(results, "generation", len(mine)))

    def _generated(self, requests: list[Description]) -> list[Outcome]:
        mine, seed = self._mine(requests)
        outcomes = []
        for batch in self.cluster.progress(list(batched(enumerate(mine, seed), BATCH)), "generation"):
            outcomes += _outcomes(self.model.draw_once, batch)
        return outcomes

    def generation(self, test: TestSet, true_spread: np.ndarray | None) -> Scores:
        cases, sights = self._judged(self._generated(test.descriptions))
        scores = self._shares(cases)
        spread = self._spread(sights)
        if spread is not None and true_spread is not None:
            scores["spread_x"], scores["spread_y"] = (spread / true_spread).tolist()
        return scores

    def statements(self, requests: list[Request]) -> Scores:
        """`chance` is the share that holds when the objects are drawn with nothing said of them together."""
        wanted = [request.description for request in requests]
        cases, _ = self._judged(self._generated(wanted))
        unasked = self._generate([request.unasked for request in requests], retries=0)
        sights = self.judge.see([result.image for result in unasked])
        for case, description, sight in zip(cases, self._mine(wanted)[0], sights):
            case["chance"] = sight.accepts(description)
        return self._shares(cases)

    def editing(self, test: TestSet) -> Scores:
        """Each request inverts all of a picture's relations. Those already accepted are left out."""
        own, images = self._own(test)
        asked = {}
        for index, before in zip(own, self.judge.see(images)):
            if is_reversible(test.descriptions[index], test.vocabulary):
                request = inverted(test.descriptions[index], test.vocabulary)
                if not before.accepts(request):
                    asked[self.seed + index] = request
        pictures = dict(enumerate(images, self.seed + own.start))
        edit_all = self._edited_together if isinstance(self.model, PixelModel) else self._edited_in_turn
        outcomes = edit_all(asked, pictures)
        refusal = dict.fromkeys(("accuracy", "first_try", "own_check", "wrongly_passed"), False)
        return self._shares(self._judged(outcomes)[0] + [refusal] * (len(asked) - len(outcomes)))

    def _edited_in_turn(
        self, asked: dict[int, Description], pictures: dict[int, Image.Image]
    ) -> list[Outcome]:
        """Both are keyed by seed. An edit that the model refuses has no outcome."""
        outcomes = []
        for seed, request in self.cluster.progress(asked.items(), "editing"):
            with suppress(InputError):
                edit = partial(self.model.edit, pictures[seed], request, seed=seed)
                final = edit()
                outcomes.append(Outcome(request, final, final if final.tries < 2 else edit(retries=0)))
        return outcomes

    def _edited_together(
        self, asked: dict[int, Description], pictures: dict[int, Image.Image]
    ) -> list[Outcome]:
        """The same tries in batches, since Langevin steps are slow for one picture at a time."""
        model = self.model
        assert isinstance(model, PixelModel)

        def redraw(tries: list[Try], attempt: int) -> list[Result]:
            seeds = [seed for seed, _ in tries]
            wanted = [asked[seed] for seed in seeds]
            images = model.redraw([pictures[seed] for seed in seeds], wanted, seeds, attempt)
            checks = model.check_each(images, wanted)
            return [Result(image, "", seed, check) for image, seed, check in zip(images, seeds, checks)]

        return _outcomes(redraw, list(asked.items())) if asked else []

    def frechet(self, tests: list[TestSet]) -> Scores | None:
        """Half of the true pictures against the other half, and against pictures of that half's objects."""
        try:
            features = Features(self.model.device)
        except (ImportError, InputError) as error:
            log.warning("No Fréchet distance. %s", first_line(error))
            return None
        cases = [case for test in tests for case in zip(test.images, test.descriptions)]
        count = min(len(cases) // 2, 1000)
        if count < 2:
            return None
        halves = np.random.default_rng(self.seed).permutation(len(cases))[: 2 * count].reshape(2, count)
        reference, other = ([cases[index][0] for index in half] for half in halves)
        requests = [cases[index][1] for index in halves[1]]
        # An objects model draws only what is named.
        if isinstance(self.judge, DetectorJudge) and self.model.kind == "objects":
            most = self.judge.world.studio.most_objects
            seen = [map(self.model.vocabulary.thing, sight.attributes) for sight in self.judge.see(other)]
            requests = [_with_others(request, things, most) for request, things in zip(requests, seen)]
        own = self.cluster.share(count)
        drawn = [result.image for result in self._generate(requests)]
        groups = (reference[own.start : own.stop], drawn, other[own.start : own.stop])
        base, ours, theirs = (np.array(self.cluster.gather(features(group))) for group in groups)
        return {"n": count, "generated": frechet_distance(base, ours), "true": frechet_distance(base, theirs)}


def _outcomes(draw: Draw[Result], requests: Sequence[tuple[int, Description]]) -> list[Outcome]:
    """Runs the retry loop on requests with their seeds, and keeps the first tries too."""
    firsts: list[Result] = []

    def remembering(tries: list[Try], attempt: int) -> Sequence[Result]:
        results = draw(tries, attempt)
        if attempt == 0:
            firsts.extend(results)
        return results

    finals = until_right(remembering, [Try(*request) for request in requests], RETRIES)
    return [Outcome(request, final, first) for (_, request), final, first in zip(requests, finals, firsts)]


def _with_others(named: Description, seen: Iterable[Thing], most: int) -> Description:
    objects = (*named.objects, *(thing for thing in seen if thing not in named.objects))
    return Description(objects[: max(most, len(named.objects))], named.facts)


def _questions(
    test: TestSet, index: int, sight: Sight, rng: np.random.Generator
) -> Iterator[dict[str, bool]]:
    """What a judge answers about a true picture: to each of its relations, and to false versions of it."""
    words = test.vocabulary
    description = test.descriptions[index]
    truth = None if test.truths is None else test.truths[index]
    for clause in clauses(description)[: len(description.facts)]:
        case = {"accepts_true": sight.accepts(clause)}
        if is_reversible(clause, words):
            case["accepts_inverted"] = sight.accepts(inverted(clause, words))
        wrong = misnamed(clause, words, rng)
        if truth is None or words.indices(wrong.objects[0]) not in truth.attributes:
            case["accepts_wrong_attribute"] = sight.accepts(wrong)
        if isinstance(sight, Estimate):
            case["physical"] = sight.is_physical()
        yield case
    if truth is not None and isinstance(sight, Estimate):
        for holds, clause in true_and_false(truth, rng):
            yield {"accepts_true_other" if holds else "accepts_false_other": sight.accepts(clause)}
