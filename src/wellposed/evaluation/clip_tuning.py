"""`wellposed.train_clip`: CLIP fine-tuned on a data set's pictures and captions, as a baseline."""

from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from wellposed import storage
from wellposed.cluster import Cluster
from wellposed.datasets import load_dataset, vocabulary_for
from wellposed.evaluation.clip import require_clip
from wellposed.files import PathLike
from wellposed.locating import CLIP
from wellposed.training import Stage, Trainer, begin_run, finish_run, require_effort

STAGE = Stage("tune", 4000, 1e-5)
BATCH = 64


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
    """Write a Hugging Face folder for `eval relations --clip`, or resume the run that is there."""
    require_effort(effort)
    folder, words, cluster = (
        Path(out),
        vocabulary_for(data, vocabulary),
        Cluster(storage.choose_device(device)),
    )
    dataset, tuned = load_dataset(data, words), require_clip(clip, cluster.device)
    settings = {"data": [dataset.fingerprint()], "clip": str(clip), "seed": seed, "effort": effort}
    if not begin_run(folder, {**settings, "vocabulary": words.to_json()}, cluster):
        return folder

    def loss() -> Tensor:
        chosen = torch.randperm(len(dataset))[:BATCH].tolist()
        captions = [words.text(dataset.descriptions[index]) for index in chosen]
        images = tuned.images([Image.fromarray(dataset.pictures[index]) for index in chosen])
        logits = tuned.model.logit_scale.exp() * images @ tuned.texts(captions).T
        same = torch.tensor([[float(a == b) for a in captions] for b in captions], device=logits.device)
        targets = F.normalize(same, 1)  # a caption may stand several times in a batch
        return (F.cross_entropy(logits, targets) + F.cross_entropy(logits.T, targets)) / 2

    def save() -> None:
        staging = trainer.folder / "model"
        tuned.model.save_pretrained(staging)
        tuned.processor.save_pretrained(staging)
        for path in sorted(
            staging.iterdir(), key=lambda path: path.name == "config.json"
        ):  # which marks the end
            path.replace(folder / path.name)

    trainer = Trainer(folder / "checkpoints", [STAGE], seed, effort, cluster)
    with trainer.progress:
        trainer.fit(
            STAGE.name, tuned.model, loss, solvers=[torch.optim.AdamW(tuned.model.parameters(), STAGE.rate)]
        )
    finish_run(trainer, save)
    return folder
