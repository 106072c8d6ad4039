"""Finds the objects that an edit's phrases mean, and refuses a phrase that fits none, or too many."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from wellposed.core.assignment import FALSE, MISSING, Assignment, Factor, cheapest
from wellposed.core.matching import Matcher
from wellposed.errors import InputError
from wellposed.language.description import Fact, Thing
from wellposed.language.edits import SUPERLATIVES, Add, Alter, Change, Edit, Move, Swap
from wellposed.language.vocabulary import Vocabulary
from wellposed.objects.editing.stage import Stage

TIE = 0.02  # of the picture's width: objects that differ by less are equally far left, and so on
IDLE = 100.0  # the cost of choosing an object that a change would leave as it is
EXTREMES = {
    "on the left": "leftmost",
    "on the right": "rightmost",
    "at the front": "frontmost",
    "at the back": "backmost",
    "at the top": "topmost",
    "at the bottom": "lowest",
}

type Options = dict[int, set[int]]
"""For each of some phrases, the objects that it could mean."""


def named_by(change: Change) -> tuple[int, ...]:
    return tuple(change) if isinstance(change, Swap) else (change.object,)


def the(vocabulary: Vocabulary, thing: Thing) -> str:
    return f"the {vocabulary.noun_phrase(thing).partition(' ')[2]}"


def listed(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def meanings(stage: Stage, matcher: Matcher, edit: Edit) -> list[list[int]]:
    """For each phrase, the picture's objects that it means. With none, it means a new one."""
    return _Referrer(stage, matcher, edit).meanings()


