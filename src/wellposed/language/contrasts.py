"""Pairs of descriptions that differ in one relation, and cannot both be true of the same objects."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from wellposed.errors import InputError
from wellposed.language.consistency import canonical, is_possible
from wellposed.language.description import Description, Fact, is_comparison
from wellposed.language.labels import directed
from wellposed.language.parser import parse
from wellposed.language.vocabulary import Vocabulary


class Contrast(NamedTuple):
    fact: Fact  # of the first description
    contrary: Fact  # what the second says in its place

    def apply(self, description: Description) -> Description:
        facts = tuple(self.contrary if fact == self.fact else fact for fact in description.facts)
        return replace(description, facts=facts, sentences=())


def contrast_of(fact: Fact, vocabulary: Vocabulary) -> Contrast:
    """With its opposite; or else with its objects exchanged, if their order matters; or else its denial."""
    if fact.negated or fact.predicate not in directed(vocabulary):
        return Contrast(fact, fact._replace(negated=not fact.negated))
    if fact.predicate in vocabulary.opposite:
        return Contrast(fact, fact._replace(predicate=vocabulary.opposite[fact.predicate]))
    return Contrast(fact, fact._replace(arguments=fact.arguments[::-1]))


def contrasts_in(description: Description, vocabulary: Vocabulary, most_objects: int) -> list[Contrast]:
    """Those that leave a description that can be true, and that means something else."""
    plain = canonical(description, vocabulary)
    found = []
    for fact in description.facts:
        if is_comparison(fact.predicate):
            continue
        contrast = contrast_of(fact, vocabulary)
        changed = contrast.apply(description)
        if is_possible(changed, vocabulary, most_objects) and canonical(changed, vocabulary) != plain:
            found.append(contrast)
    return found


def worded(
    text: str, description: Description, contrast: Contrast, vocabulary: Vocabulary
) -> tuple[str, str]:
    """Both captions: `text` and the same with one phrase changed, or else both in the vocabulary's words."""
    changed = contrast.apply(description)
    wanted = canonical(changed, vocabulary)
    for candidate in _rewordings(text, contrast, vocabulary):
        try:
            if canonical(parse(candidate, vocabulary), vocabulary) == wanted:
                return text, candidate
        except InputError:
            continue
    return vocabulary.text(description), vocabulary.text(changed)


def _rewordings(text: str, contrast: Contrast, vocabulary: Vocabulary) -> Iterator[str]:
    old = contrast.fact.predicate
    new = contrast.contrary.predicate
    if old == new:
        return
    new_phrases = vocabulary.relations[new]
    for phrase in sorted([*vocabulary.relations[old], old], key=len, reverse=True):
        alike = phrase.replace(old, new)  # "left of" becomes "right of", and not "to the right of"
        replacement = alike if alike in new_phrases else vocabulary.relation_phrase(new)
        for match in re.finditer(rf"\b{re.escape(phrase)}\b", text, re.IGNORECASE):
            yield text[: match.start()] + replacement + text[match.end() :]
