"""What to steer in one prompt: its relations, and the tokens of each noun."""

from collections.abc import Sequence
from dataclasses import dataclass

from wellposed.diffusion.rules.rule import Rule, embedded, placed
from wellposed.diffusion.text import Text
from wellposed.errors import InputError
from wellposed.language.free_text import Wording, parse_free

WORDINGS = ("typed", "listed")


@dataclass(frozen=True)
class Plan:
    wording: Wording
    tokens: tuple[tuple[int, ...], ...] = ()  # for each noun, its places in the UNet's context


def make_plan(description: str, text: Text, rules: Sequence[Rule], wording: str) -> Plan:
    if wording not in WORDINGS:
        raise InputError(f"The wording must be {' or '.join(WORDINGS)}, not {wording!r}.")
    parsed = parse_free(description, listed=wording == "listed")

    def place(character: int) -> int:  # the start token comes first
        return 1 + text.length(embedded(placed(parsed.text[:character], rules)))

    tokens = []
    for noun in parsed.nouns:
        places: list[int] = []
        for start, end in noun.spans:
            if (last := place(end)) > text.room + 1:
                break
            places += range(place(start), last)
        if not places:
            raise InputError(
                f'"{noun.name}" would be cut off, since the model reads only {text.room} tokens. '
                "Shorten the text, or put the relations first."
            )
        tokens.append(tuple(places))
    return Plan(parsed, tuple(tokens))
