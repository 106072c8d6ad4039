"""Groups a sentence's tokens into its parts: nouns, links, qualities, and the small words between them."""

from dataclasses import replace

from wellposed.language import english, nouns
from wellposed.language.description import SAME
from wellposed.language.lexer import END, Token
from wellposed.language.nouns import NounReader
from wellposed.language.open_words import tagged
from wellposed.language.syntax import Link, Noun, Order, Part, Quality, Unreadable
from wellposed.language.vocabulary import Vocabulary

_LINKS = ("relation", "converse", "place", "side", "direction", "same", "different")
_LOCATING = ("relation", "place", "corner", "side", "its side", "direction")
_LINES = {"row": "left", "in a row": "left", "stack": "above", "stacked": "above"}
_VERTICAL = ("above", "below")
_FILLING_ROLES = frozenset(["filler", "opening", "degree"])
_FILLING_WORDS = frozenset("little first just right exactly precisely to over more can could".split())
# They may open "a photo of": "all photos of", "which pictures have".
_BEFORE_PICTURE = ("a", "the", "all", "some", "that", "whose")
_LONGEST_FRAMING = 8  # tokens


def parts_of(tokens: list[Token], vocabulary: Vocabulary, is_lenient: bool = False) -> list[Part]:
    """With `is_lenient`, a phrase that is not understood becomes a token with the role "unknown"."""
    tokens = _without_framing(_without_fillers(tokens), vocabulary.open_nouns)
    if vocabulary.open_nouns:
        tokens = tagged(tokens)
    parts = _PartReader(tokens, vocabulary).read(is_lenient)
    roles = {part.role for part in parts}
    if "," in roles or "and" in roles:
        _share_heads(parts, vocabulary.noun)
    if "(" in roles or ")" in roles:
        parts = _without_brackets(parts)
    if "verb" in roles:
        parts = _verb_first(parts)
    if is_lenient:
        return [part for part in parts if not isinstance(part, Order)]
    return _with_orders(parts) if "order" in roles else parts


def _without_fillers(tokens: list[Token]) -> list[Token]:
    """Drops politeness, and words of degree such as those in "right behind" and "a little bigger"."""
    if not any(token.role in _FILLING_ROLES or token.text in _FILLING_WORDS for token in tokens):
        return tokens
    waiting = [token for token in tokens if token.role != "filler" or token.text == "too"]
    while waiting and waiting[0].role in ("opening", ","):
        del waiting[0]
    if len(waiting) > 1 and waiting[0].text in ("can", "could") and waiting[1].role in ("the", "it", "there"):
        del waiting[0]  # "can the cube be green?" names no can
    kept: list[Token] = []  # from the end, since "just a little left" shows what "just" is only at "left"
    while waiting:
        token = waiting.pop()
        previous = waiting[-1] if waiting else END
        following = kept[-1] if kept else END
        grades = following.role in (*_LOCATING, "growth", "end", ",", "and") or following.text == "back"
        is_listed = following.role in (",", "and") and len(kept) > 1 and kept[-2].role in ("value", "word")
        if (previous.text, token.text) == ("a", "little") and grades and not is_listed:
            waiting.pop()
        elif not _is_filling(previous, token, following):
            kept.append(token)
    return kept[::-1]


def _is_filling(previous: Token, token: Token, following: Token) -> bool:
    locates = following.role in _LOCATING
    is_sideways = following.role in ("side", "direction") or following.text in ("left", "right")
    match token.text:
        case "too":  # "the cube is too big" does not ask for a big cube
            return previous.role == "not" or not (locates or following.role in ("value", "mutual"))
        case "first":
            return previous.role in ("end", ",", ":") and following.role != "word"
        case "just":
            return locates or following.role == "verb"
        case "right" | "exactly" | "precisely" | "to" | "way" | "pretty":
            return locates
        case "over":
            return following.role == "side"
        case "more":  # unlike that of "two more to the left"
            return is_sideways and previous.role in ("value", "it", "degree")
    return token.role == "degree"


