"""One function a command, each a thin layer over a Python call. They return the exit status."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

import wellposed
from wellposed.cli import reports
from wellposed.cli.options import DIFFUSION, given
from wellposed.cluster import Cluster
from wellposed.errors import InputError
from wellposed.files import read_text
from wellposed.images import require_png
from wellposed.language.parser import parse
from wellposed.loading import load_relations
from wellposed.relations.model import RelationModel
from wellposed.relations.results import Result

if TYPE_CHECKING:
    from wellposed.diffusion.model import Drawn


def _lines(path: Path, validate: Callable[[str], object]) -> list[str]:
    """The lines that are not blank."""
    lines = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line := line.strip():
            try:
                validate(line)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            lines.append(line)
    if not lines:
        raise InputError(f"{path} holds no descriptions.")
    return lines


def _require_new(out: Path, source: Path | None) -> None:
    if source is not None and out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out} is the input, which is never overwritten. Choose another name.")


def _refuse(options: Namespace, what: str, *names: str) -> None:
    for name in names:
        if (value := getattr(options, name)) is not None and value is not False:
            flag = "rule" if name == "rules" else name.replace("_", "-")
            raise InputError(f"--{flag} is not for {what}.")


def _report(result: object) -> None:
    """Of several processes that worked on one result, the first tells it."""
    if os.environ.get("RANK", "0") == "0":
        print(result)


def _save(result: "Result | Drawn", path: Path) -> bool:
    """Write a picture and say so. Returns whether it failed its check."""
    result.save(path)
    print(path)
    if not isinstance(result, Result):
        if result.flagged:
            tqdm.write(f"wellposed: the model's safety checker flagged {path}, which is black.", sys.stderr)
    elif not result.ok:
        failed = "; ".join(verdict.statement for verdict in result.check.verdicts if not verdict.holds)
        tqdm.write(
            f"wellposed: {path} still fails its check after {result.tries} tries: {failed}", sys.stderr
        )
    return not result.ok


def _stream(options: Namespace) -> "tuple[Iterator[Result | Drawn], range, int]":
    """This process's pictures to come, their indices, and the number that all processes make."""

    def read(validate: Callable[[str], object]) -> list[str]:
        return [options.description] if options.source is None else _lines(options.source, validate)

    def shared(texts: list[str], device: Any, stream: Callable[..., Any]) -> tuple[Any, range, int]:
        cluster, total = Cluster(device), len(texts) * options.n
        # Every process checks the whole request, so that all refuse it or none.
        results, own = stream(texts, options.n, seed=options.seed), cluster.share(total)
        if cluster.size > 1:
            mine = [texts[index // options.n] for index in own]
            results = stream(mine, seed=options.seed + own.start) if mine else iter(())
        return results, own, total

    model = wellposed.load(options.model, **given(options, "device", *DIFFUSION))
    if isinstance(model, RelationModel):
        _refuse(
            options,
            f"{options.model}, a relation model. Give a Stable Diffusion --model",
            "rules",
            "steps",
            "guidance",
        )
        return shared(read(model.parse), model.engine.device, partial(model.stream, record=options.gif))
    _refuse(options, "Stable Diffusion", "gif")
    rules = model.load_rules(options.rules or [])
    texts = read(lambda line: model.require_fit(line, rules))
    return shared(
        texts, model.device, partial(model.stream, rules=rules, **given(options, "steps", "guidance"))
    )


def generate(options: Namespace) -> int:
    (results, own, total), out = _stream(options), Path(options.out)
    is_folder = out.is_dir() or options.out.endswith(("/", "\\"))
    one_file = not is_folder and out.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp")
    if one_file and total > 1:
        raise InputError(f"{total} pictures need a folder, but {out} names one picture.")
    if one_file:
        require_png(out)
    failures = 0
    for index, result in enumerate(tqdm(results, total=len(own), unit="picture", delay=2), own.start):
        path = out if one_file else out / f"{index:0{max(5, len(str(total - 1)))}}.png"
        _require_new(path, options.source)
        failures += _save(result, path)
        if options.gif and isinstance(result, Result):
            result.save_gif(path.with_suffix(".gif"))
    return int(failures > 0)


def edit(options: Namespace) -> int:
    _require_new(Path(options.out), options.image)
    model = load_relations(options.model, options.device)
    return _save(model.edit(options.image, options.description, seed=options.seed), Path(options.out))


def describe(options: Namespace) -> int:
    model, status = load_relations(options.model, options.device), 0
    for image in options.images:
        try:
            scene = model.describe(image)
        except InputError as error:  # one bad file does not stop the rest
            print(f"wellposed: {error}", file=sys.stderr)
            status = 2
            continue
        as_json = json.dumps({"image": image, **scene.to_json()})
        print(as_json if options.json else reports.scene(image, scene, model.vocabulary))
    return status


def check(options: Namespace) -> int:
    result = load_relations(options.model, options.device).check(options.image, options.description)
    print(json.dumps({"holds": result.holds, **asdict(result)}) if options.json else reports.check(result))
    return not result.holds


def rank(options: Namespace) -> int:
    model = load_relations(options.model, options.device)
    for item in model.rank(options.image, _lines(options.source, lambda line: parse(line, model.vocabulary))):
        print(
            json.dumps(asdict(item))
            if options.json
            else reports.line(item.holds, item.energy, item.description)
        )
    return 0


def data(options: Namespace) -> int:
    if options.world == "orchard":
        _refuse(options, "the orchard", "test_size", "varied")
        print(wellposed.make_orchard(options.out, options.n, **given(options, "seed", "kinds", "attached")))
        return 0
    _refuse(options, options.world, "kinds", "attached")
    settings = given(options, "test_size", "seed", "varied")
    print(wellposed.make_data(options.world, options.out, options.n, **settings))
    return 0


def train(options: Namespace) -> int:
    for_relations = ("vocabulary", "also_read", "preset", "embedding", "text_encoder", "holistic", "augment")
    settings = given(options, "seed", "effort", "device")
    if options.engine == "diffusion":
        _refuse(options, "the diffusion engine", *for_relations)
        _report(wellposed.train_pipeline(options.data, options.out, **settings))
        return 0
    model = wellposed.train(options.data, options.out, **settings, **given(options, "engine", *for_relations))
    _report(reports.training(options.out, model.info))
    return 0


def train_clip(options: Namespace) -> int:
    settings = given(options, "clip", "vocabulary", "seed", "effort", "device")
    _report(wellposed.train_clip(options.data, options.out, **settings))
    return 0


def train_judge(options: Namespace) -> int:
    settings = given(options, "vocabulary", "from_truth", "smallest", "seed", "effort", "device")
    _report(wellposed.train_judge(options.data, options.out, **settings))
    return 0


def rule(options: Namespace) -> int:
    from wellposed.cli import rule_commands

    return getattr(rule_commands, options.action)(options)


def eval(options: Namespace) -> int:
    if options.suite == "rules":
        from wellposed.diffusion.loading import load_diffusion

        _refuse(options, "eval rules", "data", "world", "judge", "holistic", "clip", "no_frechet")
        pipeline = load_diffusion(options.model or "orchard", device=options.device)
        scores = wellposed.evaluate_rules(pipeline, **given(options, "n", "seed"))
        _report(json.dumps(scores) if options.json else reports.rule_evaluation(scores))
        return 0
    model, settings = (
        load_relations(options.model or "clevr", options.device),
        given(options, "data", "world", "judge", "holistic", "clip", "n", "seed"),
    )
    scores = wellposed.evaluate_relations(model, frechet=not options.no_frechet, **settings)
    _report(json.dumps(scores) if options.json else reports.evaluation(scores))
    return 0
