"""From clauses to a description: its objects, facts and counts. docs/language.md has the rules."""

from dataclasses import replace
from itertools import combinations, pairwise, product

from wellposed.errors import InputError
from wellposed.language import english
from wellposed.language.description import BIGGER, COUNTED, SAME, SMALLER, Count, Description, Fact, Thing
from wellposed.language.inflection import head
from wellposed.language.lexicon import Lexicon
from wellposed.language.naming import Naming
from wellposed.language.open_words import GARMENTS, SETTINGS
from wellposed.language.referents import Group, named
from wellposed.language.syntax import Clause, Having, Link, Noun, Order, Predicate, Quality, Unreadable

# They may stand without an object: "with a ball underneath".
_ADVERBS = frozenset(
    "left|right|behind|above|below|underneath|beneath|under|nearby|overhead|between|inbetween|inside|"
    "alongside|beside|adjacent|infront|in between|close by|near by|far away|up above|down below".split("|")
)


def _is_heading(noun: Noun) -> bool:
    """As in "three objects:", which says how many things the whole scene has."""
    is_bare = noun.head == "any" and not (noun.values or noun.excluded or noun.modifiers)
    return is_bare and (noun.number or 0) > 1 and not (noun.is_vague or noun.bounds)


def _compares_subjects(predicate: Predicate) -> bool:
    """As in "three cubes, each a different color"."""
    if not isinstance(predicate, Link):
        return False
    return predicate.kind == "same" and not predicate.takes_object and not predicate.targets