def _without_framing(tokens: list[Token], open_nouns: bool) -> list[Token]:
    """Drops "a photo of" and its like, at the start of a sentence."""
    if not any(token.role == "picture" or token.text in english.ARTWORKS for token in tokens):
        return tokens
    start = 0
    while start < len(tokens) and tokens[start].role in (",", "verb", "there", "where", "is", "are"):
        start += 1
    end = _end_of_framing(tokens, start, open_nouns)
    if end is None:
        return tokens
    verbs = [token for token in tokens[:start] if token.role == "verb"]
    verbs = [replace(verb, meaning="draw") if _draws(verb) else verb for verb in verbs]
    content = tokens[end - 1 if tokens[end - 1].role == "without" else end :]
    has_owner = any(token.role in ("with", "has") for token in content)
    if [token.text for token in content[-2:]] == ["in", "it"] and not has_owner:
        del content[-2:]  # "a picture with a cube in it"
    return verbs + content


def _end_of_framing(tokens: list[Token], start: int, open_nouns: bool) -> int | None:
    previous = END
    for index, token in enumerate(tokens[start : start + _LONGEST_FRAMING], start):
        end = index + 1
        while end < len(tokens) and _joins_content(tokens[end]):
            end += 1
        if token.text in english.ARTWORKS and previous.role != "the":
            if end > index + 1 and tokens[index + 1].text in ("of", "showing", "depicting"):
                return end
        elif token.role == "picture" and end > index + 1:
            return end
        elif token.role == "picture" and index == 0 and end < len(tokens) and tokens[end].role == "a":
            return end  # "picture a cube"
        is_style = token.text in english.STYLES or (open_nouns and token.role in ("word", "value", "picture"))
        is_joiner = token.role == "and" and previous.role == "value"  # "a black and white photo"
        is_article = token.role in _BEFORE_PICTURE and (index == start or previous.role == "all")
        if not (is_style or is_joiner or is_article or (token.text, previous.text) == ("up", "close")):
            break
        previous = token
    return None


def _draws(token: Token) -> bool:
    return token.role == "verb" and (token.meaning in ("draw", "make") or token.text == "paint")


def _joins_content(token: Token) -> bool:
    return token.text in english.SHOWING or token.role in (":", "without")


