"""Finds a model by its bundled name, its folder or its hub id."""

import re
from pathlib import Path

from wellposed.errors import InputError
from wellposed.files import PathLike
from wellposed.relations.model import RelationModel
from wellposed.storage import BUNDLED

BUNDLED_MODELS = ("clevr",)


def load(model: PathLike = "clevr", *, device: str | None = None) -> RelationModel:
    """Open a relation model. `device` is by default CUDA or Apple's GPU if present, and else the CPU.

    A bundled name wins over a folder of that name; write "./clevr" for the folder.
    """
    if model in BUNDLED_MODELS:
        return RelationModel.from_pretrained(BUNDLED / str(model), device)
    path = Path(model)
    if path.is_dir():
        return RelationModel.from_pretrained(path, device)
    if path.is_file():
        raise InputError(
            f"{model} is a file. Give the model's folder, which holds config.json and its weights."
        )
    if isinstance(model, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model) and not path.parent.is_dir():
        return RelationModel.from_pretrained(_download(model), device)
    raise InputError(
        f"There is no model {model}. Give a folder, a hub id, or one of: {', '.join(BUNDLED_MODELS)}."
    )


def _download(name: str) -> str:
    from huggingface_hub import snapshot_download

    try:
        return str(snapshot_download(name, allow_patterns=["config.json", "weights.safetensors"]))
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} is not a folder, and the hub did not give it: {reason}") from None
