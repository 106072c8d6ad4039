"""From a name to a DiffusionModel."""

from wellposed.core.model import working
from wellposed.diffusion import checkpoints
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.presets import FILE, Preset, read_preset
from wellposed.errors import InputError
from wellposed.fitting.cluster import Cluster
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.locating import is_pipeline, locate


def load_diffusion(
    model: DiffusionModel | PathLike,
    *,
    device: str | None = None,
    precision: str | None = None,
    prediction: str | None = None,
    config: PathLike | None = None,
) -> DiffusionModel:
    """`prediction` overrides the model's. `config`, a folder or hub id, describes a single file."""
    if isinstance(model, DiffusionModel):
        return model
    path, on_hub = locate(model)
    if not is_pipeline(path):
        raise InputError(f"{model} is not a Stable Diffusion model, which rules need. Try --model orchard.")
    if prediction not in (None, *checkpoints.PREDICTIONS):
        raise InputError(
            f"The prediction must be {' or '.join(checkpoints.PREDICTIONS)}, not {prediction!r}."
        )
    if config is not None and not path.is_file():
        raise InputError(f"--config is for single-file checkpoints, and {model} has its own.")
    if precision is None and (path / FILE).is_file():
        precision = "float32"  # pipelines trained here are too small to gain from half precision
    where = Cluster(storage.choose_device(device)).device
    dtype = checkpoints.choose_precision(precision, where)
    hub_id = str(model) if on_hub else None
    with working(where):
        if path.is_file():
            preset = Preset()
            pipeline = checkpoints.open_file(path, config, prediction, dtype)
        else:
            preset = read_preset(path)
            pipeline = checkpoints.open_folder(path, hub_id, dtype)
        if prediction is not None:
            checkpoints.reschedule(pipeline, prediction_type=prediction)
        # A rule's header holds this name, and should not tell where the user keeps things.
        loaded = DiffusionModel(pipeline.to(where), hub_id or path.resolve().name, preset)
    pipeline.set_progress_bar_config(disable=loaded.is_small, leave=False)
    return loaded
