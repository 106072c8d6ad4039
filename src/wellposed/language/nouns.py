"""The grammar of a noun phrase.

noun       = [only] (pronoun | quantity adjective* [head])
quantity   = [all] [article] [bound] [number [or number | or more | or fewer]] [of [the]]
adjective  = value | non value | other | ordinal | pick | bigger | smaller | identical
"""

from dataclasses import replace

from wellposed.language.description import Value
from wellposed.language.inflection import PAIRED, UNCHANGING, is_plural, singular
from wellposed.language.lexer import END, Token
from wellposed.language.open_words import NAMES_WITH_COLOR, SHADES, is_adjective
from wellposed.language.syntax import Link, Noun, Order, Part, Quality, Unreadable
from wellposed.language.vocabulary import Vocabulary

ARTICLES = {"a": "a", "the": "the", "another": "another", "no": "no", "whose": "the", "some": "a"}
INDEFINITE_PRONOUNS = {"something": "a", "everything": "all", "nothing": "no"}
CONTENT = ("value", "values", "word", "object", "objects", "non")
_QUANTIFIERS = ("number", "bound", "single", "several", "many", "all", "both", "each")
_PRONOUNS = ("it", "they", "each other")
STARTS = frozenset([*ARTICLES, *INDEFINITE_PRONOUNS, *CONTENT, *_QUANTIFIERS, *_PRONOUNS, "other", "growth"])
_BARE_PICKS = {"left": "leftmost", "right": "rightmost", "front": "frontmost"}
_SEVERAL = 3


