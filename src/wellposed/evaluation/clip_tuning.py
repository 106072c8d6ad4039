"""`wellposed.train_clip`: CLIP fine-tuned on a data set's pictures and captions, as a baseline."""

from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from wellposed.core.datasets import load_dataset, vocabulary_for
from wellposed.evaluation.clip import require_clip
from wellposed.fitting.modes import training_modes
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Stage, Trainer
from wellposed.io.files import PathLike
from wellposed.io.locating import CLIP

STAGE = Stage("tune", 4000, 1e-5)
BATCH = 64


@training_modes()
def train_clip(
    data: PathLike,
    out: PathLike,
    *,
    clip: PathLike = CLIP,
    vocabulary: PathLike | None = None,
    seed: int = 0,
    effort: float = 1.0,
    device: str | None = None,
) -> Path:
    """Fine-tune CLIP as a baseline for `evaluate_relations`. Call it again to resume.

    `data`, `out`, `vocabulary`, `seed`, `effort` and `device` are as in `train`.

    Args:
        clip: The model to start from, as a hub id or a folder.

    Example:
        wellposed.train_clip("data", "tuned-clip")
    """
    training = Training.at(out, seed, effort, device)
    words = vocabulary_for(data, vocabulary)
    dataset = load_dataset(data, words)
    tuned = require_clip(clip, training.cluster.device)

    def loss() -> Tensor:
        chosen = torch.randperm(len(dataset))[:BATCH].tolist()
        captions = [words.text(dataset.descriptions[index]) for index in chosen]
        images = tuned.images([Image.fromarray(dataset.pictures[index]) for index in chosen])
        logits = tuned.model.logit_scale.exp() * images @ tuned.texts(captions).T
        same = torch.tensor([[float(a == b) for a in captions] for b in captions], device=logits.device)
        targets = F.normalize(same, 1)  # a caption may stand several times in a batch
        return (F.cross_entropy(logits, targets) + F.cross_entropy(logits.T, targets)) / 2

    def learn(trainer: Trainer) -> None:
        solver = torch.optim.AdamW(tuned.model.parameters(), STAGE.rate)
        trainer.fit(STAGE.name, tuned.model, loss, solvers=[solver])

    def write(folder: Path) -> None:
        tuned.model.save_pretrained(folder)
        tuned.processor.save_pretrained(folder)

    settings = {"data": [dataset.fingerprint(words)], "clip": str(clip), "vocabulary": words.to_json()}
    training.run(settings, [STAGE], learn, lambda _: training.publish(write))
    return training.folder
