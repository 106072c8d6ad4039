"""From a sentence's phrases to objects and triplets: lists, clauses, and which object each phrase means."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

from wellposed.errors import ImpossibleDescription, InputError
from wellposed.language.description import UNSAID, Attributes, Description, Fact, Thing, compatible

MOST_NAMED = 16
ORDINALS = ("first", "second", "third", "other")
DETERMINERS = ("a", "the", "another", *ORDINALS)


@dataclass
class Phrase:
    """A noun phrase, or a relation, with the joining words that came before it."""

    joiners: set[str]
    determiner: str | None = None
    values: dict[int, int] = field(default_factory=dict)
    complete: bool = False
    generic: bool = False  # its noun is "object" or the like
    relation: str | None = None
    referent: int | None = None  # the object that it turned out to mean


def _implies(fuller: Attributes, vaguer: Attributes) -> bool:
    return all(value in (UNSAID, other) for value, other in zip(vaguer, fuller))


class Reading:
    """The objects and triplets so far. Objects have `width` attributes, and `name` words them."""

    def __init__(self, width: int, name: Callable[[Attributes], str]) -> None:
        self.width, self.name = width, name
        self.objects: list[Attributes] = []
        self.triplets: dict[Fact, str] = {}
        self.subjects: list[int] = []
        self.topics: list[int] = []  # every subject so far
        self.latest: int | None = None
        self.sentence = ""

    def description(self, thing: Callable[[Attributes], Thing]) -> Description:
        things = tuple(map(thing, self.objects))
        return Description(things, tuple(self.triplets), sentences=tuple(self.triplets.values()))

    def add(self, sentence: str, phrases: list[Phrase]) -> None:
        self.sentence = sentence
        runs: list[list[Phrase]] = []  # noun phrases and relations, by turns
        for phrase in phrases:
            if runs and (runs[-1][0].relation is None) == (phrase.relation is None):
                runs[-1].append(phrase)
            else:
                runs.append([phrase])
        targets: list[int] = []
        for index, run in enumerate(runs):
            if run[0].relation is not None:
                joiners = run[0].joiners
                if not index and not (self.subjects and joiners & {"and", ","}):
                    raise InputError(f'In "{sentence}", an object must come before the relation.')
                if any(not later.joiners & {"and", ","} for later in run[1:]):
                    raise InputError(f'In "{sentence}", two relations follow each other with no "and".')
                if targets and ("that" in joiners or not joiners & {"and", ",", "is"}):
                    self.subjects = targets[-1:]  # "a cube on a sphere left of ...": the sphere is left
                continue
            after = runs[index + 1][0] if index + 1 < len(runs) else None
            starts_clause = after is not None and not after.joiners & {"and", ",", "that"}
            lists = self._lists(run, related=index > 0, starts_clause=starts_clause)
            targets = []
            if index:
                targets = self._resolve(lists.pop(0), self.subjects)
                links = dict.fromkeys((link.relation, "not" in link.joiners) for link in runs[index - 1])
                subjects, others = dict.fromkeys(self.subjects), dict.fromkeys(targets)  # without repeats
                for subject, (relation, negated), other in product(subjects, links, others):
                    assert relation is not None
                    self.triplets.setdefault(Fact(relation, (subject, other), negated), sentence)
            named: list[int] = []
            for group in lists:
                self.subjects, targets = self._resolve(group, [] if after else named), []
                named += self.subjects
                self.topics += self.subjects

    def _lists(self, run: list[Phrase], related: bool, starts_clause: bool) -> list[list[Phrase]]:
        """Group neighbouring noun phrases into lists such as "A, B and C"."""
        tail = [[run[-1]]] if related and starts_clause and len(run) > 1 else []
        lists: list[list[Phrase]] = []
        open_list = False
        for phrase in reversed(run[: len(run) - len(tail)]):
            if open_list:
                lists[0].insert(0, phrase)
            else:
                lists.insert(0, [phrase])
            open_list = "and" in phrase.joiners or (open_list and "," in phrase.joiners)
        for phrase in run[1:]:
            if not phrase.joiners & {"and", ","} and (phrase.joiners or phrase.determiner is None):
                raise InputError(
                    f'In "{self.sentence}", two objects follow each other with no relation or "and".'
                )
        return lists + tail

    def _resolve(self, phrases: list[Phrase], others: list[int]) -> list[int]:
        found: list[int] = []
        for phrase in phrases:
            self.latest = phrase.referent = self._referent(phrase, others + found)
            found.append(self.latest)
        return found

    def _referent(self, phrase: Phrase, others: list[int]) -> int:
        """The object that a phrase means. `others` are those that it is being set against."""
        said = tuple(phrase.values.get(index, UNSAID) for index in range(self.width))
        fitting = [i for i, known in enumerate(self.objects) if _implies(known, said)]
        exact = [index for index in fitting if self.objects[index] == said]
        if phrase.determiner == "it":
            if not self.subjects:
                raise InputError(f'In "{self.sentence}", nothing comes before "it".')
            return next((index for index in reversed(self.topics) if index not in others), self.subjects[0])
        if phrase.determiner == "another":
            if self.latest is None:
                self._new(said)  # the one that this is another of
            elif not phrase.values and not phrase.generic:
                said = self.objects[self.latest]
            return self._new(said)
        if phrase.determiner in ORDINALS:
            if not phrase.values and self.latest is not None:
                fitting = [i for i in fitting if compatible(self.objects[i], self.objects[self.latest])]
            rank = ORDINALS.index(phrase.determiner)
            if phrase.determiner == "other":
                rank = 0 if fitting[1:] and fitting[1] in others else 1
            return fitting[rank] if rank < len(fitting) else self._new(said)
        if phrase.determiner == "the":
            options = [index for index in fitting if index not in others]
            if not set(options) & set(exact) and len({self.objects[index] for index in options}) > 1:
                choices = " or ".join(self.name(self.objects[index]) for index in options)
                raise InputError(f'In "{self.sentence}", "the" could mean {choices}. Say which.')
            exact = [index for index in options if index in exact] or options or exact
            return exact[0] if exact else self._refined(said, others)
        options = [index for index in exact if index not in others]
        return options[0] if options else self._new(said)

    def _refined(self, said: Attributes, others: list[int]) -> int:
        """The one earlier object of which `said` tells more, as "the red cube" does of "a cube"."""
        vaguer = [i for i, known in enumerate(self.objects) if i not in others and _implies(said, known)]
        if len(vaguer) != 1:
            return self._new(said)
        self.objects[vaguer[0]] = said
        return vaguer[0]

    def _new(self, attributes: Attributes) -> int:
        if len(self.objects) == MOST_NAMED:
            raise ImpossibleDescription(f'Too many objects: "{self.sentence}" goes past {MOST_NAMED}.')
        self.objects.append(attributes)
        return len(self.objects) - 1
