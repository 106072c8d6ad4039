"""The grammar of an instruction to edit. A clause of a description may stand wherever a command may.

command  = add clause
         | (move | put | make) things goal (and things goal)*
         | remove things [except things]  |  keep only things
         | (make | change) things [to] result (and things [to] result)*
         | (grow | shrink) things
         | replace things with noun  |  swap things (and | with) things
things   = noun modifier* (and noun modifier*)* [except things]
"""

from collections.abc import Callable, Iterator

from wellposed.language.grammar import COPULAS, ITEMS, SEPARATORS, Grammar
from wellposed.language.lexer import Token
from wellposed.language.syntax import Clause, Command, Link, Noun, Order, Predicate, Quality, Unreadable

_FRAMING = ("draw", "put", "make", "stack", "line up", "add")
_UNCLEAR_GOAL = 'it is unclear which relation says where it goes. Put "that is" before the other.'
_HEADING = ("to ", "onto", "toward", "closer", "nearer", "away", "into", "further", "farther", "all the way")


class CommandGrammar(Grammar):
    def statements(self) -> Iterator[Clause | Command]:
        while True:
            separators = self.skip(SEPARATORS)
            if self.role == "end":
                return
            if self.role == "verb":
                self.is_command = True
                yield from self._command(self.take(Token))
                self.is_command = False
            elif self._is_exchange():
                subjects, _ = self._things()
                self.position = self.after(self.position, COPULAS) + 1
                subjects += self._things()[0] if self.skip(("with",)) else []
                yield Command("swap", subjects)
            else:
                yield from self.clause(separators)

    def framed(self, is_first: bool) -> Iterator[Clause]:
        """The clauses of a description, in which a verb may only ask for a picture: "draw", "put"."""
        yield from self.clauses()
        while self.role == "verb":
            verb = self.take(Token)
            is_first = is_first and self.roles.index("verb") == self.position - 1 and self._opens(verb)
            if not self._is_framing(verb, is_first):
                raise Unreadable(f'"{verb.text}" asks for a change to a picture, which only `edit` makes.')
            yield from self._arranged(verb, list(self.clauses()))
            is_first = False

    def _opens(self, verb: Token) -> bool:
        return "noun" not in self.roles[: self.position]

    def _is_framing(self, verb: Token, is_first: bool) -> bool:
        noun = self.parts[self.position]
        is_definite = isinstance(noun, Noun) and noun.is_definite
        if verb.meaning == "add" or (verb.meaning == "make" and is_definite):
            return not is_first
        return verb.meaning in _FRAMING or (verb.text == "paint" and not is_definite)

    def _arranged(self, verb: Token, clauses: list[Clause]) -> list[Clause]:
        """ "Stack three cubes" says how they stand, unless a relation does."""
        if verb.meaning in ("stack", "line up") and clauses:
            predicates = clauses[0].predicates
            is_placed = verb.meaning == "stack" and any(isinstance(p, Link) for p in predicates)
            if not is_placed and not any(isinstance(predicate, Order) for predicate in predicates):
                relation = "above" if verb.meaning == "stack" else "left"
                predicates.append(Order("order", relation, False, verb.start, verb.end))
        return clauses

    def _is_exchange(self) -> bool:
        """As in "the cube and the ball should trade places"."""
        return self.roles[self.after(self.position, ("noun", "and", *COPULAS))] == "trade places"

    def _command(self, verb: Token) -> Iterator[Clause | Command]:
        noun = self.parts[self.position]
        is_definite = isinstance(noun, Noun) and noun.is_definite
        kind = verb.meaning
        if kind == "unknown":
            raise Unreadable(f'"{verb.text}" is not an edit that can be made.')
        if kind == "make" and self._is_exchange():
            return
        if kind == "draw" and (is_definite or verb.text.split()[0] not in ("draw", "create")):
            self.is_command = False
            yield from self.clause([])
        elif kind == "add" or (kind in _FRAMING and not is_definite and not self._is_alteration()):
            yield from self._addition(verb)
        elif kind in ("move", "put", "stack", "line up"):
            yield from self._repeated(verb, self._move)
        elif kind in ("remove", "take", "keep"):
            yield self._removal(verb)
        elif kind in ("swap", "replace"):
            yield from self._repeated(verb, self._exchange)
        else:
            yield from self._repeated(verb, self._alteration)

    def _is_alteration(self) -> bool:
        """As in "make a cube red"."""
        return self.roles[self.position : self.position + 2] == ["noun", "quality"] and (
            self.parts[self.position - 1].text == "make"  # type: ignore[union-attr]
        )

    def _repeated(self, verb: Token, read: Callable[[Token], Iterator[Command]]) -> Iterator[Command]:
        """In "make the cube red and the ball blue", the verb serves twice."""
        yield from read(verb)
        while True:
            end = self.after(self.position, SEPARATORS)
            if end == self.position or self.roles[end] != "noun" or self.roles[end + 1] in COPULAS:
                return
            self.position = end
            yield from read(verb)

    def _addition(self, verb: Token) -> Iterator[Clause | Command]:
        self.is_command = self.roles[self.position + 1] != "quality"
        if self.role == "noun" and self.roles[self.position + 1] == "instead of":
            result = self._result()
            self.position += 1
            yield Command("alter", self._things()[0], result)
            return
        clauses = self.clause([])
        while self.roles[end := self.after(self.position, SEPARATORS)] in ITEMS and end > self.position:
            self.position = end
            clauses += self.clause([])
        for clause in self._arranged(verb, clauses):
            is_new = verb.meaning != "make" and not any(noun.is_definite for noun in clause.subjects)
            if verb.meaning == "add" and clause is clauses[0] and not is_new:
                raise Unreadable('"add" takes a new object, as in "add a cube".')
            yield Command("add", clause.subjects, clause.predicates) if is_new else clause

    def _things(self) -> tuple[list[Noun], list[Noun]]:
        """The things that a command is about, and those that it spares."""
        things = self._identified()
        following = self.parts[self.after(self.position, (",",))]
        is_exception = following.role == "except" or (
            isinstance(following, Token) and following.text == "but"
        )
        if not is_exception or not any(noun.determiner == "all" or noun.is_plural for noun in things):
            if not (is_exception and things[0].determiner == "they"):
                return things, []
        if self.roles[self.after(self.position, (",",)) + 1] != "noun":
            return things, []
        self.position = self.after(self.position, (",",)) + 1
        if things[0].determiner == "they":  # "all but the cube"
            things = [Noun(things[0].start, things[0].end, determiner="all", head="any")]
        return things, self._identified()

    def _identified(self) -> list[Noun]:
        things = []
        while True:
            noun = self.item()
            if noun.determiner == "all" and noun.head == "any" and self._is_postfix():
                noun.describe(self.take(Quality).values)
            if not noun.is_pronoun:
                noun.modifiers += self.modifiers()
            things.append(noun)
            end = self.after(self.position, (",", "and"))
            separator = self.parts[end - 1]
            is_but = isinstance(separator, Token) and separator.text == "but"
            if end == self.position or is_but or self.roles[end] != "noun" or self.roles[end + 1] in COPULAS:
                return things
            self.position = end

    def _is_postfix(self) -> bool:
        """As in "remove everything red", and unlike "make everything red"."""
        verb = self.parts[self.position - 2]
        return (
            self.role == "quality" and isinstance(verb, Token) and verb.meaning in ("remove", "move", "take")
        )

    def _belongs_in_list(self, noun: Noun, previous: object, joiners: list[str]) -> bool:
        return not self.is_identifying and super()._belongs_in_list(noun, previous, joiners)  # type: ignore[arg-type]

    is_identifying = False

    def _removal(self, verb: Token) -> Command:
        self.is_identifying = True
        things, spared = self._things()
        self.is_identifying = False
        is_gone = bool(self.skip(("gone",)))
        if verb.meaning == "take" and not is_gone and not verb.text.endswith("out"):
            following = self.parts[self.after(self.position, SEPARATORS)]
            if following.role == "verb":  # "take the ball and put it on the cube"
                return Command("name", things)
            raise self.unexpected()
        if verb.meaning == "keep":
            return Command(
                "remove", [Noun(verb.start, verb.end, determiner="all", head="any")], spared=things
            )
        return Command("remove", things, spared=spared)

    def _move(self, verb: Token) -> Iterator[Command]:
        goal = self._goal_position(verb)
        hidden = self.roles[goal]
        self.roles[goal] = "end"  # so that the things do not take the goal as a modifier
        things, spared = self._things()
        self.roles[goal] = hidden
        predicates = self.predicates([])
        if verb.meaning in ("stack", "line up"):
            self._arranged(verb, [Clause(things, predicates)])
        if not predicates:
            if self.role not in ("end", "verb", *SEPARATORS):
                raise self.unexpected()
            raise Unreadable(f'say where to {verb.text} it, as in "to the left" or "behind the cube".')
        yield Command("move", things, predicates, spared)

    def _goal_position(self, verb: Token) -> int:
        """Of the links that follow a thing, the first that says where it goes and not which it is."""
        candidates: list[tuple[int, Link]] = []
        position = self.position
        while self.roles[position] not in ("end", "verb", "order"):
            part = self.parts[position]
            before = self.roles[max(0, position - 3) : position]
            if isinstance(part, Link) and before[-1] not in ("and", ",", "or", "nor"):
                is_relative = before[-2:-1] == ["that"] or before == ["that", "is", "not"]
                if not is_relative and before[-2:] != ["with", "noun"]:
                    candidates.append((position, part))
            elif candidates and part.role == "noun" and before[-1] in SEPARATORS:
                if not self._is_triple(candidates[-1][1]) or position != candidates[-1][0] + 3:
                    break
            position += 1
        if not candidates or self.roles[position] == "order":
            return position
        heading = [(p, link) for p, link in candidates if _is_heading(link) or self.roles[p - 1] in COPULAS]
        relations = [(p, link) for p, link in candidates if link.kind != "place"] or candidates[-1:]
        if heading and (verb.meaning == "move" or heading[0][1].text.startswith("onto")):
            if len(heading) > 1 and heading[0][1].takes_object and heading[1][1].takes_object:
                raise Unreadable(_UNCLEAR_GOAL)
            is_adverb = heading[0][1].kind in ("direction", "place") or not heading[0][1].takes_object
            chosen = heading[0] if is_adverb or len(heading) == 1 else heading[-1]
        elif verb.meaning == "move" and len(relations) > 1:
            raise Unreadable(_UNCLEAR_GOAL)
        else:
            chosen = relations[0]
        position = chosen[0]
        while self.roles[position - 1] in ("not", *COPULAS):
            position -= 1
        return position

    def _exchange(self, verb: Token) -> Iterator[Command]:
        self.is_identifying = True
        things, spared = self._things()
        if self.role in ("with", "for", "into") or self._is_by():
            self.position += 1
            following = self.parts[self.position]
            is_definite = isinstance(following, Noun) and following.is_definite
            if not is_definite:
                yield Command("alter", things, self._result(), spared)
            elif verb.meaning == "swap":
                yield Command("swap", things + self._things()[0])
            else:
                raise Unreadable('"replace" takes a new object, as in "with a cube". Or say "swap".')
        elif verb.meaning == "swap":
            following = self.parts[self.position]
            self.position += isinstance(following, Token) and following.text == "around"
            yield Command("swap", things, spared=spared)
        else:
            raise self.unexpected()
        self.is_identifying = False

    def _is_by(self) -> bool:
        link = self.parts[self.position]
        return isinstance(link, Link) and link.text == "by"

    def _identifies(self) -> bool:
        link = self.parts[self.position]
        is_comparison = isinstance(link, Link) and (link.kind == "same" or link.text.endswith(" than"))
        return (
            super()._identifies() and not is_comparison and not (self._is_by() and "with" not in self.roles)
        )

    def _alteration(self, verb: Token) -> Iterator[Command]:
        if self.role == "attribute" and self.parts[self.position].text.startswith("its"):  # type: ignore[union-attr]
            things, spared = [Noun(determiner="it")], list[Noun]()
        else:
            self.skip(("attribute",))
            if verb.meaning == "make" and self._ends_in_link():
                yield from self._move(verb)
                return
            things, spared = self._things()
        self.skip(("attribute",))
        if verb.meaning in ("grow", "shrink", "scale"):
            yield Command("alter", things, [self._growth(verb)], spared)
        elif self.skip(("gone",)):
            yield Command("remove", things, spared=spared)
        else:
            if self.role == "from" and self.roles[self.position + 1] in ("quality", "noun"):
                self.position += 1
                for noun in things:
                    noun.describe(self._values())
                self.position += 1
            self.skip(("to", "into", *COPULAS))
            yield Command("alter", things, self._result(), spared)

    def _values(self) -> list[tuple[str, str]]:
        part = self.parts[self.position]
        return part.values if isinstance(part, Quality) else [*part.values.items()]  # type: ignore[union-attr]

    def _ends_in_link(self) -> bool:
        """Whether "make" says where a thing goes, as in "make the cube sit behind the ball"."""
        position = self.position
        has_link = False
        while self.roles[position] in ("noun", "link", "that", "not", *COPULAS) or (
            self.roles[position] == "and" and not has_link
        ):
            part = self.parts[position]
            if isinstance(part, Link):
                if part.kind == "same" or part.text.endswith("er than"):
                    return False
                has_link = True
            elif part.role == "noun" and position > self.position:
                previous = self.parts[position - 1]
                if previous.role != "and" and not (isinstance(previous, Link) and previous.takes_object):
                    return False
            position += 1
        return has_link and self.roles[position] not in ("quality", "into", "to", "gone")

    def _growth(self, verb: Token) -> Quality:
        growth = {"grow": 1, "shrink": -1}.get(verb.meaning, 0)
        if verb.meaning == "scale":
            direction = self.parts[self.position]
            if not isinstance(direction, Link) or direction.text not in ("up", "down"):
                raise Unreadable('"scale" needs "up" or "down".')
            self.position += 1
            growth = 1 if direction.text == "up" else -1
        return Quality([], verb.start, verb.end, growth=growth)

    def _result(self) -> list[Predicate]:
        """What a thing becomes: "green", "bigger than the ball", "a small cylinder"."""
        found: list[Predicate] = []
        while True:
            part = self.parts[self.position]
            if isinstance(part, Quality):
                found.append(self.take(Quality))
            elif isinstance(part, Link) and (found or part.kind == "same" or part.text.endswith("er than")):
                found += self.links(negated=False)
            elif isinstance(part, Noun) and not found and not part.is_definite:
                is_plain = not (part.excluded or part.modifiers or part.bounds or part.determiner == "no")
                if not is_plain or (part.number or 1) > 1 or not (part.values or part.growth):
                    raise Unreadable('say what each thing becomes, as in "a red cube".')
                self.position += 1
                found.append(Quality([*part.values.items()], part.start, part.end, growth=part.growth))
            elif not found:
                raise self.unexpected()
            else:
                return found
            end = self.after(self.position, (",", "and"))
            if self.roles[end] in ("quality", "link"):
                self.position = end


def _is_heading(link: Link) -> bool:
    """Whether its words speak of motion."""
    return link.kind == "direction" or link.text in ("left", "right") or link.text.startswith(_HEADING)
