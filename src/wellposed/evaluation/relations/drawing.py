"""Generation and editing as a judge scores them, the judge's own scores, and checks against dull pictures."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from wellposed.core.relation_model import RelationModel
from wellposed.core.results import Result
from wellposed.errors import InputError, first_line
from wellposed.evaluation.judges.detector import DetectorJudge, Estimate
from wellposed.evaluation.judges.judge import Judge, Sight
from wellposed.evaluation.relations.frechet import Features, frechet_distance
from wellposed.evaluation.relations.reading import Scores
from wellposed.evaluation.relations.testsets import TestSet
from wellposed.evaluation.shares import share
from wellposed.fitting.cluster import Cluster
from wellposed.io.images import resized
from wellposed.language.description import Description
from wellposed.language.variations import clauses, inverted, is_reversible, misnamed
from wellposed.worlds.world import MARGIN

log = logging.getLogger("wellposed")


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
        cases = []
        for test in tests:
            (own, images), words = self._own(test), test.vocabulary
            sights = self.judge.see([resized(image, min(image.size, self.model.size)) for image in images])
            for index, sight in zip(own, sights):
                rng = np.random.default_rng([self.seed, index])
                for fact in clauses(test.descriptions[index])[: len(test.descriptions[index].facts)]:
                    cases.append(case := {"accepts_true": sight.accepts(fact)})
                    if is_reversible(fact, words):
                        case["accepts_inverted"] = sight.accepts(inverted(fact, words))
                    wrong = misnamed(fact, words, rng)
                    if (
                        test.truths is None
                        or words.indices(wrong.objects[0]) not in test.truths[index].attributes
                    ):
                        case["accepts_wrong_attribute"] = sight.accepts(wrong)
                    if isinstance(sight, Estimate):
                        case["physical"] = sight.is_physical()
        return self._shares(cases)

    def _judged(
        self, requests: list[Description], final: list[Result], first: list[Result]
    ) -> tuple[Scores, Sequence[Sight]]:
        cases, sights = [], self.judge.see([result.image for result in final])
        for request, result, early, sight in zip(requests, final, first, sights):
            at_first = sight if early is result else self.judge.see([early.image])[0]
            case = {"accuracy": sight.accepts(request), "first_try": at_first.accepts(request)}
            if isinstance(sight, Estimate):
                case |= {"full_margin": sight.accepts(request, MARGIN), "physical": sight.is_physical()}
            cases.append(case | {"own_check": result.ok})
        return self._shares(cases), sights

    def true_spread(self, tests: list[TestSet]) -> np.ndarray | None:
        sights = [sight for test in tests for sight in self.judge.see(self._own(test)[1])]
        return self._spread(sights)

    def _spread(self, sights: Sequence[Sight]) -> np.ndarray | None:
        """The standard deviations of the objects' centres, across and down."""
        centres = self.cluster.gather(
            [p for s in sights if isinstance(s, Estimate) for p in s.pixels.tolist()]
        )
        return np.std(centres, 0) if centres else None

    def _generate(self, requests: list[Description]) -> list[Result]:
        own = self.cluster.share(len(requests))
        mine = requests[own.start : own.stop]
        results = self.model.stream(mine, seed=self.seed + own.start)
        return list(self.cluster.progress(results, "generation", len(mine)))

    def generation(self, test: TestSet, true_spread: np.ndarray | None) -> Scores:
        final = self._generate(test.descriptions)
        requests = [test.descriptions[index] for index in self._own(test)[0]]
        first = [
            result if result.tries == 1 else self.model.generate(request, seed=result.seed, retries=0)[0]
            for request, result in zip(requests, final)
        ]
        scores, sights = self._judged(requests, final, first)
        if (spread := self._spread(sights)) is not None and true_spread is not None:
            scores["spread_x"], scores["spread_y"] = (spread / true_spread).tolist()
        return scores

    def editing(self, test: TestSet) -> Scores:
        """Each request inverts all of a picture's relations. Those already accepted are left out."""
        (own, images), requests, final, first = self._own(test), [], [], []
        cases = zip(own, images, self.judge.see(images))
        for index, image, before in self.cluster.progress(cases, "editing", len(own)):
            if not is_reversible(test.descriptions[index], test.vocabulary):
                continue
            if not before.accepts(request := inverted(test.descriptions[index], test.vocabulary)):
                result = self.model.edit(image, request, seed=self.seed + index)
                requests.append(request)
                final.append(result)
                first.append(
                    result
                    if result.tries < 2
                    else self.model.edit(image, request, seed=result.seed, retries=0)
                )
        return self._judged(requests, final, first)[0]

    def frechet(self, tests: list[TestSet]) -> Scores | None:
        """Half of the true pictures against the other half, and against pictures of that half's objects."""
        try:
            features = Features(self.model.device)
        except (ImportError, InputError) as error:
            log.warning("No Fréchet distance. %s", first_line(error))
            return None
        cases = [case for test in tests for case in zip(test.images, test.descriptions)]
        if (count := min(len(cases) // 2, 1000)) < 2:
            return None
        halves = np.random.default_rng(self.seed).permutation(len(cases))[: 2 * count].reshape(2, count)
        reference, other = ([cases[index][0] for index in half] for half in halves)
        requests = [cases[index][1] for index in halves[1]]
        # An objects model draws only what is named.
        if isinstance(self.judge, DetectorJudge) and self.model.kind == "objects":
            most = self.judge.world.studio.most_objects
            for index, (named, estimate) in enumerate(zip(requests, self.judge.see(other))):
                objects = (
                    *named.objects,
                    *(
                        seen
                        for seen in map(self.model.vocabulary.thing, estimate.attributes)
                        if seen not in named.objects
                    ),
                )
                requests[index] = Description(objects[: max(most, len(named.objects))], named.facts)
        own, drawn = self.cluster.share(count), [result.image for result in self._generate(requests)]
        groups = reference[own.start : own.stop], drawn, other[own.start : own.stop]
        base, ours, theirs = (np.array(self.cluster.gather(features(group))) for group in groups)
        return {"n": count, "generated": frechet_distance(base, ours), "true": frechet_distance(base, theirs)}
