"""Which objects a noun phrase means: pronouns, numbers, "all", and picks such as "the left cube"."""

from wellposed.language import english
from wellposed.language.description import BIGGER, COUNTED, SMALLER, Count, Fact, Thing
from wellposed.language.lexicon import Lexicon
from wellposed.language.referents import Group, named
from wellposed.language.statements import Statements, Tally
from wellposed.language.syntax import Having, Link, Noun, Unreadable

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


class Naming(Statements):
    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__(lexicon)
        self._described: dict[tuple[object, ...], int] = {}  # objects known as "the left cube" or the like
        self._owners: list[int] = []  # while "with" is being read
        self._it: tuple[str, list[int]] = ("", [])  # the latest "it", with its sentence

    def _restrict(self, noun: Noun) -> None:
        """ "Only a cube" leaves no room for anything else, and "only cubes" for anything but cubes."""
        if noun.is_definite or self._owners or named(self._now[: -len(noun.objects)]):
            raise Unreadable('"only" is understood before the whole scene, as in "only a cube and a ball".')
        if noun.is_plural and noun.number is None:
            self.counts += [Count(Thing((), (value,)), 0, 0) for value in self.said(noun).values]
        else:
            self._is_exhaustive = True

    def referents(self, noun: Noun, others: list[int]) -> list[int]:
        """The objects that a noun means. `others` are those that it is being set against."""
        if noun.determiner == "it" and noun.is_other:  # "on top of that"
            return [index for index in self.objects if index not in others][-1:] or self.it(others)
        if noun.determiner == "it":
            owners = [index for index in self._owners if index not in others]
            return owners or self._same_it(others)
        if noun.determiner == "they":
            owners = [index for index in self._owners if index not in others]
            return owners if len(self.siblings(owners)) > 1 else self.they(noun, others)
        if noun.determiner == "each other":
            raise Unreadable('"each other" must follow a relation.')
        if noun.determiner == "line":
            lines = [group for group in self.groups if group.order]
            if not lines:
                raise Unreadable("no row or stack has been named.")
            return list(lines[-1].members)
        if noun.is_denied and noun.is_plural and not self.fitting(self.said(noun)):
            noun.determiner = "no"  # "none of the cubes", where none was named
            noun.is_denied = False
        if noun.determiner == "no" or noun.bounds:
            return self._counted(noun)
        if parts := self.part(noun):
            return parts
        if noun.is_part and noun.head is None:
            raise Unreadable('it is unclear which objects "of them" means. Name the object.')
        if noun.determiner in ("the", "all") and not noun.is_part:
            return self.known(noun, others)
        found = self.introduced(noun, others)
        self._indefinite.update(found)
        return found

    def _same_it(self, others: list[int]) -> list[int]:
        """Within a sentence "it" keeps its meaning: "a cube, a ball to its left, and a can to its right"."""
        sentence, found = self._it
        if sentence is not self.sentence or found[0] in others or not others:
            found = self.it(others)
        self._it = (self.sentence, found)
        return found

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
        """The several that were named, or else new ones, and then whatever else the picture has of them."""
        if noun.pick or noun.ordinal is not None:
            raise Unreadable('"first", "left" and their like pick one object, and not several.')
        said = self.said(noun)
        taken = others + (self.subjects if noun.is_other else [])
        found = [index for index in self.fitting(said) if index not in taken]
        if found and noun.number not in (None, len(found)):
            raise Unreadable(f"{noun.number} objects are meant, but {len(found)} were named.")
        if found and noun.modifiers and not noun.number:
            raise Unreadable("it is unclear which of the objects are meant. Name them one at a time.")
        if len(found) > 1 or (found and noun.is_other):
            return found
        if not found and self._classifies(noun, others):
            for index in others:
                self.refine(index, said)
            return others
        if noun.determiner == "all" and noun.is_other:  # "everything else" names nothing
            found = [self.stand_in(said)]
        else:
            found += self.group(self.completed(noun), self.number(noun) - len(found))
        if noun.determiner == "all" and noun.number is None:
            self._tallies.append(Tally(noun, found, said))
        return found

    def _classifies(self, noun: Noun, others: list[int]) -> bool:
        """As in "a red thing and a blue thing, both cubes"."""
        is_all = noun.determiner == "all" and noun.is_plural and noun.number in (None, len(others))
        has_nouns = any(self.things[index].get(self.vocabulary.noun) for index in named(others))
        is_listed = len(others) > 1 and others == named(self._now) and not {*others} & {*self.subjects}
        return is_all and is_listed and not has_nouns and not noun.is_other

    def _singled_out(self, noun: Noun, others: list[int]) -> int:
        """The object of "the left cube" or "the cube behind the ball"."""
        said = self.said(noun)
        links = [modifier for modifier in noun.modifiers if isinstance(modifier, Link)]
        key = self.key(noun)
        if key in self._described:
            return self._described[key]
        rivals = self.fitting(said)
        if noun.head in (None, "one") and self.groups:
            rivals = [i for i in self.groups[-1].members if self.agrees(self.things[i], said)] or rivals
        free = [index for index in rivals if index not in others and index not in self._described.values()]
        found = (
            self._picked(noun, rivals, free)
            if noun.pick
            else self._located(noun, links[0], rivals, free, others)
        )
        self.refine(found, said)
        self.single_out(found)
        self._described[key] = found
        return found

    def _located(self, noun: Noun, link: Link, rivals: list[int], free: list[int], others: list[int]) -> int:
        """The one of which the link was said before, or else one that no other phrase has claimed."""
        member = None if link.targets else self._member_at(link, noun)
        if member is not None:
            noun.modifiers.remove(link)
            return member
        meeting = [index for index in rivals if self._has_link(index, link)]
        if len(meeting) == 1:
            return meeting[0]
        claimed = [index for index in rivals if index not in free]
        found = self.definite(noun, others + claimed)
        return self.new(self.completed(noun)) if found in claimed else found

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

    def _picked(self, noun: Noun, rivals: list[int], free: list[int]) -> int:
        assert noun.pick is not None
        side = _PICKED.get(noun.pick, english.MIDDLE)
        for line in reversed(self.groups):
            end = self._end_of(line, side) if line.order and {*rivals} >= {*line.members} else None
            if end is not None:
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

    def _member_at(self, link: Link, noun: Noun) -> int | None:
        """In "a stack of two cubes with a red one on top", the red one is the stack's own top."""
        line = self.groups[-1] if self.groups else None
        if line is None or line.order is None or link.negated or (noun.number or 1) > 1 or noun.is_plural:
            return None
        side = english.SIDE_OF_PLACE.get(link.name) or english.FALLBACKS.get(link.name, link.name)
        is_member = noun.head in (None, "one") or noun.is_listed or (noun.is_definite and not noun.is_pronoun)
        if link.kind == "place" and (link.name == english.MIDDLE or side in ("above", "below")):
            is_member = is_member or noun.head == "noun"
        member = self._end_of(line, side) if is_member and self.latest in line.members else None
        if member is None or not self.agrees(self.things[member], self.said(noun)):
            return None
        self.refine(member, self.said(noun))
        self.single_out(member)
        return member

    def _end_of(self, line: Group, side: str) -> int | None:
        if side == english.MIDDLE and len(line.members) % 2:
            return line.members[len(line.members) // 2]
        if line.order in (side, english.OPPOSITES.get(side)):
            return line.members[0 if line.order == side else -1]
        return None
