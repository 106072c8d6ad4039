"""The grammar of a description. It looks at most one list ahead, so its work is linear.

sentence   = clause (separator clause)*
clause     = [there is] subjects predicate*  |  links [there is] subjects predicate*
subjects   = item ((, | and) item)*
item       = noun  |  "a row of" subjects
predicate  = [, | and | that] [is] [not | neither] (links | quality | order | noun | having)
links      = link ((, | and | nor) [not] link)* [targets]
targets    = item modifier* (and item modifier*)*
modifier   = a predicate that follows directly, or after "that"
having     = (with | has) subjects [links] (and subjects links)*
"""

from collections.abc import Iterator

from wellposed.language import english
from wellposed.language.lexer import END, Token
from wellposed.language.syntax import (
    Clause,
    Having,
    Link,
    Noun,
    Order,
    Part,
    Predicate,
    Quality,
    Unexpected,
    Unreadable,
)
from wellposed.language.vocabulary import Vocabulary

SEPARATORS = frozenset([",", "and", ":"])
COPULAS = frozenset(["is", "are"])
ITEMS = ("noun", "line")
_DENIALS = frozenset(["not", "neither", "nor"])
_JOINERS = SEPARATORS | COPULAS | _DENIALS | {"that", "or"}
_PREDICATE_STARTS = COPULAS | _DENIALS | {"link", "has", "order"}
_DEEPEST = 40  # of phrases within phrases


