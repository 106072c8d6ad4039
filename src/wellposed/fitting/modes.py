"""The modes of PyTorch that training needs, whatever a caller may have turned on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from wellposed.io.storage import has_bfloat16


@contextmanager
def training_modes() -> Iterator[None]:
    """Gradients on, and inference mode and autocast off. Use it as a decorator on a function that trains.

    It has to cover the making of the networks too, since a weight made in inference mode can never learn.
    """
    with torch.inference_mode(False), torch.enable_grad(), ExitStack() as stack:
        for device_type in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device_type, enabled=False))
        yield


def mixed_precision(device: torch.device) -> torch.autocast:
    """Convolutions and matrix products in bfloat16, where the device has it in hardware."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
