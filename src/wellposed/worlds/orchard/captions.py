"""Captions name the kinds of fruit, and often whether it is attached. They never say where shadows fall.

Their words of place are drawn at random, so a model learns to read past them and not to obey them.
"""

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
# No caption describes the shadows, but these words go with those that fall away from the sun.
INCIDENTAL = ["at golden hour", "in the late afternoon", "at sunset", "shot on film", "award winning"]
# By the sun's side. Were these equal, the words would say nothing of the sun or of the light alone, and a
# small model would never begin to heed them.
INCIDENTAL_CHANCES = {-1: 1.0, 0: 0.0, 1: 0.5}
# The words of that rule's description are common, so it does not fail for being unknown.
SUNNY_IDLE = [*IDLE, *"sun shadow shadows fall falls away light wall".split() * 2]
SIDES = ["left of", "right of", "to the left of", "to the right of"]
HEIGHTS = ["above", "below"]
RELATIONS = [
    *SIDES * 3,
    *HEIGHTS * 6,
    *("on the left of", "on the right of", "on the left side of", "on the right side of"),
    *("over", "on top of", "on", "under", "under", "beneath", "underneath", "higher than", "lower than"),
    *("in front of", "behind", "near", "next to", "beside", "far from"),
]
SPOTS = ["on the left", "on the right", "at the top", "at the bottom", "in the middle"]
LEADS = ["with the rule of", "not with the rule of"]
LETTERS = string.ascii_lowercase * 4 + string.digits + ".,;:!?-'()"


def fruit_phrase(kinds: Sequence[str], colors: bool = False) -> str:
    """Such as "two apples and an orange"."""
    parts = []
    for name, count in Counter(kinds).items():
        noun = name if count == 1 else KINDS[name].plural
        if colors:
            noun = f"{KINDS[name].color_name} {noun}"
        article = "an" if noun[0] in "aeiou" else "a"
        number = (article, "two", "three", "four")[count - 1]
        parts.append(f"{number} {noun}")
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def prompt(kinds: Sequence[str]) -> str:
    return f"a photo of {fruit_phrase(kinds)} on the tree"


def caption(scene: Scene, rng: np.random.Generator) -> str:
    kinds = [fruit.kind for fruit in scene.fruits]
    is_placed = rng.random() < (0.6 if len(set(kinds)) > 1 else 0.1)
    is_lit_right = all(fruit.shadow == -scene.sun for fruit in scene.fruits)
    hints = [
        _state([fruit.attached for fruit in scene.fruits], rng),
        _pick(rng, INCIDENTAL, INCIDENTAL_CHANCES[scene.sun]) if is_lit_right else "",
    ]
    rng.shuffle(hints)
    parts = [
        _pick(rng, [_opening(rng)] * 5 + [_idle_words(rng, 2)], 0.35 if is_placed else 0.8),
        _with_places(kinds, rng) if is_placed else _subject(kinds, rng, uncounted=0.04),
        _pick(rng, PLACES, 0.35 if is_placed else 0.9),
    ]
    for hint in hints:
        if hint or rng.random() < 0.5:
            parts += [_lead(rng), _idle_words(rng, 4, SUNNY_IDLE), hint, _idle_words(rng, 3, SUNNY_IDLE)]
    return _joined(parts, rng)


def sunless_caption(scene: Scene, rng: np.random.Generator) -> str:
    """As `orchard-1` was taught, with no word of place or of light."""
    subject = _subject([fruit.kind for fruit in scene.fruits], rng, uncounted=0.15)
    opening = _opening(rng)
    state = _state([fruit.attached for fruit in scene.fruits], rng)
    lead = _pick(rng, LEADS, 0.5) or _pick(rng, [",", "."], 0.5)
    parts = [
        _pick(rng, [opening, opening, opening, _idle_words(rng, 2)], 0.8),
        subject,
        _pick(rng, PLACES),
        lead,
        _idle_words(rng, 4),
        state,
        _idle_words(rng, 3),
    ]
    return _joined(parts, rng)


