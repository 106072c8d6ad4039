"""One function a command, each a thin layer over a Python call. They return the exit status."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

import wellposed
from wellposed.cli import reports
from wellposed.errors import InputError
from wellposed.files import read_text
from wellposed.language.parser import parse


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


def _save(result: "wellposed.Result", path: Path) -> bool:
    """Write a picture and say so. Returns whether it failed its check."""
    result.save(path)
    print(path)
    if not result.ok:
        failed = "; ".join(verdict.statement for verdict in result.check.verdicts if not verdict.holds)
        tqdm.write(
            f"wellposed: {path} still fails its check after {result.tries} tries: {failed}", sys.stderr
        )
    return not result.ok


def generate(options: Namespace) -> int:
    model, out = wellposed.load(options.model, device=options.device), Path(options.out)
    texts = [options.description] if options.source is None else _lines(options.source, model.parse)
    results = model.stream(texts, options.n, seed=options.seed, record=options.gif)
    total = len(texts) * options.n
    is_folder = out.is_dir() or options.out.endswith(("/", "\\"))
    one_file = not is_folder and out.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp")
    if one_file and total > 1:
        raise InputError(f"{total} pictures need a folder, but {out} names one picture.")
    failures = 0
    for index, result in enumerate(tqdm(results, total=total, unit="picture", delay=2)):
        path = out if one_file else out / f"{index:0{max(5, len(str(total - 1)))}}.png"
        _require_new(path, options.source)
        failures += _save(result, path)
        if options.gif:
            result.save_gif(path.with_suffix(".gif"))
    return int(failures > 0)


def edit(options: Namespace) -> int:
    _require_new(Path(options.out), options.image)
    model = wellposed.load(options.model, device=options.device)
    return _save(model.edit(options.image, options.description, seed=options.seed), Path(options.out))


def describe(options: Namespace) -> int:
    model, status = wellposed.load(options.model, device=options.device), 0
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
    result = wellposed.load(options.model, device=options.device).check(options.image, options.description)
    print(json.dumps({"holds": result.holds, **asdict(result)}) if options.json else reports.check(result))
    return not result.holds


def rank(options: Namespace) -> int:
    model = wellposed.load(options.model, device=options.device)
    for item in model.rank(options.image, _lines(options.source, lambda line: parse(line, model.vocabulary))):
        print(
            json.dumps(asdict(item))
            if options.json
            else reports.line(item.holds, item.energy, item.description)
        )
    return 0


def data(options: Namespace) -> int:
    print(
        wellposed.make_clevr(
            options.out, options.n, test_size=options.test_size, seed=options.seed, varied=options.varied
        )
    )
    return 0


def train(options: Namespace) -> int:
    settings = {
        name: getattr(options, name) for name in ("vocabulary", "also_read", "seed", "effort", "device")
    }
    print(
        reports.training(options.out, wellposed.train(options.data, options.out, **settings).info["held_out"])
    )
    return 0


def train_judge(options: Namespace) -> int:
    print(
        wellposed.train_judge(
            options.data, options.out, seed=options.seed, effort=options.effort, device=options.device
        )
    )
    return 0


def eval(options: Namespace) -> int:
    model = wellposed.load(options.model, device=options.device)
    settings = {name: getattr(options, name) for name in ("data", "judge", "n", "seed")}
    scores = wellposed.evaluate_relations(model, frechet=not options.no_frechet, **settings)
    print(json.dumps(scores) if options.json else reports.evaluation(scores))
    return 0
