"""Model folders: config.json, with a format version, beside half-precision weights.safetensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from wellposed.errors import InputError
from wellposed.io.files import PathLike, atomic, read_versioned, require_version, write_json

FORMAT_VERSION = 1
LATER_VERSIONS = {"pixels": 2}  # of the kinds whose format has changed
BUNDLED = Path(__file__).parents[1] / "bundled"
CHECKER = "checker"  # the folder, within a model's, of the model that reads its pictures back


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else CUDA, Apple's GPU or the CPU, whichever comes first."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
        return probe.device
    except RuntimeError, AssertionError, ImportError:
        raise InputError(f"The device {name!r} is not available. Try cpu, cuda or mps.") from None


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 in hardware."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, str] | None = None) -> None:
    with atomic(path) as partial:
        partial.write_bytes(
            save({name: t.detach().cpu().contiguous() for name, t in tensors.items()}, header)
        )


def read_header(path: Path) -> tuple[dict[str, list[int]], dict[str, str]]:
    """A safetensors file's shapes and text, without reading its numbers."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.suffix.lower() in (".pt", ".pth", ".bin", ".ckpt"):
        raise InputError(f"{path} is a pickle, which can run code and is never loaded. Use safetensors.")
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_slice(name).get_shape() for name in names}, file.metadata() or {}
    except SafetensorError as error:
        raise InputError(f"{path} is damaged, cut off, or not safetensors ({error}).") from None


def read_tensors(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        return load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path} is damaged or cut off ({error}).") from None


def halved(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: t.half() if t.is_floating_point() else t for name, t in tensors.items()}


def save_model(folder: Path, kind: str, config: dict[str, Any], module: nn.Module) -> None:
    write_tensors(folder / "weights.safetensors", halved(module.state_dict()))
    version = LATER_VERSIONS.get(kind, FORMAT_VERSION)
    write_json(folder / "config.json", {"format_version": version, "kind": kind, **config})


def read_config(folder: PathLike, *kinds: str) -> dict[str, Any]:
    path = Path(folder, "config.json")
    if not path.is_file():
        raise InputError(f"{folder} has no config.json. If it is a training run, it has not finished.")
    config = read_versioned(path, max(LATER_VERSIONS.values()))
    require_version(
        config["format_version"], LATER_VERSIONS.get(str(config.get("kind")), FORMAT_VERSION), path
    )
    if config.get("kind") not in kinds:
        wanted = " or ".join(map(repr, kinds))
        raise InputError(
            f"{folder} holds a model of kind {config.get('kind')!r}, but {wanted} is needed here."
        )
    return config


@contextmanager
def building(folder: PathLike) -> Iterator[None]:
    """Around the making of networks from a folder's config. It leaves the caller's random numbers alone."""
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"{Path(folder, 'config.json')} is damaged: {error}") from None


def load_weights(folder: PathLike, module: nn.Module, name: str = "weights.safetensors") -> None:
    path = Path(folder, name)
    weights = read_tensors(path)
    if any(tensor.isnan().any() for tensor in weights.values()):
        raise InputError(f"{path} is damaged: some of its weights are not numbers.")
    try:
        module.load_state_dict(weights)
    except RuntimeError:
        raise InputError(f"{path} does not match the config.json beside it.") from None
    module.eval().requires_grad_(False)
