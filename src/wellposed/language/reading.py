"""From clauses to a description: its objects, facts and counts. docs/language.md has the rules."""

from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise, product

from wellposed.errors import InputError
from wellposed.language import english
from wellposed.language.contradictions import forward
from wellposed.language.description import BIGGER, COUNTED, SAME, SMALLER, Count, Description, Fact, Thing
from wellposed.language.inflection import head
from wellposed.language.lexicon import Lexicon
from wellposed.language.open_words import GARMENTS
from wellposed.language.referents import Group, Referents
from wellposed.language.syntax import Clause, Having, Link, Noun, Order, Predicate, Quality, Unreadable

# The relation that a picked object has to each of its rivals.
_PICKED = {
    "leftmost": "left",
    "rightmost": "right",
    "frontmost": "front",
    "backmost": "behind",
    "topmost": "above",
    "lowest": "below",
    "biggest": BIGGER,
    "smallest": SMALLER,
}
_SIDE_OF_PLACE = {place: side for side, place in english.ENDS.items()}
_OPPOSITE = {"left": "right", "front": "behind", "above": "below", BIGGER: SMALLER}
_OPPOSITE |= {second: first for first, second in _OPPOSITE.items()}
_VERTICAL = {"on": "above", "under": "below"}
# They may stand without an object: "with a ball underneath".
_ADVERBS = frozenset(
    "left right behind above below underneath beneath under nearby overhead between inbetween inside alongside "
    "beside adjacent infront".split()
) | {"in between", "close by", "near by", "far away", "up above", "down below"}


@dataclass
class Tally:
    """A noun whose number is bounded, with the facts that its clause has stated of it so far."""

    noun: Noun
    objects: list[int]
    kind: Thing  # as the noun alone has it
    facts: list[Fact] = field(default_factory=list)


