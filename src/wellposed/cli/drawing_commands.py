"""`generate` and `edit`, for either kind of model. They return the exit status."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

import wellposed
from wellposed.cli.lines import on_lines
from wellposed.cli.options import DIFFUSION, SAMPLING, given, refuse
from wellposed.cli.reports import report
from wellposed.core.relation_model import RelationModel
from wellposed.core.results import Result
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io.images import require_png
from wellposed.models import load_relations

if TYPE_CHECKING:
    from wellposed.diffusion.results import Drawn


def _load(options: Namespace) -> tuple[Any, dict[str, Any]]:
    """The model, and the options that are its kind's."""
    model = wellposed.load(options.model, **given(options, "device", *DIFFUSION))
    own = (*SAMPLING, "attention", "noise")
    if isinstance(model, RelationModel):
        refuse(options, f"{options.model}, a relation model. Give a Stable Diffusion --model", *own)
        return model, {"record": options.gif} if "gif" in options else {}
    refuse(options, "Stable Diffusion", "gif")
    return model, given(options, *(name for name in own if name in options))


def _require_new(out: Path, source: Path | None) -> None:
    if source is not None and out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out} is the input, which is never overwritten. Choose another name.")


def _save(result: Result | Drawn, path: Path, source: Path | None) -> bool:
    """Write a picture, with what was asked for beside it, and say so. Returns whether it failed its check."""
    _require_new(path, source)
    result.save(path)
    print(path)
    if isinstance(result, Result):
        if result.frames:
            result.save_gif(path.with_suffix(".gif"))
        failed = "; ".join(verdict.statement for verdict in result.check.verdicts if not verdict.holds)
        trouble = f"{path} still fails its check after {result.tries} tries: {failed}"
    else:
        if result.attention:
            _require_new(path.with_suffix(".attention.png"), source)
            result.save_attention(path.with_suffix(".attention.png"))
        trouble = f"the model's safety checker flagged {path}, which is black."
    if not result.ok:
        tqdm.write(f"wellposed: {trouble}", sys.stderr)
    return not result.ok


def _synthesize(options: Namespace) -> int:
    refuse(options, "an imagefolder", "gif", "attention", *SAMPLING, *DIFFUSION)
    if options.random is not None and options.n != 1:
        raise InputError("-n is not for --random, which draws one picture of each description.")
    model, count = (
        load_relations(options.model, options.device),
        options.n if options.random is None else options.random,
    )

    def write(texts: list[str] | str | None) -> int:
        settings = given(options, "relations", "seed")
        return wellposed.synthesize(options.out, count, model=model, descriptions=texts, **settings)

    left_out = on_lines(options.source, write) if options.source else write(options.description)
    report(options.out)
    if left_out:
        print(f"wellposed: {left_out} pictures failed their checks, and were left out.", file=sys.stderr)
    return int(left_out > 0)


def generate(options: Namespace) -> int:
    if options.imagefolder or options.random is not None:
        return _synthesize(options)
    refuse(options, "given descriptions", "relations")
    (model, settings), out = _load(options), Path(options.out)

    def start(texts: list[str]) -> tuple[Iterator[Result | Drawn], range, int]:
        """This process's pictures to come, their indices, and the number that all processes make."""
        cluster, total = Cluster(model.device), len(texts) * options.n
        # Every process checks the whole request, so that all refuse it or none.
        results, own = model.stream(texts, options.n, seed=options.seed, **settings), cluster.share(total)
        if cluster.size > 1:
            mine = [texts[index // options.n] for index in own]
            results = model.stream(mine, seed=options.seed + own.start, **settings) if mine else iter(())
        return results, own, total

    results, own, total = on_lines(options.source, start) if options.source else start([options.description])
    is_folder = out.is_dir() or options.out.endswith(("/", "\\"))
    one_file = not is_folder and out.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp")
    if one_file and total > 1:
        raise InputError(f"{total} pictures need a folder, but {out} names one picture.")
    if one_file:
        require_png(out)
    failures = 0
    for index, result in enumerate(tqdm(results, total=len(own), unit="picture", delay=2), own.start):
        path = out if one_file else out / f"{index:0{max(5, len(str(total - 1)))}}.png"
        failures += _save(result, path, options.source)
    return int(failures > 0)


def edit(options: Namespace) -> int:
    _require_new(Path(options.out), options.image)
    require_png(options.out)
    model, settings = _load(options)
    result = model.edit(options.image, options.description, seed=options.seed, **settings)
    return _save(result, Path(options.out), options.image)
