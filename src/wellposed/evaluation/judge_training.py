"""Trains the CLEVR judge on a rendered data set and its ground truth."""

import shutil
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed import storage
from wellposed.datasets import read_arrays
from wellposed.errors import InputError
from wellposed.evaluation.judge import STRIDE, JudgeNetwork
from wellposed.files import PathLike, claim_folder, read_json
from wellposed.layers import jitter_colors, to_float
from wellposed.training import FORMAT_VERSION, Stage, Trainer, require_effort, seeded
from wellposed.worlds.looks import SIZE

STAGE = Stage("judge", 9000, 6e-3, decay=0.04)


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
        network = JudgeNetwork().to(where)

    def loss() -> Tensor:
        chosen = torch.randint(len(pictures), (16,))
        batch, centres = to_float(pictures[chosen].to(where)), pixels[chosen].to(where)
        if torch.rand(()) < 0.5:  # the camera is symmetric
            batch, centres[..., 0] = batch.flip(3), SIZE - centres[..., 0]
        cells = network(jitter_colors(_soften(batch), 0.3))
        return _loss(
            network, cells, attributes[chosen].long().to(where), centres, positions[chosen, :, 2].to(where)
        )

    trainer = Trainer(folder / "checkpoints", [STAGE], seed, effort)
    with trainer.progress:
        trainer.fit(STAGE.name, network, loss)
    storage.save_model(folder, "clevr-judge", {"training": settings}, network)
    shutil.rmtree(trainer.folder)
    return folder


def _soften(pictures: Tensor) -> Tensor:
    """Blur by a random amount, so that the renderer's grain cannot stand in for shape or material."""
    blurred = F.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
    return pictures.lerp(blurred, (torch.rand(len(pictures), 1, 1, 1) * 1.5 - 0.5).clamp(min=0).to(pictures))


def _loss(
    network: JudgeNetwork, cells: Tensor, attributes: Tensor, centres: Tensor, heights: Tensor
) -> Tensor:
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
    naming = -(network.coder.one_hot(attributes[picture, slot]) * network.coder.log_softmax(near[:, 4:])).sum(
        1
    )
    shift = (near[:, 1:3] - offsets[picture, slot, row, column]).abs().sum(1)
    return 0.5 * centre + (naming + 2 * shift + 3 * (near[:, 3] - heights[picture, slot]).abs()).mean()
