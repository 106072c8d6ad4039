"""A prompt, with the relations that are to be steered in it and the places of their nouns."""

from dataclasses import dataclass
from functools import cache
from itertools import product

from wellposed.language.description import Description, Fact, Thing
from wellposed.language.phrasing import listing
from wellposed.language.vocabulary import Vocabulary

type Span = tuple[int, int]

MOST_COPIES = 4  # a noun with a higher number is placed as one group
_HEIGHTS = ("above", "below", "on", "under")
_DEPTHS = ("front", "behind")


@cache
def open_vocabulary() -> Vocabulary:
    """Any nouns, and the relations of the photo model."""
    return Vocabulary.load("photos")


@dataclass(frozen=True)
class Noun:
    name: str  # as it was first written
    spans: tuple[Span, ...]  # of its words, at each mention
    thing: Thing  # what one of it is
    number: int | None = 1  # None for "cats" and "some cats"


@dataclass(frozen=True)
class Wording:
    text: str
    nouns: tuple[Noun, ...] = ()  # those that stand in a relation
    facts: tuple[Fact, ...] = ()  # over `nouns`; "between two candles" has the candles twice
    unsure: tuple[str, ...] = ()  # phrases that look like relations, and are not steered
    others: tuple[Thing, ...] = ()  # the things that it surely asks for, and that stand in no relation

    def reading(self) -> str:
        """What is steered and what is not, for a "Read as" line."""
        statements = []
        for fact in self.facts:
            subject, *others = (self.nouns[index].name for index in dict.fromkeys(fact.arguments))
            denial = ["not"] if fact.negated else []
            relation = open_vocabulary().relation_phrase(fact.predicate)
            statements.append(" ".join([subject, *denial, relation, " and ".join(others)]).strip())
        if self.unsure:
            phrases = listing([f'"{phrase}"' for phrase in self.unsure])
            outcome = "left to the model" if statements else "nothing is steered"
            statements.append(f"unsure of {phrases}, so {outcome}")
        return "; ".join(statements) or "no relation, so nothing is steered"

    def one_by_one(self) -> tuple[Description, tuple[int, ...]]:
        """What boxes can show, with an object for each of "two cats", and for each the index of its noun.

        Boxes show depth only by height, so where a pair has both, the depth is left to the model's reading.
        """
        stacked = [
            {*fact.arguments} for fact in self.facts if fact.predicate in _HEIGHTS and not fact.negated
        ]
        flanking = {fact.arguments[1] for fact in self.facts if _is_amid(fact)}
        owners: list[int] = []
        for index, noun in enumerate(self.nouns):
            copies = noun.number if noun.number and noun.number <= MOST_COPIES else 1
            owners += [index] * max(copies, 2 if index in flanking else 1)
        facts = []
        for fact in self.facts:
            if fact.predicate in _DEPTHS and {*fact.arguments} in stacked:
                continue
            choices = [[i for i, owner in enumerate(owners) if owner == noun] for noun in fact.arguments]
            if _is_amid(fact):
                choices[1:] = [choices[1][:1], choices[1][1:2]]
            facts += [fact._replace(arguments=arguments) for arguments in product(*choices)]
        things = tuple(self.nouns[owner].thing for owner in owners)
        return Description(things, tuple(facts)), tuple(owners)


def _is_amid(fact: Fact) -> bool:
    """Whether it puts a thing between the members of one group."""
    return len(fact.arguments) == 3 and fact.arguments[1] == fact.arguments[2]
