"""Trains the detector judge on a rendered data set and its ground truth."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.core.datasets import load_dataset
from wellposed.errors import InputError
from wellposed.evaluation.judges.detector import KINDS
from wellposed.evaluation.judges.detector_networks import STRIDE, Detector, JudgeNetworks
from wellposed.evaluation.judges.provenance import provenance
from wellposed.evaluation.judges.softening import soften
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.io import storage
from wellposed.io.datasets import read_arrays
from wellposed.io.files import read_json
from wellposed.nn.layers import jitter_colors, to_float
from wellposed.worlds.catalog import load_world
from wellposed.worlds.looks import SIZE

STAGES = [Stage("detect", 9000, 6e-3, decay=0.04, cost=2), Stage("inspect", 5000, 4e-3, decay=0.05)]


def train_detector(source: Path, training: Training, smallest: int | None) -> Path:
    has_truth = (source / "truth" / "train.npz").is_file()
    origin = read_json(source / "dataset.json") if has_truth else None
    if origin is None or origin["varied"]:
        raise InputError(f"{source} must be a folder written by `wellposed data`, without --varied.")
    world = load_world(origin["world"])
    where = training.cluster.device
    settings = {"data": origin, "smallest": smallest}
    dataset = load_dataset(source, world.vocabulary)
    pictures = torch.from_numpy(dataset.pictures)
    truth = read_arrays(source / "truth" / "train.npz", "attributes", "pixel", "position", "stack")
    attributes, pixels, positions, stacks = map(torch.from_numpy, truth)
    present = stacks >= 0
    pixels[~present] = -10 * SIZE
    with seeded(training.seed, "judge"):
        networks = JudgeNetworks(world).to(where)
    detector = networks.detector
    inspector = networks.inspector

    def detector_loss() -> Tensor:
        chosen = torch.randint(len(pictures), (16,))
        batch = to_float(pictures[chosen].to(where))
        centres = pixels[chosen].to(where)
        if torch.rand(()) < 0.5:  # the camera is symmetric
            batch = batch.flip(3)
            centres[..., 0] = SIZE - centres[..., 0]
        cells = detector(jitter_colors(soften(batch, smallest), 0.3))
        values = positions[chosen, :, world.estimated_axis].to(where)
        return _loss(detector, cells, centres, attributes[chosen].long().to(where), values)

    # Objects that touch a neighbour in the picture are the hard ones, so they are drawn more often.
    crowded = ((torch.cdist(pixels, pixels) < 18) & present[:, None]).sum(2) > 1
    pool = torch.cat([present.nonzero(), *[(present & crowded).nonzero()] * 2])

    def inspector_loss() -> Tensor:
        picture, slot = pool[torch.randint(len(pool), (64,))].T
        around = positions[picture, slot] + torch.randn(64, 3) * 0.05
        batch = to_float(pictures[picture].to(where))
        crops = soften(inspector.crops(soften(batch, smallest) if smallest else batch, around.numpy()))
        logits = inspector(jitter_colors(torch.cat([crops[:32], crops[32:].flip(3)]), 0.3))
        return _naming_loss(detector, logits, attributes[picture, slot].long().to(where)).mean()

    def learn(trainer: Trainer) -> None:
        trainer.fit("detect", detector, detector_loss)
        trainer.fit("inspect", inspector, inspector_loss)

    def save(_: None) -> None:
        record = training.record(settings) | provenance(source, dataset, world.vocabulary)
        storage.save_model(training.folder, KINDS[0], {"world": world.name, "training": record}, networks)

    training.run(settings, STAGES, learn, save)
    return training.folder


def _naming_loss(network: Detector, logits: Tensor, attributes: Tensor) -> Tensor:
    return -(network.coder.one_hot(attributes) * network.coder.log_softmax(logits)).sum(1)


def _loss(network: Detector, cells: Tensor, centres: Tensor, attributes: Tensor, values: Tensor) -> Tensor:
    """Absent objects have their centres far outside the picture."""
    axis = torch.arange(cells.shape[1], device=cells.device)
    offsets = centres[:, :, None, None] / STRIDE - torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
    nearest, slot = offsets.square().sum(-1).min(1)
    count = (centres[..., 1] >= 0).sum()
    closeness = (-nearest / 1.2).exp()
    centre = F.binary_cross_entropy_with_logits(cells[..., 0], closeness, reduction="sum") / count
    picture, row, column = (nearest < 1.5).nonzero(as_tuple=True)
    slot = slot[picture, row, column]
    near = cells[picture, row, column]
    naming = _naming_loss(network, near[:, 4:], attributes[picture, slot])
    shift = (near[:, 1:3] - offsets[picture, slot, row, column]).abs().sum(1)
    return 0.5 * centre + (naming + 2 * shift + 3 * (near[:, 3] - values[picture, slot]).abs()).mean()
