"""The grammar of an instruction to edit. A clause of a description may stand wherever a command may.

command  = add clause
         | (move | put | make) things goal (and things goal)*
         | remove things  |  keep only things
         | (make | change) things [to] result (and things [to] result)*
         | (grow | shrink) things
         | copy things [goal]
         | replace things with noun  |  swap things [with things]
things   = noun modifier* (and noun modifier*)* [except things]
"""

from collections.abc import Callable, Iterator

from wellposed.language.description import Value
from wellposed.language.english import MIDDLE, OPPOSITES
from wellposed.language.grammar import COPULAS, ITEMS, SEPARATORS, Grammar
from wellposed.language.lexer import Token
from wellposed.language.syntax import Clause, Command, Link, Noun, Order, Part, Predicate, Quality, Unreadable

_FRAMING = ("draw", "put", "make", "stack", "line up", "add")
_GONE = ("gone", "removed", "go away", "disappear", "vanish")
_UNCLEAR_GOAL = 'it is unclear which relation says where it goes. Put "that is" before the other.'
# How the words for where a thing goes begin, unlike those for where it is.
_HEADING = ("to ", "onto", "toward", "closer", "nearer", "away", "into", "all the way", "over to", "off")


class CommandGrammar(Grammar):
    def framed(self, is_first: bool) -> Iterator[Clause]:
        """The clauses of a description, in which a verb may only ask for a picture: "draw", "put"."""
        for clause in self.clauses():
            is_first = False
            yield clause
        while self.role == "verb":
            verb = self.take(Token)
            if not self._is_framing(verb, is_first):
                raise Unreadable(f'"{verb.text}" asks for a change to a picture, which only `edit` makes.')
            for clause in self._arranged(verb, list(self.clauses())):
                is_first = False
                yield clause

    def _is_framing(self, verb: Token, is_first: bool) -> bool:
        """In "draw a cube. Add a ball and make it red", the later verbs go on describing."""
        is_definite = self.is_definite(self.position)
        if verb.meaning == "add" or (verb.meaning == "make" and is_definite):
            return not is_first
        return verb.meaning in _FRAMING or (verb.text == "paint" and not is_definite)

    def _arranged(self, verb: Token, clauses: list[Clause]) -> list[Clause]:
        """The verb of "stack three cubes" says how they stand, unless a relation does."""
        if verb.meaning in ("stack", "line up") and clauses:
            predicates = clauses[0].predicates
            is_placed = verb.meaning == "stack" and any(isinstance(p, Link) for p in predicates)
            if not is_placed and not any(isinstance(predicate, Order) for predicate in predicates):
                relation = "above" if verb.meaning == "stack" else "left"
                predicates.append(Order("order", relation, False, verb.start, verb.end))
        return clauses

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
                yield self._exchange()
            elif self.text(self.position) in ("center", "centre"):
                verb = self.take(Token)
                yield Command(
                    "move", self._identified(), [Link(MIDDLE, "place", verb.text, verb.start, verb.end)]
                )
            elif self._is_passive():
                self.is_command = True
                yield self._passive()
                self.is_command = False
            elif self._is_one_more():
                yield from self._addition(Token("verb", "add", "add", 0, 0))
            else:
                yield from self.clause(separators)

    def _is_passive(self) -> bool:
        """As in "the cube should be removed" and "the cube should go from red to brown"."""
        if not self.is_definite(self.position):
            return False
        end = self.after(self.position + 1, COPULAS)
        return end > self.position + 1 and (self.roles[end] == "from" or self.text(end) in _GONE)

    def _passive(self) -> Command:
        noun = self.take(Noun)
        self.skip(COPULAS)
        if self.take(Token).role == "gone":
            return Command("remove", [noun])
        noun.describe(self.take(Quality).values)
        self.skip(("to", "into"))
        return Command("alter", [noun], self._result())

    def _is_one_more(self) -> bool:
        """Alone, "one more cube" asks for a new one, though the picture may have a cube that fits."""
        noun = self.parts[self.position]
        if self.position or not isinstance(noun, Noun) or self.roles[1] in COPULAS:
            return False
        return noun.is_other and noun.determiner is None and noun.number is not None and not noun.bounds

    def _is_exchange(self) -> bool:
        """As in "the cube and the ball should trade places"."""
        return "trade places" in self.roles[self.position : self.position + 6] and self.role == "noun"

    def _exchange(self) -> Command:
        things = self._identified()
        self.skip(COPULAS)
        if not self.skip(("trade places",)):
            raise self.unexpected()
        if self.skip(("with",)):
            things += self._identified()
        return Command("swap", things)

    def _command(self, verb: Token) -> Iterator[Clause | Command]:
        kind = verb.meaning
        is_definite = self.is_definite(self.position)
        is_alteration = kind == "make" and self.roles[self.position + 1] == "quality"
        if kind == "unknown":
            raise Unreadable(f'"{verb.text}" is not an edit that can be made.')
        if kind in ("make", "draw") and self._is_exchange():
            yield self._exchange()
        elif kind == "draw" and self.roles[self.position + 1] == "instead of":
            yield from self._addition(verb)
        elif kind == "draw" and (is_definite or verb.text not in ("draw", "create")):
            self.is_command = False
            yield from self.clause([])
        elif kind == "add" or (kind in _FRAMING and self._is_new() and not is_alteration):
            yield from self._addition(verb)
        elif kind == "clear":
            yield Command("remove", [_everything(verb)])
        elif kind == "leave":
            things = self._identified()
            self.skip(("unchanged",))
            yield Command("name", things)
        elif verb.text == "set" and "attribute" in self.roles[self.position : self.position + 2]:
            yield from self._repeated(verb, self._alteration)
        elif kind in ("move", "put", "stack", "line up", "copy"):
            yield from self._repeated(verb, self._move)
        elif kind in ("remove", "take", "keep"):
            yield self._removal(verb)
        elif kind in ("swap", "replace"):
            yield from self._repeated(verb, self._replacement)
        else:
            yield from self._repeated(verb, self._alteration)

    def _is_new(self) -> bool:
        """Whether an indefinite noun follows. In "put cube on ball", "the" is left out."""
        noun = self.parts[self.position]
        if not isinstance(noun, Noun):
            return noun.role != "attribute"
        return not noun.is_definite and (noun.determiner is not None or noun.number is not None)

    def _repeated(self, verb: Token, read: Callable[[Token], Command]) -> Iterator[Command]:
        """In "make the cube red and the ball blue", the verb serves twice."""
        yield read(verb)
        while True:
            end = self.after(self.position, SEPARATORS)
            if end == self.position or self.roles[end] != "noun" or self.roles[end + 1] in COPULAS:
                return
            self.position = end
            yield read(verb)

    def _addition(self, verb: Token) -> Iterator[Clause | Command]:
        following = self.roles[self.position + 1]
        if following == "instead of" or (following == "for" and verb.text == "substitute"):
            result = self._result()
            self.position += 1
            yield Command("alter", self._identified(), result)
            return
        if following == "its place":
            result = self._result()
            self.position += 1
            yield Command("alter", [Noun(determiner="it")], result)
            return
        if verb.meaning == "add" and self.is_definite(self.position):
            raise Unreadable('"add" takes a new object, as in "add a cube".')
        self.is_command = following != "quality"
        clauses = self.clause([])
        while self.role in SEPARATORS and self.roles[self.after(self.position, SEPARATORS)] in ITEMS:
            self.skip(SEPARATORS)
            clauses += self.clause([])
        for clause in self._arranged(verb, clauses):
            is_new = verb.meaning != "make" and not any(noun.is_definite for noun in clause.subjects)
            yield Command("add", clause.subjects, clause.predicates) if is_new else clause

    def _things(self) -> tuple[list[Noun], list[Noun]]:
        """The things that a command is about, and those that it spares."""
        things = self._identified()
        end = self.after(self.position, (",",))
        is_exception = self.roles[end] == "except" or self.text(end) == "but"
        if is_exception and self.roles[end + 1] == "not":
            end += 1
        is_all = things[0].determiner in ("all", "they") or things[0].is_plural
        if not (is_exception and is_all and self.roles[end + 1] == "noun"):
            return things, []
        self.position = end + 1
        if things[0].determiner == "they":  # "all but the cube"
            things = [_everything(things[0])]
        spared = self._identified()
        for noun in spared:  # "all the cubes except the red one"
            if noun.head in (None, "one") and not noun.is_pronoun:
                noun.head = things[0].head
                noun.values = things[0].values | noun.values
        return things, spared

    def _identified(self) -> list[Noun]:
        things = []
        while True:
            verb = self.parts[self.position - 1]
            noun = self.item()
            is_taken = isinstance(verb, Token) and verb.meaning in ("remove", "move", "take")
            if is_taken and self.role == "quality":  # "remove everything red", unlike "make everything red"
                noun.describe(self.take(Quality).values)
            if not noun.is_pronoun:
                noun.modifiers += self.modifiers(noun)
            things.append(noun)
            end = self.after(self.position, (",", "and"))
            is_listed = end > self.position and self.text(end - 1) != "but" and self.roles[end] == "noun"
            if not is_listed or self.roles[end + 1] in COPULAS:
                return things
            self.position = end

    def belongs_in_list(self, noun: Noun, previous: Noun) -> bool:
        """In "remove the cube behind the ball and the can", the can goes too."""
        verb = self.latest_verb
        if self.is_command and verb and verb.meaning in ("remove", "take", "keep", "swap", "replace"):
            return False
        is_alike = not self.is_command or noun.is_definite == previous.is_definite
        return is_alike and super().belongs_in_list(noun, previous)

    def identifies(self) -> bool:
        link = self.parts[self.position]
        if isinstance(link, Link):
            is_replacing = link.text == "by" and not self.is_definite(self.position + 1)
            return not link.is_comparison and not is_replacing and link.kind != "direction"
        return super().identifies()

    def _removal(self, verb: Token) -> Command:
        things, spared = self._things()
        is_gone = bool(self.skip(("gone",)))
        if verb.meaning == "take" and not is_gone:
            if self.roles[self.after(self.position, SEPARATORS)] != "verb":
                raise Unreadable('"take" is understood in "take away". Or say "move".')
            return Command("name", things)  # "take the ball and put it on the cube"
        if verb.meaning == "keep":
            return Command("remove", [_everything(verb)], spared=things)
        return Command("remove", things, spared=spared)

    def _move(self, verb: Token) -> Command:
        goal = self._goal_position(verb)
        hidden = self.roles[goal]
        self.roles[goal] = "end"  # so that the things do not take their goal for a modifier
        try:
            things, spared = self._things()
        finally:
            self.roles[goal] = hidden
        predicates = self.predicates([])
        self._arranged(verb, [Clause(things, predicates)])
        order = predicates[0] if predicates else None
        is_one = len(things) == 1 and not things[0].is_plural and things[0].determiner != "they"
        if isinstance(order, Order) and order.is_stated and is_one:  # "from the left to the right"
            side = OPPOSITES[order.relation]
            predicates[0] = Link(side, "direction", side, order.start, order.end)
        if verb.meaning == "copy":
            return Command("copy", things, predicates, spared)
        if predicates:
            return Command("move", things, predicates, spared)
        if self.role not in ("end", "verb", *SEPARATORS):
            raise self.unexpected()
        raise Unreadable('say where it goes, as in "to the left" or "behind the cube".')

    def _goal_position(self, verb: Token) -> int:
        """Of the links that follow a thing, the first that says where it goes and not which it is."""
        links, end = self._candidate_goals()
        if not links or self.roles[end] == "order":
            return end
        heading = [at for at, link in links.items() if _is_heading(link) or self.roles[at - 1] in COPULAS]
        if verb.meaning == "copy" and not verb.text.startswith(("add", "put", "place")):
            # "Copy the cube on the left" says which, and "to the left" where.
            if not heading and any(link.kind != "place" for link in links.values()):
                raise Unreadable('say "that is" to tell which thing, or "and put it" to place the copy.')
            return heading[0] if heading else end
        relations = [at for at, link in links.items() if link.kind != "place"] or [max(links)]
        if heading and (verb.meaning == "move" or links[heading[0]].text.startswith("onto")):
            with_objects = [at for at in heading if self.roles[at + 1] == "noun"]
            if len(with_objects) > 1:
                raise Unreadable(_UNCLEAR_GOAL)
            position = heading[0]
        elif verb.meaning == "move" and len(relations) > 1:
            raise Unreadable(_UNCLEAR_GOAL)
        else:
            position = relations[0]
        while self.roles[position - 1] in ("not", *COPULAS):
            position -= 1
        return position

    def _candidate_goals(self) -> tuple[dict[int, Link], int]:
        """The links that could begin the goal, by position, and where the command ends."""
        links: dict[int, Link] = {}
        position = self.position + 1
        while self.roles[position] not in ("end", "verb", "order"):
            part = self.parts[position]
            before = self.roles[max(0, position - 3) : position]
            if isinstance(part, Link) and before[-1] not in ("and", ",", "or", "nor"):
                is_relative = before[-2:-1] == ["that"] or before == ["that", "is", "not"]
                if not is_relative and before[-2:] != ["with", "noun"]:
                    links[position] = part
            elif links and part.role == "noun" and before[-1] in SEPARATORS:
                triple = links.get(position - 3)
                if triple is None or not self.is_triple(triple):
                    break
            position += 1
        return links, position

    def _replacement(self, verb: Token) -> Command:
        things, spared = self._things()
        if self.role in ("with", "for", "into", "to") or self.text(self.position) == "by":
            self.position += 1
            if not self.is_definite(self.position):
                return Command("alter", things, self._result(), spared)
            if verb.meaning != "swap":
                raise Unreadable('"replace" takes a new object, as in "with a cube". Or say "swap".')
            noun = self.item()
            noun.modifiers += self.modifiers(noun)
            return Command("swap", [*things, noun])
        if verb.meaning != "swap":
            raise Unreadable('say what replaces it, as in "with a cube".')
        if self.text(self.position) in ("around", "over"):
            self.position += 1
        return Command("swap", things, spared=spared)

    def _alteration(self, verb: Token) -> Command:
        is_own = self.role == "attribute" and self.text(self.position).startswith(("its", "their"))
        if is_own:
            owner = "it" if self.take(Token).text.startswith("its") else "they"
            things = [Noun(determiner=owner)]
            spared: list[Noun] = []
        else:
            self.skip(("attribute",))
            if verb.meaning == "make" and self._ends_in_link():
                return self._move(verb)
            things, spared = self._things()
            self.skip(("attribute",))
            if self.text(self.position) in ("color", "colour") and self.roles[self.position + 1] == "to":
                self.position += 1  # "change cube color to red"
        if verb.meaning in ("grow", "shrink", "scale"):
            return Command("alter", things, [self._growth(verb)], spared)
        if verb.meaning == "make" and self.skip(("gone",)):
            return Command("remove", things, spared=spared)
        if self.skip(("from",)):  # "from red to green"
            before = self._values()
            for noun in things:
                noun.describe(before)
        self.skip(("to", "into", *COPULAS))
        return Command("alter", things, self._result(), spared)

    def _values(self) -> list[Value]:
        if self.role == "quality":
            return self.take(Quality).values
        return [*self.take(Noun).values.items()]

    def _ends_in_link(self) -> bool:
        """Whether "make" says where a thing goes, as in "make the cube sit behind the ball"."""
        position = self.position + 1
        has_link = False
        while True:
            part = self.parts[position]
            previous = self.parts[position - 1]
            if isinstance(part, Link):
                if part.is_comparison:
                    return False
                has_link = True
            elif part.role == "noun":
                if previous.role != "and" and not (isinstance(previous, Link) and previous.takes_object):
                    return False
            elif part.role == "and" and has_link:
                return True
            elif part.role not in ("that", "not", "and", *COPULAS):
                return has_link and part.role not in ("quality", "into", "to", "gone")
            position += 1

    def _growth(self, verb: Token) -> Quality:
        if verb.meaning != "scale":
            return Quality([], verb.start, verb.end, growth=1 if verb.meaning == "grow" else -1)
        direction = self.text(self.position)
        if direction not in ("up", "down"):
            raise Unreadable('"scale" needs "up" or "down".')
        self.position += 1
        return Quality([], verb.start, verb.end, growth=1 if direction == "up" else -1)

    def _result(self) -> list[Predicate]:
        """What a thing becomes: "green", "bigger than the ball", "a small cylinder"."""
        found: list[Predicate] = []
        while True:
            part = self.parts[self.position]
            if isinstance(part, Quality):
                found.append(self.take(Quality))
            elif isinstance(part, Link) and (found or part.is_comparison):
                found += self.links(negated=False)
            elif found:
                return found
            elif isinstance(part, Noun) and not part.is_definite:
                found.append(_as_quality(self.take(Noun)))
            elif part.role == "end":
                raise Unreadable('say what it becomes, as in "green" or "a red cube".')
            else:
                raise self.unexpected()
            end = self.after(self.position, (",", "and"))
            if self.roles[end : end + 2] == ["not", "quality"]:  # "blue, not red"
                self.position = end + 1
                return [*found, *self._qualities(negated=True)]
            if self.roles[end] in ("quality", "link"):
                self.position = end


def _everything(words: Part) -> Noun:
    return Noun(words.start, words.end, determiner="all", head="any")


def _as_quality(noun: Noun) -> Quality:
    is_plain = not (noun.excluded or noun.modifiers or noun.bounds or noun.determiner == "no")
    if not is_plain or (noun.number or 1) > 1 or not (noun.values or noun.growth):
        raise Unreadable('say what each thing becomes, as in "a red cube".')
    return Quality([*noun.values.items()], noun.start, noun.end, growth=noun.growth)


def _is_heading(link: Link) -> bool:
    return link.kind == "direction" or link.text in ("left", "right") or link.text.startswith(_HEADING)
