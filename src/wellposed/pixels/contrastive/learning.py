"""Trains a pixel model, and keeps the average of its weights that scored best on held-out pictures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from wellposed.core.datasets import Dataset
from wellposed.fitting.checkpoint import Run
from wellposed.fitting.trainer import Stage, Trainer, constant, rise_and_fall, seeded
from wellposed.language.variations import affirmed
from wellposed.nn.layers import to_float
from wellposed.pixels.contrastive.engine import ContrastiveEngine
from wellposed.pixels.contrastive.objective import Replay, contrastive_divergence
from wellposed.pixels.contrastive.reviewing import Review


def stage_for(engine: ContrastiveEngine) -> Stage:
    preset = engine.preset
    schedule = rise_and_fall if preset.muon else constant
    return Stage(
        "energy", preset.steps, preset.rate, schedule=schedule, clip=0.5, safe_every=preset.review_every
    )


def learn(
    engine: ContrastiveEngine,
    live: ContrastiveEngine,
    data: Dataset,
    held_out: Dataset,
    holistic: bool,
    trainer: Trainer,
    samples: Path,
) -> dict[str, Any]:
    """Train `live`, and leave the best average in its twin `engine`. Returns the record of the choice."""
    preset = engine.preset
    pictures = torch.from_numpy(data.pictures)
    captions = [affirmed(description) for description in data.descriptions]
    live.embedding.fit(captions[:2000])
    spread, mean = torch.std_mean(to_float(pictures[:1000]), 0)
    live.moments.copy_(torch.stack([mean, spread]))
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
            history = torch.cat([run.notes.get("history", scores[:0]), scores])
            run.notes["history"] = history
            if _best_review(history) == len(history) - 1:
                run.notes |= {f"best/{key}": value.clone() for key, value in engine.state_dict().items()}

    adam: list[torch.optim.Optimizer] = [torch.optim.Adam(live.parameters(), preset.rate, betas=(0.0, 0.9))]
    module = nn.ModuleDict({"live": live, "average": engine, "replay": replay})
    run = trainer.fit("energy", module, loss, solvers=None if preset.muon else adam, watch=watch)
    engine.load_state_dict({key: run.notes[f"best/{key}"] for key in engine.state_dict()})
    history = [
        {"step": int(step), "captions_preferred": preferred, "distance": distance}
        for step, preferred, distance in run.notes["history"].tolist()
    ]
    chosen = history[_best_review(run.notes["history"])]
    return {"chosen_step": chosen["step"], "rollbacks": run.setbacks, "reviews": history}


def _best_review(history: Tensor) -> int:
    """Its row in `history`, whose columns are the step and the two scores of a review."""
    _, preferred, distance = history.T
    return int((preferred / distance).nan_to_num(0).argmax())
