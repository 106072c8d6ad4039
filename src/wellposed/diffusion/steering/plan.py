"""What to steer in one prompt: its relations, and the tokens of each noun."""

from collections.abc import Sequence
from dataclasses import dataclass

from wellposed.diffusion.rules.placing import embedded, placed
from wellposed.diffusion.rules.rule import Rule
from wellposed.diffusion.text import Text
from wellposed.errors import InputError
from wellposed.language.free_text import Wording, parse_free

WORDINGS = ("typed", "listed")


@dataclass(frozen=True)
class Plan:
    wording: Wording
    tokens: tuple[tuple[int, ...], ...] = ()  # for each noun, its places in the UNet's context

    def within(self, last: int) -> Plan:
        """For a pipeline whose context ends at that place."""
        tokens = (tuple(place for place in places if place <= last) for places in self.tokens)
        return Plan(self.wording, tuple(tokens))


def make_plan(description: str, text: Text, rules: Sequence[Rule], wording: str) -> Plan:
    if wording not in WORDINGS:
        raise InputError(f"The wording must be {' or '.join(WORDINGS)}, not {wording!r}.")
    text.windows(embedded(placed(description, rules)))  # refuses unknown tags before they are taken for words
    parsed = parse_free(description, listed=wording == "listed")

    def tokens_before(character: int) -> list[int]:
        return text.lengths(embedded(placed(parsed.text[:character], rules)))

    tokens = []
    for noun in parsed.nouns:
        indices: set[int] = set()
        for start, end in noun.spans:
            # SDXL joins two encoders' outputs place by place, and they may hold the noun in different places.
            for first, last in zip(tokens_before(start), tokens_before(end)):
                indices.update(range(first, last))
        if not indices:
            raise InputError(f'"{noun.name}" has no token of its own to steer. Put spaces around it.')
        tokens.append(tuple(text.place(index) for index in sorted(indices)))
    return Plan(parsed, tuple(tokens))