class _Referrer:
    def __init__(self, stage: Stage, matcher: Matcher, edit: Edit) -> None:
        self.stage = stage
        self.matcher = matcher
        self.edit = edit
        self.things = edit.wanted.objects
        self.words = matcher.vocabulary
        self.identifying = [self._as_meant(fact) for fact in edit.identifying]
        self.clues = [fact for fact in self.identifying if fact.predicate not in SUPERLATIVES]
        self.changed = {index for change in edit.changes for index in named_by(change)}

    def meanings(self) -> list[list[int]]:
        edit = self.edit
        added = {change.object for change in edit.changes if isinstance(change, Add)}
        needed = {
            i for change in edit.changes if not isinstance(change, Add | Move) for i in named_by(change)
        }
        needed |= {index for fact in edit.identifying for index in fact.arguments}
        options = self._identified((needed | edit.present | edit.every) - added)
        self._require_one_each(options)
        for index in set(range(len(self.things))) - added - options.keys():
            options[index] = self._fitting(self.things[index]) - self._forbidden()
        single = {index: own for index, own in options.items() if index not in edit.every}
        chosen = self._choose(single, self.clues, edit.wanted.facts, required=needed | edit.present)
        meant = [[chosen[index]] if index in chosen else [] for index in range(len(self.things))]
        # In "everything except the cubes", the cubes are spoken for before "everything" takes the rest.
        for index in sorted(edit.every, key=lambda i: (i in self.changed, -len(self.things[i].values))):
            meant[index] = sorted(options[index].difference(*meant))
            if not meant[index] and index in self.changed:
                raise self._refusal(f"There is no other {self._bare(index)}.")
        return meant

    def _as_meant(self, fact: Fact) -> Fact:
        """Of several cubes, "the cube on the left" is the leftmost, if none is in the left third."""
        fitting = self._fitting(self.things[fact.subject])
        if (
            fact.predicate not in EXTREMES
            or fact.negated
            or fact.subject in self.edit.every
            or len(fitting) < 2
        ):
            return fact
        is_met = any(self.matcher.fact(fact, (index,)).holds for index in fitting)
        return fact if is_met else fact._replace(predicate=EXTREMES[fact.predicate])

    def _fitting(self, thing: Thing) -> set[int]:
        return {index for index, fit in enumerate(self.matcher.fits(thing)) if fit.holds}

    def _forbidden(self) -> set[int]:
        """Objects that a phrase such as "no red things" rules out."""
        counts = [count for count in self.edit.wanted.counts if count.most == 0 and not count.facts]
        return set().union(*(self._fitting(count.thing) for count in counts))

    def _identified(self, phrases: set[int]) -> Options:
        """What each of the phrases could mean, given all that is said of the picture as it is."""
        options = {index: self._fitting(self.things[index]) for index in sorted(phrases)}
        for index, own in options.items():
            if not own:
                raise self._refusal(f"There is no {self._bare(index)}.")
        for fact in self.identifying:
            if fact.predicate in SUPERLATIVES:
                options = self._narrowed(options)
                options[fact.subject] = self._foremost(fact.predicate, options[fact.subject])
        return self._narrowed(options)

    def _narrowed(self, options: Options) -> Options:
        """Without the objects that would leave another phrase nothing to mean."""
        if self._is_possible(options):
            return {
                index: {choice for choice in own if self._is_possible(options | {index: {choice}})}
                for index, own in options.items()
            }
        clues = [self.words.sentence(self.edit.wanted, fact) for fact in self.clues]
        sought = clues or [self.words.noun_phrase(self.things[index]) for index in options]
        raise self._refusal(
            f"The instruction speaks of {listed(sought)}, which is not what the picture shows."
        )

    def _is_possible(self, options: Options) -> bool:
        """Costs of nothing or FALSE let the search stop at the first assignment that holds."""
        phrases = list(options)
        choices = range(self.matcher.absent + 1)
        costs = [[0.0 if choice in options[index] else MISSING for choice in choices] for index in phrases]
        factors = [
            Factor(tuple(map(phrases.index, fact.arguments)), partial(self._denial, fact))
            for fact in self.clues
        ]
        chosen = dict(zip(phrases, cheapest(costs, factors)))
        return all(chosen[index] in options[index] for index in phrases) and self._all_hold(
            self.clues, chosen
        )

    def _denial(self, fact: Fact, objects: Assignment) -> float:
        return 0.0 if self.matcher.fact(fact, objects).holds else FALSE

    def _all_hold(self, facts: Iterable[Fact], chosen: dict[int, int]) -> bool:
        return all(
            chosen.keys() >= {*fact.arguments}
            and self.matcher.fact(fact, fact.renumbered(chosen).arguments).holds
            for fact in facts
        )

    def _foremost(self, superlative: str, options: set[int]) -> set[int]:
        stage = self.stage
        width = stage.frame[0]

        def measure(index: int) -> float:
            x, y, log_radius = stage.boxes[index]
            values = self.words.thing(stage.kinds[index]).values
            rank = sum(rank for rank, size in enumerate(self.words.sizes) if size in values)
            bulk = rank + log_radius / 5  # so that a tie is a tenth of a radius
            height = stage.stack_of(index).index(index) - y / width
            depth = stage.ground(index) / width
            measures = {
                "leftmost": -x / width,
                "rightmost": x / width,
                "frontmost": depth,
                "backmost": -depth,
                "topmost": height,
                "lowest": -height,
                "biggest": bulk,
                "smallest": -bulk,
            }
            return measures[superlative]

        most = max(map(measure, options))
        return {index for index in options if measure(index) > most - TIE}

    def _require_one_each(self, options: Options) -> None:
        """Refuses a choice that matters. Like phrases, as in "the two cubes", share their objects."""
        edit = self.edit
        counted = {i for count in edit.wanted.counts for fact in count.facts for i in fact.arguments}
        related = {index for fact in edit.wanted.facts for index in fact.arguments}
        mattering = (edit.present - edit.every) & (self.changed | related | counted) & options.keys()
        for index in sorted(mattering):
            alike = [other for other in mattering if self.things[other] == self.things[index]]
            alike = [other for other in alike if options[other] & options[index]]
            if len(options[index]) > len(alike) and not self._holds_whichever(index, options):
                fitting = listed([self._phrase(choice) for choice in sorted(options[index])])
                raise InputError(
                    f'"{the(self.words, self.things[index]).capitalize()}" could mean {len(options[index])} '
                    f"objects: from left to right, {fitting}. Say which, by its looks or its place."
                )

    def _holds_whichever(self, index: int, options: Options) -> bool:
        if self.edit.changes or self.edit.wanted.counts:
            return False
        options = {other: self._fitting(thing) for other, thing in enumerate(self.things)} | options
        facts = self.edit.wanted.facts
        return all(
            self._all_hold(facts, self._choose(options | {index: {choice}}, self.clues, facts))
            for choice in options[index]
        )

    def _choose(
        self,
        options: Options,
        clues: Sequence[Fact],
        wishes: Sequence[Fact] = (),
        required: Collection[int] = (),
    ) -> dict[int, int]:
        """A different object for as many phrases as can have one. Clues count before wishes."""
        absent = self.matcher.absent
        phrases = list(options)
        costs = []
        for index in phrases:
            missing = 20 * MISSING if index in required else MISSING
            own = [
                self._cost(index, choice) if choice in options[index] else 2 * missing
                for choice in range(absent)
            ]
            costs.append([*own, missing])
        factors = [
            Factor(tuple(map(phrases.index, fact.arguments)), partial(self._fact_cost, fact, weight))
            for facts, weight in ((clues, 100), (wishes, 1))
            for fact in facts
            if options.keys() >= {*fact.arguments}
        ]
        return {index: choice for index, choice in zip(phrases, cheapest(costs, factors)) if choice != absent}

    def _cost(self, index: int, choice: int) -> float:
        """A cube that is to be made red had better be one that is not red yet."""
        cost = self.matcher.fits(self.things[index])[choice].energy
        for change in self.edit.changes:
            if isinstance(change, Alter) and change.object == index:
                extreme = self.words.sizes[:: -change.growth][:1] if change.growth else []
                if choice in self._fitting(Thing((*change.values, *extreme))):
                    cost += IDLE
        return cost

    def _fact_cost(self, fact: Fact, weight: int, objects: Assignment) -> float:
        holds, energy = self.matcher.fact(fact, objects)
        return energy if holds else energy + weight * FALSE

    def _bare(self, index: int) -> str:
        return the(self.words, self.things[index]).removeprefix("the ")

    def _phrase(self, choice: int) -> str:
        return self.words.noun_phrase(self.words.thing(self.stage.kinds[choice]))

    def _refusal(self, problem: str) -> InputError:
        there = [self._phrase(index) for index in range(len(self.stage.kinds))]
        return InputError(f"{problem} The picture has {listed(there or ['no objects'])}.")
