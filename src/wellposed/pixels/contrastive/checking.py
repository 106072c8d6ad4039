"""Verdicts from energies alone, for a model that was saved before pixel models had a reader."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import torch
from torch import Tensor

from wellposed.core.domain import are_plain, contrast
from wellposed.language.description import Description, Fact, Thing, compatible
from wellposed.language.variations import inverted, is_reversible
from wellposed.language.vocabulary import Vocabulary
from wellposed.pixels.contrastive.engine import ContrastiveEngine

# How much naming its things may add to a true clause's energy. The loss sets true and false about 1 apart.
MARGIN = 0.4
SETTLING = 0.3  # the steps for which a picture settles, as a share of an edit's
ANY_OBJECT = Description((Thing(),))

type Question = tuple[int, Description]
"""A picture's index, and a clause."""


def _energies(
    engine: ContrastiveEngine, pictures: Tensor, questions: Iterable[Question]
) -> dict[Question, float]:
    distinct = list(dict.fromkeys(questions))
    owner = torch.tensor([index for index, _ in distinct], device=engine.device)
    conditions = engine.embed([description for _, description in distinct])
    return dict(zip(distinct, engine.score(pictures, conditions, owner).tolist()))


def holding(
    engine: ContrastiveEngine, pictures: Tensor, questions: Sequence[Question]
) -> dict[Question, bool]:
    """A clause holds if its energy is low, below its opposite's, and near that of its unnamed form."""
    words = engine.vocabulary
    settled = _settled(engine, pictures)
    limits = (engine.levels(settled) + engine.threshold).tolist()
    empty = _are_empty(engine, pictures, settled).tolist()
    needed = [
        (index, form)
        for index, clause in dict.fromkeys(questions)
        for way in _ways(clause, words)
        for form in (way, _unnamed(way), ANY_OBJECT, *_opposites(way, words))
    ]
    energies = _energies(engine, settled, needed)

    def holds(index: int, clause: Description) -> bool:
        ways = _ways(clause, words)
        vaguest = min(energies[index, form] for form in (ANY_OBJECT, *map(_unnamed, ways)))
        opposites = [energies[index, opposite] for opposite in _opposites(clause, words)]
        energy = min(energies[index, way] for way in ways)
        return not empty[index] and energy < min(limits[index], vaguest + MARGIN, *opposites)

    return {question: holds(*question) for question in dict.fromkeys(questions)}


def _settled(engine: ContrastiveEngine, pictures: Tensor) -> Tensor:
    """The pictures in the training pictures' light, after some steps towards any objects at all.

    The sampler lowers the very energy that the check reads, and can do so with a smear of colour that is no
    object. Steps that do not know what was asked wipe such smears away.
    """
    any_pair = _related(Thing(), next(iter(engine.vocabulary.relations)))
    aims = engine.embed([ANY_OBJECT, any_pair])
    mean, _ = engine.moments
    gains = (mean / pictures.clamp(min=0.02)).flatten(2).median(2).values
    relit = (pictures * gains[..., None, None]).clamp(0, 1)
    # The model chooses the light and the aim that suit each picture.
    as_given = engine.score_all(pictures, aims).min(1)
    as_relit = engine.score_all(relit, aims).min(1)
    is_better = as_relit.values < as_given.values
    starts = torch.where(is_better[:, None, None, None], relit, pictures)
    conditions = aims[torch.where(is_better, as_relit.indices, as_given.indices)]

    steps = engine.chain(round(SETTLING * engine.preset.editing_steps))
    no_noise = repeat(pictures.new_zeros(()))
    ends = []
    for some, their_aims in zip(starts.split(engine.at_once), conditions.split(engine.at_once)):
        owner = torch.arange(len(some), device=engine.device)
        ends.append(engine.descend(some, their_aims, owner, steps, no_noise))
    return torch.cat(ends)


def _are_empty(engine: ContrastiveEngine, pictures: Tensor, settled: Tensor) -> Tensor:
    """No caption is of an empty floor, so its energies mean nothing, and settling may paint objects on it."""
    _, spread = engine.moments
    contrast_of_objects = contrast(settled).clamp(min=spread.max())
    return are_plain(pictures) | (contrast(pictures) < contrast_of_objects / 2)


def _related(thing: Thing, relation: str) -> Description:
    return Description((thing, Thing()), (Fact(relation, (0, 1)),))


def _ways(clause: Description, vocabulary: Vocabulary) -> list[Description]:
    """The clauses of which one must hold. In captions, an object without a relation is mostly alone."""
    if clause.facts:
        return [clause]
    return [clause, *(_related(clause.objects[0], relation) for relation in vocabulary.relations)]


def _unnamed(clause: Description) -> Description:
    return Description((Thing(),) * len(clause.objects), clause.facts)


def _opposites(clause: Description, vocabulary: Vocabulary) -> list[Description]:
    """None where both could hold at once, as of "a red cube above a cube"."""
    first, last = (vocabulary.indices(clause.objects[end]) for end in (0, -1))
    if is_reversible(clause, vocabulary) and not compatible(first, last):
        return [inverted(clause, vocabulary)]
    return []
