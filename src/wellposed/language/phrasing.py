"""Puts descriptions and edits into English."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

from wellposed.language.description import BIGGER, COUNTED, SAME, SMALLER, Count, Description, Fact, Thing
from wellposed.language.edits import SUPERLATIVES, Add, Alter, Change, Edit, Move, Remove, Swap
from wellposed.language.english import ORDINALS
from wellposed.language.inflection import plural, with_article

type Namer = Callable[[int], str]

_BEFORE_COLOR = frozenset("small large big little tiny huge tall short long old young new".split())
_DIRECTIONS = {
    "left": "to the left",
    "right": "to the right",
    "front": "forward",
    "behind": "backward",
    "above": "up",
    "below": "down",
}


def listing(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


class Phrasing:
    """The part of `Vocabulary` that writes."""

    noun: str
    relations: dict[str, list[str]]
    opposites: tuple[tuple[str, str], ...]
    symmetric: tuple[str, ...]
    open_nouns: bool

    @cached_property
    def opposite(self) -> dict[str, str]:
        return {a: b for pair in self.opposites for a, b in (pair, pair[::-1])}

    def name(self, thing: Thing, several: bool = False) -> str:
        """A noun phrase without its article, such as "small red cube"."""
        said = dict(thing.values)
        noun = said.pop(self.noun, "object")
        adjectives = [*(f"non-{value}" for _, value in thing.excluded), *said.values()]
        if self.open_nouns:
            first, _, rest = noun.partition(" ")
            adjectives = [word for word in adjectives if word not in noun.split()[:-1]]
            if rest and first in _BEFORE_COLOR:
                adjectives.insert(0, first)
                noun = rest
        return " ".join([*adjectives, plural(noun) if several else noun])

    def noun_phrase(self, thing: Thing) -> str:
        return with_article(self.name(thing))

    def number_phrase(self, thing: Thing, number: int) -> str:
        """Such as "no dog" or "2 red cubes"."""
        return f"{number or 'no'} {self.name(thing, several=number > 1)}"

    def relation_phrase(self, predicate: str) -> str:
        if predicate in self.relations:
            return next(iter(self.relations[predicate]), predicate)
        if predicate in (BIGGER, SMALLER):
            return f"{predicate} than"
        return f"the same {predicate.removeprefix(SAME)} as"

    def _predicate(self, fact: Fact, name: Namer) -> str:
        """All but the subject, such as "not behind a cube"."""
        denial = ["not"] if fact.negated else []
        others = " and ".join(map(name, dict.fromkeys(fact.arguments[1:])))
        return " ".join([*denial, self.relation_phrase(fact.predicate), others]).strip()

    def _sentence(self, fact: Fact, name: Namer) -> str:
        return f"{name(fact.subject)} {self._predicate(fact, name)}"

    def _indefinite(self, description: Description) -> Namer:
        return lambda index: self.noun_phrase(description.objects[index])

    def sentence(self, description: Description, fact: Fact) -> str:
        """Such as "a cat to the right of a dog"."""
        return self._sentence(fact, self._indefinite(description))

    def assertion(self, description: Description, fact: Fact) -> str:
        """Such as "the cat is to the right of the dog"."""

        def name(index: int) -> str:
            return f"the {self.name(description.objects[index])}"

        return f"{name(fact.subject)} is {self._predicate(fact, name)}"

    def count_phrase(self, description: Description, count: Count) -> str:
        """Such as "exactly 2 cubes" or "no sphere behind a cube"."""
        return self._count(count, self._indefinite(description))

    def _count(self, count: Count, name: Namer) -> str:
        if count.most is None:
            phrase = f"at least {self.number_phrase(count.thing, count.least)}"
        elif count.most == 0:
            phrase = self.number_phrase(count.thing, 0)
        elif count.least in (0, count.most):
            phrase = (
                f"{'exactly' if count.least else 'at most'} {self.number_phrase(count.thing, count.most)}"
            )
        else:
            phrase = f"{count.least} to {self.number_phrase(count.thing, count.most)}"
        conditions = [self._condition(fact, COUNTED, name) for fact in count.facts]
        return f"{phrase} {' and '.join(conditions)}".strip()

    def _condition(self, fact: Fact, index: int, name: Namer) -> str:
        """What a fact says of one of its objects, to follow that object's name."""
        converse = {BIGGER: SMALLER, SMALLER: BIGGER, **self.opposite}.get(fact.predicate)
        if len(fact.arguments) == 2 and (fact.predicate in self.symmetric or fact.predicate.startswith(SAME)):
            converse = fact.predicate
        if fact.subject != index and converse:
            fact = Fact(converse, fact.arguments[::-1], fact.negated)
        if fact.subject == index:
            return self._predicate(fact, name)
        return f"with {self._sentence(fact, lambda other: 'it' if other == index else name(other))}"

    def text(self, description: Description) -> str:
        """Sentences that parse back to the description."""
        return ". ".join(self._statements(description, _Names(self, description, repeats_article=True)))

    def _statements(self, description: Description, names: _Names) -> list[str]:
        facts = [self._sentence(fact, names) for fact in description.facts]
        alone = [names(index) for index in description.unrelated]
        return facts + alone + [self._count(count, names) for count in description.counts]

    def reading(self, meaning: Description | Edit) -> str:
        """One line that shows how a text was read. Alike objects are told apart by "first" and "second"."""
        edit = meaning if isinstance(meaning, Edit) else Edit(meaning)
        names = _Names(self, edit.wanted, edit)
        wanted = edit.wanted if edit.changes else names.grouped(edit.wanted)
        related = {index for fact in wanted.facts for index in fact.arguments}
        placed = {change.object for change in edit.changes if isinstance(change, Move | Add)}
        subjects = {fact.subject for fact in wanted.facts}
        # A move with nothing of its own to say only lets another's goal be met.
        told = [
            c
            for c in edit.changes
            if not isinstance(c, Move) or c.direction or c[0] not in related - subjects
        ]
        changes = [self._change(change, edit, names) for change in told]
        facts = [self._sentence(fact, names) for fact in wanted.facts if fact.subject not in placed]
        anchors = {index for count in wanted.counts for fact in count.facts for index in fact.arguments}
        rest = [index for index in range(len(wanted.objects)) if not names.has_said(index)]
        alone = [names(index) for index in rest if index in anchors or index in edit.present]
        for thing, number in Counter(wanted.objects[i] for i in rest if not names.has_said(i)).items():
            if not any(count[:2] == (thing, number) and not count.facts for count in wanted.counts):
                alone.append(names.several(thing, number))
        if changes and alone and edit.every:
            changes[-1] += f" except {listing(alone)}"
            alone = []
        elif changes:
            alone = [f"keep {phrase}" if phrase.startswith("the ") else phrase for phrase in alone]
        counts = [self._count(count, names) for count in wanted.counts]
        return "; ".join(dict.fromkeys([*changes, *facts, *alone, *counts]))

    def _change(self, change: Change, edit: Edit, names: _Names) -> str:
        subject = names(change[0])
        match change:
            case Swap(_, second):
                return f"swap {subject} and {names(second)}"
            case Remove():
                return f"remove {subject}"
            case Alter(_, values, growth):
                becomes = [value for _, value in values]
                if self.noun in dict(values):
                    becomes = [self.noun_phrase(Thing(values))]
                if growth:
                    becomes.append(BIGGER if growth > 0 else SMALLER)
                return f"make {subject} {listing(becomes)}" if becomes else f"change {subject}"
        goals = self._goals([fact for fact in edit.wanted.facts if fact.subject == change.object], names)
        if isinstance(change, Add):
            return f"add {subject} {' and '.join(goals)}".strip()
        if change.direction:
            return f"move {subject} {' and '.join([_DIRECTIONS[change.direction], *goals])}"
        return f"put {subject} {' and '.join(goals)}" if goals else f"move {subject}"

    def _goals(self, facts: list[Fact], name: Namer) -> list[str]:
        """What is shared with one object is said at once: "the same size and color as the cube"."""
        goals = []
        shared: dict[int, list[str]] = {}
        for fact in facts:
            if fact.predicate.startswith(SAME) and not fact.negated:
                shared.setdefault(fact.arguments[1], []).append(fact.predicate.removeprefix(SAME))
            else:
                goals.append(self._predicate(fact, name))
        return goals + [f"the same {listing(names)} as {name(other)}" for other, names in shared.items()]


