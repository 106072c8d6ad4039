"""What to steer in one prompt: its relations, and the tokens of each noun."""

from collections.abc import Callable
from dataclasses import dataclass

from wellposed.diffusion.presets import Preset
from wellposed.diffusion.text import TAG, Prompt, Text, refuse_network_tags
from wellposed.errors import InputError
from wellposed.language.free_text import parse_free
from wellposed.language.inflection import head, singular
from wellposed.language.phrasing import listing
from wellposed.language.prose import is_picture
from wellposed.language.stated import parse_stated
from wellposed.language.steerable import is_setting
from wellposed.language.wording import Wording
from wellposed.language.words import words

WORDINGS = ("typed", "listed")


@dataclass(frozen=True)
class Plan:
    wording: Wording
    tokens: tuple[tuple[int, ...], ...] = ()  # for each noun, its places in the UNet's context

    def within(self, last: int) -> Plan:
        """For a pipeline whose context ends at that place."""
        tokens = (tuple(place for place in places if place <= last) for places in self.tokens)
        return Plan(self.wording, tuple(tokens))


def read_prompt(prompt: str, stated: str | None, wording: str, preset: Preset) -> Wording:
    """The relations of the prompt, or else those `stated` apart from it. It needs no network."""
    if wording not in WORDINGS:
        raise InputError(f"The wording must be {' or '.join(WORDINGS)}, not {wording!r}.")
    if stated is not None and not isinstance(stated, str):
        raise InputError(f"The relations to steer must be text, not {type(stated).__name__}.")
    refuse_network_tags(prompt)
    if stated is None:
        read = parse_free(prompt, wording == "listed", preset.scenery)
    else:
        read = parse_stated(prompt, stated)
    if preset.nouns:
        _require_known(read, preset)
    return read


def _require_known(wording: Wording, preset: Preset) -> None:
    """A model of a small world would draw its own things in place of any others."""
    known = {*preset.nouns, *preset.scenery}
    steered = [head(noun.thing.get("noun") or "") for noun in wording.nouns]
    others = [head(thing.get("noun") or "") for thing in wording.others]
    asked = steered + [name for name in others if not is_setting(name) and not is_picture(name)]
    unknown = [f'"{name}"' for name in dict.fromkeys(asked) if name not in known and name[:1].isalpha()]
    advice = f"It can draw: {', '.join(preset.nouns)}."
    if unknown:
        raise InputError(f"This model does not know {listing(unknown)}. {advice}")
    said = [singular(word) for word in words(wording.text) if word.isalpha()]
    if said and known.isdisjoint(said) and not TAG.search(wording.text):
        raise InputError(
            f'This model knows nothing that "{" ".join(wording.text.split())[:60]}" names. {advice}'
        )


def make_plan(wording: Wording, text: Text, encoded: Callable[[str], Prompt]) -> Plan:
    """`encoded` gives what the text encoder will read for any beginning of the prompt."""
    tokens = []
    for noun in wording.nouns:
        indices: set[int] = set()
        for span in noun.spans:
            firsts, lasts = (text.lengths(encoded(wording.text[:character])) for character in span)
            # SDXL joins two encoders' outputs place by place, and they may hold the noun in different places.
            for first, last in zip(firsts, lasts):
                indices.update(range(min(first, last - 1), last))  # it may share its only token
        tokens.append(tuple(text.place(index) for index in sorted(indices)))
    return Plan(wording, tuple(tokens))
