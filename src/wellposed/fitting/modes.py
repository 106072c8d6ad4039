"""Sets aside the modes of PyTorch that a caller may have turned on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def training_modes() -> Iterator[None]:
    """Gradients on, and inference mode and autocast off. Use it as a decorator on a function that trains.

    It has to cover the making of the networks too, since a weight made in inference mode can never learn.
    """
    with torch.inference_mode(False), torch.enable_grad(), ExitStack() as stack:
        for device_type in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device_type, enabled=False))
        yield
