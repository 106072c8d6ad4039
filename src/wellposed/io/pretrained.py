"""Opens other people's networks, from safetensors alone."""

from typing import Any

from wellposed.errors import InputError
from wellposed.io.files import PathLike


def load_whole(network: Any, name: PathLike, *, unused: tuple[str, ...] = (), **options: Any) -> Any:
    """`network.from_pretrained`, for a class of transformers or diffusers.

    Both fill missing weights with random numbers, so that is refused here. `unused` lists the prefixes of
    weights that the caller never runs.
    """
    model, report = network.from_pretrained(name, use_safetensors=True, output_loading_info=True, **options)
    missing = sorted(key for key in report["missing_keys"] if not key.startswith(unused))
    if missing:
        raise InputError(f"it lacks {len(missing)} of its weights, such as {missing[0]}.")
    return model