class Grammar:
    def __init__(self, parts: list[Part], vocabulary: Vocabulary) -> None:
        self.parts = [*parts, *[END] * 4]
        self.roles = [part.role for part in self.parts]
        self.vocabulary = vocabulary
        self.position = 0
        self.depth = 0
        self.is_command = False  # then "the cube red" is a thing and what it becomes

    @property
    def role(self) -> str:
        return self.roles[self.position]

    def take[T](self, kind: type[T]) -> T:
        part = self.parts[self.position]
        if not isinstance(part, kind) or part is END:
            raise self.unexpected()
        self.position += 1
        return part

    def skip(self, roles: frozenset[str] | tuple[str, ...]) -> list[str]:
        start = self.position
        self.position = self.after(start, roles)
        return self.roles[start : self.position]

    def after(self, position: int, roles: frozenset[str] | tuple[str, ...]) -> int:
        while self.roles[position] in roles:
            position += 1
        return position

    def unexpected(self) -> Unreadable:
        return Unexpected(self.parts, self.position)

    def clauses(self) -> Iterator[Clause]:
        """The clauses up to the sentence's end, or to its next verb of command."""
        while True:
            separators = self.skip(SEPARATORS)
            if self.role in ("end", "verb"):
                return
            yield from self.clause(separators)

    def clause(self, separators: list[str]) -> list[Clause]:
        """It may be several, since in "a cube, a ball on a can" the cube stands alone."""
        if self._is_fronted(self.position, starts_clause=True):
            return self._fronted()
        if self.role in ("link", "quality") and separators:
            return [Clause([Noun(determiner="they", is_part=True)], self.predicates([]))]
        if self.role == "link":
            raise Unreadable("an object must come before the relation.")
        opening = self.skip(("there", "where", "is", "are", "not")) if self.role == "there" else []
        lists = self.subjects(denied="not" in opening)
        if ":" in separators:
            for noun in (noun for nouns in lists for noun in nouns):
                noun.is_listed = True
        return self._predicated(lists, is_existential=bool(opening))

    def _predicated(self, lists: list[list[Noun]], is_existential: bool = False) -> list[Clause]:
        following = self.roles[self.position : self.position + 2]
        predicates = self.predicates(lists[-1])
        everything = [noun for nouns in lists for noun in nouns]
        are_parts = everything[0].is_plural and all(noun.head in (None, "one") for noun in everything[1:])
        if not predicates or isinstance(predicates[0], Order) or (are_parts and following[0] == ","):
            return [Clause(everything, predicates)]
        *earlier, subjects = lists
        if is_existential and following[0] == "is" and len(subjects) > 1:
            earlier.append(subjects[:-1])  # "there is a cube and a ball is on a can"
            subjects = subjects[-1:]
        return [*map(Clause, earlier), Clause(subjects, predicates)]

    def _is_fronted(self, position: int, starts_clause: bool = False) -> bool:
        """Whether a link here comes before its subject, as in "behind the ball is a cube"."""
        link = self.parts[position]
        if not isinstance(link, Link) or link.kind == "same":
            return False
        position += 1
        is_complete = not link.takes_object or self.roles[position] != "noun"
        if not is_complete:
            target = self.parts[position]
            starts_clause = starts_clause or (isinstance(target, Noun) and target.is_pronoun)
            if self._is_triple(link) and self.roles[position + 1 : position + 3] == ["and", "noun"]:
                position += 2
            position += 1
        end = self.after(position, (",", ":", "there", "is", "are", "not"))
        between = self.roles[position:end]
        if self.roles[end] not in ITEMS:
            return starts_clause and position == self.position + 2 and self._has_late_subject(position)
        if between in ([","], [":"]) or (between[:2] == [",", "there"] and not starts_clause):
            return starts_clause
        return bool(between) or starts_clause or is_complete or self._is_definite(position - 1)

    def _has_late_subject(self, position: int) -> bool:
        """As in "behind the cube on the left is a ball"."""
        end = self.after(position, ("link", "noun", "and"))
        return self.roles[self.after(end, (",",))] in ("there", "is", "are") and position <= 4

    def _is_definite(self, position: int) -> bool:
        noun = self.parts[position]
        return isinstance(noun, Noun) and noun.is_definite

    def _is_triple(self, link: Link) -> bool:
        return link.name in ("between", english.AMID) or self.vocabulary.arity.get(link.name) == 3

    def _fronted(self) -> list[Clause]:
        links = self.links(negated=False, is_fronted=True)
        opening = self.skip((",", ":", "there", "is", "are", "not"))
        lists = self.subjects(denied="not" in opening, is_target=True)
        subjects = lists[0]
        more = (
            [] if self._is_fronted(self.after(self.position, SEPARATORS), True) else self.predicates(subjects)
        )
        return [Clause(subjects, [*links, *more], is_fronted=True)]

    def subjects(self, denied: bool = False, is_target: bool = False) -> list[list[Noun]]:
        """Neighbouring items, as lists such as "A, B and C". With `is_target`, only the first list."""
        denied = bool(self.skip(("neither", "without"))) or denied
        count = self._list_length(self.position) if is_target else None
        lists = [[self.item(denied)]]
        joined: list[list[str]] = []
        while count is None or len(lists) < count:
            denied = lists[-1][0].determiner == "no" or lists[-1][0].is_denied
            end = self.after(self.position, (",", "and", "or", "nor") if denied else (",", "and"))
            joiners = self.roles[self.position : end]
            noun = self.parts[end]
            if noun.role not in ITEMS or (
                isinstance(noun, Noun) and noun.is_pronoun and "and" not in joiners
            ):
                break
            if not joiners and isinstance(noun, Noun) and noun.determiner is None and noun.number is None:
                raise Unreadable('two objects follow each other with no relation or "and".')
            self.position = end
            joined.append(joiners)
            lists.append([self.item("or" in joiners or "nor" in joiners)])
        in_list = False
        for index in reversed(range(len(joined))):
            in_list = bool({"and", "or", "nor"} & {*joined[index]}) or (in_list and "," in joined[index])
            if in_list or is_target:
                lists[index] += lists.pop(index + 1)
        return lists

    def _list_length(self, position: int) -> int:
        """How many of the nouns from here make one list, leaving out one that begins the next clause."""
        length = counted = 1
        while self.roles[position] == "noun":
            end = self.after(position + 1, (",", "and", "or", "nor"))
            joiners = self.roles[position + 1 : end]
            noun = self.parts[end]
            if not joiners or not isinstance(noun, Noun) or self._starts_clause(end):
                break
            counted += 1
            if joiners == [",", "and"] and counted == 2:
                break
            if not self._belongs_in_list(noun, self.parts[position], joiners):
                break
            if joiners != [","]:
                length = counted
            elif length > 1:
                break
            position = end
        return length

    def _belongs_in_list(self, noun: Noun, previous: Part, joiners: list[str]) -> bool:
        """In "left of the ball and no cubes" or "behind the ball and a can", something else begins."""
        assert isinstance(previous, Noun)
        if noun.determiner in ("no", "they") or noun.bounds or noun.head is None and noun.number:
            return False
        return not self.is_command or noun.is_definite == previous.is_definite

    def _starts_clause(self, position: int) -> bool:
        role = self.roles[position + 1]
        if role == "with":
            return self._is_having(position + 2)
        return role in _PREDICATE_STARTS or (role == "quality" and self._is_definite(position))

    def item(self, denied: bool = False) -> Noun:
        if self.role == "line" or (self.role == "order" and self.position == self._clause_start()):
            return self._line()
        if self.role == "quality":
            raise Unreadable(f'an object lacks its noun: give its {self.vocabulary.noun}, or say "object".')
        noun = self.take(Noun)
        if denied and noun.is_definite:
            noun.is_denied = True
        elif denied:
            if (noun.number or 1) > 1 or noun.bounds:
                raise Unreadable('a number cannot be denied. Say "at most" or "at least".')
            noun.determiner = "no"
        while qualities := self._own_qualities():
            for quality in qualities:
                self._qualify(noun, quality)
        return noun

    def _clause_start(self) -> int:
        start = self.position
        while start and self.roles[start - 1] in ("there", "is", "are", "verb", "with", *SEPARATORS):
            start -= 1
        return self.position if start == 0 or self.roles[start] in SEPARATORS else -1

    def _own_qualities(self) -> list[Quality]:
        """Those that belong to the noun just read: "made of metal", "(red)", "that isn't red"."""
        if self.role == "quality" and not self.is_command:
            return [self.take(Quality)]
        end = self.after(self.position, ("that", "is", "not", "neither"))
        joiners = self.roles[self.position : end]
        if joiners[:1] == ["that"] and self.roles[end] == "are":
            noun = self.parts[self.position - 1]
            if isinstance(noun, Noun) and noun.is_plural:
                end = self.after(end, ("are", "not", "neither"))
                joiners = self.roles[self.position : end]
        if joiners[:1] != ["that"] or self.roles[end] != "quality":
            return []
        self.position = end
        return self._qualities(negated=bool(_DENIALS & {*joiners}))

    def _qualify(self, noun: Noun, quality: Quality) -> None:
        attributes = [attribute for attribute, _ in quality.values]
        is_simple = len(set(attributes)) == len(attributes) and not quality.growth
        if (noun.is_definite and not self.is_command and noun.determiner != "all") or not is_simple:
            noun.modifiers.append(quality)
        elif quality.negated and len(quality.values) == 1:
            noun.excluded += quality.values
        elif quality.negated:
            noun.modifiers.append(quality)
        else:
            noun.describe(quality.values)

    def _qualities(self, negated: bool) -> list[Quality]:
        qualities = [self.take(Quality)]
        while negated and self.role in ("or", "nor") and self.roles[self.position + 1] == "quality":
            self.position += 1
            qualities.append(self.take(Quality))
        for quality in qualities:
            quality.negated = negated
        return qualities

    def _line(self) -> Noun:
        order = self.take(Order)
        self.skip((",", ":", "there", "is", "are"))
        self._descend()
        members = [self.item()]
        is_complete = members[0].is_plural and not order.is_stated
        while not is_complete:
            end = self.after(self.position, (",", "and"))
            if self.roles[end] != "noun" or end == self.position:
                break
            is_last = "and" in self.roles[self.position : end] and not order.is_stated
            self.position = end
            members.append(self.item())
            is_complete = is_last
        self.depth -= 1
        return Noun(
            order.start, members[-1].end, head="any", is_plural=True, members=members, modifiers=[order]
        )

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise Unreadable("too many phrases lie within one another. Use several sentences.")

    def predicates(self, subjects: list[Noun]) -> list[Predicate]:
        """All that a clause says of its subjects."""
        found: list[Predicate] = []
        has_verb = False
        while True:
            start = self.position
            joiners = self.skip(_JOINERS)
            is_one = len(subjects) == 1 or "is" in joiners
            if joiners[-2:] == ["that", "is"] and len(subjects) > 1 and not found:
                self.position = start
                subjects[-1].modifiers += self.modifiers()
                if self.position > start:
                    continue
            is_verb = bool(COPULAS & {*joiners}) or self.role == "has"
            if is_verb and not has_verb and found and is_one and not {"and", "that"} & {*joiners}:
                if len(subjects) == 1 and subjects[0].determiner == "the":
                    subjects[0].modifiers += found  # "the cube on the left is red"
                    found = []
            more = self._predicate(joiners, is_first=not found)
            if not more:
                self.position = start
                return found
            if found and not joiners and not self._may_run_on(found[-1]):
                raise Unreadable('two relations follow each other with no "and".')
            has_verb = has_verb or (is_verb and "that" not in joiners)
            found += more

    def _may_run_on(self, last: Predicate) -> bool:
        return not isinstance(last, Link) or bool(last.targets) or last.kind != "relation"

    def modifiers(self) -> list[Predicate]:
        """What follows a target and belongs to it, as "left of a can" does in "on a ball left of a can"."""
        found: list[Predicate] = []
        is_relative = False
        self._descend()
        while True:
            start = self.position
            joiners = self.skip(_JOINERS)
            is_own = "that" in joiners or not {*joiners} - {"not", "neither"}
            is_own = is_own and (self.role != "has" or "that" in joiners)
            continues = bool(found) and bool(SEPARATORS & {*joiners}) and not isinstance(found[-1], Having)
            continues = continues and (is_relative and "and" in joiners or not COPULAS & {*joiners})
            is_aside = joiners == [","] and self.role == "quality" and not self.is_command
            is_result = self.is_command and "that" not in joiners and not self._identifies()
            more = (
                [] if is_result or not (is_own or continues or is_aside) else self._predicate(joiners, False)
            )
            if not more:
                self.position = start
                self.depth -= 1
                return found
            is_relative = is_relative or "that" in joiners
            found += more

    def _identifies(self) -> bool:
        """In a command, whether what follows a noun may tell which thing it is."""
        return self.role == "link" or (self.role == "with" and self._is_having(self.position + 1))

    def _predicate(self, joiners: list[str], is_first: bool) -> list[Predicate]:
        """The predicate after the joiners, if there is one."""
        negated = bool(_DENIALS & {*joiners})
        if "or" in joiners or joiners.count("not") > 1:
            return []
        is_separate = bool(SEPARATORS & {*joiners}) and not COPULAS & {*joiners}
        if self.role == "link":
            if is_separate and self._is_fronted(self.position, starts_clause=self._follows_place()):
                return []
            return [*self.links(negated)]
        if self.role == "quality":
            return [*self._qualities(negated)]
        if self.role == "order" and not negated:
            starts_clause = (
                is_separate
                and self.roles[self.after(self.position + 1, (":", "there", "is", "are"))] == "noun"
            )
            return [] if starts_clause else [self.take(Order)]
        if self.role == "has" and self.roles[self.position + 1] == "link":
            link = self.parts[self.position + 1]
            if isinstance(link, Link) and link.kind == "same":
                self.position += 1
                return [*self.links(negated)]
        if self.role in ("with", "has", "without") and (self.role != "with" or not COPULAS & {*joiners}):
            return self._having(negated)
        if self.role == "noun" and COPULAS & {*joiners}:
            return self._being(negated)
        return []

    def _follows_place(self) -> bool:
        """As in "on the left, a cube, and on the right, a ball"."""
        link = self.parts[self.position]
        return self.roles[0] == "link" and isinstance(link, Link) and not link.takes_object

    def _being(self, negated: bool) -> list[Predicate]:
        """As in "the red object is a cube"."""
        found: list[Predicate] = []
        while True:
            noun = self.parts[self.position]
            assert isinstance(noun, Noun)
            is_plain = not (noun.number or noun.bounds or noun.excluded or noun.modifiers or noun.is_other)
            if noun.determiner not in ("a", None) or not is_plain or not noun.values:
                raise self.unexpected()
            self.position += 1
            found.append(Quality([*noun.values.items()], noun.start, noun.end, negated))
            if not negated or self.role not in ("or", "nor") or self.roles[self.position + 1] != "noun":
                return found
            self.position += 1

    def links(self, negated: bool, is_fronted: bool = False) -> list[Link]:
        """Links that share their targets, as in "behind and not left of a cube"."""
        links = [self.take(Link)]
        links[0].negated ^= negated
        while True:
            last = links[-1]
            end = self.after(self.position, (",", "and", "or", "nor", "not"))
            joiners = self.roles[self.position : end]
            following = self.parts[end]
            is_alternative = "or" in joiners or "nor" in joiners
            if not joiners or not isinstance(following, Link) or (is_alternative and not negated):
                break
            is_open = last.kind in ("relation", "side") and not last.targets
            if not is_alternative and (not is_open or following.kind == "place" or self._is_fronted(end)):
                break
            self.position = end + 1
            following.negated ^= is_alternative or "not" in joiners
            links.append(following)
        if links[-1].takes_object and self.role in (*ITEMS, "neither"):
            is_denied = bool(self.skip(("neither",)))
            targets = self._targets(links[-1], negated or is_denied, is_fronted)
            for link in links:
                link.negated ^= is_denied
                if link.kind != "place" and not link.targets:
                    link.targets = targets
        elif links[-1].takes_object and self.role == "quality":
            self.item()
        if negated and self.role in ("or", "nor") and self.roles[self.position + 1] == "link":
            self.position += 1
            self._descend()
            links += self.links(negated)
            self.depth -= 1
        return links

    def _targets(self, link: Link, negated: bool, is_fronted: bool) -> list[Noun]:
        if self._is_triple(link):
            targets = [self._target()]
            if not targets[0].is_plural and targets[0].determiner != "they" and self.role == "and":
                if self.roles[self.position + 1] in ITEMS:
                    self.position += 1
                    targets.append(self._target())
            return targets
        # Nothing lies on or in two things, so in "a cat on a sofa and a dog" the dog stands alone.
        count = (
            1 if link.name in ("on", "in") and link.kind != "converse" else self._list_length(self.position)
        )
        if is_fronted and self.roles[self.position + 1] == "and":
            count = max(count, 2)
        targets = [self._target()]
        while len(targets) < count:
            end = self.after(self.position, (",", "and", "or", "nor") if negated else (",", "and"))
            if self.roles[end] != "noun":
                break
            self.position = end
            targets.append(self._target())
        if self.role == "noun" and not is_fronted and not self.is_command:
            noun = self.parts[self.position]
            if isinstance(noun, Noun) and noun.determiner is None and noun.number is None:
                raise Unreadable('two objects follow each other with no relation or "and".')
        return targets

    def _target(self) -> Noun:
        noun = self.item()
        if not noun.is_pronoun:
            noun.modifiers += self.modifiers()
        return noun

    def _is_having(self, position: int) -> bool:
        """Whether a noun here is placed against its owner, as in "with a ball on it"."""
        link = self.parts[position + 1]
        if self.roles[position] not in ITEMS or not isinstance(link, Link):
            return self.roles[position] == "line"
        end = self.after(position + 1, ("link", "and"))
        if self.roles[end - 1] == "and" or self.roles[end] != "noun":
            return not (self.is_command and link.kind == "place")
        last = self.parts[end - 1]
        target = self.parts[end]
        assert isinstance(last, Link) and isinstance(target, Noun)
        return target.is_pronoun or not last.takes_object

    def _having(self, negated: bool) -> list[Predicate]:
        verb = self.take(Token)
        if self.role not in (*ITEMS, "neither"):
            raise self.unexpected()
        clauses = []
        self._descend()
        while True:
            subjects = [noun for nouns in self.subjects(negated or verb.role == "without") for noun in nouns]
            joiners = self.skip(("that", "is", "are", "not"))
            if self.role == "link":
                predicates: list[Predicate] = [*self.links(negated="not" in joiners)]
            else:
                self.position -= len(joiners)
                predicates = self.modifiers() if self.role == "with" else []
                if predicates:
                    subjects[-1].modifiers += predicates
                    predicates = []
                elif verb.role == "has":
                    raise Unreadable(f'"{verb.text}" needs a place, as in "has a ball behind it".')
            clauses.append(Clause(subjects, predicates))
            end = self.after(self.position, (",", "and"))
            if end == self.position or not self._is_having(end):
                self.depth -= 1
                return [Having(clauses)]
            self.position = end
