"""From a name to a RelationModel."""

from wellposed.errors import InputError
from wellposed.files import PathLike
from wellposed.locating import is_pipeline, locate
from wellposed.relations.model import RelationModel


def load_relations(model: RelationModel | PathLike, device: str | None = None) -> RelationModel:
    if isinstance(model, RelationModel):
        return model
    path, _ = locate(model)
    if is_pipeline(path):
        raise InputError(
            f"{model} is a Stable Diffusion model, but this needs a relation model such as clevr."
        )
    return RelationModel.from_pretrained(path, device)
