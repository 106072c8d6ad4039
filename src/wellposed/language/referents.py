"""The objects that a text has named so far, and which of them each noun phrase means."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from wellposed.errors import ImpossibleDescription
from wellposed.language.contradictions import implies, is_kind_of, rules_out
from wellposed.language.description import Thing, Value
from wellposed.language.inflection import head
from wellposed.language.refusals import quoted
from wellposed.language.syntax import Noun, Unreadable
from wellposed.language.vocabulary import Vocabulary

MOST_NAMED = 16
MOST_COUNTED = 64  # phrases such as "no cube", with the named objects
_WHICH_IN_LINE = 'it is unclear which of the row or stack is meant. Say "the top one" or "the left one".'


def named(objects: list[int]) -> list[int]:
    """Without the stand-ins for what is counted."""
    return [index for index in objects if index >= 0]


class Ambiguous(Unreadable):
    def __init__(self, choices: str, objects: list[int]) -> None:
        super().__init__(f'"the" could mean {choices}. Say which.')
        self.objects = objects


@dataclass
class Group:
    """Objects named at once, as by "three cubes". Later phrases may tell them apart."""

    members: list[int]
    untold: list[int] = field(default_factory=list)  # those that no later phrase has singled out
    order: str | None = None  # in a row or a stack, the relation of each to the next
    is_ordered: bool = False  # whether the text said at which end it starts


class Referents:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.things: dict[int, Thing] = {}  # negative keys stand for whatever is being counted
        self._as_introduced: dict[int, Thing] = {}
        self.objects: list[int] = []
        self.groups: list[Group] = []
        self.topics: list[int] = []  # the subjects so far
        self.subjects: list[int] = []  # of the latest clause
        self.mentioned: list[int] = []  # in the latest clause
        self.several: list[int] = []  # what "they" means
        self.latest: int | None = None
        self.sentence = ""

    def thing(self, values: Iterable[Value], excluded: Iterable[Value] = ()) -> Thing:
        said = dict(values)
        ordered = tuple([(name, said[name]) for name in self.vocabulary.attributes if name in said])
        if not excluded:
            return Thing(ordered)
        # A blue cube is not red anyway, but an animal may be a dog.
        denied = {value for value in excluded if not rules_out(Thing(ordered), value, self.vocabulary)}
        return Thing(ordered, tuple(sorted(denied)))

    def implies(self, fuller: Thing, vaguer: Thing) -> bool:
        return implies(fuller, vaguer, self.vocabulary)

    def _is_kind_of(self, attribute: str, fuller: str, vaguer: str) -> bool:
        return is_kind_of(attribute, fuller, vaguer, self.vocabulary)

    def fitting(self, said: Thing) -> list[int]:
        return [index for index in self.objects if self.implies(self.things[index], said)]

    def new(self, thing: Thing) -> int:
        if len(self.objects) == MOST_NAMED:
            raise ImpossibleDescription(
                f'Too many objects: "{quoted(self.sentence)}" goes past {MOST_NAMED}.'
            )
        self.objects.append(self._enter(len(self.things), thing))
        return self.objects[-1]

    def stand_in(self, thing: Thing) -> int:
        return self._enter(-2 - len(self.things), thing)

    def _enter(self, index: int, thing: Thing) -> int:
        if len(self.things) == MOST_COUNTED:
            raise ImpossibleDescription(
                f'Too many counts: "{quoted(self.sentence)}" goes past {MOST_COUNTED}.'
            )
        self.things[index] = self._as_introduced[index] = thing
        return index

    def group(self, thing: Thing, number: int) -> list[int]:
        members = [self.new(thing) for _ in range(number)]
        if number > 1:
            self.groups.append(Group(members, members.copy()))
        return members

    def refine(self, index: int, more: Thing) -> None:
        known = self.things[index]
        values = dict(known.values)
        for attribute, value in more.values:
            old = values.setdefault(attribute, value)
            if self._is_kind_of(attribute, value, old):
                values[attribute] = value
            elif old != value and not self._is_kind_of(attribute, old, value):
                raise ImpossibleDescription(f'In "{self.sentence}", one object is both {old} and {value}.')
        self.things[index] = self.thing(values.items(), known.excluded + more.excluded)

    def said(self, noun: Noun) -> Thing:
        return self.thing(noun.values.items(), noun.excluded)

    def completed(self, noun: Noun) -> Thing:
        """What a new object is. "A blue one" has the noun of the phrase before it."""
        said = self.said(noun)
        if noun.head in ("noun", "any") or (self.latest is None and noun.head == "one"):
            return said
        if self.latest is None or (noun.determiner in ("a", "the") and noun.head is None and noun.values):
            raise Unreadable(f'an object lacks its noun: give its {self.vocabulary.noun}, or say "object".')
        before = self._as_introduced[self.latest]
        if not (noun.values or noun.excluded or noun.growth or noun.adjectives or noun.pick):
            return before
        name = before.get(self.vocabulary.noun)
        if name is None:
            return said
        name = f"{noun.adjectives} {head(name)}" if noun.adjectives else name
        return self.thing([(self.vocabulary.noun, name), *said.values], said.excluded)

    def siblings(self, objects: list[int]) -> list[int]:
        """The objects, and those that were named together with any of them."""
        together = (
            index for group in self.groups if {*group.members} & {*objects} for index in group.members
        )
        return list(dict.fromkeys([*objects, *together]))

    def it(self, others: list[int]) -> list[int]:
        """The latest subject other than those that it is set against, or else the latest such object."""
        earlier = [index for index in [*self.objects, *self.topics][::-1] if index not in others]
        if not earlier:
            raise Unreadable('nothing else comes before "it".')
        unlikely = self.siblings(others) + [index for group in self.groups for index in group.untold]
        return [next((index for index in earlier if index not in unlikely), earlier[0])]

    def they(self, noun: Noun, others: list[int]) -> list[int]:
        if noun.is_part and noun.number is None:  # the sentence began with "and", so it keeps its subjects
            found = self.subjects
        elif noun.is_other and len(self.mentioned) > 1:
            found = self.mentioned
        else:
            found = [index for index in self.several if index not in others]
            if len(found) < 2:
                found = [index for index in self.objects if index not in others]
            if len(found) < 2:
                raise Unreadable('it is unclear what "they", "both" or "all" means. Name the objects.')
        if not found:
            raise Unreadable("an object must come before the relation.")
        if noun.number not in (None, len(found)):
            raise Unreadable(f"{noun.number} objects are meant, but {len(found)} were named.")
        return list(found)

    def part(self, noun: Noun) -> list[int] | None:
        """Members of the latest group, if the noun singles some out: "one red", "the other"."""
        group = self.groups[-1] if self.groups else None
        if group is None or not group.untold or noun.pick or noun.ordinal is not None:
            return None
        said = self.said(noun)
        is_current = self.latest in group.members or len(group.untold) < len(group.members)
        is_rest = noun.determiner == "the" and noun.is_other
        is_telling = noun.is_listed
        if noun.head is None and (noun.number or noun.determiner == "another") and not noun.is_other:
            is_telling = is_current or noun.determiner != "another"
        if is_rest:
            is_telling = len(group.untold) < len(group.members)
        if not (noun.is_part or (is_telling and (is_current or noun.head is None))):
            return None
        free = [index for index in group.untold if self.agrees(self.things[index], said)]
        number = noun.number or (len(free) if is_rest and noun.is_plural else 2 if noun.is_plural else 1)
        if len(free) < number:
            return None
        if group.order and not (noun.is_listed and group.is_ordered) and len(free) > number:
            raise Unreadable(_WHICH_IN_LINE)
        for index in free[:number]:
            self.refine(index, said)
            group.untold.remove(index)
        return free[:number]

    def agrees(self, first: Thing, second: Thing) -> bool:
        """Whether the two could be one object."""
        known = dict(first.values)
        return all(
            known.get(attribute, value) == value or self._is_kind_of(attribute, known[attribute], value)
            for attribute, value in second.values
        )

    def indefinite(self, said: Thing, others: list[int]) -> int:
        """The same words mean the same object, as in the paper's captions."""
        grouped = [index for group in self.groups for index in group.members]
        for index in self.objects:
            if self.things[index] == said and index not in others and index not in grouped:
                return index
        return self.new(said)

    def ordinal(self, noun: Noun, others: list[int]) -> int:
        said = self.said(noun)
        fitting = self.fitting(said)
        exact = [index for index in fitting if self.things[index] == said]
        if len(exact) > max(1, noun.ordinal or 0) and noun.head is not None:
            fitting = exact
        elif not noun.values and self.latest is not None and noun.head != "any":
            group = next((g.members for g in reversed(self.groups) if self.latest in g.members), None)
            alike = [i for i in fitting if self.agrees(self.things[i], self.things[self.latest])]
            fitting = group or (alike if len(alike) > 1 else fitting)
        rank = noun.ordinal
        if rank is None:  # "the other"
            taken = [index for index in fitting if index in others] or [
                index for index in self.topics[-1:] if index in fitting
            ]
            rest = [index for index in fitting if index not in taken]
            if taken and len({self.things[index] for index in rest}) > 1:
                raise self._ambiguous(rest)
            if taken and rest:
                return rest[0]
            rank = 1
        return fitting[rank] if -len(fitting) <= rank < len(fitting) else self.new(self.completed(noun))

    def definite(self, noun: Noun, others: list[int]) -> int:
        said = self.said(noun)
        fitting = self.fitting(said)
        options = [index for index in fitting if index not in others]
        exact = [index for index in fitting if self.things[index] == said]
        if not {*options} & {*exact} and len({self.things[index] for index in options}) > 1:
            raise self._ambiguous(options)
        found = [index for index in options if index in exact] or options or exact
        if found:
            self.single_out(found[0])
            return found[0]
        return self._refined(noun, others)

    def single_out(self, index: int) -> None:
        for group in self.groups:
            if index in group.untold:
                group.untold.remove(index)

    def _refined(self, noun: Noun, others: list[int]) -> int:
        """The earlier object of which the noun tells more, as "the red cube" does of "a cube"."""
        said = self.said(noun)
        vaguer = [index for index in self.refinable(others) if self.implies(said, self.things[index])]
        if not vaguer and noun.head != "noun":  # "two cubes. the red one"
            untold = self.groups[-1].untold if self.groups else []
            vaguer = [i for i in untold if i in self.refinable(others) and self.agrees(self.things[i], said)]
        is_group = any({*vaguer} <= {*group.untold} for group in self.groups)
        if len(vaguer) > 1 and any(group.order and vaguer[0] in group.members for group in self.groups):
            raise Unreadable(_WHICH_IN_LINE)
        if len(vaguer) == 1 or (vaguer and is_group):
            self.refine(vaguer[0], said)
            self.single_out(vaguer[0])
            return vaguer[0]
        return self.new(self.completed(noun))

    def refinable(self, others: list[int]) -> list[int]:
        return [index for index in self.objects if index not in others]

    def _ambiguous(self, options: list[int]) -> Ambiguous:
        return Ambiguous(" or ".join(dict.fromkeys(map(self.name, options))), options)

    def name(self, index: int) -> str:
        return self.vocabulary.noun_phrase(self.things[index])
