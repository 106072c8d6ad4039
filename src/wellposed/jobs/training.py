"""`wellposed.train`: from a data set to a saved model, on any engine."""

from pathlib import Path
from typing import Any

from wellposed.errors import InputError
from wellposed.fitting.modes import training_modes
from wellposed.fitting.runs import Training
from wellposed.io.files import PathLike
from wellposed.models import KINDS, load, options_for


@training_modes()
def train(
    data: PathLike,
    out: PathLike,
    *,
    engine: str = "objects",
    seed: int = 0,
    effort: float = 1.0,
    device: str | None = None,
    **options: Any,
) -> Any:
    """Train a model, and return it. Call it again to resume.

    Args:
        data: A folder of captioned pictures, or an npz file.
        out: The model's folder.
        engine: "objects", "pixels", "photos" or "diffusion".
        seed: Decides the first weights and the batches.
        effort: Scales the number of steps.
        device: As in `load`.
        **options: The engine's own, such as `vocabulary`, named as the command's options are.

    Example:
        model = wellposed.train("data", "model", effort=0.5)
    """
    if engine not in KINDS:
        raise InputError(f"The engine must be one of {', '.join(KINDS)}, not {engine!r}.")
    training = Training.at(out, seed, effort, device)
    trainer = KINDS[engine].trainer()
    stated = {name: value for name, value in options.items() if value not in ((), [])}
    trainer(data, training, **options_for(trainer, stated, f"the {engine} engine"))
    return load(training.folder, device=device)


def train_pipeline(
    data: PathLike, out: PathLike, *, seed: int = 0, effort: float = 1.0, device: str | None = None
) -> Path:
    """Train a 64 px text-to-image pipeline on square, captioned pictures, and return its folder.

    `data`, `out`, `seed`, `effort` and `device` are as in `train`.

    Example:
        wellposed.train_pipeline(wellposed.make_orchard("fruit", 30000), "pipeline")
    """
    train(data, out, engine="diffusion", seed=seed, effort=effort, device=device)
    return Path(out)
