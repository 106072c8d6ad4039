"""Trains the CLEVR judge on a rendered data set and its ground truth."""

import shutil
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed import storage
from wellposed.datasets import read_arrays
from wellposed.errors import InputError
from wellposed.evaluation.judge_networks import STRIDE, Detector, JudgeNetworks
from wellposed.files import PathLike, claim_folder, read_json
from wellposed.layers import jitter_colors, to_float
from wellposed.training import FORMAT_VERSION, Stage, Trainer, require_effort, seeded
from wellposed.worlds.looks import SIZE

STAGES = [Stage("detect", 9000, 6e-3, decay=0.04, cost=2), Stage("inspect", 5000, 4e-3, decay=0.05)]


def train_judge(
    data: PathLike, out: PathLike, *, seed: int = 0, effort: float = 1.0, device: str | None = None
) -> Path:
    """`data` is a folder written by `wellposed data clevr`. Use another seed than the judged model's data."""
    require_effort(effort)
    source, folder, where = Path(data), Path(out), storage.choose_device(device)
    if (
        not (source / "truth" / "train.npz").is_file()
        or (origin := read_json(source / "dataset.json"))["varied"]
    ):
        raise InputError(f"{source} must be a folder written by `wellposed data clevr`, without --varied.")
    settings = {"data": origin, "seed": seed, "effort": effort}
    claim_folder(folder, "run.json", {"format_version": FORMAT_VERSION, **settings})
    if (folder / "config.json").exists():
        return folder
    pictures = torch.from_numpy(read_arrays(source / "train.npz", "ims")[0])
    truth = read_arrays(source / "truth" / "train.npz", "attributes", "pixel", "position")
    attributes, pixels, positions = map(torch.from_numpy, truth)
    with seeded(seed, "judge"):
        networks = JudgeNetworks().to(where)
    detector, inspector = networks.detector, networks.inspector

    def detector_loss() -> Tensor:
        chosen = torch.randint(len(pictures), (16,))
        batch, centres = to_float(pictures[chosen].to(where)), pixels[chosen].to(where)
        if torch.rand(()) < 0.5:  # the camera is symmetric
            batch, centres[..., 0] = batch.flip(3), SIZE - centres[..., 0]
        cells = detector(jitter_colors(_soften(batch), 0.3))
        return _loss(
            detector, cells, attributes[chosen].long().to(where), centres, positions[chosen, :, 2].to(where)
        )

    # Objects that touch a neighbour in the picture are the hard ones, so they are drawn more often.
    present = attributes[..., 0] >= 0
    crowded = ((torch.cdist(pixels, pixels) < 18) & present[:, None]).sum(2) > 1
    pool = torch.cat([present.nonzero(), *[(present & crowded).nonzero()] * 2])

    def inspector_loss() -> Tensor:
        picture, slot = pool[torch.randint(len(pool), (64,))].T
        around = positions[picture, slot] + torch.randn(64, 3) * 0.05
        crops = _soften(inspector.crops(to_float(pictures[picture].to(where)), around.numpy()))
        logits = inspector(jitter_colors(torch.cat([crops[:32], crops[32:].flip(3)]), 0.3))
        return _naming_loss(detector, logits, attributes[picture, slot].long().to(where)).mean()

    trainer = Trainer(folder / "checkpoints", STAGES, seed, effort)
    with trainer.progress:
        trainer.fit("detect", detector, detector_loss)
        trainer.fit("inspect", inspector, inspector_loss)
    storage.save_model(folder, "clevr-judge", {"training": settings}, networks)
    shutil.rmtree(trainer.folder)
    return folder


def _soften(pictures: Tensor) -> Tensor:
    """Blur by a random amount, so that the renderer's grain cannot stand in for shape or material."""
    blurred = F.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
    return pictures.lerp(blurred, (torch.rand(len(pictures), 1, 1, 1) * 1.5 - 0.5).clamp(min=0).to(pictures))


def _naming_loss(network: Detector, logits: Tensor, attributes: Tensor) -> Tensor:
    return -(network.coder.one_hot(attributes) * network.coder.log_softmax(logits)).sum(1)


def _loss(network: Detector, cells: Tensor, attributes: Tensor, centres: Tensor, heights: Tensor) -> Tensor:
    axis = torch.arange(cells.shape[1], device=cells.device)
    offsets = centres[:, :, None, None] / STRIDE - torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
    distance = offsets.square().sum(-1).masked_fill(attributes[:, :, :1, None] < 0, 1e4)
    nearest, slot = distance.min(1)
    count = (attributes[..., 0] >= 0).sum()
    centre = (
        F.binary_cross_entropy_with_logits(cells[..., 0], (-nearest / 1.2).exp(), reduction="sum") / count
    )
    picture, row, column = (nearest < 1.5).nonzero(as_tuple=True)
    slot, near = slot[picture, row, column], cells[picture, row, column]
    naming = _naming_loss(network, near[:, 4:], attributes[picture, slot])
    shift = (near[:, 1:3] - offsets[picture, slot, row, column]).abs().sum(1)
    return 0.5 * centre + (naming + 2 * shift + 3 * (near[:, 3] - heights[picture, slot]).abs()).mean()