class NounReader:
    """Reads noun phrases from a sentence's tokens."""

    def __init__(self, tokens: list[Token], vocabulary: Vocabulary) -> None:
        self.tokens = [*tokens, END, END, END]
        self.vocabulary = vocabulary
        self.position = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def ahead(self, steps: int) -> Token:
        return self.tokens[self.position + steps]

    def take(self, *roles: str) -> Token | None:
        token = self.tokens[self.position]
        if token.role not in roles:
            return None
        self.position += 1
        return token

    def noun_phrase(self) -> list[Part]:
        """One noun, or a quality if it is only adjectives. "Red and blue cubes" gives two, with "and"."""
        first = self.position
        noun = Noun(self.next.start)
        self._quantity(noun)
        is_bare = self.position == first
        described: list[Token] = []
        if pronoun := self.take(*_PRONOUNS):
            self._pronoun(noun, pronoun)
        elif noun.head is None:
            described = self._adjectives(noun)
        if self.position == first:
            raise Unreadable(f'"{self.next.text}" is not understood here.')
        noun.end = self.tokens[self.position - 1].end
        noun.span = (described[0].start, described[-1].end) if described else (noun.start, noun.end)
        if self.vocabulary.open_nouns:
            values = self._open_noun(noun, described, is_bare)
        else:
            values = [token.meaning for token in described]
        if self.tokens[first].role == "both" and noun.head and not noun.is_plural and noun.number == 2:
            noun.number = None  # "both the cube and the ball"
            noun.determiner = "the" if noun.determiner == "all" else noun.determiner
        if noun.head is None and values and self._takes_attribute(values[-1][0]):
            is_bare = True
        if noun.head is None and is_bare and not (noun.is_pronoun or noun.excluded or noun.is_other):
            return [Quality(values, noun.start, noun.end, growth=noun.growth)]
        if noun.head is None and noun.determiner == "all":
            return self._floating(noun, values)
        if noun.head is None and noun.ordinal is not None and values:  # "the first red, the second blue"
            return [noun, Quality(values, *noun.span)]
        return self._one_of_each(noun, values)

    def _takes_attribute(self, attribute: str) -> bool:
        """As in "a red color" and "a metal finish"."""
        if self.next.text in (attribute, attribute.replace("color", "colour")):
            self.position += 1
            return True
        return self.tokens[self.position - 1].text == "finish"

    def _quantity(self, noun: Noun) -> None:
        if quantifier := self.take("all", "both", "each"):
            noun.determiner = "all"
            noun.is_each = quantifier.role == "each"
            noun.number = 2 if quantifier.role == "both" else None
            self.take("the")
        elif pronoun := self.take(*INDEFINITE_PRONOUNS):
            noun.determiner = INDEFINITE_PRONOUNS[pronoun.role]
            noun.is_other = self.take("else") is not None
            noun.is_any = pronoun.text == "anything"
            noun.head = "any"
            return
        elif self.next.text == "none of" or (self.next.text == "none" and self.ahead(1).role != "word"):
            self.position += 1
            noun.is_denied = True
            noun.determiner = "the" if self.take("the") else "they"
        bound = self.take("bound")
        if article := self.take(*ARTICLES):
            if article.role == "whose" and not self.vocabulary.open_nouns:
                raise Unreadable(f'"{article.text}" is not understood here.')
            noun.determiner = ARTICLES[article.role]
            noun.is_any = article.text == "any"
            noun.is_possessed = article.role == "whose"
        if self.next.role == "value" and not bound:
            return
        if self.take("single"):
            noun.number = 1
            noun.bounds = (1, 1)
        elif vague := self.take("several", "many"):
            if vague.role == "many" and not self.vocabulary.open_nouns:
                raise Unreadable(f'"{vague.text}" does not say how many. Give a number.')
            noun.number = _SEVERAL
            noun.is_vague = True
        if self.next.role == "other" and self.ahead(1).role == "number" and self.ahead(1).text != "one":
            self.position += 1
            noun.is_other = True
        is_pronoun = self.next.text == "one" and noun.determiner in (
            "the",
            "another",
        )  # "the one on the left"
        if not is_pronoun and (number := self.take("number")):
            self._number(noun, number)
        if bound:
            self._bound(noun, bound)

    def _number(self, noun: Noun, token: Token) -> None:
        number = noun.number = token.meaning
        if "pair" in token.text and self.next.text in PAIRED:
            noun.number = None
            noun.determiner = noun.determiner or "a"
        elif self.take("or more"):
            noun.bounds = (number, None)
        elif self.take("or fewer") or number == 0:
            noun.bounds = (0, number)
        elif self.next.role in ("or", "to") and self.ahead(1).role == "number":
            most = self.ahead(1).meaning
            if most <= number:
                raise Unreadable(f'"{token.text} {self.next.text} {self.ahead(1).text}" is not a range.')
            noun.bounds = (number, most)
            self.position += 2
        if self.take("of which"):
            noun.is_part = True
        elif self.next.role == "of" and self.ahead(1).role in ("the", "they"):
            noun.is_part = True
            self.position += 2

    def _bound(self, noun: Noun, bound: Token) -> None:
        if noun.number is None and noun.determiner != "a":
            raise Unreadable(f'a number must follow "{bound.text}".')
        number = 1 if noun.number is None else noun.number
        noun.bounds = {
            "exactly": (number, number),
            "at least": (number, None),
            "at most": (0, number),
            "more than": (number + 1, None),
            "fewer than": (0, number - 1),
        }[bound.meaning]
        if noun.bounds[1] == -1:
            raise Unreadable("no number is less than zero.")

    def _pronoun(self, noun: Noun, pronoun: Token) -> None:
        if noun.determiner not in (None, "all", "they"):
            raise Unreadable(f'"{pronoun.text}" is not understood here.')
        noun.determiner = pronoun.role

    def _adjectives(self, noun: Noun) -> list[Token]:
        """Reads up to the end of the phrase, and returns the tokens that say what the thing is."""
        described: list[Token] = []
        while True:
            token = self.next
            if token.role in ("value", "values"):
                described.append(token)
                if token.meaning[0] == self.vocabulary.noun and self._ends_at_noun(noun):
                    return described
            elif described and not noun.head and token.text in self.vocabulary.attributes and self._is_last():
                return described
            elif self._is_attribute_name(noun, described):
                pass
            elif token.role == "word":
                if not self.vocabulary.open_nouns:
                    raise Unreadable(f'"{token.text}" is not understood here.')
                described.append(token)
            elif token.role in ("object", "objects", "ones") or self._is_pronoun_one(noun, described):
                noun.head = "any" if token.role.startswith("object") else "one"
                noun.is_plural = token.role in ("objects", "ones")
                self.position += 1
                return described
            elif token.role == "others":
                noun.is_other = noun.is_plural = True
            elif token.role == "non" and self.ahead(1).role == "value":
                noun.excluded.append(self.ahead(1).meaning)
                self.position += 1
            elif token.role == "of" and self._is_compound(described):
                described.append(token)
            elif token.role in (",", "and") and self._joins_adjectives(noun, described):
                if self.vocabulary.open_nouns and token.role == "and":
                    described.append(token)
            elif not self._other_adjective(noun, described):
                return described
            self.position += 1

    def _is_attribute_name(self, noun: Noun, described: list[Token]) -> bool:
        """As in "a red color cube"."""
        if not described or noun.head or described[-1].role != "value":
            return False
        return self.next.text.replace("colour", "color") == described[-1].meaning[0] and not self._is_last()

    def _is_last(self) -> bool:
        return self.next.role not in ("object", "value") and self.ahead(1).role not in CONTENT

    def _ends_at_noun(self, noun: Noun) -> bool:
        """A noun may also serve as an adjective: "a cube-shaped object"."""
        noun.head = "noun"
        if self.ahead(1).role in ("suffix", "object", "objects") and self.next.role == "value":
            return False
        noun.is_plural = self.next.role == "values"
        self.position += 1
        return True

    def _is_pronoun_one(self, noun: Noun, described: list[Token]) -> bool:
        """Whether "one" ends this phrase, and does not begin the next, as in "one red one blue"."""
        if self.next.text != "one":
            return False
        begins_next = noun.number == 1 and self.ahead(1).role == "value"
        return not begins_next and (bool(described) or noun.determiner is not None or noun.is_other)

    def _is_compound(self, described: list[Token]) -> bool:
        """As in "a cup of coffee"."""
        is_first = all(token.role != "of" for token in described)
        return (
            bool(described)
            and described[-1].role == "word"
            and is_first
            and (self.ahead(1).role in ("word", "value"))
        )

    def _joins_adjectives(self, noun: Noun, described: list[Token]) -> bool:
        previous = self.tokens[self.position - 1]
        following = self.ahead(2) if self.ahead(1).role == "and" else self.ahead(1)
        has_adjective = bool(described or noun.growth) and noun.head is None
        if not has_adjective or following.role not in ("value", "word", "growth"):
            return False
        if previous.role == "word":
            return is_adjective(previous.text) and (is_adjective(following.text) or following.role == "value")
        if following.role == "word":
            return is_adjective(following.text)
        return following.role == "growth" or following.meaning[0] != self.vocabulary.noun

    def _other_adjective(self, noun: Noun, described: list[Token]) -> bool:
        token = self.next
        names_thing = self.ahead(1).role in (*CONTENT, "ones") or self.ahead(1).text == "one"
        is_definite = noun.determiner == "the"
        if token.role == "other":
            noun.is_other = True
        elif token.role == "ordinal" and is_definite:
            noun.ordinal = token.meaning
        elif token.role == "pick" and is_definite and not noun.pick and (names_thing or not described):
            noun.pick = token.meaning
        elif token.text in _BARE_PICKS and is_definite and names_thing and not described:
            noun.pick = _BARE_PICKS[token.text]
        elif token.role == "growth" and is_definite and not (described and not names_thing):
            noun.pick = "biggest" if token.meaning > 0 else "smallest"
        elif token.role == "growth" and not (described and self.vocabulary.open_nouns):
            noun.growth = token.meaning
        elif token.role == "stacked" and names_thing and not described:
            noun.modifiers.append(Order("order", "above", False, token.start, token.end))
        elif token.role in ("same", "different") and names_thing and not described:
            link = Link(token.meaning, "same", token.text, token.start, token.end, token.role == "different")
            noun.modifiers.append(link)
        else:
            is_suffix = token.role == "suffix" or token.text in ("colored", "coloured")
            return is_suffix and bool(described) and described[-1].role == "value"
        return True

    def _open_noun(self, noun: Noun, described: list[Token], is_bare: bool) -> list[Value]:
        """One colour is an attribute. All other words make up the noun, whose head is put in the singular."""
        end = next((i for i, token in enumerate(described) if token.role == "of"), len(described))
        own = described[:end]
        is_colors = all(token.role != "word" for token in own)
        is_fruit = bool(own) and own[-1].text == "orange" and not is_bare and not noun.is_part
        if noun.head is None and own and (not is_colors or is_fruit):
            noun.head = "noun"
        last = len(own) - 1 if noun.head == "noun" else len(own)
        colors = [index for index, token in enumerate(own[:last]) if token.role == "value"]
        if is_colors and noun.head is None:
            return [own[index].meaning for index in colors]
        parts = [token.text for token in described]
        if noun.head == "noun":
            parts[last] = self._singular(noun, parts[last], is_alone=last == 0)
        values = []
        if len(colors) == 1 and " ".join(parts[colors[0] :]) not in NAMES_WITH_COLOR:
            (index,) = colors
            values.append(own[index].meaning)
            if not index or parts[index - 1] not in SHADES:
                del parts[index]
        if len(colors) < 2:
            parts = [part for part in parts if part != "and"]
        if noun.head == "noun":
            return [(self.vocabulary.noun, " ".join(parts)), *values]
        noun.adjectives = " ".join(parts)
        return values

    def _singular(self, noun: Noun, word: str, is_alone: bool) -> str:
        is_several = (noun.number or 0) > 1
        if word in PAIRED:
            is_counted = word in ("glasses", "skis") and is_several
            if not is_counted and (word != "glasses" or is_alone):
                return word
        noun.is_plural = is_plural(word) or (word in UNCHANGING and is_several)
        return singular(word) if noun.is_plural or is_several else word

    def _floating(self, noun: Noun, values: list[Value]) -> list[Part]:
        """A quantifier with no noun stands for things already named: "two cubes, each red"."""
        noun.determiner = "they"
        noun.is_other = noun.number is None and not noun.is_each  # "all" reaches further back than "both"
        return [noun, Quality(values, *noun.span)] if values else [noun]

    def _one_of_each(self, noun: Noun, values: list[Value]) -> list[Part]:
        if not noun.is_plural:
            noun.describe(values)
            return [noun]
        attributes = [attribute for attribute, _ in dict.fromkeys(values)]
        repeated = {attribute for attribute in attributes if attributes.count(attribute) > 1}
        varied = [value for value in values if value[0] in repeated]
        if len(repeated) != 1 or noun.number not in (None, len(varied)) or noun.bounds:
            noun.describe(values)
            return [noun]
        parts: list[Part] = []
        for value in varied:
            one = replace(noun, values={}, modifiers=[], number=None, is_plural=False)
            one.determiner = "the" if noun.is_definite else "a"
            one.describe([value, *(other for other in values if other[0] not in repeated)])
            parts += [one, Token("and", None, "and", noun.start, noun.end)]
        return parts[:-1]
