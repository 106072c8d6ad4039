"""Decides which objects of a picture a description means, and how well it fits them."""

import heapq

import torch.nn.functional as F

from wellposed.language.description import UNSAID, Attributes, Description, Triplet, compatible
from wellposed.language.vocabulary import Vocabulary
from wellposed.relations.objects.engine import Reading
from wellposed.relations.results import Check, Verdict

WORST = 20.0  # the energy of a missing object, and of a relation to one
BEAM = 400

Assignment = tuple[int | None, ...]
Cost = tuple[bool, float]  # whether it fails, and its energy


class Matcher:
    """Built once for a picture, then asked about any number of descriptions."""

    def __init__(self, reading: Reading, vocabulary: Vocabulary, tolerance: float = 0.0) -> None:
        """An object fits if it was read with the named attributes, or their energy is under `tolerance`."""
        self.vocabulary, self.tolerance = vocabulary, tolerance
        self.attributes = [tuple(row) for row in reading.objects.attributes.tolist()]
        self.surprise = [(-part).tolist() for part in reading.log_probabilities.split(vocabulary.counts, -1)]
        self.energies = [F.softplus(sign * reading.odds).clamp(max=WORST).tolist() for sign in (-1, 1)]
        self._options: dict[Attributes, dict[int | None, Cost]] = {}

    def options(self, named: Attributes) -> dict[int | None, Cost]:
        """The objects that fit, the nearest misses, and None for "absent"."""
        if named not in self._options:
            costs = {}
            for index, seen in enumerate(self.attributes):
                energy = sum(
                    self.surprise[a][index][value] for a, value in enumerate(named) if value != UNSAID
                )
                costs[index] = not (compatible(named, seen) or energy < self.tolerance), min(WORST, energy)
            kept = sorted(costs, key=costs.__getitem__)[: sum(not fails for fails, _ in costs.values()) + 2]
            self._options[named] = {**{index: costs[index] for index in kept}, None: (True, WORST)}
        return self._options[named]

    def relation(self, triplet: Triplet, assignment: Assignment) -> Cost:
        subject, other = assignment[triplet.subject], assignment[triplet.object]
        if subject is None or other is None or subject == other:
            return True, WORST
        affirmed, denied = (table[subject][other][triplet.relation] for table in self.energies)
        return (affirmed < denied) == triplet.negated, denied if triplet.negated else affirmed

    def assign(self, description: Description) -> tuple[Assignment, bool, float]:
        """A different object for each one named, whether everything then holds, and the energy.

        Fewest missing objects comes first, then fewest false relations, then the lowest energy.
        """
        beam: list[tuple[int, int, float, Assignment]] = [(0, 0, 0.0, ())]
        for index, named in enumerate(description.objects):
            closing = [t for t in description.triplets if max(t.subject, t.object) == index]
            grown = []
            for absent, false, energy, chosen in beam:
                for option, (misses, surprise) in self.options(named).items():
                    if option is None or option not in chosen:
                        costs = [self.relation(triplet, (*chosen, option)) for triplet in closing]
                        total = energy + surprise + sum(value for _, value in costs)
                        grown.append(
                            (absent + misses, false + sum(f for f, _ in costs), total, (*chosen, option))
                        )
            beam = heapq.nsmallest(BEAM, grown, key=lambda state: state[:3])
        absent, false, energy, chosen = beam[0]
        return chosen, not absent and not false, energy

    def check(self, description: Description) -> Check:
        chosen, _, energy = self.assign(description)
        costs = [self.options(named)[index] for named, index in zip(description.objects, chosen)]
        phrases = [self.vocabulary.noun_phrase(named) for named in description.objects]

        def verdict(statement: str, objects: tuple[int, ...], cost: Cost) -> Verdict:
            missing = tuple(phrases[index] for index in objects if costs[index][0])
            total = cost[1] + sum(costs[index][1] for index in objects)
            return Verdict(statement, not (cost[0] or missing), total, missing)

        verdicts = [
            verdict(self.vocabulary.sentence(description, t), (t.subject, t.object), self.relation(t, chosen))
            for t in description.triplets
        ]
        verdicts += [verdict(phrases[index], (index,), (False, 0.0)) for index in description.unrelated]
        return Check(tuple(verdicts), energy)
