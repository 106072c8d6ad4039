"""LogicalDefender's three rows on the same seeds: plain, the rule in words, and the learned rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from PIL import Image

from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.results import Drawn
from wellposed.diffusion.rules.rule import Rule
from wellposed.errors import InputError
from wellposed.evaluation.clip import CLIP, Clip, load_clip
from wellposed.io.files import PathLike
from wellposed.io.images import grid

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
        flagged = f", {self.flagged} flagged and black" * bool(self.flagged)
        return f"{name}{score}{flagged}: {self.prompt}", [drawn.image for drawn in self.pictures[:SHOWN]]


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]

    def grid(self) -> Image.Image:
        return grid([row.labelled(NAMES[row.method]) for row in self.rows])

    def to_json(self) -> dict[str, object]:
        return {method: summarize([row for row in self.rows if row.method == method]) for method in NAMES}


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
    """`n` pictures of each prompt in three ways. By default the prompt and the words are the rule's own."""
    rule = Rule.load(rule)
    if not (words := description or rule.settings.get("description")):
        raise InputError(f"{rule.name} does not hold its rule in words. Give --description.")
    texts = choose_prompts(prompts, fruits, rule.settings.get("scene"), n)
    model = load_diffusion(model)
    for text in texts:
        model.require_fit(text, model.load_rules(rule))
        if model.text.length([in_words(text, words)]) > model.text.room:
            raise InputError(
                f"The rule in words would be cut off after {text[:40]!r}. Give a shorter --description."
            )
    scorer, rows = load_clip(clip, model.device), []
    for text in texts:
        ways = {"plain": (text, []), "words": (in_words(text, words), []), "rule": (text, [rule])}
        for method, (said, rules) in ways.items():
            rows.append(
                scored(method, text, model.generate(said, n, seed=seed, rules=rules, steering=0), scorer)
            )
    return Comparison(rows)


def choose_prompts(prompts: Sequence[str], fruits: Sequence[str], scene: str | None, n: int) -> list[str]:
    """Each of `fruits`, a plural, gives the prompt of the paper's appendix."""
    texts = [*_several(prompts), *(f"A few {kind} are growing on the tree" for kind in _several(fruits))]
    if not texts and not scene:
        raise InputError("This embedding does not hold a scene. Give --prompt.")
    texts = list(dict.fromkeys(texts)) or [f"a photo of {scene}"]
    if not 0 < n * len(texts) <= MOST_PICTURES:
        raise InputError(f"Ask for 1 to {MOST_PICTURES} pictures over all prompts, not {n * len(texts):,}.")
    return texts


def _several(texts: Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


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
