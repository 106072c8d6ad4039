"""A small pipeline draws in a tenth of a second, and its libraries take seconds to import.

Cutting that wait changes for good how other people's modules load, so only a command does it.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

lazy import torch

# The imports in these packages wait until they are used.
LAZY = ("diffusers", "transformers", "accelerate", "torchvision", "wellposed")
COMPILER = "torch._dynamo"
OWN_PARTS = ("unet", "checker")  # of a pipeline that was trained here


def suits(model: str) -> bool:
    """Whether it names a small pipeline, for one process that is yet to import its libraries."""
    is_small = model in ("orchard", "orchard-1") or all(Path(model, part).is_dir() for part in OWN_PARTS)
    return is_small and "torch" not in sys.modules and "WORLD_SIZE" not in os.environ


@contextmanager
def quick_imports() -> Iterator[None]:
    """Around the loading of a pipeline that will never be compiled."""
    gc.disable()
    try:
        import_module("torch")
        sys.set_lazy_imports_filter(lambda importer, *_: (importer or "").partition(".")[0] in LAZY)
        sys.set_lazy_imports("all")
        _put_off_compiler()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _put_off_compiler() -> None:
    """The libraries import PyTorch's compiler only to mark functions for it, and that takes a second."""
    vars(torch.compiler).update(allow_in_graph=_unchanged, disable=_unchanged)
    sys.modules[COMPILER] = None  # type: ignore[assignment]
    try:
        import_module("diffusers.utils.torch_utils")  # it does without its mark if the import fails
    finally:
        del sys.modules[COMPILER]
    vars(torch)["_dynamo"] = _Unimported()


def _unchanged(given: Any = None, *_: object, **__: object) -> Any:
    """It stands for a function, or for a decorator with or without options."""
    return _unchanged if given is None else given


class _Unimported:
    """It knows that no module is compiled. Other questions import the compiler, which replaces it."""

    allow_in_graph = assume_constant_result = staticmethod(_unchanged)

    def __getattr__(self, name: str) -> Any:
        if name == "eval_frame" and COMPILER not in sys.modules:
            return SimpleNamespace(OptimizedModule=_Unimported)
        return getattr(import_module(COMPILER), name)