class _PartReader(NounReader):
    def __init__(self, tokens: list[Token], vocabulary: Vocabulary) -> None:
        super().__init__(tokens, vocabulary)
        self.parts: list[Part] = []

    def read(self, is_lenient: bool) -> list[Part]:
        while self.next is not END:
            start = self.position
            try:
                self.parts += self._part()
            except Unreadable:
                if not is_lenient:
                    raise
                self.parts.append(self._mark("unknown", self.tokens[start]))
                self.position = max(self.position, start + 1)
        return self.parts

    @property
    def previous_role(self) -> str:
        return self.parts[-1].role if self.parts else "end"

    def _part(self) -> list[Part]:
        token = self.next
        if token.role in ("a", "the") and self.ahead(1).role == "value":  # most phrases begin so
            return self._noun()
        if line := self._line():
            return line
        if self._is_quality_marker():
            self.position += 1
            return self._noun()
        if token.text == "between" and [self.ahead(i).role for i in (1, 2, 3)] == ["number", "and", "number"]:
            self.ahead(2).role = "to"
            self.position += 1
            return self._noun()
        if token.role == "no" and self.ahead(1).role in ("relation", "growth") and token.text == "no":
            token.role = "not"  # "no bigger than"
        if token.text == "neither" and self.ahead(1).role in ("is", "are", "has"):
            self.position += 1
            return [Noun(token.start, token.end, (token.start, token.end), "they", is_denied=True)]
        if token.role == "unjudged":
            raise Unreadable(f'this model cannot judge "{token.text}". Say what is seen, as in "a person".')
        if token.role == "instead of" and self._is_contrast():
            self.position += 1
            return [self._mark("and", token), self._mark("not", token)]
        if chain := self._chain():
            return chain
        if token.role == "that" and self._is_article():
            token.role = "the"
        if token.role == "that" and token.text == "that" and self._awaits_object():
            self.position += 1
            return [Noun(token.start, token.end, (token.start, token.end), "it", is_other=True)]
        if token.role == "only" and self.ahead(1).role in nouns.STARTS:
            self.position += 1
            return self._only()
        if token.role in nouns.STARTS:
            return self._noun()
        self.position += 1
        noun = self._last_noun() if token.role in ("alone", "only", "in all") else None
        if isinstance(noun, Noun):
            noun.is_only = token.role != "in all"
            if token.role == "in all" and noun.number and not noun.bounds:
                noun.bounds = (noun.number, noun.number)
            return []
        if token.role == "pose":
            # "Sits" is a sentence's verb, as "is" would be, while "sitting" only leads to a relation.
            verb = token.text.partition(" ")[0]
            is_finite = verb.endswith("s") or verb in ("sit", "stand", "lie")
            return [self._mark("is", token)] if is_finite else []
        return self._link(token) or [token]

    def _is_contrast(self) -> bool:
        """Whether "instead of" denies an attribute or a place, as in "brown instead of red"."""
        following = self.ahead(1)
        if following.role == "value" and following.meaning[0] != self.vocabulary.noun:
            return self.ahead(2).role not in nouns.CONTENT and self.ahead(2).text != "one"
        return following.role in _LOCATING and bool(self.parts)

    def _chain(self) -> list[Part]:
        """Several things that are "one behind the other" are behind each other, in a chain."""
        if self.next.text != "one" or self.previous_role not in ("noun", ",", "order", "are"):
            return []
        relation = self.ahead(1)
        if relation.role != "relation":
            return []
        rest = [token.text for token in self.tokens[self.position + 2 : self.position + 4]]
        is_next = rest[0] == "another" or rest in (["the", "other"], ["the", "next"])
        length = 3 if rest[0] == "another" else 4
        if not is_next or self.ahead(length).role in nouns.CONTENT:
            return []
        end = self.ahead(length - 1).end
        self.position += length
        target = Noun(relation.end, end, determiner="each other")
        return [Link(relation.meaning, "relation", relation.text, relation.start, end, targets=[target])]

    def _last_noun(self) -> Part | None:
        """The noun just read, which a comma may follow."""
        if self.previous_role == "," and self.next.role in ("end", ","):
            return self.parts[-2] if len(self.parts) > 1 else None
        return self.parts[-1] if self.parts else None

    def _mark(self, role: str, token: Token) -> Token:
        return Token(role, None, token.text, token.start, token.end)

    def _awaits_object(self) -> bool:
        link = self.parts[-1] if self.parts else END
        return isinstance(link, Link) and link.takes_object

    def _is_article(self) -> bool:
        """As in "behind that cube"."""
        names_thing = self.ahead(1).role in nouns.CONTENT or self.ahead(1).text == "one"
        return names_thing and self.previous_role != "noun"

    def _is_quality_marker(self) -> bool:
        """As in "made of metal" and "in red"."""
        token = self.next
        value = self.ahead(1)
        if value.role != "value" or value.meaning[0] == self.vocabulary.noun:
            return False
        if token.role == "made of":
            return True
        stands_alone = self.ahead(2).role not in nouns.CONTENT and not self.vocabulary.open_nouns
        return token.text in ("of", "in") and stands_alone

    def _noun(self) -> list[Part]:
        parts = self.noun_phrase()
        noun = parts[0]
        if not isinstance(noun, Noun):
            return [self._placed_quality(noun)]
        if side := self.take("owned side"):  # "to the cube's left"
            last = self.parts[-1] if self.parts else END
            if not isinstance(last, Token | Link) or last.text not in ("to", "on", "at", "by"):
                raise Unreadable(f'"{side.text.removeprefix("'s ")}" needs "to" or "on" before its owner.')
            self.parts.pop()
            return [Link(side.meaning, "relation", side.text[3:], last.start, side.end, targets=[noun])]
        if noun.determiner == "they":
            return self._quantifier(noun, parts)
        return parts

    def _placed_quality(self, quality: Part) -> Part:
        """In "a stack: red at the top, blue at the bottom", each color stands for a thing."""
        is_placed = self.next.role in ("place", "side") and self.previous_role in (
            ":",
            ",",
            "and",
            "with",
            "(",
        )
        kinds = self.vocabulary.attributes[self.vocabulary.noun]
        is_related = self.previous_role == "link" or (not self.parts and self.next.role == "relation")
        is_only_kind = len(kinds) == 1 and is_related  # "red on green", where there are only blocks
        if not (is_placed or is_only_kind) or not isinstance(quality, Quality) or quality.growth:
            return quality
        noun = Noun(quality.start, quality.end, (quality.start, quality.end), "a", "one", is_listed=is_placed)
        if is_only_kind:
            noun.head = "noun"
            noun.values[self.vocabulary.noun] = next(iter(kinds))
        noun.describe(quality.values)
        return noun

    def _quantifier(self, noun: Noun, parts: list[Part]) -> list[Part]:
        """In "the cubes are both red", the word "both" is no new subject."""
        said = self.tokens[self.position - 1]
        is_floating = said.role != "they" and not noun.is_denied
        if not is_floating or self.previous_role not in ("noun", "is", "are", "that"):
            return parts
        subject = next((part for part in reversed(self.parts[-4:]) if isinstance(part, Noun)), None)
        if subject and noun.is_each:
            subject.is_each = True
        if self.previous_role != "noun" or (subject and (subject.is_plural or subject.is_pronoun)):
            return parts[1:]
        if any(part.role == "link" for part in self.parts):
            return [self._mark(",", said), *parts]
        return [self._mark("are", said), *parts[1:]]

    def _only(self) -> list[Part]:
        follows_words = self.previous_role not in ("end", "verb", ",", ":")
        is_emphatic = self.tokens[self.position - 1].text == "just" or self.next.role == "single"
        opens = self.previous_role in ("end", "verb")
        parts = self._noun()
        noun = parts[0] if parts else None
        if not isinstance(noun, Noun):
            raise Unreadable('"only" must come before an object.')
        is_whole = opens and self.next.role in ("end", "place") and not self.vocabulary.open_nouns
        if is_emphatic and is_whole:  # "just a single cube" is all that there is, unlike "only one cube"
            noun.bounds = None if noun.number == 1 else noun.bounds
            noun.is_only = True
        elif noun.number and (noun.number == 1 or follows_words or self.vocabulary.open_nouns):
            noun.bounds = (noun.number, noun.number)
        else:
            noun.is_only = True
        return parts

    def _line(self) -> list[Part]:
        """As in "a row of", "the stack", and the verb of "stack three cubes"."""
        first = self.next
        offset = 1 if first.role in ("a", "the", "another") or first.text == "one" else 0
        if offset and self.ahead(1).text in ("tall", "vertical", "horizontal", "neat", "straight"):
            offset += 1
        line = self.ahead(offset)
        if line.role not in ("row", "stack"):
            return []
        following = self.ahead(offset + 1)
        if following.role in ("of", ":", "made of") or (following.role == "with" and first.role == "a"):
            self.position += offset + 2
            return [Order("line", _LINES[line.role], False, first.start, following.end)]
        self.position += offset + 1
        if first.role == "the":
            return [Noun(first.start, line.end, (line.start, line.end), determiner="line", head="any")]
        if self.previous_role == "noun" and not offset and following.role not in nouns.STARTS:
            return [Order("order", _LINES[line.role], False, line.start, line.end)]  # "a two-cube stack"
        if offset or line.text not in ("stack", "pile"):
            raise Unreadable(f'say what is in the {line.text}, as in "a {line.text} of three".')
        self.take("direction")
        return [Token("verb", "stack", line.text, line.start, line.end)]

    def _link(self, token: Token) -> list[Part]:
        def link(name: str, kind: str) -> Link:
            return Link(name, kind, token.text, token.start, token.end)

        if token.role == "stacked" and self.next.role in ("relation", "side"):
            return self._part()
        if token.role in ("in a row", "stacked"):
            return [Order("order", _LINES[token.role], False, token.start, token.end)]
        if token.role == "order":
            return [Order("order", token.meaning, True, token.start, token.end)]
        if token.role == "corner":
            return [
                link(token.meaning[0], "place"),
                self._mark("and", token),
                link(token.meaning[1], "place"),
            ]
        if token.role in ("mutual", "its side"):
            owner = "each other" if token.role == "mutual" else "they" if "their" in token.text else "it"
            found = link(token.meaning, "relation")
            found.targets = [Noun(token.start, token.end, (token.start, token.end), determiner=owner)]
            return [found]
        if token.text == "back" and token.role == "pick":
            return [link("behind", "direction")]
        is_last = self.previous_role == "noun" and self.next.role in ("end", ",")
        if token.role == "pick" and token.meaning == english.MIDDLE and is_last:  # "big cube center"
            return [link(english.MIDDLE, "place")]
        if token.role == "attribute" and token.text.endswith(" of") and self.previous_role in ("noun", "is"):
            return [link(SAME + token.meaning, "same")]  # "a ball the color of the cube"
        if token.role == "off" and not self.vocabulary.open_nouns:
            return [replace(link("on", "relation"), negated=True)]
        if token.role == "into" and self.vocabulary.open_nouns:
            return [link("in", "relation")]
        if token.role not in _LINKS:
            return []
        found = link(token.meaning, "same" if token.role == "different" else token.role)
        found.negated = token.role == "different"
        if token.text == "far" and self.next.role in _LOCATING:  # "far behind a cube"
            return [found, self._mark("and", token)] if self.next.role == "relation" else []
        return [found]


def _share_heads(parts: list[Part], attribute: str) -> None:
    """In "a red, a green and a blue cube", the last noun serves for all."""
    later: Noun | None = None
    for part in reversed(parts):
        if not isinstance(part, Noun):
            later = later if part.role in (",", "and") else None
        elif part.head is not None or not part.values:
            later = part if part.head else None
        elif later and (later.number is None) == (part.number is None):
            part.head = later.head
            if attribute in later.values:
                part.values[attribute] = later.values[attribute]


def _without_brackets(parts: list[Part]) -> list[Part]:
    """What is in brackets tells more of the noun before them."""
    kept: list[Part] = []
    is_quality = False
    for part, following in zip(parts, [*parts[1:], END]):
        if part.role == "(":
            is_quality = following.role == "quality" and bool(kept) and kept[-1].role == "noun"
            follows_noun = bool(kept) and kept[-1].role == "noun"
            role = "that" if following.role in ("link", "quality", "not") else ":"
            kept.append(Token(role if follows_noun else ",", None, "(", part.start, part.end))
        elif part.role != ")":
            kept.append(part)
        elif not is_quality:
            kept.append(Token(",", None, ")", part.start, part.end))
    return kept


def _verb_first(parts: list[Part]) -> list[Part]:
    """Turns "behind the cube, put a ball" round."""
    roles = [part.role for part in parts if part.role != ","]
    if len(roles) > 6 or roles[:1] != ["link"] or roles[-2:] != ["verb", "noun"] or parts[-1].role == ",":
        return parts
    return [*parts[-2:], *(part for part in parts[:-2] if part.role != ",")]


def _with_orders(parts: list[Part]) -> list[Part]:
    """A phrase such as "from top to bottom" goes to the sentence's row or stack, wherever it stands."""
    orders = [part for part in parts if isinstance(part, Order)]
    stated = [order for order in orders if order.is_stated]
    for order in stated:
        is_vertical = order.relation in _VERTICAL
        fitting = [o for o in orders if not o.is_stated and (o.relation in _VERTICAL) == is_vertical]
        if len(orders) > 4 or len(fitting) > 1:
            raise Unreadable("it is unclear which row or stack is meant. Give each its own sentence.")
        if fitting:
            fitting[0].relation = order.relation
            fitting[0].is_stated = True
            parts.remove(order)
    return parts
