"""Trains a pixel model, and keeps the average of its weights that scored best on held-out pictures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.core.datasets import Dataset
from wellposed.fitting.checkpoint import Run
from wellposed.fitting.cluster import Cluster
from wellposed.fitting.trainer import Stage, Trainer, constant, rise_and_fall, seeded
from wellposed.io.images import grid, write_png
from wellposed.language.variations import affirmed, clauses, twin
from wellposed.nn.layers import to_float, to_image
from wellposed.pixels.engine import REFERENCES, Engine
from wellposed.pixels.objective import Replay, contrastive_divergence


def stage_for(engine: Engine) -> Stage:
    preset = engine.preset
    schedule = rise_and_fall if preset.muon else constant
    return Stage(
        "energy", preset.steps, preset.rate, schedule=schedule, clip=0.5, safe_every=preset.review_every
    )


def learn(
    engine: Engine,
    live: Engine,
    data: Dataset,
    held_out: Dataset,
    holistic: bool,
    trainer: Trainer,
    samples: Path,
) -> dict[str, Any]:
    """Train `live`, and leave the best average in its twin `engine`. Returns the record of the choice."""
    preset, pictures = engine.preset, torch.from_numpy(data.pictures)
    captions = [affirmed(description) for description in data.descriptions]
    live.embedding.fit(captions[:2000])
    live.moments.copy_(torch.stack(torch.std_mean(to_float(pictures[:1000]), 0)[::-1]))
    engine.requires_grad_(False).load_state_dict(live.state_dict())
    replay = Replay(preset.replay, engine.size).to(engine.device)
    review = Review(engine, held_out, holistic, trainer.cluster, samples)

    def loss() -> Iterator[Tensor]:
        chosen = torch.randint(len(pictures), (preset.batch,))
        batch = to_float(pictures[chosen].to(engine.device))
        said = [captions[index] for index in chosen.tolist()]
        return contrastive_divergence(live, replay, batch, said, holistic, trainer.cluster)

    @torch.no_grad()
    def watch(run: Run) -> None:
        weight = max(1 - preset.average, 4 / (run.step + 4))  # a young average forgets its random start
        for average, value in zip(engine.state_dict().values(), live.state_dict().values()):
            average.lerp_(value, weight)
        if run.step and (run.step % preset.review_every == 0 or run.step == trainer.steps["energy"]):
            with seeded(trainer.seed, "review"):
                scores = torch.tensor([[run.step, *review(run.step)]])
            history = run.notes["history"] = torch.cat([run.notes.get("history", scores[:0]), scores])
            if _merit(history).argmax() == len(history) - 1:
                run.notes |= {f"best/{key}": value.clone() for key, value in engine.state_dict().items()}

    adam: list[torch.optim.Optimizer] = [torch.optim.Adam(live.parameters(), preset.rate, betas=(0.0, 0.9))]
    module = nn.ModuleDict({"live": live, "average": engine, "replay": replay})
    run = trainer.fit("energy", module, loss, solvers=None if preset.muon else adam, watch=watch)
    engine.load_state_dict({key: run.notes[f"best/{key}"] for key in engine.state_dict()})
    history = [
        {"step": int(step), "captions_preferred": preferred, "distance": distance}
        for step, preferred, distance in run.notes["history"].tolist()
    ]
    chosen = history[int(_merit(run.notes["history"]).argmax())]
    return {"chosen_step": chosen["step"], "rollbacks": run.setbacks, "reviews": history}


def _merit(history: Tensor) -> Tensor:
    return (history[:, 1] / history[:, 2]).nan_to_num(0)


class Review:
    """Scores the averaged weights on held-out pictures, and sets the threshold of their verdicts."""

    def __init__(
        self, engine: Engine, held_out: Dataset, holistic: bool, cluster: Cluster, folder: Path
    ) -> None:
        self.engine, self.holistic, self.cluster, self.folder = engine, holistic, cluster, folder
        self.pictures = to_float(torch.from_numpy(held_out.pictures).to(engine.device))
        self.captions, rng = [affirmed(d) for d in held_out.descriptions], np.random.default_rng(0)
        self.stated = [clauses(caption)[0] for caption in self.captions]
        self.twins = [twin(clause, engine.vocabulary, rng) for clause in self.stated]

    def __call__(self, step: int) -> list[float]:
        """How often a caption beats its twin, and how far samples are from the held-out pictures."""
        engine, pictures = self.engine, self.pictures
        engine.references.copy_(engine.embedding((self.stated * REFERENCES)[:REFERENCES]))
        owner, levels = torch.arange(len(pictures), device=engine.device), engine.levels(pictures)
        true, false = (
            engine.score(pictures, engine.embedding(s), owner) - levels for s in (self.stated, self.twins)
        )
        # Twins may be true by chance, so losing a true caption counts for more than admitting a twin.
        ordered = torch.cat([true, false]).sort()
        gains = torch.where(ordered.indices < len(true), 3, -1).cumsum(0)
        engine.threshold.copy_(ordered.values[int(gains.argmax()) :][:2].mean())
        drawn = self._samples()
        if self.cluster.leads:
            rows = [(f"step {step}", drawn[:12]), ("held out, with the same captions", pictures[:12])]
            sheet = grid([(text, [to_image(picture) for picture in row]) for text, row in rows])
            write_png(self.folder / f"{step:06}.png", sheet)
        # The mean distance to the nearest picture of the other set, both ways, in units of the mean distance.
        ours, theirs = (F.adaptive_avg_pool2d(x.cpu(), 16).flatten(1) for x in (drawn, pictures))
        apart, usual = torch.cdist(ours, theirs), torch.pdist(theirs).mean().clamp(min=1e-6)
        return [
            float((true < false).float().mean()),
            float((apart.amin(0).mean() + apart.amin(1).mean()) / 2 / usual),
        ]

    def _samples(self) -> Tensor:
        engine, captions, parts = self.engine, self.captions[: self.engine.preset.review_size], []
        for first in range(0, len(captions), engine.at_once):
            some = captions[first : first + engine.at_once]
            start = engine.starts(torch.randn(len(some), *self.pictures.shape[1:]).to(engine.device))
            steps = engine.preset.sampling_steps
            noises = (torch.randn(start.shape).to(start) for _ in range(steps))
            parts.append(engine.sample(start, *engine.conditions(some, self.holistic), steps, noises))
        return torch.cat(parts)