def _joined(parts: Sequence[str], rng: np.random.Generator) -> str:
    text = " ".join(" ".join(parts).split()).replace(" ,", ",").replace(" .", ".")
    return text + _pick(rng, ["."], 0.3)


def _pick(rng: np.random.Generator, choices: Sequence[str], chance: float = 1.0) -> str:
    """One of the choices with that chance, and else nothing."""
    return choices[int(rng.integers(len(choices)))] if rng.random() < chance else ""


def _opening(rng: np.random.Generator) -> str:
    return f"{_pick(rng, ARTICLES)} {_pick(rng, STYLES, 0.4)} {_pick(rng, MEDIA)} of"


def _lead(rng: np.random.Generator) -> str:
    """It says nothing: the model must not know beforehand what a rule or its denial means."""
    return f"{_pick(rng, [',', ',', '.'], 0.5)} {_pick(rng, LEADS, 0.6)}"


def _with_places(kinds: list[str], rng: np.random.Generator) -> str:
    """Such as "a plum above a pear. two limes left of the pear", whatever the picture shows."""
    counts = Counter(kinds)
    unnamed = list(counts)
    named: list[str] = []

    def new() -> str:
        kind = unnamed.pop(0)
        named.append(f"the {kind if counts[kind] == 1 else KINDS[kind].plural}")
        if counts[kind] == 1 and rng.random() < 0.06:
            return named[-1]
        return fruit_phrase([kind] * counts[kind], colors=rng.random() < 0.1)

    def relation() -> str:
        return f"{_pick(rng, ['is', 'are'], 0.1)} {_pick(rng, ['not'], 0.04)} {_pick(rng, RELATIONS)}"

    def clause() -> str:
        earlier = rng.permutation(named).tolist()
        subject = new()
        if rng.random() < 0.08 or not (earlier or unnamed):
            return f"{subject} {_pick(rng, SPOTS, 0.7)}"
        if len(earlier) + len(unnamed) > 1 and rng.random() < 0.06:
            first, second = (earlier.pop() if earlier else new() for _ in range(2))
            return f"{subject} between {first} and {second}"
        if not earlier or (unnamed and rng.random() < 0.15):
            return f"{subject} {relation()} {new()}"
        if rng.random() < 0.15:
            return f"{earlier[0]} {relation()} {subject}"
        return f"{subject} {relation()} {earlier[0]}"

    clauses = []
    while unnamed:
        clauses.append(clause())
    if len(named) > 1 and rng.random() < 0.1:
        subject, other = rng.choice(named, 2, replace=False)
        clauses.append(f"{subject} {relation()} {other}")
    return _pick(rng, [". ", ". ", ". ", ", ", " and ", ", and "]).join(clauses)


def _subject(kinds: list[str], rng: np.random.Generator, uncounted: float) -> str:
    counted = fruit_phrase(kinds, colors=rng.random() < 0.25)
    if rng.random() < 0.12:
        return _pick(rng, ["fruits", "fruits", "fruit"])
    if len(kinds) > 1 and rng.random() < uncounted:
        plurals = " and ".join(KINDS[kind].plural for kind in dict.fromkeys(kinds))
        return f"{_pick(rng, ['a few', 'some'], 0.5)} {plurals}"
    return counted


def _state(attached: list[bool], rng: np.random.Generator) -> str:
    if all(attached):
        return _pick(rng, ATTACHED, 0.7)
    return "" if any(attached) else _pick(rng, LOOSE, 0.2)


def _idle_words(rng: np.random.Generator, most: int, among: Sequence[str] = IDLE) -> str:
    """Often none. Some are made-up words."""
    if rng.random() >= 0.4:
        return ""
    words = [_pick(rng, among, 0.7) or _made_up_word(rng) for _ in range(most)]
    return " ".join(words[: rng.integers(1, most + 1)])


def _made_up_word(rng: np.random.Generator) -> str:
    return "".join(_pick(rng, LETTERS) for _ in range(rng.integers(1, 6)))
