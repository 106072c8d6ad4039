"""LogicalDefender's three rows on the same seeds: plain, the rule in words, and the learned rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from PIL import Image

from wellposed.core.model import working
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.results import Drawn
from wellposed.diffusion.rules.placing import compose, embedded
from wellposed.diffusion.rules.rule import Rule
from wellposed.errors import InputError
from wellposed.evaluation.clip import CLIP, Clip, load_clip
from wellposed.evaluation.rules.counting import Scores, obeying
from wellposed.evaluation.rules.judge import see
from wellposed.io.files import PathLike, listed
from wellposed.io.images import grid
from wellposed.models import load_pipeline

MOST_PICTURES = 200  # a row, over all prompts
SHOWN = 8  # pictures a prompt in the grid
NAMES = {"plain": "plain", "words": "rule in words", "rule": "learned rule"}


@dataclass(frozen=True)
class Row:
    method: str  # "plain", "words" or "rule"
    prompt: str  # without the rule, as CLIP reads it
    pictures: list[Drawn]
    clip_t: float | None  # over the pictures that the safety checker passed

    @property
    def flagged(self) -> int:
        return sum(drawn.flagged for drawn in self.pictures)

    def labelled(self, name: str) -> tuple[str, list[Image.Image]]:
        score = "" if self.clip_t is None else f", CLIP-T {self.clip_t:.2f}"
        flagged = f", {self.flagged} flagged and black" if self.flagged else ""
        return f"{name}{score}{flagged}: {self.prompt}", [drawn.image for drawn in self.pictures[:SHOWN]]


@dataclass(frozen=True)
class Comparison:
    """`rows` has each prompt's pictures. `to_json` gives the scores, and `grid` a labelled picture."""

    rows: list[Row]
    counts: dict[str, Scores] = field(default_factory=dict)  # the orchard's judge's, for each method

    def grid(self) -> Image.Image:
        return grid([row.labelled(NAMES[row.method]) for row in self.rows])

    def to_json(self) -> dict[str, object]:
        return {
            method: {**summarize(_by(method, self.rows)), **self.counts.get(method, {})} for method in NAMES
        }


def _by(method: str, rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.method == method]


def compare_rule(
    rule: PathLike | Rule,
    *,
    model: DiffusionModel | PathLike,
    prompts: Sequence[str] = (),
    fruits: Sequence[str] = (),
    description: str | None = None,
    n: int = SHOWN,
    seed: int = 0,
    clip: PathLike | None = CLIP,
) -> Comparison:
    """Draw each prompt plainly, with the rule in words, and with the learned rule, on the same seeds.

    On the orchard, the judge also counts the fruit that obeys each of that world's rules.

    Args:
        rule: A rule or its file.
        model: A Stable Diffusion model or its name.
        prompts: By default, "a photo of" the rule's scene.
        fruits: Plurals, each of which adds the paper's prompt.
        description: The rule in words. By default, those that it was learned from.
        n: The pictures of each prompt in each way.
        seed: That of the first picture.
        clip: The model for CLIP-T, or None.

    Example:
        wellposed.compare_rule("hang.safetensors", model="orchard", clip=None).grid().save("rows.png")
    """
    rule = Rule.load(rule)
    words = description or rule.settings.get("description")
    if not words:
        raise InputError(f"{rule.name} does not hold its rule in words. Give --description.")
    texts = choose_prompts(prompts, fruits, rule.settings.get("scene"), n)
    model = load_pipeline(model).for_rules(rule)
    require_whole(model, texts, model.load_rules(rule))
    scorer = load_clip(clip, model.device)
    rows = []
    for text in texts:
        ways = {"plain": (text, []), "words": (in_words(text, words), []), "rule": (text, [rule])}
        for method, (said, rules) in ways.items():
            pictures = model.generate(said, n, seed=seed, rules=rules, steering=0)
            rows.append(scored(method, text, pictures, scorer))
    if model.preset.world != "orchard":
        return Comparison(rows)
    return Comparison(rows, {method: _counted(model, _by(method, rows)) for method in NAMES})


def _counted(model: DiffusionModel, rows: Sequence[Row]) -> Scores:
    return obeying(model, [see(np.asarray(drawn.image)) for row in rows for drawn in row.pictures])


def choose_prompts(prompts: Sequence[str], fruits: Sequence[str], scene: str | None, n: int) -> list[str]:
    """Each of `fruits`, a plural, gives the prompt of the paper's appendix."""
    plurals: list[str] = listed(fruits)
    texts: list[str] = listed(prompts)
    texts += [f"A few {plural} are growing on the tree" for plural in plurals]
    if not texts and not scene:
        raise InputError("This embedding does not hold a scene. Give --prompt.")
    texts = list(dict.fromkeys(texts)) or [f"a photo of {scene}"]
    if not 0 < n * len(texts) <= MOST_PICTURES:
        raise InputError(f"Ask for 1 to {MOST_PICTURES} pictures over all prompts, not {n * len(texts):,}.")
    return texts


def require_whole(model: DiffusionModel, texts: Sequence[str], rules: Sequence[Rule] = ()) -> None:
    """CLIP-T reads one window of tokens, so longer prompts would be scored by their start alone."""
    with working(model.device):
        for text in texts:
            model.text.require_room(embedded(compose(text, rules)), "The prompt")


def in_words(prompt: str, description: str) -> str:
    return f"{prompt.rstrip('. ')}. {description}"


def scored(method: str, prompt: str, pictures: list[Drawn], clip: Clip | None) -> Row:
    images = [drawn.image for drawn in pictures if not drawn.flagged]
    return Row(method, prompt, pictures, fmean(clip.score(prompt, images)) if clip and images else None)


def summarize(rows: Sequence[Row]) -> dict[str, object]:
    """The mean over prompts, as in the paper's tables."""
    scores = [row.clip_t for row in rows if row.clip_t is not None]
    return {
        "clip_t": fmean(scores) if scores else None,
        "clip_t_by_prompt": {row.prompt: row.clip_t for row in rows},
        "pictures": sum(len(row.pictures) for row in rows),
        "flagged": sum(row.flagged for row in rows),
    }
