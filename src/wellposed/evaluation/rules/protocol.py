"""`eval rules`: learn each of the orchard's rules from twelve pictures, and count whether it took."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wellposed.core.model import working
from wellposed.core.scene import Scene
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.learning import learn_rule
from wellposed.diffusion.rules.rule import Rule
from wellposed.evaluation.rules.comparing import in_words
from wellposed.evaluation.rules.counting import (
    MOST_PICTURES,
    Scores,
    count,
    judge_scores,
    obeying,
    require_countable,
    rules_in,
)
from wellposed.evaluation.rules.judge import OBEYS
from wellposed.evaluation.shares import share
from wellposed.evaluation.steering import cases, orchard
from wellposed.fitting.cluster import Cluster
from wellposed.io.files import PathLike
from wellposed.models import load_pipeline
from wellposed.worlds.orchard.make import sunless_example
from wellposed.worlds.orchard.rules import RULES
from wellposed.worlds.orchard.scenes import SEEN

UNRELATED = "An old letter is on the table by the window."
PHOTOS = 12
NOTE = "The orchard is a test bed: these scores say nothing of Stable Diffusion or the paper's benchmark."


def photos(model: DiffusionModel, seed: int, name: str = "stalk") -> list[np.ndarray]:
    """Three pictures of each seen kind, in the model's own world, in which the rule `name` holds."""
    if "shadow" in rules_in(model):
        return RULES[name].photos(seed, SEEN, PHOTOS)
    return [sunless_example(seed, index, SEEN, attached=True)[1] for index in range(PHOTOS)]


def learn_fruit_rule(
    model: DiffusionModel, seed: int, words: str | None = None, name: str = "stalk", **settings: Any
) -> Rule:
    """The rule `name`, from `words` or else from its own description."""
    rule = RULES[name]
    lesson: dict[str, Any] = {"scene": rule.scene, "description": words or rule.description, "seed": seed}
    with tempfile.TemporaryDirectory() as own:
        folder = Cluster(model.device).gather([own])[0]  # processes learn together, in the first one's
        out = Path(folder, f"{name}.safetensors")
        return learn_rule(photos(model, seed, name), out, model=model, previews=0, **lesson | settings)


def evaluate_rules(
    model: DiffusionModel | PathLike = "orchard", *, n: int = 500, seed: int = 0, **settings: Any
) -> dict[str, Any]:
    """Learn the orchard's rules, and count the fruit that obeys them in each way of drawing.

    Args:
        model: A pipeline that was trained on the orchard. One that draws no sun has only the stalk's rule.
        n: The pictures of seen fruit in each row, and again of unseen fruit.
        seed: Decides the photos, the learning and the pictures.
        **settings: The fields of `RuleSettings`, for every rule that is learned.

    Example:
        wellposed.evaluate_rules("orchard", n=100)["shadow_rule"]["shadows_unseen"]
    """
    model = load_pipeline(model)
    require_countable(model, n, seed)
    rows = {"judge": judge_scores(n, seed), "plain": count(model, n, seed)}
    learned = []
    for name in rules_in(model):
        prefix = "" if name == "stalk" else f"{name}_"
        words = partial(in_words, description=RULES[name].description)
        rows[f"{prefix}words"] = count(model, n, seed, wording=words)
        described = learn_fruit_rule(model, seed, name=name, **settings)
        unrelated = learn_fruit_rule(model, seed, UNRELATED, name, **settings)
        for row, rule in {"rule": described, "unrelated_start": unrelated}.items():
            rows[prefix + row] = {**count(model, n, seed, rule), "took": rule.took}
        learned.append(described)
    with working(model.device):
        start = Rule("start", model.text.summarize(UNRELATED, len(unrelated.vectors[0])), unrelated.settings)
    rows["unrelated_untrained"] = count(model, n, seed, start)
    if len(learned) > 1:
        rows["both_rules"] = count(model, n, seed, learned)
        rows["both_rules_two_relations"] = with_relations(model, n, seed, learned)
    return {"note": NOTE, **rows}


def with_relations(model: DiffusionModel, n: int, seed: int, rules: list[Rule]) -> Scores:
    """Three fruits in two steered relations, under `rules`, as `generate` draws them by default."""
    asked = orchard.requests(2, n, seed)
    trials = cases.generated(model, asked, seed * MOST_PICTURES, [orchard.Judge()], rules=rules)
    scenes = [trial.final[0] for trial in trials]
    related = list(map(cases.holds, asked, scenes, strict=True))
    everything = share(holds and _obeys_all(scene) for holds, scene in zip(related, scenes))
    return {"everything": everything, "relations": share(related), **obeying(model, scenes), "pictures": n}


def _obeys_all(scene: Scene) -> bool:
    return all(obeys(fruit) for obeys in OBEYS.values() for fruit in scene.objects)