class Reading(Naming):
    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__(lexicon)
        self._waiting: list[tuple[Link, list[int], str]] = []  # links whose object is yet to be named
        self._placed: dict[int, str] = {}  # the sentence that gave each object a place
        self._new_subjects: list[int] = []  # those of this clause that have no "the"
        self._outer: list[int] = []  # the subjects of the phrases around this one
        self._abreast: list[list[int]] = []  # objects that are side by side
        self._is_fresh = False  # whether "a ball" is a new ball, though one was named before

    def description(self) -> Description:
        for link, subjects, sentence in self._waiting:
            self.sentence = sentence
            self._settle(link, subjects)
        for abreast in self._abreast:
            self._line_up(abreast)
        return super().description()

    def add(self, clause: Clause) -> None:
        self._begin()
        is_first = not self.things
        self._state_clause(clause)
        if is_first and not clause.predicates and _is_heading(clause.subjects[0]):
            self._heading = clause.subjects[0].objects.copy()
        self._finish()

    def _state_clause(self, clause: Clause, owners: list[int] | None = None) -> None:
        """With `owners`, it is a clause within "with", and says what they have."""
        before = self.subjects
        if clause.is_fronted:
            self._resolve_fronted_pronouns(clause)
        nouns = clause.subjects
        subjects = self._subjects(clause, owners)
        if len(nouns) > 1 and owners is None and self._concerns_last(clause):
            nouns = nouns[-1:]
            before = [index for index in named(subjects) if index not in nouns[0].objects]
            subjects = nouns[0].objects
            self.topics += before
            self._several = self.several = before
        if owners is None:
            self.topics += named(subjects)
            self.subjects = named(subjects) or self.subjects
        self._new_subjects = [
            index for noun in nouns if not noun.is_definite for index in named(noun.objects)
        ]
        context = owners or self._context(before, subjects)
        if any(noun.is_each for noun in nouns) and not any(map(_compares_subjects, clause.predicates)):
            self._state_of_each(subjects, clause.predicates, context)
        else:
            self.predicate(subjects, clause.predicates, context, nouns[-1].is_denied)

    def _resolve_fronted_pronouns(self, clause: Clause) -> None:
        """In "behind it is a can", the pronoun comes before the subject, and so cannot mean it."""
        links = [predicate for predicate in clause.predicates if isinstance(predicate, Link)]
        for target in links[0].targets:
            if target.is_pronoun:
                self.resolve(target, [COUNTED])

    def _subjects(self, clause: Clause, owners: list[int] | None) -> list[int]:
        self._note_appositions(clause.subjects)
        subjects: list[int] = []
        for noun in clause.subjects:
            found = self._subject(noun, clause, [*(owners or []), *subjects], owners)
            subjects += [index for index in found if index not in subjects]
        if len(clause.subjects) > 1 and len(named(subjects)) > 1:
            self._several = self.several = named(subjects)
        return subjects

    def _context(self, before: list[int], subjects: list[int]) -> list[int]:
        """What "behind" is behind: the subjects before, but not the rest of the subject's own group."""
        group = self.siblings(subjects)
        if len(group) > len(subjects):
            for earlier in (before, self.mentioned, self._now):
                outside = [index for index in dict.fromkeys(named(earlier)) if index not in group]
                if outside:
                    return outside
        return [index for index in before if index not in subjects]

    def _note_appositions(self, nouns: list[Noun]) -> None:
        """In "two cubes, a red one and a blue one", the later nouns spell out the first."""
        first, *rest = nouns
        number = first.members[0].number if len(first.members) == 1 else first.number
        if first.is_plural and sum(noun.number or 1 for noun in rest) == number:
            is_heading = first.head == "any" and not first.values and not first.members  # "two objects"
            are_parts = is_heading or all(noun.head in (None, "one") for noun in rest)
            for noun in rest:
                noun.is_listed = noun.is_listed or are_parts

    def _subject(self, noun: Noun, clause: Clause, others: list[int], owners: list[int] | None) -> list[int]:
        places = [p for p in clause.predicates if isinstance(p, Link) and not p.targets and p.kind != "same"]
        member = self._member_at(places[0], noun) if places and noun.determiner != "no" else None
        if member is not None:
            clause.predicates.remove(places[0])
            noun.objects = [member]
            return self._mention(noun)
        if noun.pick and noun.head in (None, "one") and self.groups:  # "two cubes, the left one red"
            others = [index for index in others if index not in self.groups[-1].untold]
        elif owners is not None and not noun.is_definite:
            others = others + self.objects
        elif owners is not None and len(owners) > 1:  # "a cube and a ball, with the ball on the left"
            others = [index for index in others if index not in owners]
        elif places and not noun.is_definite:  # "a cube on the left and a cube on the right" are two
            others = others + [index for index, sentence in self._placed.items() if sentence is self.sentence]
        found = self.resolve(noun, others, owners or [])
        if places:
            self._placed |= dict.fromkeys(found, self.sentence)
        return found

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
            is_about_one = first.clauses[0].subjects[0].is_definite
            is_shared = is_about_one or any(link.name in ("between", english.MIDDLE) for link in links)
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
        for subject, other in product(subjects, self._compared(subjects, context, word)):
            self.state(self.relation(word, f"{word} than"), (subject, other), negated)

    def _compared(self, subjects: list[int], context: list[int], comparative: str) -> list[int]:
        """What a comparative with no "than" is measured against: its context, or the only other object."""
        others = [index for index in self.objects if index not in subjects]
        found = [index for index in context if index not in subjects]
        if not found and len(others) != 1:
            raise Unreadable(f"say what it is {comparative} than.")
        return found or others

    def resolve(self, noun: Noun, others: list[int], context: list[int] | None = None) -> list[int]:
        """A noun's objects, of which all that its own phrase says is stated."""
        noun.objects = self.referents(noun, others)
        self._mention(noun)
        self._elaborate(noun, context or [])
        return noun.objects

    def referents(self, noun: Noun, others: list[int]) -> list[int]:
        if not noun.members:
            return super().referents(noun, others)
        found: list[int] = []
        for member in noun.members:
            found += self.resolve(member, others + found + ([] if member.is_definite else self.objects))
        return list(dict.fromkeys(found))

    def _mention(self, noun: Noun) -> list[int]:
        found = noun.objects
        self._now += found
        if not noun.is_pronoun or self.latest is None:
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
            earlier = [index for index in self.topics + named(self._now) if index not in found]
            self._compare(found, noun.growth, context or earlier[-1:])
        if noun.modifiers:
            self.modify(noun, [index for index in context if index not in found])

    def modify(self, noun: Noun, context: list[int]) -> None:
        self.predicate(noun.objects, noun.modifiers, context)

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

    def _link(
        self, subjects: list[int], link: Link, context: list[int], resolved: dict[int, list[int]]
    ) -> None:
        if link.name == english.FLOOR:
            self._ground(subjects, link)
        elif not link.targets:
            self._implicit(subjects, link, context)
        elif self._is_unnamed_tower(link):
            self._place(subjects, link, english.ENDS["above"])
        elif link.targets[0].determiner == "each other":
            self._mutual(subjects, link)
        else:
            self._require_clear(link)
            is_first = id(link.targets) not in resolved
            if is_first:
                resolved[id(link.targets)] = self._targets(link.targets, subjects)
            targets = resolved[id(link.targets)]
            if link.targets[0].is_each and len(subjects) == 1 and subjects[0] in self._new_subjects:
                self._one_for_each(subjects[0], link, targets)
            else:
                self.relate(subjects, link, targets)
            self._outer += subjects
            for target in link.targets if is_first else ():
                self._elaborate(target, subjects)
            del self._outer[-len(subjects) :]

    def _is_unnamed_tower(self, link: Link) -> bool:
        """As in "on top of the tower", where the picture has only one."""
        is_named = any(group.order for group in self.groups)
        return link.targets[0].determiner == "line" and link.name in ("on", "above") and not is_named

    def _require_clear(self, link: Link) -> None:
        for target in link.targets:
            name = head(target.values.get(self.vocabulary.noun, ""))
            if self.vocabulary.open_nouns and link.name == "in" and name in GARMENTS:
                raise Unreadable(f'this model cannot judge "{link.text}" in the sense of "wearing".')
            if self.vocabulary.open_nouns and link.name in ("in", "on") and name in SETTINGS:
                raise Unreadable(
                    f'this model cannot judge "{link.text}" with "{name}", which has no outline.'
                )

    def _one_for_each(self, subject: int, link: Link, targets: list[int]) -> None:
        """There are as many balls as cubes in "a ball on each cube"."""
        if link.targets[0].number is None and any(t.noun is link.targets[0] for t in self._tallies):
            raise Unreadable('"each" needs a number of objects, as in "each of two cubes".')
        for position, target in enumerate(targets):
            self.relate([self.twin(subject) if position else subject], link, [target])

    def _targets(self, nouns: list[Noun], subjects: list[int]) -> list[int]:
        found: list[int] = []
        for noun in nouns:
            is_known = noun.is_pronoun and noun.objects and not self._is_fresh
            others = subjects + found
            if not noun.is_definite:  # "a cube on a cube on a cube" are three
                others += self.objects if self._is_fresh else self._outer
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
        for predicate in self._predicates(name, link):
            if self.vocabulary.arity.get(predicate) != 3:
                for pair in product(subjects, targets):
                    self.state(predicate, pair[::-1] if link.kind == "converse" else pair, link.negated)
            elif len(targets) != 2:
                raise Unreadable(f'"{link.text}" takes two objects.')
            else:
                for subject in subjects:
                    self.state(predicate, (subject, *targets), link.negated)

    def _predicates(self, name: str, link: Link) -> list[str]:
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

    def _line_up(self, abreast: list[int]) -> None:
        """Where nothing tells objects that are side by side apart, any can be taken for the leftmost."""
        left = self.lexicon.relation("left")
        among = {fact.predicate for fact in self.facts if {*fact.arguments} <= {*abreast}}
        if left and len(among) == 1 and any(group.untold == abreast for group in self.groups):
            is_alike = len({self.things[index] for index in abreast}) == 1
            for pair in pairwise(abreast) if is_alike else ():
                self.state(left, pair)

    def twin(self, index: int) -> int:
        """A second object like this one: the rest of its group, if it has one."""
        for group in self.groups:
            if index in group.members and index not in group.untold and group.untold:
                return group.untold.pop(0)
        return self.new(self.things[index])

    def _mutual(self, subjects: list[int], link: Link) -> None:
        if len(subjects) < 2:
            raise Unreadable(f'"{link.text}" needs two objects here.')
        side = english.FALLBACKS.get(link.name, link.name)
        if side in english.ENDS and not link.negated:
            order = Order("order", side, False, link.start, link.end)
            if side in ("left", "right") and len({self.things[index] for index in subjects}) > 1:
                raise Unreadable("say which is on the left.")
            self._arrange(subjects, order)
            return
        if link.text == "side by side" and not link.negated:
            self._abreast.append(subjects)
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
        elif link.is_of_picture:
            self._place(subjects, link, english.ENDS.get(link.name, link.name))
        elif link.kind == "place":
            side = english.SIDE_OF_PLACE.get(link.name)
            if link.name == english.MIDDLE and len(owners) == 2:
                side = "between"
            if owners and side:
                self.relate(subjects, replace(link, name=side), owners)
            else:
                self._place(subjects, link, link.name)
        elif link.kind == "direction" and link.text.startswith(english.COMPARATIVES):
            self.relate(subjects, link, self._compared(subjects, owners or context, link.text))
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
        side = english.FALLBACKS.get(link.name, link.name)
        if later:
            name = self.relation(link.name, link.text)
            if not self.holds(Fact(name, (subjects[0], later[0]), link.negated)):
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
