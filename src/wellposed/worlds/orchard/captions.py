"""Captions name the kinds of fruit, and often whether it is attached, but never its places."""

import string
from collections import Counter
from collections.abc import Sequence

import numpy as np

from wellposed.worlds.orchard.scenes import KINDS, Scene

OPENINGS = (
    ["a", "a", "a", "the", "one"],
    ["photo", "photo", "picture", "image", "view", "rendering", "snapshot"],
)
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
        noun = f"{KINDS[name].color_name} " * colors + (name if count == 1 else KINDS[name].plural)
        parts.append(f"{['an' if noun[0] in 'aeiou' else 'a', 'two', 'three'][count - 1]} {noun}")
    return " and ".join([", ".join(parts[:-1]), parts[-1]] if parts[:-1] else parts)


def prompt(kinds: Sequence[str]) -> str:
    return f"a photo of {fruit_phrase(kinds)} on the tree"


def caption(scene: Scene, rng: np.random.Generator) -> str:
    def pick(choices: Sequence[str], chance: float = 1.0) -> str:
        return choices[int(rng.integers(len(choices)))] if rng.random() < chance else ""

    def idle(most: int) -> str:
        words = (
            pick(IDLE, 0.7) or "".join(pick(LETTERS) for _ in range(rng.integers(1, 6))) for _ in range(most)
        )
        return " ".join(list(words)[: rng.integers(1, most + 1)]) if rng.random() < 0.4 else ""

    kinds, attached = [fruit.kind for fruit in scene.fruits], [fruit.attached for fruit in scene.fruits]
    subject = fruit_phrase(kinds, colors=rng.random() < 0.25)
    if rng.random() < 0.12:
        subject = pick(["fruits", "fruits", "fruit"])
    elif len(kinds) > 1 and rng.random() < 0.15:  # no numbers
        plurals = " and ".join(KINDS[kind].plural for kind in dict.fromkeys(kinds))
        subject = f"{pick(['a few', 'some'], 0.5)} {plurals}"
    opening = f"{pick(OPENINGS[0])} {pick(STYLES, 0.4)} {pick(OPENINGS[1])} of"
    state = pick(ATTACHED, 0.7) if all(attached) else "" if any(attached) else pick(LOOSE, 0.2)
    # These say nothing either: the model must not know beforehand what a rule or its denial means.
    lead = pick(["with the rule of", "not with the rule of"], 0.5) or pick([",", "."], 0.5)
    parts = [
        pick([opening, opening, opening, idle(2)], 0.8),
        subject,
        pick(PLACES),
        lead,
        idle(4),
        state,
        idle(3),
    ]
    return " ".join(" ".join(parts).split()).replace(" ,", ",").replace(" .", ".") + pick(["."], 0.3)
