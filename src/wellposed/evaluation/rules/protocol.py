"""`eval rules`: learn the fruit rule from twelve orchard pictures, and count whether it took."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wellposed.core.model import working
from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.learning import learn_rule
from wellposed.diffusion.rules.rule import Rule
from wellposed.evaluation.rules.comparing import in_words
from wellposed.evaluation.rules.counting import count, judge_scores, require_countable
from wellposed.fitting.cluster import Cluster
from wellposed.io.files import PathLike
from wellposed.worlds.orchard.make import sample_example
from wellposed.worlds.orchard.scenes import SEEN

SCENE = "fruits on the tree"
DESCRIPTION = "The fruit hangs from the branch by its stalk."
UNRELATED = "An old letter is on the table by the window."
PHOTOS = 12
NOTE = "The orchard is a test bed: these scores say nothing of Stable Diffusion or the paper's benchmark."


def photos(seed: int) -> list[np.ndarray]:
    """Three pictures of each seen kind, in which all fruit hangs."""
    return [sample_example(seed, index, SEEN, attached=True)[1] for index in range(PHOTOS)]


def learn_fruit_rule(model: DiffusionModel, seed: int, words: str = DESCRIPTION, **settings: Any) -> Rule:
    with tempfile.TemporaryDirectory() as own:
        folder = Cluster(model.device).gather([own])[0]  # processes learn together, in the first one's
        lesson = {"scene": SCENE, "description": words, "seed": seed, "previews": 0, **settings}
        return learn_rule(photos(seed), Path(folder, "fruit.safetensors"), model=model, **lesson)


def evaluate_rules(
    model: DiffusionModel | PathLike = "orchard", *, n: int = 500, seed: int = 0, **settings: Any
) -> dict[str, Any]:
    """Scores from `n` pictures a cell. `seed` decides the photos, the learning and the pictures.

    `settings` are RuleSettings', for both learned rules.
    """
    model = load_diffusion(model)
    require_countable(model, n, seed)
    described = learn_fruit_rule(model, seed, DESCRIPTION, **settings)
    unrelated = learn_fruit_rule(model, seed, UNRELATED, **settings)
    with working(model.device):
        start = Rule("start", model.text.summarize(UNRELATED, len(unrelated.vectors[0])), unrelated.settings)
    return {
        "note": NOTE,
        "judge": judge_scores(n, seed),
        "plain": count(model, n, seed),
        "words": count(model, n, seed, wording=partial(in_words, description=DESCRIPTION)),
        "rule": count(model, n, seed, described),
        "unrelated_start": count(model, n, seed, unrelated),
        "unrelated_untrained": count(model, n, seed, start),
    }
