"""The pixel engine at the paper's size against the authors' way: python benchmarks/pixel_speed.py

The authors' way is float32 in the default memory layout, with one pass a relation, the spectral norms
computed in every pass, each convolution apart from its pooling, and the blocks' scale, shift and swish as
separate operations. Both ways use the same random weights, and take turns.
"""

import json
import time
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import repeat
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

        return langevin(energy, pictures, steps, noises, bounded=True)

    with (
        patch.object(Filter, "forward", forward),
        patch.object(network, "modulate", modulate),
        patch.object(engines, "has_bfloat16", lambda _: False),
        patch.object(engines.ContrastiveEngine, "descend", descend),
    ):
        yield


def timed(work, device):
    began = time.perf_counter()
    result = work()
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - began, result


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


def sample(engine, text, steps):
    """How far so many Langevin steps without noise move one picture."""
    picture = random_pictures(1, engine.device)
    with torch.no_grad():
        conditions, owner = engine.conditions([parse(text, WORDS)], False)
    chain = [Step(PAPER.sampling_size, 0.0)] * steps
    return engine.descend(picture, conditions, owner, chain, repeat(picture)) - picture


def train(engine, batch, chain):
    """The weights' gradient in one training step."""
    engine.preset = replace(PAPER, chain=chain)
    engine.zero_grad()
    pictures = random_pictures(batch, engine.device)
    captions = [parse(TEXT.partition(".")[0], WORDS)] * batch
    replay = Replay(1, engine.size).to(engine.device)
    with seeded("step"):
        for part in contrastive_divergence(engine, replay, pictures, captions, False, Cluster()):
            part.backward()
    return torch.cat([weight.grad.flatten() for weight in engine.parameters() if weight.grad is not None])


def whole_chain(work, timed_steps, steps, device):
    """The seconds that `work(steps)` takes, from a run of one step and a run of `timed_steps` more."""
    short, result = timed(lambda: work(1), device)
    long, _ = timed(lambda: work(1 + timed_steps), device)
    return short + (long - short) / timed_steps * (steps - 1), result


def paper_sampler_seconds(text=TEXT, timed_steps=3, device=None):
    """The seconds that one picture of `text` takes in the authors' way, scaled up from a few of its steps."""
    engine = paper_engine(storage.choose_device(device))
    work = partial(sample, engine, text)
    with authors_way():
        work(1)
        return whole_chain(work, timed_steps, PAPER.sampling_steps, engine.device)[0]


def measure():
    """Seconds for a picture of three relations, and for each picture of a training step."""
    engine = paper_engine(storage.choose_device())
    device = engine.device
    timed_steps, batch = (4, 2) if device.type == "cpu" else (PAPER.chain - 1, PAPER.batch)
    works = {
        "sampling": (partial(sample, engine, TEXT), PAPER.sampling_steps, 1),
        "training": (partial(train, engine, batch), PAPER.chain, batch),
    }
    results = {}
    for what, (work, steps, pictures) in works.items():
        seconds = {}
        gradients = []
        for name, way in {"ours": nullcontext, "authors": authors_way}.items():
            with way():
                work(1)
                total, gradient = whole_chain(work, timed_steps, steps, device)
            seconds[name] = total / pictures
            gradients.append(gradient)
        results[what] = {**seconds, "ratio": seconds["authors"] / seconds["ours"], **agreement(*gradients)}
    return results | {
        "device": str(device),
        "threads": torch.get_num_threads(),
        "bfloat16": storage.has_bfloat16(device),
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
    return {name: timed(work, model.device)[0] for name, work in works.items()}


if __name__ == "__main__":
    tower = ("a red cube on a blue cube on a green cube", "a blue cube on a red cube", 50)
    pair = ("a red cube left of a blue sphere", "a red cube right of a blue sphere", 8)
    scores = {
        "paper": measure(),
        "blocks-pixels": measure_bundled("blocks-pixels", *tower),
        "clevr-pixels": measure_bundled("clevr-pixels", *pair),
    }
    print(json.dumps(scores, indent=1))
