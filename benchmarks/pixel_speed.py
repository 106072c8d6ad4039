"""The pixel engine at the paper's size against the authors' way: python benchmarks/pixel_speed.py

The authors' way is float32 in the default memory layout, with one pass a relation, the spectral norms
computed in every pass, each convolution apart from its pooling, and the blocks' scale, shift and swish as
separate operations. Both ways use the same random weights, and take turns. A few Langevin steps are timed,
and scaled up to the whole chain. On one thread the times are CPU times, so other programs matter less.
"""

import json
import time
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import pairwise, repeat
from statistics import median
from unittest.mock import patch

import torch
import torch.nn.functional as F

import wellposed
from wellposed.core.langevin import Step, langevin
from wellposed.fitting.cluster import Cluster
from wellposed.fitting.trainer import seeded
from wellposed.io import storage
from wellposed.language.labels import directed_only
from wellposed.language.parser import parse
from wellposed.language.vocabulary import Vocabulary
from wellposed.pixels.contrastive import engine as engines
from wellposed.pixels.contrastive import network
from wellposed.pixels.contrastive.network import Filter
from wellposed.pixels.contrastive.objective import Replay, contrastive_divergence
from wellposed.pixels.presets import PRESETS

TEXT = "a red cube left of a blue sphere. the sphere behind a green cylinder. a gray cube on the cylinder"
CAPTION = TEXT.partition(".")[0]
PAPER = PRESETS["paper"]
WORDS = directed_only(Vocabulary.load("clevr"))


@contextmanager
def authors_way():
    def forward(layer, x):
        if layer.spectral:
            layer.direction = layer.direction.clone()  # earlier passes still need the old one
            layer.track_spectral_norm()
        tracked = layer.ready[1].requires_grad
        with nullcontext() if tracked else torch.no_grad():
            kernel = layer.kernel().clone()
            bias = layer.bias.clone()
        x = F.conv2d(x.contiguous(), kernel, bias, padding=layer.padding)
        return F.avg_pool2d(x, 2) if layer.halving else x

    def modulate(x, shift, scale, normalised):
        width = torch.ones(x.shape[1], device=x.device)
        x = scale * F.group_norm(x, 32, width, 0 * width) + shift
        return x * x.sigmoid()

    def descend(engine, pictures, conditions, owner, steps, noises, on_step=None):
        with torch.no_grad():
            engine.prepare()
            each = torch.arange(len(pictures), device=engine.device)
            relations = conditions.unflatten(0, (len(pictures), -1)).unbind(1)
            energies = [engine.energy(relation, each) for relation in relations]

        def energy(x, level):
            return sum(term(x, level) for term in energies) / len(energies)

        return langevin(energy, pictures, steps, noises, bounded=True, on_step=on_step)

    with (
        patch.object(Filter, "forward", forward),
        patch.object(network, "modulate", modulate),
        patch.object(engines, "has_bfloat16", lambda _: False),
        patch.object(engines.ContrastiveEngine, "descend", descend),
    ):
        yield


def clock(device):
    if device.type != "cpu":
        torch.accelerator.synchronize()
    elif torch.get_num_threads() == 1:
        return time.process_time()
    return time.perf_counter()


def timed(work, device):
    began = clock(device)
    work()
    return clock(device) - began


def agreement(first, second):
    return {
        "cosine": float(F.cosine_similarity(first.flatten().double(), second.flatten().double(), 0)),
        "relative_error": float((first - second).norm() / second.norm()),
    }


def paper_engine(device):
    with seeded("speed"):
        engine = engines.ContrastiveEngine(WORDS, (128, 128), PAPER).to(device)
    for _ in range(30):
        engine.network.track_spectral_norm()
    return engine


def random_pictures(count, device):
    with seeded("pictures"):
        return torch.rand(count, 3, 128, 128).to(device)


def langevin_steps(engine, text, pictures, steps):
    """The seconds of so many steps after a first one, and how far that first one moves the pictures."""
    starts = random_pictures(pictures, engine.device)
    with torch.no_grad():
        conditions, owner = engine.conditions([parse(text, WORDS)] * pictures, False)
    chain = [Step(PAPER.sampling_size, 0.0)] * (1 + steps)
    seen = []
    engine.descend(
        starts, conditions, owner, chain, repeat(starts), lambda x: seen.append((clock(x.device), x))
    )
    return [end - start for (start, _), (end, _) in pairwise(seen)], seen[0][1] - starts


def rest_of_training_step(engine, batch):
    """The seconds of a training step whose chain has only its last step, and the weights' gradient."""
    engine.preset = replace(PAPER, chain=1)
    engine.zero_grad()
    pictures = random_pictures(batch, engine.device)
    captions = [parse(CAPTION, WORDS)] * batch
    replay = Replay(1, engine.size).to(engine.device)
    began = clock(engine.device)
    with seeded("step"):
        for part in contrastive_divergence(engine, replay, pictures, captions, False, Cluster()):
            part.backward()
    seconds = clock(engine.device) - began
    return [seconds], torch.cat([w.grad.flatten() for w in engine.parameters() if w.grad is not None])


def paper_sampler_seconds(text=TEXT, timed_steps=3, device=None):
    """The seconds that one picture of `text` takes in the authors' way, scaled up from a few of its steps."""
    engine = paper_engine(storage.choose_device(device))
    with authors_way():
        return PAPER.sampling_steps * median(langevin_steps(engine, text, 1, timed_steps)[0])


def measure(rounds=2):
    """Seconds for a picture of three relations, and for each picture of a training step."""
    engine = paper_engine(storage.choose_device())
    steps, batch = (2, 2) if engine.device.type == "cpu" else (20, PAPER.batch)
    ways = {"ours": nullcontext, "authors": authors_way}
    works = {
        "sampling": lambda: langevin_steps(engine, TEXT, 1, steps),
        "chain": lambda: langevin_steps(engine, CAPTION, batch, steps),
        "rest": lambda: rest_of_training_step(engine, batch),
    }
    seconds = {(work, way): [] for work in works for way in ways}
    gradients = {}
    for work, way in [*seconds] * rounds:
        with ways[way]():
            times, gradients[work, way] = works[work]()
        seconds[work, way] += times
    least = {key: min(times) for key, times in seconds.items()}
    sampling = {way: PAPER.sampling_steps * least["sampling", way] for way in ways}
    training = {way: ((PAPER.chain - 1) * least["chain", way] + least["rest", way]) / batch for way in ways}

    def row(totals, work):
        agreed = agreement(*(gradients[work, way] for way in ways))
        return {**totals, "ratio": totals["authors"] / totals["ours"], **agreed}

    return {
        "sampling": row(sampling, "sampling"),
        "training": row(training, "rest"),
        "parts": {" ".join(key): times for key, times in seconds.items()},
        "device": str(engine.device),
        "threads": torch.get_num_threads(),
        "bfloat16": storage.has_bfloat16(engine.device),
    }


def measure_bundled(name, text, changed, many):
    """Seconds, with any retries."""
    model = wellposed.load(name)
    picture = model.generate(text)[0].image
    works = {
        "generate 1": lambda: model.generate(text, seed=1),
        f"generate {many}": lambda: model.generate(text, many),
        "edit": lambda: model.edit(picture, changed),
        "check": lambda: model.check(picture, text),
    }
    return {name: timed(work, model.device) for name, work in works.items()}


if __name__ == "__main__":
    tower = ("a red cube on a blue cube on a green cube", "a blue cube on a red cube", 50)
    scores = {"paper": measure(), "blocks-pixels": measure_bundled("blocks-pixels", *tower)}
    print(json.dumps(scores, indent=1))
