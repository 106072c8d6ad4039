"""What each picture of a set is to show: a given description, or a random one that keeps the set balanced."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from wellposed.core.relation_model import MOST_OBJECTS
from wellposed.errors import InputError
from wellposed.jobs.sets.splits import HeldOut
from wellposed.language.consistency import is_possible
from wellposed.language.contrasts import Contrast, contrast_of, contrasts_in, worded
from wellposed.language.description import Description, Fact, Thing
from wellposed.language.labels import directed
from wellposed.language.variations import MOST_JOINED, random_description, single
from wellposed.objects.casting import fits
from wellposed.objects.model import ObjectModel

MOST_RELATIONS = 8
USUAL_RELATIONS = (1, 2, 3)
TRIES = 20  # at a description whose first fact can be reversed


class Caption(NamedTuple):
    description: Description
    texts: tuple[str, ...]  # of the picture, and of its twin if it has one
    contrast: Contrast | None = None  # how the twin differs
    question: Description | None = None  # one fact
    answer: bool = True  # for the picture. Its twin has the other one.


def given_captions(text: str, model: ObjectModel, twins: bool) -> list[Caption]:
    """The text's pictures take these by turns. With twins, there is one for each relation that can differ."""
    description = model.parse_drawable(text)
    wording = model.wording(text)
    if not twins:
        return [Caption(description, (wording,))]
    contrasts = contrasts_in(description, model.vocabulary, MOST_OBJECTS)
    if not contrasts:
        raise InputError(
            f'A twin differs in one relation, and "{wording}" has none that can change by itself. '
            'State one between unlike objects, as in "a cube left of a ball".'
        )
    return [Caption(description, worded(wording, description, c, model.vocabulary), c) for c in contrasts]


class RandomCaptions:
    """Those of one split. Relations and answers are dealt from shuffled packs, which balances them."""

    def __init__(
        self,
        model: ObjectModel,
        relations: int | None,
        held_out: HeldOut,
        is_test: bool,
        twins: bool,
        distractors: int,
    ) -> None:
        self.words = model.vocabulary
        self.twins = twins
        self.kinds = [kind for kind in model.kinds if not held_out.covers(kind)]
        self.all_kinds = model.kinds
        room = min(MOST_OBJECTS, len(self.kinds)) - distractors
        self.most_objects = min(MOST_JOINED, room)
        if self.most_objects < 2:
            raise InputError(
                f"A random description needs two objects, and this model has room for {max(room, 0)} beside "
                "the distractors and what is held out."
            )
        self.relations = _drawable_relations(model)
        self.has_questions = bool(directed(self.words))

        if not all(0 < count <= MOST_RELATIONS for count in held_out.counts):
            raise InputError(f"A number of relations to hold out is from 1 to {MOST_RELATIONS}.")
        usual = USUAL_RELATIONS if self.most_objects > 2 else USUAL_RELATIONS[:1]
        counts = [count for count in ([relations] if relations else usual) if count not in held_out.counts]
        if not counts:
            raise InputError("Every number of relations is held out, so nothing is left to train on.")
        # Pictures take these by turns: a number of relations, and a held-out thing to name.
        self.forms: list[tuple[int, Thing | None]] = [(count, None) for count in counts]
        if is_test and held_out:
            self.forms = [*product(counts, held_out.things), *product(held_out.counts, [None])]

    def caption(self, seed: int, index: int, attempt: int) -> Caption:
        """A later attempt has other objects, but the same relations and answer."""
        turn, form = divmod(index, len(self.forms))
        count, novelty = self.forms[form]
        first, answer = _dealt([*product(self.relations, (True, False))], turn, [seed, form, 0])
        rest = [_dealt(self.relations, turn, [seed, form, place]) for place in range(1, count)]
        rng = np.random.default_rng([seed, index, attempt, 1])  # so that two seeds share no examples
        description = self._description([first, *rest], rng)
        if novelty is not None:  # the first fact is the one that is asked about, so it gets the novelty
            options = [kind for kind in self.all_kinds if fits(kind, novelty)]
            novel = options[rng.integers(len(options))]
            description = replace(description, objects=(novel, *description.objects[1:]))

        contrast = contrast_of(description.facts[0], self.words)
        shuffled = tuple(description.facts[place] for place in rng.permutation(count))
        description = replace(description, facts=shuffled)
        asked = single(description, contrast.fact if answer else contrast.contrary)
        shown = (description, contrast.apply(description)) if self.twins else (description,)
        return Caption(
            description,
            tuple(map(self.words.text, shown)),
            contrast if self.twins else None,
            asked if self.has_questions else None,
            answer,
        )

    def _description(self, dealt: list[str], rng: np.random.Generator) -> Description:
        """With as many of the dealt relations as can hold together."""
        for fixed in reversed(range(len(dealt) + 1)):
            choices = [[name] if place < fixed else self.relations for place, name in enumerate(dealt)]
            for _ in range(TRIES):
                chosen = rng.choice(len(self.kinds), self.most_objects, replace=False)
                kinds = [self.kinds[index] for index in chosen]
                try:
                    found = random_description(self.words, kinds, len(dealt), rng, choices)
                except InputError:
                    break
                changed = contrast_of(found.facts[0], self.words).apply(found)
                if not self.twins or is_possible(changed, self.words, MOST_OBJECTS):
                    return found
        raise InputError(
            f"No description with {len(dealt)} relations among {self.most_objects} objects was found in this "
            "model's words. Ask for fewer with --relations."
        )


def _drawable_relations(model: ObjectModel) -> list[str]:
    words = model.vocabulary
    names = [
        name
        for name in directed(words) or words.relations_of(2)
        if name not in model.engine.tuning.unlearned
        and is_possible(Description((Thing(), Thing()), (Fact(name, (0, 1)),)), words, MOST_OBJECTS)
    ]
    if not names:
        raise InputError("This model has learned no relation of two things, which random descriptions need.")
    return names


def _dealt[Card](pack: Sequence[Card], turn: int, key: list[int]) -> Card:
    """The card at this turn, from a pack that is shuffled whenever it runs out."""
    round_number, place = divmod(turn, len(pack))
    order = np.random.default_rng([*key, round_number, 2]).permutation(len(pack))
    return pack[int(order[place])]
