"""`rule ablate`: learns a rule for each variant, scores it, and writes a table, plots and grids."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.learning import learn_rule
from wellposed.diffusion.rules.photos import RUN_SUFFIX, find_photos
from wellposed.diffusion.rules.rule import Rule
from wellposed.diffusion.rules.settings import RuleSettings
from wellposed.diffusion.rules.templates import split
from wellposed.errors import Diverged, InputError
from wellposed.evaluation.clip import CLIP, load_clip
from wellposed.evaluation.rules import counting
from wellposed.evaluation.rules.comparing import SHOWN, choose_prompts, scored, summarize
from wellposed.evaluation.rules.sweeps import SWEEPS, Variant, variants
from wellposed.io.files import PathLike, atomic, claim_folder, read_json, write_json, write_text
from wellposed.io.images import grid, write_png

FORMAT_VERSION = 1
COLUMNS = {
    "seen": "attached, seen",
    "unseen": "attached, unseen",
    "identity_seen": "right fruit, seen",
    "identity_unseen": "right fruit, unseen",
    "clip_t": "CLIP-T",
}
Table = list[dict[str, Any]]


def ablate_rule(
    photos: PathLike,
    out: PathLike,
    *,
    model: DiffusionModel | PathLike,
    sweeps: Sequence[str] = SWEEPS,
    prompts: Sequence[str] = (),
    fruits: Sequence[str] = (),
    n: int = SHOWN,
    counted: int = 150,
    clip: PathLike | None = CLIP,
    micro_batch: int | None = None,
    **settings: Any,
) -> Table:
    """Vary one thing at a time around `settings`, which are RuleSettings'. Call it again to resume.

    CLIP-T and the grids use `n` pictures a prompt. On the orchard the judge also counts `counted` a cell.
    """
    base, folder = RuleSettings(**settings), Path(out)
    split(base.templates, base.scene)
    if folder.resolve().is_relative_to(Path(photos).resolve()) and folder.suffix != RUN_SUFFIX:
        raise InputError(f"{folder} is among the photos, where its plots would be taken for photos.")
    sources, texts = find_photos(Path(photos)), choose_prompts(prompts, fruits, base.scene, n)
    model = load_diffusion(model)
    base = replace(base, steps=base.steps or model.preset.rule_steps)
    plan = variants(sweeps, sources, base.steps or 0)
    if judged := model.name == "orchard":
        counting.require_countable(model, counted, base.seed)
    scorer = load_clip(clip, model.device)
    record = {
        **base.to_json(),
        "model": model.name,
        "prompts": texts,
        "n": n,
    }
    record |= {"counted": counted, "clip": scorer and Path(str(clip)).name}
    record |= {"photos": [zlib.crc32(path.read_bytes()) for path in sources]}
    claim_folder(folder, "run.json", {"format_version": FORMAT_VERSION, **record})

    def measure(name: str, rules: list[Rule]) -> dict[str, Any]:
        rows = [
            scored(name, text, model.generate(text, n, seed=base.seed, rules=rules, steering=0), scorer)
            for text in texts
        ]
        write_png(folder / "grids" / f"{name}.png", grid([row.labelled(name) for row in rows]))
        return summarize(rows) | (counting.count(model, counted, base.seed, rules) if judged else {})

    def learn_and_measure(name: str, variant: Variant, changed: RuleSettings) -> dict[str, Any]:
        run = "steps" if variant.sweep == "steps" and base.extendable else name
        target = folder / "runs" / f"{run}.safetensors"
        try:
            rule = learn_rule(
                variant.photos, target, model=model, micro_batch=micro_batch, previews=0, **asdict(changed)
            )
        except Diverged as error:
            return {"failure": str(error)}
        rule.save(folder / "rules" / f"{name}.safetensors")
        return measure(name, [rule])

    table = []
    for variant in [None, *plan]:
        if variant is None:
            name, row = "plain", {"sweep": "none", "value": "plain"}
        else:
            changed, row = replace(base, **variant.changes), {"sweep": variant.sweep, "value": variant.value}
            usual = changed == base and variant.photos == sources
            name = "usual" if usual else f"{variant.sweep}-{variant.value.replace(' ', '')}"
        if not (path := folder / "scores" / f"{name}.json").exists():
            write_json(
                path, measure(name, []) if variant is None else learn_and_measure(name, variant, changed)
            )
        table.append({**row, "name": name, **read_json(path)})
    write_text(folder / "table.md", markdown(table) + "\n")
    if _columns(table) and plan:
        _plot(table, folder / "plots.png")
    return table


def _columns(table: Table) -> list[str]:
    return [key for key in COLUMNS if any(row.get(key) is not None for row in table)]


def markdown(table: Table) -> str:
    def cell(row: dict[str, Any], key: str) -> str:
        if row.get(key) is None:
            return "diverged" if "failure" in row else "-"
        return f"{row[key]:{'.2f' if key == 'clip_t' else '.1%'}}"

    keys = _columns(table)
    lines = [["sweep", "value", *(COLUMNS[key] for key in keys), "grid"], ["---"] * (len(keys) + 3)]
    for row in table:
        picture = "-" if "failure" in row else f"grids/{row['name']}.png"
        lines.append([row["sweep"], row["value"], *(cell(row, key) for key in keys), picture])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plot(table: Table, path: Path) -> None:
    """A panel for each sweep, and a row of panels for each unit. Dotted lines are the plain model."""
    plain, *rest = table
    sweeps, keys = list(dict.fromkeys(row["sweep"] for row in rest)), _columns(table)
    units = {"% of fruit": [k for k in keys if k != "clip_t"], "CLIP-T": [k for k in keys if k == "clip_t"]}
    units = {unit: group for unit, group in units.items() if group}
    figure = Figure(figsize=(2.4 * len(sweeps) + 1.5, 3 * len(units)), layout="constrained")
    panels = figure.subplots(len(units), len(sweeps), sharey="row", squeeze=False)
    for line, (unit, group) in zip(panels, units.items()):
        scale = 1 if unit == "CLIP-T" else 100
        for panel, sweep in zip(line, sweeps):
            rows = [row for row in rest if row["sweep"] == sweep]
            for number, key in enumerate(group):
                level, *values = (
                    float("nan") if r.get(key) is None else r[key] * scale for r in (plain, *rows)
                )
                panel.plot(
                    [row["value"] for row in rows], values, "o-", color=f"C{number}", label=COLUMNS[key]
                )
                panel.axhline(level, color=f"C{number}", linestyle=":")
            panel.set(xlabel=sweep)
            panel.tick_params("x", rotation=45)
        line[0].set(ylabel=unit)
        line[-1].legend(fontsize="small")
    with atomic(path) as partial:
        figure.savefig(partial)