class Reading(Referents):
    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__(lexicon.vocabulary)
        self.lexicon = lexicon
        self.facts: dict[Fact, str] = {}  # each with its sentence
        self.counts: list[Count] = []
        self._tallies: list[Tally] = []
        self._implied: list[tuple[Count, list[int]]] = []  # "two clocks", with the objects that it names
        self._is_exhaustive = False  # whether "only" has said that there is nothing else
        self._waiting: list[tuple[Link, list[int], str]] = []  # links whose object is yet to be named
        self._described: dict[
            tuple[object, ...], int
        ] = {}  # objects known by a phrase such as "the left cube"
        self._placed: dict[int, str] = {}  # the sentence that gave each object a place
        self._owners: list[int] = []  # while "with" is being read
        self._now: list[int] = []  # the objects of the clause that is being read
        self._several: list[int] = []
        self._is_fresh = False  # whether "a ball" is a new ball, though one was named before

    def add(self, clause: Clause) -> None:
        self._begin()
        self._state_clause(clause)
        self._finish()

    def _begin(self) -> None:
        self._now = []
        self._several = []

    def _finish(self) -> None:
        for tally in self._tallies:
            self._count(tally)
        self._tallies = []
        self.mentioned = [index for index in dict.fromkeys(self._now) if index >= 0]
        self.several = self._several or self.mentioned

    def description(self) -> Description:
        for link, subjects, self.sentence in self._waiting:
            self._settle(link, subjects)
        counts = self.counts + [self._with_namesakes(count, own) for count, own in self._implied]
        if self._is_exhaustive:
            counts.append(Count(Thing(), len(self.objects), len(self.objects)))
        numbers = self.numbers()
        facts = tuple(fact.renumbered(numbers) for fact in self.facts)
        counts = [count._replace(facts=tuple(f.renumbered(numbers) for f in count.facts)) for count in counts]
        things = tuple(self.things[index] for index in self.objects)
        return Description(things, facts, tuple(dict.fromkeys(counts)), tuple(self.facts.values()))

    def numbers(self) -> dict[int, int]:
        return {index: number for number, index in enumerate(self.objects)}

    # Clauses

    def _state_clause(self, clause: Clause, owners: list[int] | None = None) -> None:
        before = self.subjects
        if clause.is_fronted:  # "a cube left of a ball, and behind it a can": "it" is no part of this clause
            for target in (t for link in clause.predicates if isinstance(link, Link) for t in link.targets):
                if target.is_pronoun and not target.objects:
                    target.objects = self.resolve(target, [])
        nouns = clause.subjects
        self._note_appositions(nouns)
        subjects: list[int] = []
        for noun in nouns:
            subjects += self._subject(noun, clause, [*(owners or []), *subjects], owners)
        subjects = list(dict.fromkeys(subjects))
        if len(nouns) > 1 and len(named := [i for i in subjects if i >= 0]) > 1:
            self._several = self.several = named
        if len(nouns) > 1 and self._concerns_last(clause):
            last = nouns[-1].objects
            before = [index for index in subjects if index not in last and index >= 0]
            self.topics += before
            self._several = self.several = before
            subjects = last
            nouns = nouns[-1:]
        if owners is None:
            self.topics += [index for index in subjects if index >= 0]
            self.subjects = [index for index in subjects if index >= 0] or self.subjects
        context = owners or [index for index in before if index not in subjects]
        if any(noun.is_each for noun in nouns) and len(subjects) > 1:
            self._state_of_each(subjects, clause.predicates, context)
        else:
            self.predicate(subjects, clause.predicates, context, nouns[-1].is_denied)

    def _note_appositions(self, nouns: list[Noun]) -> None:
        """In "two cubes, a red one and a blue one", the later nouns spell out the first."""
        first, *rest = nouns
        if first.is_plural and sum(noun.number or 1 for noun in rest) == first.number:
            are_parts = all(noun.head == "one" for noun in rest) or (first.head == "any" and not first.values)
            for noun in rest:
                noun.is_listed = noun.is_listed or are_parts

    def _subject(self, noun: Noun, clause: Clause, others: list[int], owners: list[int] | None) -> list[int]:
        places = [p for p in clause.predicates if isinstance(p, Link) and not p.targets and p.kind != "same"]
        if places and noun.determiner != "no" and (member := self._member_at(places[0], noun)) is not None:
            clause.predicates.remove(places[0])
            noun.objects = [member]
            return self._mention(noun)
        if owners is not None:
            others = others + [i for i in self.objects if not noun.is_definite]
        elif places and not noun.is_definite:  # "a cube on the left and a cube on the right" are two
            others = others + [index for index, sentence in self._placed.items() if sentence is self.sentence]
        found = self.resolve(noun, others, owners or [])
        if places:
            self._placed |= dict.fromkeys(found, self.sentence)
        return found

    def _member_at(self, link: Link, noun: Noun) -> int | None:
        """In "a stack of two cubes with a red one on top", the red one is the stack's own top."""
        line = self.groups[-1] if self.groups else None
        if line is None or line.order is None or link.negated or (noun.number or 1) > 1 or noun.is_plural:
            return None
        side = _SIDE_OF_PLACE.get(link.name) or _VERTICAL.get(link.name, link.name)
        is_member = noun.head in (None, "one") or noun.is_listed or (noun.is_definite and not noun.is_pronoun)
        if link.kind == "place" and (link.name == english.MIDDLE or side in ("above", "below")):
            is_member = is_member or noun.head == "noun"
        member = self._end_of(line, side) if is_member and self.latest in line.members else None
        if member is None or not self.agrees(self.things[member], self.said(noun)):
            return None
        self.refine(member, self.said(noun))
        return member

    def _end_of(self, line: Group, side: str) -> int | None:
        if side == english.MIDDLE and len(line.members) % 2:
            return line.members[len(line.members) // 2]
        if line.order in (side, _OPPOSITE.get(side)):
            return line.members[0 if line.order == side else -1]
        return None

    def _concerns_last(self, clause: Clause) -> bool:
        """Whether the predicates are about a list's last noun alone, as in "a cube and a ball behind it"."""
        *earlier, last = clause.subjects
        if not clause.predicates or clause.is_fronted:
            return False
        if (last.determiner == "no") != (earlier[-1].determiner == "no"):
            return True
        first = clause.predicates[0]
        if isinstance(first, Having):
            links = [link for part in first.clauses for link in part.predicates if isinstance(link, Link)]
            is_shared = any(link.name in ("between", english.MIDDLE) for link in links)
            return not is_shared and all(t.determiner != "they" for link in links for t in link.targets)
        if not isinstance(first, Link) or first.kind in ("place", "same"):
            return False
        if not first.targets:
            is_together = first.text in ("nearby", "close by", "adjacent", "far away") and len(earlier) == 1
            return first.name not in ("left", "right") and not is_together
        before = [index for noun in earlier for index in noun.objects]
        return any(self._points_back(target, before) for target in first.targets)

    def _points_back(self, target: Noun, before: list[int]) -> bool:
        if target.determiner == "it":
            return all(index in self._now for index in self.topics)
        if target.determiner == "they":
            return len(before) > 1
        fitting = self.fitting(self.said(target))
        return target.determiner == "the" and bool({*fitting} & {*before}) and {*fitting} <= {*self._now}

    def _state_of_each(self, subjects: list[int], predicates: list[Predicate], context: list[int]) -> None:
        """In "two cubes, each with a ball on it", each has a ball of its own."""
        self._is_fresh = True
        for index in subjects:
            self.predicate([index], predicates, context)
        self._is_fresh = False

    def predicate(
        self, subjects: list[int], predicates: list[Predicate], context: list[int], denied: bool = False
    ) -> None:
        """`context` is what the subjects are set against where the text leaves it out."""
        resolved: dict[int, list[int]] = {}  # links may share a list of targets
        for predicate in predicates:
            if denied and isinstance(predicate, Link | Quality):
                predicate = replace(predicate, negated=not predicate.negated)
            match predicate:
                case Link():
                    self._link(subjects, predicate, context, resolved)
                case Quality():
                    self.qualify(subjects, predicate, context)
                case Order() if not denied:
                    self._arrange(subjects, predicate)
                case Having() if not denied:
                    self._have(subjects, predicate)
                case _:
                    raise Unreadable('"neither" and "none" go with a relation or an attribute.')

    def _have(self, owners: list[int], having: Having) -> None:
        outer = self._owners
        self._owners = owners
        for clause in having.clauses:
            self._state_clause(Clause(clause.subjects, [*clause.predicates]), owners)
        self._owners = outer

    def qualify(self, subjects: list[int], quality: Quality, context: list[int]) -> None:
        values = list(dict.fromkeys(quality.values))
        if quality.growth:
            self._compare(subjects, quality.growth, context, quality.negated)
        if len(dict(values)) < len(values):
            self._distribute(subjects, quality)
            return
        for index in subjects:
            if not quality.negated:
                self.refine(index, self.thing(values))
                continue
            unsure = [value for value in values if value not in self.things[index].values] or values[:1]
            if len(unsure) > 1:
                raise Unreadable('"not" can deny one attribute at a time. Use "neither" and "nor".')
            self.refine(index, Thing((), tuple(unsure)))

    def _distribute(self, subjects: list[int], quality: Quality) -> None:
        """As in "three cubes: red, green and blue"."""
        attributes = [attribute for attribute, _ in quality.values]
        if len(subjects) != len(attributes) or len(set(attributes)) > 1 or quality.negated:
            repeated = max(attributes, key=attributes.count)
            raise Unreadable(f"an object has more than one {repeated}.")
        for group in self.groups:
            if group.members == subjects and group.order:
                self._require_order(group)
        for index, value in zip(subjects, quality.values):
            self.refine(index, Thing((value,)))

    def _compare(self, subjects: list[int], growth: int, context: list[int], negated: bool = False) -> None:
        word = BIGGER if growth > 0 else SMALLER
        if not context:
            raise Unreadable(f"say what it is {word} than.")
        for subject, other in product(subjects, context):
            self.state(self.relation(word, f"{word} than"), (subject, other), negated)

    def _arrange(self, subjects: list[int], order: Order) -> None:
        if len(subjects) < 2 or min(subjects) < 0:
            raise Unreadable("a row or a stack needs at least two objects.")
        group = next((group for group in self.groups if group.members == subjects), None)
        if group is None:
            group = Group(subjects)
        else:
            self.groups.remove(group)
        self.groups.append(group)
        group.order = order.relation
        group.is_ordered = order.is_stated or order.relation == "left"
        if len({self.things[index] for index in subjects}) > 1:
            self._require_order(group)
        name = self.relation(order.relation, order.relation)
        for pair in pairwise(subjects):
            self.state(name, pair)

    def _require_order(self, line: Group) -> None:
        if not line.is_ordered:
            raise Unreadable('the order is unclear. Add "from top to bottom", or say which is on which.')

    # Links

    def relation(self, name: str, text: str) -> str:
        if found := self.lexicon.relation(name):
            return found
        known = ", ".join(map(self.vocabulary.relation_phrase, self.vocabulary.relations))
        raise Unreadable(f'this model has no "{text}". Its relations are: {known}.')

    def _link(
        self, subjects: list[int], link: Link, context: list[int], resolved: dict[int, list[int]]
    ) -> None:
        if link.name == english.FLOOR:
            self._ground(subjects, link)
        elif not link.targets:
            self._implicit(subjects, link, context)
        elif link.targets[0].determiner == "each other":
            self._mutual(subjects, link)
        else:
            self._require_clear(subjects, link)
            is_first = id(link.targets) not in resolved
            if is_first:
                resolved[id(link.targets)] = self._targets(link.targets, subjects)
            self.relate(subjects, link, resolved[id(link.targets)])
            for target in link.targets if is_first else ():
                self._elaborate(target, subjects)

    def _require_clear(self, subjects: list[int], link: Link) -> None:
        is_vertical = _VERTICAL.get(link.name, link.name) in ("above", "below", "in")
        for target in link.targets:
            if target.is_each and is_vertical:
                raise Unreadable('"each" is understood of a subject, as in "each has a ball on it".')
            if link.name == "in" and head(target.values.get(self.vocabulary.noun, "")) in GARMENTS:
                raise Unreadable(f'this model cannot judge "{link.text}" in the sense of "wearing".')

    def _targets(self, nouns: list[Noun], subjects: list[int]) -> list[int]:
        found: list[int] = []
        for noun in nouns:
            is_known = noun.is_pronoun and noun.objects and not self._is_fresh
            others = subjects + found + [i for i in self.objects if self._is_fresh and not noun.is_definite]
            if not is_known:
                noun.objects = self.referents(noun, others)
            found += self._mention(noun)
        return list(dict.fromkeys(found))

    def relate(self, subjects: list[int], link: Link, targets: list[int]) -> None:
        name = link.name
        if name == english.AMID:
            name = "between" if len(targets) == 2 else "in"
        if name == english.BOTH_SIDES:
            self._flank(subjects, link, targets)
            return
        for name in self._names(name, link):
            if self.vocabulary.arity.get(name) != 3:
                for pair in product(subjects, targets):
                    self.state(name, pair[::-1] if link.kind == "converse" else pair, link.negated)
            elif len(targets) != 2:
                raise Unreadable(f'"{link.text}" takes two objects.')
            else:
                for subject in subjects:
                    self.state(name, (subject, *targets), link.negated)

    def _names(self, name: str, link: Link) -> list[str]:
        if name != english.IDENTICAL:
            return [self.relation(name, link.text)]
        if link.negated:
            raise Unreadable('say how they differ, as in "of different colors".')
        return [SAME + name for name, values in self.vocabulary.attributes.items() if len(values) > 1]

    def _flank(self, subjects: list[int], link: Link, targets: list[int]) -> None:
        """ "A ball on either side" is two balls."""
        if len(subjects) > 2 or min(subjects) < 0 or link.negated:
            raise Unreadable(f'"{link.text}" is understood of one object, or of two.')
        pair = subjects if len(subjects) == 2 else [*subjects, self.twin(subjects[0])]
        for subject, side in zip(pair, ("left", "right")):
            self.relate([subject], replace(link, name=side), targets)

    def twin(self, index: int) -> int:
        return self.new(self.things[index])

    def _mutual(self, subjects: list[int], link: Link) -> None:
        if len(subjects) < 2:
            raise Unreadable(f'"{link.text}" needs two objects here.')
        side = _VERTICAL.get(link.name, link.name)
        if side in english.ENDS and not link.negated:
            order = Order("order", side, False, link.start, link.end)
            if side in ("left", "right") and len({self.things[index] for index in subjects}) > 1:
                raise Unreadable("say which is on the left.")
            self._arrange(subjects, order)
            return
        is_chain = not link.negated and (link.name == "near" or link.kind == "same")
        for first, second in pairwise(subjects) if is_chain else combinations(subjects, 2):
            self.relate([first], link, [second])
            if side in english.ENDS:
                self.relate([second], link, [first])

    def _implicit(self, subjects: list[int], link: Link, context: list[int]) -> None:
        """A link with no object: a place in the picture, or a side of something named before."""
        owners = [index for index in self._owners if index not in subjects]
        if link.kind == "same" and not link.takes_object and len(subjects) > 1:
            self._mutual(subjects, link)
        elif link.kind == "place":
            side = _SIDE_OF_PLACE.get(link.name)
            if link.name == english.MIDDLE and len(owners) == 2:
                side = "between"
            if owners and side:
                self.relate(subjects, replace(link, name=side), owners)
            else:
                self._place(subjects, link, link.name)
        elif link.kind == "direction":
            raise Unreadable(f'"{link.text}" is a direction to move in, and not a place.')
        elif link.takes_object and link.text not in _ADVERBS and link.name != english.BOTH_SIDES:
            raise InputError(f'"{self.sentence}" stops short: an object must follow "{link.text}".')
        elif link.name in ("near", "far") and len(subjects) > 1 and not context:
            self._mutual(subjects, link)
        elif link.name in ("left", "right") and not owners and all(i in self._placed for i in context):
            self._place(subjects, link, english.ENDS[link.name])
        elif link.name == "between" and not owners:
            self.relate(subjects, link, [i for i in self.objects if i not in subjects])
        elif owners or context:
            self.relate(subjects, link, owners or context)
        elif link.kind == "same" or min(subjects) < 0:
            raise Unreadable(f'"{link.text}" needs a second object.')
        else:
            self._waiting.append((link, subjects, self.sentence))

    def _settle(self, link: Link, subjects: list[int]) -> None:
        """In "a cube on top and a ball below", the cube is on the object named next."""
        later = [index for index in self.objects if index > max(subjects)]
        side = _VERTICAL.get(link.name, link.name)
        if later:
            self.relate(subjects, link, later[:1])
        elif link.kind == "side":
            self._place(subjects, link, english.ENDS[side])
        else:
            raise InputError(f'"{self.sentence}" stops short: an object must follow "{link.text}".')

    def _place(self, subjects: list[int], link: Link, name: str) -> None:
        name = self.relation(name, link.text)
        for subject in subjects:
            self.state(name, (subject,), link.negated)

    def _ground(self, subjects: list[int], link: Link) -> None:
        """On the floor is above nothing."""
        if min(subjects) < 0:
            raise Unreadable(f'"{link.text}" is understood only of named objects.')
        name = self.relation("above", link.text)
        for subject in subjects:
            under = (Fact(name, (subject, COUNTED)),)
            self.counts.append(
                Count(Thing(), 1, None, under) if link.negated else Count(Thing(), 0, 0, under)
            )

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

    # Nouns

    def resolve(self, noun: Noun, others: list[int], context: list[int] | None = None) -> list[int]:
        """The objects that a noun means. `others` are those that it is being set against."""
        noun.objects = self.referents(noun, others)
        self._mention(noun)
        self._elaborate(noun, context or [])
        return noun.objects

    def _mention(self, noun: Noun) -> list[int]:
        found = noun.objects
        self._now += found
        self.latest = found[-1]
        if len(found) > 1:
            self._several = self.several = found
        if noun.is_only:
            self._restrict(noun)
        return found

    def _elaborate(self, noun: Noun, context: list[int]) -> None:
        """States what the noun's own phrase says of it."""
        found = noun.objects
        if noun.growth:
            self._compare(found, noun.growth, context or [i for i in self.topics[-1:] if i not in found])
        if noun.modifiers:
            self.modify(noun, [index for index in context if index not in found])

    def modify(self, noun: Noun, context: list[int]) -> None:
        self.predicate(noun.objects, noun.modifiers, context)

    def _restrict(self, noun: Noun) -> None:
        """ "Only a cube" leaves no room for anything else, and "only cubes" for anything but cubes."""
        if noun.is_definite or self._owners or self._now[: -len(noun.objects)]:
            raise Unreadable('"only" is understood before the whole scene, as in "only a cube and a ball".')
        if noun.is_plural and noun.number is None:
            self.counts += [Count(Thing((), (value,)), 0, 0) for value in self.said(noun).values]
        else:
            self._is_exhaustive = True

    def referents(self, noun: Noun, others: list[int]) -> list[int]:
        if noun.members:
            found: list[int] = []
            for member in noun.members:
                taken = others + found + [index for index in self.objects if not member.is_definite]
                found += self.resolve(member, taken)
            return list(dict.fromkeys(found))
        if noun.determiner == "it":
            owners = [index for index in self._owners if index not in others]
            return owners or self.it(others)
        if noun.determiner == "they":
            return [index for index in self._owners if index not in others] or self.they(noun, others)
        if noun.determiner == "each other":
            raise Unreadable('"each other" must follow a relation.')
        if noun.determiner == "line":
            lines = [group for group in self.groups if group.order]
            if not lines:
                raise Unreadable("no row or stack has been named.")
            return list(lines[-1].members)
        if noun.determiner == "no" or noun.bounds:
            return self._counted(noun)
        if parts := self.part(noun):
            return parts
        if noun.is_part and noun.head is None:
            raise Unreadable('it is unclear which objects "of them" means. Name the object.')
        if noun.determiner in ("the", "all") and not noun.is_part:
            return self.known(noun, others)
        return self.introduced(noun, others)

    def number(self, noun: Noun) -> int:
        return noun.number or (2 if noun.is_plural else 1)

    def introduced(self, noun: Noun, others: list[int]) -> list[int]:
        said = self.completed(noun) if self.latest is not None or noun.head else self.said(noun)
        number = self.number(noun)
        if noun.determiner == "another" and self.latest is None:
            self.new(said)  # the one that this is another of
        elif noun.head is None and self.latest is None:
            self.completed(noun)
        is_new = noun.determiner == "another" or noun.is_other or noun.growth or noun.head in (None, "one")
        if number == 1 and not is_new:
            return [self.indefinite(said, others)]
        found = self.group(said, number)
        if self.vocabulary.open_nouns and noun.number and number > 1 and not noun.is_vague:
            self._tallies.append(Tally(noun, found, said))
        return found

    def known(self, noun: Noun, others: list[int]) -> list[int]:
        """The objects of a noun with "the" or "all"."""
        if noun.is_plural or self.number(noun) > 1 or noun.determiner == "all":
            return self._all(noun, others)
        if noun.ordinal is not None or noun.is_other:
            return [self.ordinal(noun, others)]
        if noun.pick or any(isinstance(modifier, Link) for modifier in noun.modifiers):
            return [self._singled_out(noun, others)]
        return [self.definite(noun, others)]

    def _all(self, noun: Noun, others: list[int]) -> list[int]:
        if noun.pick or noun.ordinal is not None:
            raise Unreadable('"first", "left" and their like pick one object, and not several.')
        said = self.said(noun)
        taken = others + (self.subjects if noun.is_other else [])
        found = [index for index in self.fitting(said) if index not in taken]
        if found and noun.number in (None, len(found)) and (len(found) > 1 or noun.determiner == "all"):
            if not noun.modifiers or noun.number:
                is_whole = any(group.members == found for group in self.groups) or len(found) > 1
                if noun.determiner == "all" and noun.number is None and not is_whole:
                    self._tallies.append(Tally(noun, found, said))
                return found
        if found and not noun.modifiers and noun.number:
            raise Unreadable(f"{noun.number} objects are meant, but {len(found)} were named.")
        if noun.modifiers and found:
            raise Unreadable("it is unclear which of the objects are meant. Name them one at a time.")
        found += self.group(self.completed(noun), self.number(noun) - len(found))
        if noun.determiner == "all" and noun.number is None:
            self._tallies.append(Tally(noun, found, said))
        return found

    def _singled_out(self, noun: Noun, others: list[int]) -> int:
        """The object of "the left cube" or "the cube behind the ball"."""
        said = self.said(noun)
        links = [modifier for modifier in noun.modifiers if isinstance(modifier, Link)]
        key = self.key(noun)
        if key in self._described:
            return self._described[key]
        rivals = [index for index in self.fitting(said) if index not in others]
        if noun.head in (None, "one") and self.groups and not rivals:
            rivals = [i for i in self.groups[-1].members if self.agrees(self.things[i], said)]
        free = [index for index in rivals if index not in self._described.values()]
        if noun.pick:
            found = self._picked(noun, rivals, free)
        elif (found := self._member_at(links[0], noun) if not links[0].targets else None) is not None:
            noun.modifiers.remove(links[0])
        elif len(meeting := [index for index in rivals if self._has_link(index, links[0])]) == 1:
            (found,) = meeting
        else:
            found = self.definite(noun, others + [index for index in rivals if index not in free])
            if found in rivals and found not in free:
                found = self.new(self.completed(noun))
        self.refine(found, said)
        self._described[key] = found
        return found

    def key(self, noun: Noun) -> tuple[object, ...]:
        """Equal for two mentions in the same words."""
        links = [
            (link.name, link.negated, tuple(map(self.key, link.targets)))
            for link in noun.modifiers
            if isinstance(link, Link)
        ]
        having = [noun.start for modifier in noun.modifiers if isinstance(modifier, Having)]
        return self.said(noun), noun.pick, *links, *having

    def _has_link(self, index: int, link: Link) -> bool:
        name = self.lexicon.relation(link.name) or link.name
        targets = [i for target in link.targets[:1] for i in self.fitting(self.said(target))]
        wanted = [(index, target) for target in targets] if link.targets else [(index,)]
        return any(self.holds(Fact(name, arguments, link.negated)) for arguments in wanted)

    def holds(self, fact: Fact) -> bool:
        """Whether the text has said so, in either wording."""
        wanted = forward(fact, self.vocabulary)
        return any(forward(stated, self.vocabulary) == wanted for stated in self.facts)

    def _picked(self, noun: Noun, rivals: list[int], free: list[int]) -> int:
        assert noun.pick is not None
        side = _PICKED.get(noun.pick, english.MIDDLE)
        for line in reversed(self.groups):
            if line.order and {*rivals} >= {*line.members} and (end := self._end_of(line, side)) is not None:
                return end
        if side == english.MIDDLE:
            if len(rivals) == 3 and len({self.things[index] for index in free}) == 1:
                ends = [index for index in rivals if index != free[0]]
                self.state(self.relation("between", "middle"), (free[0], *ends))
                return free[0]
            raise Unreadable('it is unclear which is the middle one. Say "between" or "in the middle".')
        name = self.relation(side, noun.pick)
        if len(rivals) < 2 or not free:  # it stands out among whatever the picture holds
            found = free[0] if free else self.new(self.completed(noun))
            self.counts.append(Count(self.said(noun), 0, 0, (Fact(name, (COUNTED, found)),)))
            return found
        leading = [i for i in rivals if all(i == j or self._leads(name, i, j) for j in rivals)]
        is_open = len({self.things[i] for i in free}) == 1 and not any(
            {*fact.arguments} <= {*free} and fact.predicate in (name, self.vocabulary.opposite.get(name))
            for fact in self.facts
        )
        if not leading and not is_open:
            raise Unreadable(f"it is unclear which is the {noun.pick}. Name it by its attributes.")
        found = (leading or free)[0]
        for rival in rivals:
            if rival != found and not leading:
                self.state(name, (found, rival))
        return found

    def _leads(self, name: str, first: int, second: int) -> bool:
        sizes = self.vocabulary.sizes
        known = [
            next((sizes.index(v) for v in self.things[i].values if v in sizes), None) for i in (first, second)
        ]
        if name in (BIGGER, SMALLER) and known[0] is not None and known[1] is not None:
            return known[0] > known[1] if name == BIGGER else known[0] < known[1]
        return self.holds(Fact(name, (first, second)))

    # Counts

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
        if tally.noun.modifiers:
            raise Unreadable('"all" or "every" with a relation of its own is not understood.')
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
