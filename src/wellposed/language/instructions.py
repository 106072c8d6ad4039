"""From commands to an edit: what changes, what must be there already, and what must hold afterwards."""

from wellposed.language import english
from wellposed.language.description import BIGGER, SAME, SMALLER, Count, Fact, Thing
from wellposed.language.edits import Add, Alter, Change, Edit, Move, Remove, Swap
from wellposed.language.lexicon import Lexicon
from wellposed.language.reading import Reading
from wellposed.language.statements import Tally
from wellposed.language.syntax import Clause, Command, Link, Noun, Predicate, Quality, Unreadable


class EditReading(Reading):
    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__(lexicon)
        self.changes: list[Change] = []
        self.present: set[int] = set()
        self.every: set[int] = set()
        self.identifying: list[Fact] = []
        self._chosen: set[int] = set()  # any of the picture's objects that fits
        self._restricted: Noun | None = None  # a clause's subject, whose own phrase tells which it is
        self._altered: dict[int, Thing] = {}  # what each object has become
        self._shifted: list[int] = []  # the subjects of relations in plain clauses
        self._originals: dict[int, int] = {}  # of each copy
        self._command: Command | None = None
        self._has_commands = False
        self._is_identifying = False

    def edit(self) -> Edit:
        for copy, original in self._originals.items():
            self._state_likeness(copy, original)
        wanted = self.description()
        numbers = self.numbers()
        changes = self.changes
        if self._has_commands and not changes and not wanted.facts:
            raise Unreadable('nothing is changed. To remove all else, say "keep only".')
        if changes:  # now only what a change names may move
            settled = {change[0] for change in changes if not isinstance(change, Alter)}
            changes = changes + [Move(index) for index in self._shifted if index not in settled]
        renumbered = (
            Swap(numbers[c.first], numbers[c.second])
            if isinstance(c, Swap)
            else c._replace(object=numbers[c.object])
            for c in changes
        )
        return Edit(
            wanted,
            tuple({(type(change), change): change for change in renumbered}.values()),
            frozenset(numbers[index] for index in self.present),
            frozenset(numbers[index] for index in self.every),
            tuple(dict.fromkeys(fact.renumbered(numbers) for fact in self.identifying)),
        )

    def add(self, clause: Clause | Command) -> None:
        if isinstance(clause, Clause):
            known = len(self.facts)
            super().add(clause)
            self._shifted += [fact.subject for fact in list(self.facts)[known:]]
            return
        self._begin()
        self._command = clause
        self._has_commands = True
        if clause.verb == "add":
            self._add(clause)
        else:
            self._change(clause)
        self._command = None
        self._finish()

    def _add(self, command: Command) -> None:
        for noun in command.subjects:
            if noun.determiner == "no" or (noun.bounds and noun.bounds[0] != noun.number):
                raise Unreadable("say how many objects to add.")
            noun.bounds = None
            noun.is_other = True
        known = list(self.objects)
        self._state_clause(Clause(command.subjects, command.predicates))
        targets = {
            index for p in command.predicates if isinstance(p, Link) for t in p.targets for index in t.objects
        }
        new = [index for index in self.objects if index not in known and index not in self.present]
        self.changes += [Add(index) for index in new if index not in targets]

    def _copy(self, subjects: list[int], predicates: list[Predicate]) -> None:
        if self.every & {*subjects}:
            raise Unreadable('say how many objects to copy, as in "the two cubes".')
        copies = [self.new(self.things[index]) for index in subjects]
        self._originals |= dict(zip(copies, subjects))
        self.changes += [Add(index) for index in copies]
        self._move(copies, predicates, subjects)
        self.topics += copies  # so that "it" and "them" mean the copies
        self.subjects = copies
        self._several = self.several = copies

    def _state_likeness(self, copy: int, original: int) -> None:
        """A copy takes from its original whatever the text leaves unsaid."""
        if any(isinstance(c, Alter | Remove) and c.object in (copy, original) for c in self.changes):
            raise Unreadable("a copy needs an edit of its own, apart from a change to its original or size.")
        for attribute, values in self.vocabulary.attributes.items():
            if len(values) > 1 and self.things[copy].get(attribute) is None:
                self.state(SAME + attribute, (copy, original))

    def _is_spelled_out(self) -> bool:
        """An edit's list of objects does not ask for the others to go."""
        return False

    def _drop_heading(self) -> None:
        """What a command names stays."""
        if not self.changes and not self.present:
            super()._drop_heading()

    def _merge(self, tally: Tally, count: Count) -> None:
        if not self._command:
            super()._merge(tally, count)

    def twin(self, index: int) -> int:
        if index in self.present:
            raise Unreadable("one object cannot be on both sides.")
        return super().twin(index)

    def _one_for_each(self, subject: int, link: Link, targets: list[int]) -> None:
        if self.every & {*targets}:
            raise Unreadable('"each" needs a number of objects, as in "each of the two cubes".')
        super()._one_for_each(subject, link, targets)

    def _state_of_each(self, subjects: list[int], predicates: list[Predicate], context: list[int]) -> None:
        if self.every & {*subjects}:
            raise Unreadable('"each" needs a number of objects, as in "each of the two cubes".')
        super()._state_of_each(subjects, predicates, context)

    def _change(self, command: Command) -> None:
        before = self.subjects
        spared = self._things(command.spared, [])
        (first, *rest) = command.subjects
        if command.verb == "swap" and not rest and (first.is_plural or first.determiner == "they"):
            first.number = first.number or 2
        subjects = self._things(command.subjects, spared)
        if len(subjects) > 1:
            self._several = self.several = subjects
        self.topics += subjects
        self.subjects = subjects
        context = [index for index in before if index not in subjects]
        if command.verb == "remove":
            self.changes += [Remove(index) for index in subjects]
        elif command.verb == "swap":
            if len(subjects) != 2 or self.every & {*subjects}:
                raise Unreadable('"swap" takes two objects.')
            self.changes.append(Swap(*subjects))
        elif command.verb == "move":
            self._move(subjects, command.predicates, context)
        elif command.verb == "copy":
            self._copy(subjects, command.predicates)
        elif command.verb == "alter":
            self._alter(subjects, command.predicates, context)

    def _things(self, nouns: list[Noun], others: list[int]) -> list[int]:
        """The objects that a command is about, which must be there."""
        found: list[int] = []
        for noun in nouns:
            if noun.determiner == "no" or noun.is_denied or noun.is_vague or noun.members or noun.growth:
                raise Unreadable('name the objects to change, as in "the red cube" or "all the cubes".')
            if noun.bounds and noun.bounds[0] != noun.bounds[1]:
                raise Unreadable("say how many objects to change.")
            noun.bounds = None
            noun.is_only = False
            if noun.is_any:
                noun.determiner = "all"
            elif noun.determiner is None and noun.number is None:  # "remove cube", "remove cubes"
                noun.determiner = "the"
            known = list(self.objects)
            found += self.resolve(noun, others + found + ([] if noun.is_definite else known))
            # Any that fits will do for "remove a cube", but "move a cube" must not bring in a new one.
            if self._command and self._command.verb in ("move", "name"):
                self.present |= {index for index in noun.objects if index not in known}
            elif noun.determiner != "the" or noun.is_part:
                self._chosen |= {index for index in noun.objects if index not in known}
        return list(dict.fromkeys(found))

    def _move(self, subjects: list[int], predicates: list[Predicate], context: list[int]) -> None:
        directions = []
        goals: list[Predicate] = []
        for predicate in predicates:
            direction = self._direction(predicate, context) if isinstance(predicate, Link) else None
            if isinstance(predicate, Quality):
                self._alter(subjects, [predicate], context)
            elif direction:
                directions.append(direction)
            else:
                goals.append(predicate)
        self.predicate(subjects, goals, context)
        for index in subjects:
            if not self._is_added(index):
                self.changes += [Move(index, direction) for direction in directions] or [Move(index)]
                continue
            for direction in directions:  # a new object has no place to move from
                if index in self._originals:
                    self.state(self.relation(direction, direction), (index, self._originals[index]))
                else:
                    self.state(self.relation(english.ENDS[direction], english.ENDS[direction]), (index,))

    def _implicit(self, subjects: list[int], link: Link, context: list[int]) -> None:
        """ "The ball should be further back" compares the ball with where it is now."""
        is_there = self.present.issuperset(subjects) and not self._is_identifying and not self._owners
        if link.kind == "direction" and is_there and not link.negated:
            self.changes += [Move(index, link.name) for index in subjects]
        else:
            super()._implicit(subjects, link, context)

    def _is_added(self, index: int) -> bool:
        return any(isinstance(change, Add) and change.object == index for change in self.changes)

    def _direction(self, link: Link, context: list[int]) -> str | None:
        """ "To the left" is a direction, and "on the left" a place if the model knows places."""
        if link.targets or link.negated:
            return None
        if link.kind == "place":
            is_known = self.lexicon.relation(link.name) is not None
            return None if is_known else english.SIDE_OF_PLACE.get(link.name)
        if link.kind == "direction" or link.text in ("left", "right"):
            return link.name
        if link.kind == "side" and link.name in ("left", "right"):
            return link.name
        is_depth = link.text in ("in front", "in back", "behind")
        return link.name if is_depth and not context else None

    def _alter(self, subjects: list[int], predicates: list[Predicate], context: list[int]) -> None:
        for predicate in predicates:
            if isinstance(predicate, Quality):
                self._become(subjects, predicate)
                continue
            assert isinstance(predicate, Link)
            self.predicate(subjects, [predicate], context)
            if predicate.name in (BIGGER, SMALLER) and not predicate.negated:
                self._become(subjects, Quality([], 0, 0, growth=1 if predicate.name == BIGGER else -1))
            elif predicate.kind == "same":
                self._match(subjects, predicate)
            else:
                self.changes += [Move(index) for index in subjects if not self._is_added(index)]

    def _match(self, subjects: list[int], link: Link) -> None:
        """ "The same color as the red ball" is red. Otherwise the editor finds the value."""
        attribute = link.name.removeprefix(SAME)
        models = [self.things[index] for target in link.targets for index in target.objects]
        value = models[0].get(attribute) if models and not link.negated else None
        self._become(subjects, Quality([(attribute, value)] if value else [], link.start, link.end))

    def _become(self, subjects: list[int], quality: Quality) -> None:
        values = list(dict.fromkeys(quality.values))
        attributes = [attribute for attribute, _ in values]
        if len(set(attributes)) < len(attributes):
            raise Unreadable(f"an object has more than one {max(attributes, key=attributes.count)}.")
        if quality.negated:
            if not all(self._has_left(index, quality) for index in subjects):
                raise Unreadable("say what the object becomes, and not what it does not.")
            return
        if quality.growth and len(self.vocabulary.sizes) < 2:
            raise Unreadable("this model knows only one size.")
        for index in subjects:
            after = self.thing([*self._altered.get(index, self.things[index]).values, *values])
            if self._is_added(index) and not quality.growth:
                self.things[index] = after
                continue
            self._altered[index] = after
            # "Remove the ball and put a cube in its place" is a replacement.
            self.changes = [c for c in self.changes if not (isinstance(c, Remove) and c.object == index)]
            earlier = next(
                (c for c in self.changes if isinstance(c, Alter) and c.object == index), Alter(index)
            )
            self.changes = [change for change in self.changes if change is not earlier]
            changed = self.thing([*earlier.values, *values]).values
            self.changes.append(Alter(index, changed, quality.growth or earlier.growth))

    def _has_left(self, index: int, denied: Quality) -> bool:
        """Whether a change already rules the values out, as in "brown instead of red"."""
        after = self._altered.get(index, Thing())
        return bool(denied.values) and all(after.get(name) not in (None, old) for name, old in denied.values)

    def qualify(self, subjects: list[int], quality: Quality, context: list[int]) -> None:
        """ "The cube should be green" asks for a change, since the cube is already there."""
        if self._is_identifying or not (self.present | self._chosen).issuperset(subjects):
            super().qualify(subjects, quality, context)
        else:
            self._become(subjects, quality)

    def state(self, predicate: str, arguments: tuple[int, ...], negated: bool = False) -> None:
        if not self._is_identifying:
            super().state(predicate, arguments, negated)
        elif min(arguments) < 0:
            raise Unreadable("a count cannot tell which object is meant.")
        else:
            self.identifying.append(Fact(predicate, arguments, negated))

    def modify(self, noun: Noun, context: list[int]) -> None:
        """What follows a thing that is already there tells which it is."""
        is_subject = (
            self._command is not None
            and self._command.verb != "add"
            and (noun in self._command.subjects or noun in self._command.spared)
        )
        is_there = is_subject or self.present.issuperset(noun.objects)
        if self._is_identifying or not is_there or not (self._command or noun is self._restricted):
            super().modify(noun, context)
            return
        known = list(self.objects)
        counts = len(self.counts)
        self._is_identifying = True
        super().modify(noun, context)
        self._is_identifying = False
        if len(self.counts) > counts:
            raise Unreadable("a count cannot tell which object is meant.")
        self.present |= {index for index in self.objects if index not in known}

    def _subject(self, noun: Noun, clause: Clause, others: list[int], owners: list[int] | None) -> list[int]:
        if clause.predicates and noun.determiner == "the":  # "the cube on the left should be red"
            self._restricted = noun
        return super()._subject(noun, clause, others, owners)

    def fitting(self, said: Thing) -> list[int]:
        """An object answers to what it has become, too. One that is removed answers to nothing."""
        removed = {change.object for change in self.changes if isinstance(change, Remove)}
        altered = [index for index, thing in self._altered.items() if self.implies(thing, said)]
        verb = self._command.verb if self._command else None
        if verb == "alter":  # "make the red cube blue and the blue cube red" is about two cubes
            altered = []
        elif verb == "remove":
            removed |= {change.object for change in self.changes if isinstance(change, Add)}
        return sorted({*super().fitting(said), *altered} - removed - self.every)

    def refinable(self, others: list[int]) -> list[int]:
        """ "The blue cube" after "the cube" may well be another of the picture's cubes."""
        return [index for index in super().refinable(others) if index not in self.present]

    def introduced(self, noun: Noun, others: list[int]) -> list[int]:
        if self._command and noun.determiner == "another" and self.latest is None:
            return [self.new(self.said(noun))]
        if noun.determiner is None and noun.number is None and self._command and not noun.is_other:
            noun.determiner = "the"  # "move cube behind ball"
            return self.known(noun, others)
        return super().introduced(noun, others + sorted(self.present))

    def they(self, noun: Noun, others: list[int]) -> list[int]:
        if len(self.subjects) == 1 and self.subjects[0] in self.every:
            return list(self.subjects)
        if self._command and {*self.objects} <= {*others}:  # "swap them" means what the picture has
            noun.head = "any"
            noun.determiner = "the"
            noun.is_plural = True
            return self.known(noun, others)
        return super().they(noun, others)

    def known(self, noun: Noun, others: list[int]) -> list[int]:
        """A thing named with "the" is in the picture, unless the text itself brought it in."""
        before = list(self.objects)
        own = [i for i in self.fitting(self.said(noun)) if i not in self.present and i not in others]
        is_several = noun.is_plural or noun.determiner == "all" or self.number(noun) > 1
        is_singled = noun.pick or (noun.modifiers and (self._command or noun is self._restricted))
        if own and not (is_singled and self._command) and not (is_several and self._command and len(own) < 2):
            found = super().known(noun, others)
        elif noun.ordinal == 0 and self._command and self._command.verb == "add":
            found = [self.new(self.completed(noun))]  # "a second cube next to the first"
        elif noun.ordinal is not None:
            raise Unreadable('a picture\'s objects have no order. Say "the left cube" or "the red cube".')
        elif is_several:
            found = self._several_present(noun, others)
        elif is_singled:
            found = [self._singled_out_present(noun)]
        elif noun.is_other:
            found = [self._other_present(noun, others)]
        else:
            found = [self.definite(noun, others)]
            if found[0] in others and self._command:
                found = [self.new(self.things[found[0]])]
        self.present |= {index for index in found if index not in before}
        return found

    def _other_present(self, noun: Noun, others: list[int]) -> int:
        rest = [index for index in self.fitting(self.said(noun)) if index not in others + self.subjects]
        return rest[0] if len(rest) == 1 else self.new(self.completed(noun))

    def _several_present(self, noun: Noun, others: list[int]) -> list[int]:
        if noun.pick:
            raise Unreadable('"left" and its like pick one object, and not several.')
        said = self.completed(noun) if noun.head != "any" else self.said(noun)
        named = [index for index in self.fitting(said) if index not in others]
        if noun.number and len(named) == noun.number:
            return named
        if noun.number or self._wants_pair(noun):
            return self.group(said, noun.number or 2)
        same = [i for i in sorted(self.every) if self.things[i] == said and not noun.modifiers]
        index = same[0] if same and same[0] not in others else self.new(said)
        self.every.add(index)
        is_whole = not noun.is_other and not noun.modifiers
        return [index, *(named if is_whole else [])]

    def _wants_pair(self, noun: Noun) -> bool:
        """As in "between the cubes" and "put the cubes side by side"."""
        predicates = self._command.predicates if self._command else []
        links = [predicate for predicate in predicates if isinstance(predicate, Link)]
        if any(link.name in ("between", english.AMID) and link.targets == [noun] for link in links):
            return True
        is_mutual = any(t.determiner == "each other" for link in links for t in link.targets)
        return is_mutual and self._command is not None and self._command.subjects == [noun]

    def _singled_out_present(self, noun: Noun) -> int:
        key = self.key(noun)
        if key not in self._described:
            said = self.completed(noun) if noun.head != "any" else self.said(noun)
            index = self._described[key] = self.new(said)
            if noun.pick:
                name = self.relation(noun.pick, "middle") if noun.pick == english.MIDDLE else noun.pick
                self.identifying.append(Fact(name, (index,)))
        return self._described[key]
