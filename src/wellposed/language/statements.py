"""The facts and counts that a text has stated so far."""

from dataclasses import dataclass, field

from wellposed.language.contradictions import forward
from wellposed.language.description import COUNTED, Count, Description, Fact, Thing
from wellposed.language.lexicon import Lexicon
from wellposed.language.referents import Referents
from wellposed.language.syntax import Noun, Unreadable


@dataclass
class Tally:
    """A noun whose number is bounded, with the facts that its clause has stated of it so far."""

    noun: Noun
    objects: list[int]
    kind: Thing  # as the noun alone has it
    facts: list[Fact] = field(default_factory=list)


class Statements(Referents):
    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__(lexicon.vocabulary)
        self.lexicon = lexicon
        self.facts: dict[Fact, str] = {}  # each with its sentence
        self.counts: list[Count] = []
        self._implied: list[tuple[Count, list[int]]] = []  # "two clocks", with the objects that it names
        self._is_exhaustive = False  # whether "only" has said that there is nothing else
        self._heading: list[int] = []  # the objects of an opening such as "three objects:"
        # Of the clause that is being read:
        self._tallies: list[Tally] = []
        self._now: list[int] = []  # its objects
        self._indefinite: set[int] = set()  # those that it names with "a"
        self._several: list[int] = []  # what "they" will mean after it

    def _begin(self) -> None:
        self._now = []
        self._several = []
        self._indefinite = set()

    def _finish(self) -> None:
        for tally in self._tallies:
            self._count(tally)
        self._tallies = []
        self.mentioned = [index for index in dict.fromkeys(self._now) if index >= 0]
        self.several = self._several or self.mentioned

    def description(self) -> Description:
        self._drop_heading()
        counts = self.counts + [self._with_namesakes(count, own) for count, own in self._implied]
        if self._is_exhaustive or self._is_spelled_out():
            counts.append(Count(Thing(), len(self.objects), len(self.objects)))
        numbers = self.numbers()
        facts = tuple(fact.renumbered(numbers) for fact in self.facts)
        counts = [count._replace(facts=tuple(f.renumbered(numbers) for f in count.facts)) for count in counts]
        things = tuple(self.things[index] for index in self.objects)
        return Description(things, facts, tuple(dict.fromkeys(counts)), tuple(self.facts.values()))

    def _is_spelled_out(self) -> bool:
        """Whether the text gave the number of objects, and then said what each of them is."""
        is_told = all(self.things[index] != Thing() for index in self.objects)
        is_whole = bool(self._heading) and len(self.objects) == len(self._heading)
        return is_told and is_whole and not self.vocabulary.open_nouns

    def _drop_heading(self) -> None:
        """In "Three objects. A cube, a ball and a can", the first three are the others."""
        heading = self.groups[0].untold if self.groups else []
        used = {
            i for fact in [*self.facts, *(f for c in self.counts for f in c.facts)] for i in fact.arguments
        }
        is_bare = all(self.things[index] == Thing() and index not in used for index in heading)
        if is_bare and self.objects[: len(heading)] == heading and len(self.objects) == 2 * len(heading):
            self.objects = self.objects[len(heading) :]

    def numbers(self) -> dict[int, int]:
        return {index: number for number, index in enumerate(self.objects)}

    def relation(self, name: str, text: str) -> str:
        if found := self.lexicon.relation(name):
            return found
        known = ", ".join(map(self.vocabulary.relation_phrase, self.vocabulary.relations))
        raise Unreadable(f'this model has no "{text}". Its relations are: {known}.')

    def state(self, predicate: str, arguments: tuple[int, ...], negated: bool = False) -> None:
        fact = Fact(predicate, arguments, negated)
        uncounted = sum(index < 0 for index in arguments)
        if uncounted > 1:
            raise Unreadable("a relation between two counts is not understood. Name one of the objects.")
        for tally in self._tallies:
            if tally.objects[0] in arguments:
                tally.facts.append(fact)
        if not uncounted:
            self.facts.setdefault(fact, self.sentence)

    def holds(self, fact: Fact) -> bool:
        """Whether the text has said so, in either wording."""
        wanted = forward(fact, self.vocabulary)
        return any(forward(stated, self.vocabulary) == wanted for stated in self.facts)

    def _counted(self, noun: Noun) -> list[int]:
        """It names as many objects as there must be, and a stand-in if there need be none."""
        if noun.is_part or noun.is_definite:
            raise Unreadable('a count of objects already named is not understood. Say "one of them".')
        said = self.completed(noun)
        least = noun.bounds[0] if noun.bounds else 0
        found = self.group(said, least) if least else [self.stand_in(said)]
        self._tallies.append(Tally(noun, found, said))
        return found

    def _count(self, tally: Tally) -> None:
        noun = tally.noun
        first = tally.objects[0]
        own = dict.fromkeys(self.things, COUNTED) | {i: i for i in self.things if i not in tally.objects}
        single = [fact for fact in tally.facts if sum(i in tally.objects for i in fact.arguments) == 1]
        if any(index < 0 and index != first for fact in single for index in fact.arguments):
            raise Unreadable("a relation between two counts is not understood. Name one of the objects.")
        facts = tuple(dict.fromkeys(fact.renumbered(own) for fact in single))
        thing = self.things[first]
        if len({self.things[index] for index in tally.objects}) > 1:
            thing = tally.kind
        if noun.determiner == "all":
            self._generalize(tally, thing, facts)
        elif noun.determiner == "no" and noun.is_other:
            self._implied.append((Count(thing, 0, 0, facts), []))
        elif noun.determiner == "no":
            self.counts.append(Count(thing, 0, 0, facts))
        elif noun.bounds is None:
            number = len(tally.objects)
            self._implied.append((Count(thing, number, number, facts), tally.objects))
        elif noun.is_other:
            self._implied.append((Count(thing, *noun.bounds, facts), tally.objects))
        else:
            self.counts.append(Count(thing, *noun.bounds, facts))
            if len(single) == len(tally.facts):
                self._merge(tally, self.counts[-1])

    def _generalize(self, tally: Tally, thing: Thing, facts: tuple[Fact, ...]) -> None:
        """ "Every cube is red" means that no cube is not."""
        kind = tally.kind
        # "Every cube is on a ball" would need a ball for each of the picture's cubes.
        anchors = {index for fact in facts for index in fact.arguments}
        is_stacked = any(fact.predicate in ("on", *self.vocabulary.stacking) for fact in facts)
        is_one_each = anchors & self._indefinite and (
            is_stacked or not (tally.noun.is_plural or tally.noun.is_other)
        )
        if tally.noun.modifiers or is_one_each:
            raise Unreadable(
                '"all" or "every" is not understood here. Give a number, as in "two cubes, each".'
            )
        for value in thing.values:
            if value not in kind.values:
                self.counts.append(Count(self.thing(kind.values, [*kind.excluded, value]), 0, 0))
        for value in thing.excluded:
            if value not in kind.excluded:
                self.counts.append(Count(self.thing([*kind.values, value], kind.excluded), 0, 0))
        self.counts += [Count(kind, 0, 0, (fact._replace(negated=not fact.negated),)) for fact in facts]

    def _meeting(self, count: Count) -> list[int]:
        """The named objects that the text puts among those counted."""

        def meets(index: int, fact: Fact) -> bool:
            arguments = tuple(index if i == COUNTED else i for i in fact.arguments)
            return self.holds(fact._replace(arguments=arguments))

        return [index for index in self.fitting(count.thing) if all(meets(index, f) for f in count.facts)]

    def _merge(self, tally: Tally, count: Count) -> None:
        """In "a cube left of a ball. There are exactly two cubes", the first cube is one of the two."""
        earlier = [index for index in self._meeting(count) if index not in self._now]
        surplus = [index for index in tally.objects if index >= 0][::-1][: len(earlier)]
        is_anchor = any(i in surplus for c in self.counts for fact in c.facts for i in fact.arguments)
        if not surplus or is_anchor or len(self._tallies) > 1:
            return
        self.objects = [index for index in self.objects if index not in surplus]
        self.facts = {fact: text for fact, text in self.facts.items() if not {*fact.arguments} & {*surplus}}
        successor = dict(zip(surplus, earlier))
        lists = [self.topics, self.subjects, self._now, self._several, tally.objects]
        for named in [*lists, *(g.members for g in self.groups), *(g.untold for g in self.groups)]:
            named[:] = [successor.get(index, index) for index in named]
        self.latest = successor.get(self.latest, self.latest) if self.latest is not None else None

    def _with_namesakes(self, count: Count, own: list[int]) -> Count:
        """ "Two apples and a green apple" are three apples."""
        more = sum(index not in own for index in self._meeting(count))
        return count._replace(
            least=count.least + more, most=None if count.most is None else count.most + more
        )
