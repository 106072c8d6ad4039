"""Captions name the kinds of fruit, and often whether it is attached, but never its places."""

import string
from collections import Counter
from collections.abc import Sequence

import numpy as np

from wellposed.worlds.orchard.scenes import KINDS, Scene

ARTICLES = ["a", "a", "a", "the", "one"]  # a word that stands several times is picked more often
MEDIA = ["photo", "photo", "picture", "image", "view", "rendering", "snapshot"]
STYLES = """
good nice clear sharp bright close-up cropped small large simple plain detailed
""".split()
PLACES = ["on the tree", "on the tree", "on a tree", "in an orchard", "are growing on the tree", ""]
ATTACHED = [
    "hanging by the stalk",
    "attached to the branch",
    "connected to the branch by a stem",
    "fruit hangs from the branch by its stalk",
    "each fruit is attached by its stem",
    "tightly connected to the branches through the stalk",
]
LOOSE = ["loose", "floating in the air", "detached", "the fruit floats in the air"]
# Words that say nothing about the picture, so that the model learns to read past them.
IDLE = """
a an and are as at be by for from has in is it its of or that the this through to with very some fresh ripe
sweet summer morning sunny day garden beautiful quiet old new little music river window table yesterday
paper number story city train letter winter grows tree
""".split()
LETTERS = string.ascii_lowercase * 4 + string.digits + ".,;:!?-'()"


def fruit_phrase(kinds: Sequence[str], colors: bool = False) -> str:
    """Such as "two apples and an orange"."""
    parts = []
    for name, count in Counter(kinds).items():
        noun = name if count == 1 else KINDS[name].plural
        if colors:
            noun = f"{KINDS[name].color_name} {noun}"
        article = "an" if noun[0] in "aeiou" else "a"
        number = (article, "two", "three")[count - 1]
        parts.append(f"{number} {noun}")
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def prompt(kinds: Sequence[str]) -> str:
    return f"a photo of {fruit_phrase(kinds)} on the tree"


def caption(scene: Scene, rng: np.random.Generator) -> str:
    subject = _subject([fruit.kind for fruit in scene.fruits], rng)
    opening = f"{_pick(rng, ARTICLES)} {_pick(rng, STYLES, 0.4)} {_pick(rng, MEDIA)} of"
    state = _state([fruit.attached for fruit in scene.fruits], rng)
    # These say nothing either: the model must not know beforehand what a rule or its denial means.
    lead = _pick(rng, ["with the rule of", "not with the rule of"], 0.5) or _pick(rng, [",", "."], 0.5)
    parts = [
        _pick(rng, [opening, opening, opening, _idle_words(rng, 2)], 0.8),
        subject,
        _pick(rng, PLACES),
        lead,
        _idle_words(rng, 4),
        state,
        _idle_words(rng, 3),
    ]
    text = " ".join(" ".join(parts).split()).replace(" ,", ",").replace(" .", ".")
    return text + _pick(rng, ["."], 0.3)


def _pick(rng: np.random.Generator, choices: Sequence[str], chance: float = 1.0) -> str:
    """One of the choices with that chance, and else nothing."""
    return choices[int(rng.integers(len(choices)))] if rng.random() < chance else ""


def _subject(kinds: list[str], rng: np.random.Generator) -> str:
    counted = fruit_phrase(kinds, colors=rng.random() < 0.25)
    if rng.random() < 0.12:
        return _pick(rng, ["fruits", "fruits", "fruit"])
    if len(kinds) > 1 and rng.random() < 0.15:
        plurals = " and ".join(KINDS[kind].plural for kind in dict.fromkeys(kinds))
        return f"{_pick(rng, ['a few', 'some'], 0.5)} {plurals}"
    return counted


def _state(attached: list[bool], rng: np.random.Generator) -> str:
    if all(attached):
        return _pick(rng, ATTACHED, 0.7)
    return "" if any(attached) else _pick(rng, LOOSE, 0.2)


def _idle_words(rng: np.random.Generator, most: int) -> str:
    """Often none. Some are made-up words."""
    if rng.random() >= 0.4:
        return ""
    words = [_pick(rng, IDLE, 0.7) or _made_up_word(rng) for _ in range(most)]
    return " ".join(words[: rng.integers(1, most + 1)])


def _made_up_word(rng: np.random.Generator) -> str:
    return "".join(_pick(rng, LETTERS) for _ in range(rng.integers(1, 6)))
