"""`wellposed.train_judge`: a yes/no classifier from pictures and labels, or a detector from ground truth."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.datasets import load_dataset, vocabulary_for
from wellposed.errors import InputError
from wellposed.evaluation.judges.classifier import KIND, Classifier
from wellposed.evaluation.judges.provenance import provenance
from wellposed.evaluation.judges.softening import soften
from wellposed.fitting.modes import training_modes
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.images import SIDE, working_size
from wellposed.language.labels import directed_only
from wellposed.language.variations import affirmed, clauses, keeping, twin
from wellposed.nn.layers import jitter_colors, mixture_loss, to_float
lazy from wellposed.evaluation.judges.detector_training import train_detector

STAGE = Stage("classify", 4000, 6e-3, decay=0.05)
BATCH = 24
TWINS = 2  # false descriptions for each true one


@training_modes()
def train_judge(
    data: PathLike,
    out: PathLike,
    *,
    vocabulary: PathLike | None = None,
    from_truth: bool = False,
    smallest: int | None = None,
    seed: int = 0,
    effort: float = 1.0,
    device: str | None = None,
) -> Path:
    """Train a judge for `evaluate_relations`, on other data than the model's. Call it again to resume.

    `data`, `out`, `vocabulary`, `seed`, `effort` and `device` are as in `train`.

    Args:
        from_truth: Train a detector in place of a yes/no classifier. `make_data` must have written `data`.
        smallest: The side of the smallest pictures that it will judge, if they are smaller than the data's.

    Example:
        wellposed.train_judge("data", "judge")
    """
    training = Training.at(out, seed, effort, device)
    if smallest is not None and not 8 <= smallest <= SIDE:
        raise InputError(f"--smallest must be from 8 to {SIDE}, not {smallest}.")
    cluster = training.cluster
    if from_truth:
        if vocabulary is not None:
            raise InputError("--vocabulary is not for --from-truth, which uses the world's own.")
        return train_detector(Path(data), training, smallest)
    all_words = vocabulary_for(data, vocabulary)
    words = directed_only(all_words)
    dataset = load_dataset(data, all_words)
    marks = provenance(data, dataset, all_words)
    settings = {"data": marks["fingerprints"][:1], "smallest": smallest}
    said = [clauses(keeping(affirmed(caption), words.relations)) for caption in dataset.descriptions]
    usable = [index for index, parts in enumerate(said) if parts]  # "no cubes" names nothing to ask about
    if not any(clause.facts for parts in said for clause in parts):
        raise InputError("No caption states a relation, so there is none to learn.")
    size = working_size(*dataset.size)
    pictures = torch.from_numpy(dataset.at_size(size).pictures)
    with seeded(seed, "judge"):
        classifier = Classifier(words).to(cluster.device)

    def loss() -> Tensor:
        chosen = torch.tensor([usable[index] for index in torch.randint(len(usable), (BATCH,)).tolist()])
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        true = [said[index][rng.integers(len(said[index]))] for index in chosen.tolist()]
        left, top = rng.integers(4, size=2).tolist()
        batch = F.pad(to_float(pictures[chosen].to(cluster.device)), (left, -left, top, -top), "replicate")
        mass, named, objects, pairs = classifier(jitter_colors(soften(batch, smallest), 0.3))
        ends = classifier.ends(true)
        total = mixture_loss(mass, named, classifier.coder.one_hot(ends))
        total = total + classifier.relation_loss(objects, pairs, true)
        # Until objects are found every answer is too low, which would teach that all relations hold.
        pairs = pairs.detach()
        total = total + _wrong(classifier.logits(objects, pairs, true))
        for _ in range(TWINS):
            false = [twin(clause, words, rng) for clause in true]
            total = total + _wrong(-classifier.logits(objects, pairs, false)) / TWINS
        return total

    def learn(trainer: Trainer) -> None:
        trainer.fit(STAGE.name, classifier, loss)

    def save(_: None) -> None:
        config = {"size": size, "training": training.record(settings) | marks, "vocabulary": words.to_json()}
        storage.save_model(training.folder, KIND, config, classifier)

    training.run({**settings, "vocabulary": words.to_json()}, [STAGE], learn, save)
    return training.folder


def _wrong(logits: Tensor) -> Tensor:
    """Cross-entropy with a floor, since a twin may be true and a named object not yet found."""
    return -(logits.sigmoid() + 0.05).log().mean()