def _are_peers(members: list[int], description: Description) -> bool:
    """Whether the same is said of each of the objects, and nothing of one to another."""
    statements = [description.facts, *(count.facts for count in description.counts)]
    roles: dict[int, set[object]] = {index: set() for index in members}
    for number, facts in enumerate(statements):
        for fact in facts:
            own = [index for index in fact.arguments if index in roles]
            if len(own) > 1 and (fact.subject in own or len(members) > 2):
                return False
            others = tuple(None if index in roles else index for index in fact.arguments)
            for index in own:
                roles[index].add((number, fact.predicate, fact.negated, others))
    return all(role == roles[members[0]] for role in roles.values())


class _Names:
    """Names each object as it comes up: "a cube", "a second cube", and later "the first cube"."""

    def __init__(
        self,
        words: Phrasing,
        description: Description,
        edit: Edit | None = None,
        repeats_article: bool = False,
    ) -> None:
        self.words = words
        self.things = description.objects
        self.edit = edit or Edit(description)
        self.repeats_article = repeats_article  # as the paper's captions do
        self.said: list[int] = []
        self.groups: dict[int, list[int]] = {}  # by their first member, which stands for all

    def has_said(self, index: int) -> bool:
        return any(index in self.groups.get(other, [other]) for other in self.said)

    def grouped(self, description: Description) -> Description:
        """Alike objects of which all the same is said are named at once, as in "2 cubes behind a ball"."""
        numbers = list(range(len(self.things)))
        for thing, number in Counter(self.things).items():
            members = [index for index, other in enumerate(self.things) if other == thing]
            if number > 1 and not self.edit.present & {*members} and _are_peers(members, description):
                self.groups[members[0]] = members
                numbers = [members[0] if index in members else index for index in numbers]

        def merged(facts: tuple[Fact, ...]) -> tuple[Fact, ...]:
            return tuple(dict.fromkeys(fact.renumbered(numbers) for fact in facts))

        counts = tuple(count._replace(facts=merged(count.facts)) for count in description.counts)
        return Description(self.things, merged(description.facts), counts)

    def __call__(self, index: int) -> str:
        is_first = index not in self.said
        if is_first:
            self.said.append(index)
        thing = self.things[index]
        if index in self.edit.present:
            return self._present(index, is_first)
        if index in self.groups:
            phrase = self.words.number_phrase(thing, len(self.groups[index]))
            return phrase if is_first else f"the {phrase}"
        alike = [i for i, other in enumerate(self.things) if other == thing and i not in self.edit.present]
        said = [other for other in self.said if other in alike]
        rank = said.index(index)
        name = self.words.name(thing)
        if len(said) == 1 and (is_first or (self.repeats_article and len(alike) == 1)):
            return with_article(name)
        if len(alike) == 1 or (len(said) == 1 and self.repeats_article):
            return f"the {name}"
        ordinal = ORDINALS[rank] if rank < len(ORDINALS) else f"{rank + 1}th"
        return with_article(f"{ordinal} {name}") if is_first else f"the {ordinal} {name}"

    def _present(self, index: int, is_first: bool) -> str:
        thing = self.things[index]
        own = [fact for fact in self.edit.identifying if index == self._owner(fact)]
        picks = [fact.predicate for fact in own if fact.predicate in SUPERLATIVES]
        plain = [i for i in sorted(self.edit.present) if self.things[i] == thing and self._is_plain(i)]
        if len(plain) > 1 and index in plain and plain.index(index) < len(ORDINALS):
            picks = [ORDINALS[plain.index(index)]]
        article = "every" if index in self.edit.every else "the"
        phrase = " ".join([article, *picks, self.words.name(thing)])
        conditions = [fact for fact in own if fact.predicate not in SUPERLATIVES] if is_first else []
        told = " and ".join(self.words._condition(fact, index, self) for fact in conditions)
        return f"{phrase} (now {told})" if told else phrase

    def _owner(self, fact: Fact) -> int:
        """The object that an identifying fact tells apart is named before the others in it."""
        return min(fact.arguments)

    def _is_plain(self, index: int) -> bool:
        return index not in self.edit.every and all(self._owner(f) != index for f in self.edit.identifying)

    def several(self, thing: Thing, number: int) -> str:
        """Objects of which nothing more is said."""
        is_more = any(self.things[index] == thing for index in self.said)
        name = self.words.name(thing, several=number > 1)
        if number == 1:
            return f"another {name}" if is_more else with_article(name)
        return f"{number} more {name}" if is_more else f"{number} {name}"
