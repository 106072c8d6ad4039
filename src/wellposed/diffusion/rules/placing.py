"""Where rules go in a prompt."""

import re
from collections.abc import Sequence

from wellposed.diffusion.rules.rule import LEAD, Rule, token_for
from wellposed.diffusion.text import Prompt
from wellposed.errors import InputError

type Pieces = list[str | Rule]


def placed(text: str, rules: Sequence[Rule]) -> Pieces:
    """The text, with each rule wherever the text names it."""
    if not rules:
        return [text]
    pieces: Pieces = []
    end = 0
    for mention in re.finditer(_mentions(rules), text, re.IGNORECASE):
        token = token_for(mention[0].lower().removeprefix("embedding:"))
        named = [rule for rule in rules if token in map(token_for, rule.names)]
        if len(named) > 1:
            raise InputError(f"Two rules are called {mention[0]}. Rename one of the files.")
        if named:
            pieces += [text[end : mention.start()], named[0]]
            end = mention.end()
    return [*pieces, text[end:]]


def _mentions(rules: Sequence[Rule]) -> str:
    """A pattern for any <name>, and for the rules' names as other tools take them."""
    patterns = [r"<[^<>]*>"]
    names = [(name, rule) for rule in rules for name in rule.names]
    for name, rule in sorted(names, key=lambda pair: -len(pair[0])):  # "style v2" goes before "style"
        word = rf"{re.escape(name)}(?![\w-])"
        patterns.append(f"embedding:{word}")
        # A rule learned here may be named after its subject, so its name alone is taken for the word.
        patterns.append(rf"(?<={LEAD} ){word}" if rule.is_learned else rf"(?<![\w-]){word}")
    return "|".join(patterns)


def compose(text: str, rules: Sequence[Rule], elsewhere: Sequence[str | Rule] = ()) -> Pieces:
    """`placed`, with the other rules at the end, in the words that they were learned in.

    Rules that stand `elsewhere`, as in the negative prompt, are not added.
    """
    pieces = placed(text, rules)
    rest = [rule for rule in rules if rule not in pieces and rule not in elsewhere]
    if not rest:
        return pieces
    pieces[-1] = str(pieces[-1]).rstrip(". \t\r\n")
    for rule in rest:
        comma = "" if rule is rest[0] else ","
        pieces += [f"{comma} {LEAD} " if rule.is_learned else ", ", rule]
    return [*pieces, "."]


def spelled(pieces: Pieces) -> str:
    return "".join(piece if isinstance(piece, str) else piece.token for piece in pieces)


def embedded(pieces: Pieces) -> Prompt:
    return [piece if isinstance(piece, str) else piece.vectors for piece in pieces]
