"""The pixel engine at the paper's size against the authors' way: python benchmarks/pixel_speed.py

The authors' way is float32 in the default memory layout, with one pass a relation, the spectral norms
computed in every pass, each convolution apart from its pooling, and the blocks' scale, shift and swish as
separate operations. Both ways use the same random weights.
"""

import json
import time
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from unittest.mock import patch

import torch
import torch.nn.functional as F

import wellposed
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
STEPS = 4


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

    with (
        patch.object(Filter, "forward", forward),
        patch.object(network, "modulate", modulate),
        patch.object(engines, "has_bfloat16", lambda _: False),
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


def measure():
    device = storage.choose_device()
    words = directed_only(Vocabulary.load("clevr"))
    description = parse(TEXT, words)
    single = parse(TEXT.partition(".")[0], words)
    with seeded("speed"):
        engine = engines.ContrastiveEngine(words, (128, 128), PRESETS["paper"]).to(device)
        picture = torch.rand(1, 3, 128, 128).to(device)
    for _ in range(100):
        engine.network.track_spectral_norm()
    with torch.no_grad():
        conditions, owner = engine.conditions([description], False)

    def gradients(groups, steps):
        with torch.no_grad():
            engine.prepare()
            energies = [engine.energy(conditions[group], owner[group]) for group in groups]
        for _ in range(steps):
            x = picture.clone().requires_grad_()
            total = sum(torch.autograd.grad(energy(x, 0.0).sum(), x)[0] for energy in energies)
        return total / len(energies)

    def train(chain):
        """One picture's share of a training step. Returns the weights' gradient."""
        engine.preset = replace(PRESETS["paper"], chain=chain)
        engine.zero_grad()
        with seeded("step"):
            for part in contrastive_divergence(
                engine, Replay(1, engine.size).to(device), picture, [single], False, Cluster()
            ):
                part.backward()
        return torch.cat([weight.grad.flatten() for weight in engine.parameters() if weight.grad is not None])

    results = {}
    found = {}
    for name, way, groups in [("ours", nullcontext, [[0, 1, 2]]), ("authors", authors_way, [[0], [1], [2]])]:
        with way():
            gradients(groups, 1)
            sampling, pixels = timed(lambda groups=groups: gradients(groups, STEPS), device)
            weights = train(1)
            training, _ = timed(lambda: train(PRESETS["paper"].chain), device)
        results[name] = {"step_per_relation": sampling / STEPS / 3, "training_per_picture": training}
        found[name] = (pixels, weights)
    for index, what in enumerate(("pixel_gradient", "weight_gradient")):
        results[what] = agreement(found["ours"][index], found["authors"][index])
    return results | {
        "device": str(device),
        "threads": torch.get_num_threads(),
        "bfloat16": storage.has_bfloat16(device),
    }


def measure_small():
    """Seconds for `blocks-pixels`, with two relations and any retries."""
    model = wellposed.load("blocks-pixels")
    text = "a red cube on a blue cube on a green cube"
    picture = model.generate(text)[0].image
    works = {
        "generate 1": lambda: model.generate(text, seed=1),
        "generate 50": lambda: model.generate(text, 50),
        "generate 500": lambda: model.generate(text, 500),
        "edit": lambda: model.edit(picture, "a blue cube on a red cube"),
        "check": lambda: model.check(picture, text),
        "rank 2,400": lambda: model.rank(picture, [text] * 2400),
    }
    return {name: timed(work, model.device)[0] for name, work in works.items()}


if __name__ == "__main__":
    print(json.dumps({"paper": measure(), "small": measure_small()}, indent=1))
