"""Finds a model by its bundled name, its path or its hub id."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError
lazy from huggingface_hub import constants, snapshot_download
lazy from huggingface_hub.errors import RepositoryNotFoundError

from wellposed.errors import InputError, first_line
from wellposed.io.files import PathLike
from wellposed.io.storage import BUNDLED

BUNDLED_MODELS = (
    "clevr",
    "rooms",
    "blocks",
    "clevr-pixels",
    "blocks-pixels",
    "orchard",
    "orchard-1",
    "photos",
)
CLIP = "openai/clip-vit-base-patch32"
DETECTOR = "google/owlvit-base-patch32"
# A relation model whole, or enough of a pipeline to know it; diffusers fetches the rest.
HUB_FILES = ["config.json", "weights.safetensors", "domain.json", "model_index.json", "wellposed.json"]
HUB_FILES += ["large.safetensors", "checker/*"]
LONGEST_WAIT = 24 * 3600  # seconds


def locate(model: PathLike) -> tuple[Path, bool]:
    """The model's folder or file, and whether it is the hub's.

    A bundled name wins over a folder of that name; write "./clevr" for the folder.
    """
    if model in BUNDLED_MODELS:
        return BUNDLED / str(model), False
    path = Path(model)
    if path.is_file() and (path.suffix != ".safetensors" or path.name == "weights.safetensors"):
        raise InputError(
            f"{model} is not a model. Give the model's folder, or a checkpoint as .safetensors: "
            "pickles, such as .ckpt files, are never loaded."
        )
    if path.exists():
        return path, False
    if _is_hub_id(model):
        try:
            return _download(str(model), HUB_FILES), True
        except (OSError, ValueError) as error:
            reason = first_line(error)
            raise InputError(f"{model} is not a folder, and the hub did not give it: {reason}") from None
    raise InputError(
        f"There is no model {model}. Give a folder, a checkpoint, a hub id, "
        f"or one of: {', '.join(BUNDLED_MODELS)}."
    )


def is_pipeline(path: Path) -> bool:
    return path.is_file() or (path / "model_index.json").is_file()


@contextmanager
def opening(what: str, name: PathLike) -> Iterator[None]:
    """Around the loading of a transformers model, which would retry an absent hub for a minute."""
    try:
        if _is_hub_id(name):
            _download(str(name), ["config.json"])
        yield
    except (OSError, ValueError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{what} {name} cannot be loaded: {first_line(error)}") from None


def _is_hub_id(model: PathLike) -> bool:
    is_shaped = isinstance(model, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model)
    return bool(is_shaped) and not Path(model).parent.is_dir()


def snapshot(name: str, files: list[str], revision: str | None = None) -> Path:
    """The folder in which the hub's cache holds these files of a model."""
    # People set a huge timeout to mean none, and the HTTP client overflows on one of more than 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    return Path(str(snapshot_download(name, revision=revision, allow_patterns=files)))


def _download(name: str, files: list[str]) -> Path:
    try:
        return snapshot(name, files)
    except RepositoryNotFoundError:  # a gated model's error is one of these too
        raise InputError(
            "there is no such model, or it is not open to you. "
            "If it is gated or private, accept its terms on its page and run `hf auth login`."
        ) from None
