"""One function a command, each a thin layer over a Python call. They return the exit status."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict
from functools import partial

import wellposed
from wellposed.cli import reports
from wellposed.cli.lines import on_lines
from wellposed.cli.options import DIFFUSION, SAMPLING, given, refuse
from wellposed.cli.reports import report
from wellposed.errors import InputError
from wellposed.io.images import read_image
from wellposed.models import load_relations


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
    print(json.dumps(result.to_json()) if options.json else reports.check(result))
    return not result.holds


def rank(options: Namespace) -> int:
    model = load_relations(options.model, options.device)
    for item in on_lines(options.source, partial(model.rank, read_image(options.image))):
        print(
            json.dumps(asdict(item))
            if options.json
            else reports.line(item.holds, item.energy, item.description)
        )
    return 0


def train(options: Namespace) -> int:
    for_relations = ("vocabulary", "also_read", "preset", "embedding", "text_encoder", "holistic", "augment")
    settings = given(options, "seed", "effort", "device")
    if options.engine == "diffusion":
        refuse(options, "the diffusion engine", *for_relations)
        report(wellposed.train_pipeline(options.data, options.out, **settings))
        return 0
    model = wellposed.train(options.data, options.out, **settings, **given(options, "engine", *for_relations))
    report(reports.training(options.out, model.info))
    return 0


def train_clip(options: Namespace) -> int:
    settings = given(options, "clip", "vocabulary", "seed", "effort", "device")
    report(wellposed.train_clip(options.data, options.out, **settings))
    return 0


def train_judge(options: Namespace) -> int:
    settings = given(options, "vocabulary", "from_truth", "smallest", "seed", "effort", "device")
    report(wellposed.train_judge(options.data, options.out, **settings))
    return 0


def serve(options: Namespace) -> int:
    wellposed.serve(*options.models or (), **given(options, "port", "device", *DIFFUSION))
    return 0


def eval(options: Namespace) -> int:
    if options.suite != "relations":
        from wellposed.diffusion.loading import load_diffusion

        refuse(options, f"eval {options.suite}", "data", "world", "judge", "holistic", "clip", "no_frechet")
        if options.suite == "rules":
            refuse(options, "eval rules", "detector", *SAMPLING)
        pipeline = load_diffusion(options.model or "orchard", **given(options, "device", *DIFFUSION))
        evaluate = getattr(wellposed, f"evaluate_{options.suite}")
        scores = evaluate(pipeline, **given(options, "n", "seed", "detector", *SAMPLING))
        report(json.dumps(scores) if options.json else getattr(reports, options.suite)(scores))
        return 0
    refuse(options, "eval relations", "detector", *SAMPLING, *DIFFUSION)
    model, settings = (
        load_relations(options.model or "clevr", options.device),
        given(options, "data", "world", "judge", "holistic", "clip", "n", "seed"),
    )
    scores = wellposed.evaluate_relations(model, frechet=not options.no_frechet, **settings)
    report(json.dumps(scores) if options.json else reports.evaluation(scores))
    return 0
