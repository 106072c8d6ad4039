"""`wellposed.load`: either kind of model, by name."""

from typing import TYPE_CHECKING, Any, Literal, overload

from wellposed.errors import InputError
from wellposed.files import PathLike
from wellposed.locating import is_pipeline, locate
from wellposed.relations.model import RelationModel

if TYPE_CHECKING:
    from wellposed.diffusion.model import DiffusionModel


@overload
def load(
    model: Literal["clevr", "rooms", "blocks", "blocks-pixels"] = "clevr", *, device: str | None = None
) -> RelationModel: ...
@overload
def load(model: Literal["orchard"], *, device: str | None = None, **options: Any) -> DiffusionModel: ...
@overload
def load(model: PathLike, *, device: str | None = None, **options: Any) -> RelationModel | DiffusionModel: ...
def load(
    model: PathLike = "clevr", *, device: str | None = None, **options: Any
) -> RelationModel | DiffusionModel:
    """Open a bundled name, a folder, a hub id or a single-file checkpoint.

    `device` is by default CUDA or Apple's GPU if present, and else the CPU.
    Stable Diffusion also takes `precision`, `prediction` and, for a single file, `config`.
    """
    path, _ = locate(model)
    if is_pipeline(path):
        from wellposed.diffusion.loading import load_diffusion

        return load_diffusion(model, device=device, **options)
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"--{given[0]} is for Stable Diffusion, and {model} is a relation model.")
    return RelationModel.from_pretrained(path, device)
