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
    """Train a model into the folder `out`, or resume the run that is there. Returns the model.

    `effort` scales the steps. `options` are the engine's own: `vocabulary`, `also_read` and `start` for
    `objects`; `vocabulary`, `preset`, `embedding`, `text_encoder`, `holistic` and `augment` for `pixels`.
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
    """Train a 64 px text-to-image pipeline on a folder of square, captioned pictures. Returns its folder."""
    train(data, out, engine="diffusion", seed=seed, effort=effort, device=device)
    return Path(out)
