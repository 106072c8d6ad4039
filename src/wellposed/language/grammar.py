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

SEPARATORS = frozenset([",", "and", ":", "where"])
COPULAS = frozenset(["is", "are"])
ITEMS = ("noun", "line")
_DENIALS = frozenset(["not", "neither", "nor"])
_JOINERS = SEPARATORS | COPULAS | _DENIALS | {"that", "or", "attribute"}
_PREDICATE_STARTS = COPULAS | _DENIALS | {"link", "has", "order"}
_ROW_RANKS = {"on the left": 0, "left": 0, english.MIDDLE: 1, "on the right": 2, "right": 2}
_STACK_RANKS = {"at the top": 0, "on": 0, english.MIDDLE: 1, "at the bottom": 2, "below": 2, "under": 2}
_BEFORE_LATE_SUBJECT = COPULAS | {",", ":", "there", "not"}
_PARTS_OF_PICTURE = ("left", "right", "on the left", "on the right", "at the front", "at the back")
_DEEPEST = 40  # of phrases within phrases


class Grammar:
    def __init__(self, parts: list[Part], vocabulary: Vocabulary) -> None:
        self.parts = [*parts, *[END] * 4]
        self.roles = [part.role for part in self.parts]
        self.vocabulary = vocabulary
        self.position = 0
        self.depth = 0
        self.latest_verb: Token | None = None
        self.is_command = False  # then "the cube red" is a thing and what it becomes

    @property
    def role(self) -> str:
        return self.roles[self.position]

    def take[T](self, kind: type[T]) -> T:
        part = self.parts[self.position]
        if not isinstance(part, kind) or part is END:
            raise self.unexpected()
        self.position += 1
        if isinstance(part, Token) and part.role == "verb":
            self.latest_verb = part
        return part

    def text(self, position: int) -> str:
        part = self.parts[position]
        return part.text if isinstance(part, Token | Link) else ""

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
        self.skip(("attribute",))  # "the color of the cube is red"
        if self._is_fronted(self.position, starts_clause=True):
            return self._fronted()
        if self.role in ("link", "quality") and separators:
            return [Clause([Noun(determiner="they", is_part=True)], self.predicates([]))]
        if self.role == "link":
            raise Unreadable("an object must come before the relation.")
        opening = self.skip(("there", "is", "are", "not")) if self.role == "there" else []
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
        has_target = link.takes_object and self.roles[position + 1] == "noun"
        target = self.parts[position + 1]
        if has_target and isinstance(target, Noun) and target.is_pronoun:
            starts_clause = True  # "behind it, a cube"
        end = position + 2 if has_target else position + 1
        if has_target and self.is_triple(link) and self.roles[end : end + 2] == ["and", "noun"]:
            end += 2
        subject = self.after(end, _BEFORE_LATE_SUBJECT)
        between = self.roles[end:subject]
        if self.roles[subject] not in ITEMS:
            return has_target and position == 0 and self._has_late_subject(end)
        if between in ([","], [":"]) or between[:2] == [",", "there"]:
            return starts_clause  # "a cube, behind a ball, a can" is a list
        return bool(between) or starts_clause or not has_target or self.is_definite(end - 1)

    def _has_late_subject(self, position: int) -> bool:
        """As in "behind the cube on the left is a ball"."""
        end = self.after(position, ("link", "noun", "and"))
        return self.roles[self.after(end, (",",))] in ("there", *COPULAS)

    def is_definite(self, position: int) -> bool:
        noun = self.parts[position]
        return isinstance(noun, Noun) and noun.is_definite

    def is_triple(self, link: Link) -> bool:
        return link.name in ("between", english.AMID) or self.vocabulary.arity.get(link.name) == 3

    def _fronted(self) -> list[Clause]:
        links = self.links(negated=False, is_fronted=True)
        opening = self.skip(_BEFORE_LATE_SUBJECT)
        subjects, *_ = self.subjects(denied="not" in opening, is_target=True)
        is_followed = self._is_fronted(self.after(self.position, SEPARATORS), starts_clause=True)
        more = [] if is_followed else self.predicates(subjects)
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
            if end > self.position and self.roles[end : end + 2] == ["not", "noun"]:
                end += 1  # "a cube but not a ball"
            joiners = self.roles[self.position : end]
            noun = self.parts[end]
            is_pronoun = isinstance(noun, Noun) and noun.is_pronoun
            if noun.role not in ITEMS or (is_pronoun and "and" not in joiners):
                break
            if not joiners:
                self._require_article(end)
            self.position = end
            joined.append(joiners)
            lists.append([self.item(bool({"or", "nor", "not"} & {*joiners}))])
        return _joined(lists, joined, is_whole=is_target)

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
            previous = self.parts[position]
            if not isinstance(previous, Noun) or not self.belongs_in_list(noun, previous):
                break
            if joiners != [","]:
                length = counted
            elif length > 1:
                break
            position = end
        return length

    def belongs_in_list(self, noun: Noun, previous: Noun) -> bool:
        """In "left of the ball and no cubes", something else begins after "and"."""
        is_part = noun.head is None and noun.number is not None
        return noun.determiner not in ("no", "they") and not noun.bounds and not is_part

    def _starts_clause(self, position: int) -> bool:
        role = self.roles[position + 1]
        if role == "with":
            return self._is_having(position + 2)
        return role in _PREDICATE_STARTS or (role == "quality" and self.is_definite(position))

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
        while not noun.is_denied and (qualities := self._own_qualities()):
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
        is_ranked = self._rank(order) is not None and not members[0].is_plural
        ranks = [self._take_rank(order)] if is_ranked else []
        is_complete = members[0].is_plural and not order.is_stated
        while not is_complete:
            end = self.after(self.position, (",", "and"))
            if self.roles[end] != "noun" or end == self.position:
                break
            is_complete = "and" in self.roles[self.position : end] and not order.is_stated
            self.position = end
            members.append(self.item())
            ranks += [self._take_rank(order)] if is_ranked else []
        if is_ranked:
            if len(set(ranks)) < len(ranks):
                raise Unreadable("two objects have the same place in the row or stack.")
            members = [members[ranks.index(rank)] for rank in sorted(ranks)]
            order.relation = "above" if order.relation in ("above", "below") else "left"
            order.is_stated = True
        self.depth -= 1
        end = self.parts[self.position - 1].end
        return Noun(order.start, end, head="any", is_plural=True, members=members, modifiers=[order])

    def _rank(self, order: Order) -> int | None:
        """A member's place, as in "a stack with a red cube on top and a blue one at the bottom"."""
        link = self.parts[self.position]
        if (
            not isinstance(link, Link)
            or link.targets
            or (link.takes_object and self.roles[self.position + 1] == "noun")
        ):
            return None
        return (_STACK_RANKS if order.relation in ("above", "below") else _ROW_RANKS).get(link.name)

    def _take_rank(self, order: Order) -> int:
        rank = self._rank(order)
        if rank is None:
            raise Unreadable("give each object of the row or stack its place, or none of them.")
        self.position += 1
        return rank

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > _DEEPEST:
            raise Unreadable("too many phrases lie within one another. Use several sentences.")

    def predicates(self, subjects: list[Noun]) -> list[Predicate]:
        """All that a clause says of its subjects."""
        if len(subjects) > 1 and self.roles[self.position : self.position + 2] == ["that", "is"]:
            subjects[-1].modifiers += self.modifiers(subjects[-1])
        found: list[Predicate] = []
        may_restrict = len(subjects) == 1 and subjects[0].determiner == "the"
        while True:
            start = self.position
            joiners = self.skip(_JOINERS)
            is_verb = (bool(COPULAS & {*joiners}) or self.role == "has") and "that" not in joiners
            if is_verb and may_restrict and "and" not in joiners:
                subjects[0].modifiers += found  # "the cube on the left is red"
                found = []
            may_restrict = may_restrict and not is_verb
            more = self._predicate(joiners)
            if not more:
                self.position = start
                return found
            if found and not joiners and not self._may_run_on(found[-1]):
                raise Unreadable('two relations follow each other with no "and".')
            if "," in joiners and any(isinstance(earlier, Link) and earlier.targets for earlier in found):
                _place_in_picture(more[0])
            found += more

    def _may_run_on(self, last: Predicate) -> bool:
        return not isinstance(last, Link) or bool(last.targets) or last.kind != "relation"

    def modifiers(self, noun: Noun, is_support: bool = False) -> list[Predicate]:
        """What follows a noun and belongs to it, as "left of a can" does in "on a ball left of a can".

        What is on or in a support is wherever that is, so there the subject keeps such a relation.
        """
        found: list[Predicate] = []
        is_relative = False
        self._descend()
        while True:
            start = self.position
            joiners = self.skip(_JOINERS)
            is_relative = is_relative or "that" in joiners
            is_own = "that" in joiners or self._is_relative_link()
            if not is_own and self._may_modify(noun, is_support):
                is_own = self._continues(found, joiners, is_relative)
            more = self._predicate(joiners) if is_own else []
            if not more:
                self.position = start
                self.depth -= 1
                return found
            found += more

    def _may_modify(self, noun: Noun, is_support: bool) -> bool:
        part = self.parts[self.position]
        if self.is_command and not self.identifies():
            return False
        if isinstance(part, Link) and is_support and part.name != "on":
            return False
        is_mutual = isinstance(part, Link) and "each other" in (
            *(target.determiner for target in part.targets),
            getattr(self.parts[self.position + 1], "determiner", None),
        )
        return self.role != "has" and (noun.is_plural or not (is_mutual or self.role == "order"))

    def _continues(self, found: list[Predicate], joiners: list[str], is_relative: bool) -> bool:
        """Whether the joiners leave a predicate with the noun, and do not return to the clause's subject."""
        if {*joiners} <= {"not", "neither"} or (joiners == [","] and self.role == "quality"):
            return True
        if not found or isinstance(found[-1], Having) or not SEPARATORS & {*joiners}:
            return False
        return (is_relative and "and" in joiners) or not COPULAS & {*joiners}

    def _is_relative_link(self) -> bool:
        """As in "a cube, behind which is a ball"."""
        return self.role == "link" and self.roles[self.position + 1] == "that"

    def _relative_link(self) -> list[Predicate]:
        link = self.take(Link)
        link.targets = [Noun(determiner="it")]
        opening = self.skip(("that", "there", "is", "are", "not"))
        subjects, *_ = self.subjects(denied="not" in opening, is_target=True)
        return [Having([Clause(subjects, [link])])]

    def identifies(self) -> bool:
        """In a command, whether what follows a noun may tell which thing it is."""
        return self.role == "link" or (self.role == "with" and self._is_having(self.position + 1))

    def _predicate(self, joiners: list[str]) -> list[Predicate]:
        """The predicate after the joiners, if there is one."""
        negated = bool(_DENIALS & {*joiners})
        if "or" in joiners or joiners.count("not") > 1:
            return []
        is_separate = bool(SEPARATORS & {*joiners}) and not COPULAS & {*joiners}
        if self._is_relative_link():
            return self._relative_link()
        if self.role in ("with", "has") and self.roles[self.position + 1] == "quality":
            self.position += 1  # "with a red color"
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
        following = self.parts[self.position + 1]
        if self.role == "has" and isinstance(following, Link) and following.kind == "same":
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
            if noun.pick in ("biggest", "smallest") and not noun.values:  # "the ball is the larger one"
                self.position += 1
                return [Quality([], noun.start, noun.end, negated, 1 if noun.pick == "biggest" else -1)]
            is_plain = not (noun.number or noun.bounds or noun.excluded or noun.modifiers or noun.is_other)
            if self.vocabulary.open_nouns and noun.determiner is None:
                raise self.unexpected()  # "the cat is asleep"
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
            if self.vocabulary.open_nouns and links[-1].text in ("left", "right"):
                raise Unreadable(f'"{links[-1].text}" needs "of" here.')  # "a man left a bag"
            is_denied = bool(self.skip(("neither",)))
            targets = self._targets(links[-1], negated or is_denied, is_fronted)
            # "Not behind any cube" is "behind no cube".
            is_none = all(link.negated for link in links) and all(target.is_any for target in targets)
            for target in targets if is_none else ():
                target.determiner = "no"
            for link in links:
                link.negated ^= is_denied or is_none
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
        if self.is_triple(link):
            targets = [self._target()]
            is_pair = targets[0].is_plural or targets[0].determiner == "they"
            if not is_pair and self.role == "and" and self.roles[self.position + 1] in ITEMS:
                self.position += 1
                targets.append(self._target())
            return targets
        # Nothing lies on or in two things, so in "a cat on a sofa and a dog" the dog stands alone.
        is_support = self.vocabulary.open_nouns and link.name in ("on", "in") and link.kind != "converse"
        count = 1 if is_support else self._list_length(self.position)
        if is_fronted and self.roles[self.position + 1] == "and":
            count = max(count, 2)
        targets = [self._target(is_support)]
        while len(targets) < count:
            end = self.after(self.position, (",", "and", "or", "nor") if negated else (",", "and"))
            if self.roles[end] != "noun":
                break
            self.position = end
            targets.append(self._target())
        if not is_fronted and not self.is_command:
            self._require_article(self.position)
        return targets

    def _require_article(self, position: int) -> None:
        """Of a noun that follows another directly. With an article, it begins a sentence."""
        noun = self.parts[position]
        if isinstance(noun, Noun) and noun.determiner is None and noun.number is None:
            raise Unreadable('two objects follow each other with no relation or "and".')

    def _target(self, is_support: bool = False) -> Noun:
        noun = self.item()
        if is_support and noun.number is None and not noun.is_definite:
            noun.is_plural = False  # a train on tracks need not be on two
        if not noun.is_pronoun:
            noun.modifiers += self.modifiers(noun, is_support)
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
            elif self.role == "quality" and subjects[-1].is_definite:  # "with the cube being larger"
                predicates = [*self._qualities(negated="not" in joiners)]
            else:
                self.position -= len(joiners)
                predicates = []
                if self.role == "with":
                    subjects[-1].modifiers += self.modifiers(subjects[-1])
                elif verb.role == "has":
                    raise Unreadable(f'"{verb.text}" needs a place, as in "has a ball behind it".')
            clauses.append(Clause(subjects, predicates))
            end = self.after(self.position, (",", "and"))
            if end == self.position or not self._is_having(end):
                self.depth -= 1
                return [Having(clauses)]
            self.position = end


def _place_in_picture(predicate: Predicate) -> None:
    """In "a cube under a can, with a ball to the left", no one object is the owner of that left."""
    for clause in predicate.clauses if isinstance(predicate, Having) else ():
        for link in clause.predicates:
            if isinstance(link, Link) and not link.targets and not clause.subjects[0].is_definite:
                link.is_of_picture = link.name in _PARTS_OF_PICTURE


def _joined(items: list[list[Noun]], joiners: list[list[str]], is_whole: bool) -> list[list[Noun]]:
    """Commas make a list only where "and" follows: "A, B and C" is one list, and "A, B" two."""
    in_list = False
    for index in reversed(range(len(joiners))):
        has_conjunction = bool({"and", "or", "nor"} & {*joiners[index]})
        in_list = has_conjunction or (in_list and "," in joiners[index])
        if in_list or is_whole:
            items[index] += items.pop(index + 1)
    return items
