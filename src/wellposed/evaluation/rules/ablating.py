"""`rule ablate`: learns a rule for each variant, scores it, and writes a table, plots and grids."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.learning import learn_rule
from wellposed.diffusion.rules.photos import find_photos
from wellposed.diffusion.rules.resuming import Begun
from wellposed.diffusion.rules.rule import Rule
from wellposed.diffusion.rules.settings import RuleSettings
from wellposed.errors import Diverged, InputError
from wellposed.evaluation.clip import CLIP, Clip, load_clip
from wellposed.evaluation.rules import counting
from wellposed.evaluation.rules.comparing import SHOWN, choose_prompts, require_whole, scored, summarize
from wellposed.evaluation.rules.sweeps import SWEEPS, Variant, variants
from wellposed.evaluation.rules.tables import Table, averaged, columns, markdown, plot
from wellposed.fitting.cluster import Cluster
from wellposed.fitting.runs import claimed
from wellposed.io.files import PathLike, read_json, write_json, write_text
from wellposed.io.folders import RUN_SUFFIX
from wellposed.io.images import grid, write_png

MOST_SEEDS = 100


def ablate_rule(
    photos: PathLike,
    out: PathLike,
    *,
    model: DiffusionModel | PathLike,
    sweeps: Sequence[str] = SWEEPS,
    seeds: int = 1,
    prompts: Sequence[str] = (),
    fruits: Sequence[str] = (),
    n: int = SHOWN,
    judge: bool | None = None,
    counted: int = 150,
    clip: PathLike | None = CLIP,
    micro_batch: int | None = None,
    **settings: Any,
) -> Table:
    """Learn and score a rule again and again, varying one thing at a time. Call it again to resume.

    Args:
        photos: A folder. Its subfolders are the kinds of subject, for the sweep "photos".
        out: A folder for the table, the plots, and each variant's rule, grid and scores.
        model: A Stable Diffusion model or its name.
        sweeps: Some of "vectors", "prompt", "photos", "omega", "negative" and "steps".
        seeds: The runs of each variant. A row then holds their means, and each run under "runs".
        prompts: As in `compare_rule`, and so are `fruits`, `n` and `clip`.
        judge: Whether the orchard's judge counts fruit. By default it does for a model of that world.
        counted: The pictures of seen fruit that it counts for each run, and again of unseen fruit.
        micro_batch: As in `learn_rule`.
        **settings: The fields of `RuleSettings`, around which the sweeps vary.

    Example:
        words = {"scene": "fruits on the tree", "description": "The fruit hangs by its stalk."}
        wellposed.ablate_rule("photos", "sweeps", model="orchard", sweeps=["negative"], clip=None, **words)
    """
    folder = Path(out)
    begun = Begun(folder)
    base = begun.settings(RuleSettings(**settings))
    if not 0 < seeds <= MOST_SEEDS:
        raise InputError(f"Each variant can be run with 1 to {MOST_SEEDS} seeds, not {seeds}.")
    if folder.resolve().is_relative_to(Path(photos).resolve()) and folder.suffix != RUN_SUFFIX:
        raise InputError(f"{folder} is among the photos, where its plots would be taken for photos.")
    sources = find_photos(Path(photos))
    texts = choose_prompts(prompts, fruits, base.scene, n)
    model = begun.model(load_diffusion(model))
    require_whole(model, texts)
    steps = base.steps or model.preset.rule_steps
    base = replace(base, steps=steps)
    plan = variants(sweeps, sources, steps)
    is_orchard = model.preset.world == "orchard"
    judged = is_orchard if judge is None else judge
    if judged:
        counting.require_countable(model, counted, base.seed)
    scorer = load_clip(clip, model.device)
    record = {
        **base.to_json(),
        "model": model.name,
        "prompts": texts,
        "n": n,
        "judge": None if judged == is_orchard else judged,  # runs from before this choice lack the key
        "counted": counted,
        "clip": Path(str(clip)).name if scorer else None,
        "photos": [zlib.crc32(path.read_bytes()) for path in sources],
    }
    first = _Ablation(folder, model, base, sources, texts, n, scorer, counted if judged else 0, micro_batch)
    ablations = [first]
    for seed in range(base.seed + 1, base.seed + seeds):
        ablations.append(replace(first, base=replace(base, seed=seed), suffix=f"-seed{seed}"))
    with claimed(folder, begun.record(record) | {"format_version": begun.version}, Cluster()):
        table = [averaged([ablation.plain_row() for ablation in ablations])]
        table += [averaged([ablation.row(variant) for ablation in ablations]) for variant in plan]
        write_text(folder / "table.md", markdown(table) + "\n")
        if columns(table) and plan:
            plot(table, folder / "plots.png")
    return table


@dataclass(frozen=True)
class _Ablation:
    folder: Path
    model: DiffusionModel
    base: RuleSettings
    photos: list[Path]
    texts: list[str]
    n: int
    clip: Clip | None
    counted: int  # 0 without the judge
    micro_batch: int | None
    suffix: str = ""  # of its files' names

    def plain_row(self) -> dict[str, Any]:
        name = f"plain{self.suffix}"
        scores = self._remembered(name, lambda: self._measure(name, []))
        return {"sweep": "none", "value": "plain", "name": name, **scores}

    def row(self, variant: Variant) -> dict[str, Any]:
        settings = replace(self.base, **variant.changes)
        is_usual = settings == self.base and variant.photos == self.photos
        name = "usual" if is_usual else f"{variant.sweep}-{variant.value.replace(' ', '')}"
        name += self.suffix
        scores = self._remembered(name, lambda: self._learn_and_measure(name, variant, settings))
        return {"sweep": variant.sweep, "value": variant.value, "name": name, **scores}

    def _remembered(self, name: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        path = self.folder / "scores" / f"{name}.json"
        if not path.exists():
            write_json(path, measure())
        return read_json(path)

    def _learn_and_measure(self, name: str, variant: Variant, settings: RuleSettings) -> dict[str, Any]:
        # One run, taken further each time, serves the whole sweep of steps.
        run = f"steps{self.suffix}" if variant.sweep == "steps" and self.base.extendable else name
        target = self.folder / "runs" / f"{run}.safetensors"
        options = {"model": self.model, "micro_batch": self.micro_batch, "previews": 0, **asdict(settings)}
        try:
            rule = learn_rule(variant.photos, target, **options)
        except Diverged as error:
            return {"failure": str(error)}
        rule.save(self.folder / "rules" / f"{name}.safetensors")
        return {**self._measure(name, [rule]), "took": rule.took}

    def _measure(self, name: str, rules: list[Rule]) -> dict[str, Any]:
        seed = self.base.seed
        rows = []
        for text in self.texts:
            pictures = self.model.generate(text, self.n, seed=seed, rules=rules, steering=0)
            rows.append(scored(name, text, pictures, self.clip))
        write_png(self.folder / "grids" / f"{name}.png", grid([row.labelled(name) for row in rows]))
        counts = counting.count(self.model, self.counted, seed, rules) if self.counted else {}
        return {**summarize(rows), **counts}
