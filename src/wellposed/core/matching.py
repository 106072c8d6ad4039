"""Matches a description to a scene: which objects it means, whether it holds, and its energy.

The energy is the sum of its statements' energies, as Liu et al. (2021) compose relations.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

from wellposed.core.assignment import FALSE, MISSING, Assignment, Factor, cheapest
from wellposed.core.results import Check, Verdict
from wellposed.core.scene import ABSENT, WORST, Finding, Scene, SeenObject
from wellposed.language.description import BIGGER, COUNTED, SAME, Count, Description, Fact, Thing
from wellposed.language.vocabulary import Vocabulary


class Match(NamedTuple):
    objects: tuple[int | None, ...]  # for each thing, the scene's object that fits it, if one does
    nearest: Assignment  # the same, with a near miss or Matcher.absent in place of None
    finding: Finding


def denied(finding: Finding) -> Finding:
    return Finding(not finding.holds, _energy_of(-math.expm1(-finding.energy)))


def _energy_of(probability: float) -> float:
    return WORST if probability <= math.exp(-WORST) else max(0.0, -math.log(probability))


def _all_of(findings: Sequence[Finding]) -> Finding:
    return Finding(all(f.holds for f in findings), sum(f.energy for f in findings))


class Matcher:
    """Built once for a scene, and then asked about any number of descriptions."""

    def __init__(self, scene: Scene, vocabulary: Vocabulary) -> None:
        self.scene = scene
        self.vocabulary = vocabulary
        self.absent = len(scene.objects)  # stands in an assignment for no object
        self._fits: dict[Thing, list[Finding]] = {}
        self._facts: dict[tuple[str, bool, Assignment], Finding] = {}

    def fits(self, thing: Thing) -> list[Finding]:
        """How well each object fits the thing, and last how well no object does."""
        if thing not in self._fits:
            self._fits[thing] = [*(_fit(item, thing) for item in self.scene.objects), ABSENT]
        return self._fits[thing]

    def fact(self, fact: Fact, objects: Assignment) -> Finding:
        """Whether the fact's predicate, or its denial, is true of these objects of the scene."""
        key = (fact.predicate, fact.negated, objects)
        if key not in self._facts:
            self._facts[key] = self._judge(*key)
        return self._facts[key]

    def _judge(self, predicate: str, negated: bool, objects: Assignment) -> Finding:
        if self.absent in objects or len(set(objects)) < len(objects):
            return ABSENT
        if predicate not in self.scene.odds:
            finding = self._compare(predicate, *(self.scene.objects[index] for index in objects))
            return denied(finding) if negated else finding
        odds = float(self.scene.odds[predicate][objects])
        lead = -odds if negated else odds
        return Finding((odds > 0) != negated, min(WORST, max(-lead, 0) + math.log1p(math.exp(-abs(lead)))))

    def _compare(self, predicate: str, first: SeenObject, second: SeenObject) -> Finding:
        """A comparison holds when any of its pairs of values does."""
        if predicate.startswith(SAME):
            attribute = predicate.removeprefix(SAME)
            pairs = [(value, value) for value in first.findings if value[0] == attribute]
        else:
            rising = list(combinations(self.vocabulary.sizes, 2))
            pairs = [(large, small) for small, large in rising] if predicate == BIGGER else rising
        ways = [_all_of([first.findings.get(a, ABSENT), second.findings.get(b, ABSENT)]) for a, b in pairs]
        return Finding(any(way.holds for way in ways), _energy_of(sum(math.exp(-w.energy) for w in ways)))

    def counted(self, count: Count, assignment: Sequence[int] | dict[int, int]) -> list[Finding]:
        """Whether each object is one that the count is about."""
        findings = []
        for index, fit in enumerate(self.fits(count.thing)[:-1]):
            facts = [
                self.fact(fact, tuple(index if i == COUNTED else assignment[i] for i in fact.arguments))
                for fact in count.facts
            ]
            findings.append(_all_of([fit, *facts]))
        return findings

    def count(self, count: Count, assignment: Sequence[int] | dict[int, int]) -> Finding:
        findings = self.counted(count, assignment)
        chances = [1.0]  # of each number of objects, taken as independent
        for finding in findings:
            chance = math.exp(-finding.energy)
            chances = [a * (1 - chance) + b * chance for a, b in zip([*chances, 0], [0, *chances])]
        most = len(findings) if count.most is None else count.most
        number = sum(finding.holds for finding in findings)
        return Finding(count.least <= number <= most, _energy_of(sum(chances[count.least : most + 1])))

    def assign(self, description: Description) -> Match:
        """A different object for each thing: fewest missing, then fewest false facts, then least energy."""
        fits = [self.fits(thing) for thing in description.objects]
        costs = [[fit.energy + (0 if fit.holds else MISSING) for fit in row] for row in fits]
        factors = [Factor(fact.arguments, partial(self._fact_cost, fact)) for fact in description.facts]
        factors += [self._count_factor(count) for count in description.counts if _anchors(count)]
        chosen = cheapest(costs, factors, _interchangeable(description))
        own = [row[index] for row, index in zip(fits, chosen)]
        facts = [self.fact(fact, fact.renumbered(chosen).arguments) for fact in description.facts]
        counts = [self.count(count, chosen) for count in description.counts]
        objects = tuple(index if fit.holds else None for index, fit in zip(chosen, own))
        return Match(objects, chosen, _all_of([*own, *facts, *counts]))

    def _fact_cost(self, fact: Fact, objects: Assignment) -> float:
        holds, energy = self.fact(fact, objects)
        return energy if holds else energy + FALSE

    def _count_factor(self, count: Count) -> Factor:
        anchors = _anchors(count)
        known: dict[Assignment, float] = {}

        def cost(objects: Assignment) -> float:
            if objects not in known:
                holds, energy = self.count(count, dict(zip(anchors, objects)))
                known[objects] = energy if holds else energy + FALSE
            return known[objects]

        return Factor(anchors, cost)

    def check(self, description: Description) -> Check:
        match = self.assign(description)
        words = self.vocabulary
        verdicts = []
        for fact in description.facts:
            finding = self.fact(fact, fact.renumbered(match.nearest).arguments)
            reason = "" if finding.holds else self._instead(description, fact, match.nearest)
            statement = words.sentence(description, fact)
            verdicts.append(self._verdict(description, match, statement, fact.arguments, finding, reason))
        alike = defaultdict(list)
        for index in description.unrelated:
            alike[description.objects[index]].append(index)
        for thing, indices in alike.items():
            statement = (
                words.noun_phrase(thing) if len(indices) == 1 else words.number_phrase(thing, len(indices))
            )
            verdicts.append(
                self._verdict(description, match, statement, tuple(indices), Finding(True, 0.0), "")
            )
        verdicts += [self._count_verdict(description, count, match.nearest) for count in description.counts]
        return Check(tuple(verdicts), match.finding.energy, self.scene)

    def _verdict(
        self,
        description: Description,
        match: Match,
        statement: str,
        things: tuple[int, ...],
        finding: Finding,
        reason: str,
    ) -> Verdict:
        """A statement's verdict takes in how well its things were found."""
        fits = [self.fits(description.objects[index])[match.nearest[index]] for index in things]
        missing = [description.objects[index] for index, fit in zip(things, fits) if not fit.holds]
        if missing:
            reason = "; ".join(dict.fromkeys(map(self._shortage, missing)))
        holds, energy = _all_of([finding, *fits])
        phrases = tuple(map(self.vocabulary.noun_phrase, missing))
        found = tuple(seen for index in things if (seen := match.objects[index]) is not None)
        return Verdict(statement, holds, energy, phrases, reason, found)

    def _shortage(self, thing: Thing) -> str:
        number = sum(fit.holds for fit in self.fits(thing))
        return f"{'only ' if number else ''}{self.vocabulary.number_phrase(thing, number)} found"

    def _instead(self, description: Description, fact: Fact, chosen: Assignment) -> str:
        """What is true in place of a false fact: its opposite where that holds, or else its denial."""
        true = fact._replace(negated=not fact.negated)
        if not fact.negated and fact.predicate in self.vocabulary.opposite:
            opposite = fact._replace(predicate=self.vocabulary.opposite[fact.predicate])
            if self.fact(opposite, fact.renumbered(chosen).arguments).holds:
                true = opposite
        return self.vocabulary.assertion(description, true)

    def _count_verdict(self, description: Description, count: Count, chosen: Assignment) -> Verdict:
        holds, energy = self.count(count, chosen)
        found = tuple(index for index, finding in enumerate(self.counted(count, chosen)) if finding.holds)
        actual = self.vocabulary.count_phrase(description, count._replace(least=len(found), most=len(found)))
        reason = "" if holds else f"found {actual.removeprefix('exactly ')}"
        return Verdict(self.vocabulary.count_phrase(description, count), holds, energy, (), reason, found)


def _fit(item: SeenObject, thing: Thing) -> Finding:
    findings = [item.findings.get(value, ABSENT) for value in thing.values]
    findings += [denied(item.findings.get(value, ABSENT)) for value in thing.excluded]
    holds, energy = _all_of(findings)
    return Finding(holds, min(WORST, energy))


def _anchors(count: Count) -> tuple[int, ...]:
    """The named things that a count's facts mention."""
    return tuple(dict.fromkeys(i for fact in count.facts for i in fact.arguments if i != COUNTED))


def _interchangeable(description: Description) -> list[tuple[int, int]]:
    """Pairs of things that could trade places and leave the description as it is. Each gets one successor."""
    things = description.objects
    if len(set(things)) == len(things):
        return []
    facts = set(description.facts)
    anchored = {index for count in description.counts for index in _anchors(count)}
    pairs: dict[int, int] = {}
    for first, second in combinations(sorted({*range(len(things))} - anchored), 2):
        if first not in pairs and things[first] == things[second]:
            numbers = list(range(len(things)))
            numbers[first], numbers[second] = second, first
            if {fact.renumbered(numbers) for fact in facts} == facts:
                pairs[first] = second
    return list(pairs.items())
