"""How many samples a device can learn from at once, and what to do when it turns out to be fewer."""

import logging
from collections.abc import Callable

import torch

from wellposed.diffusion.model import DiffusionModel
from wellposed.errors import InputError

# For its gradient, a sample in half precision keeps 1.5 GB at 512 px in SD 1.5, and 10.6 GB at 1024 px in
# SDXL. These leave room for the work of the backward pass as well.
SD_BYTES = 9_500  # for each pixel
SDXL_BYTES = 13_000
log = logging.getLogger("wellposed")


def samples_that_fit(model: DiffusionModel, side: int, free: int) -> int:
    """In `free` bytes, for photos with the area of side x side."""
    in_half_precision = (SDXL_BYTES if len(model.text.encoders) > 1 else SD_BYTES) * side**2
    return free // (in_half_precision * model.pipeline.unet.dtype.itemsize // 2)


def within_memory[Outcome](
    work: Callable[[int], Outcome],
    model: DiffusionModel,
    side: int,
    batch: int,
    at_once: int | None,
    alone: bool,
) -> Outcome:
    """Calls `work` with a micro-batch, and again with a smaller one whenever memory runs out.

    Only a process that works `alone` can try again, since others would not know that it does.
    """
    unet = model.pipeline.unet
    was_recomputing = unet.is_gradient_checkpointing
    try:
        at_once = at_once or _first_guess(model, side, batch)
        while True:
            try:
                return work(at_once)
            except RuntimeError as error:
                # Apple's GPU raises a plain RuntimeError.
                if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                    raise
                if not alone or (at_once == 1 and unet.is_gradient_checkpointing):
                    raise InputError("The device is out of memory. Lower --micro-batch or --size.") from None
            if at_once == 1:
                unet.enable_gradient_checkpointing()
                log.warning("Out of memory: going on, and recomputing activations.")
            else:
                at_once = (at_once + 1) // 2
                log.warning("Out of memory: going on with micro-batches of %d.", at_once)
    finally:
        if not was_recomputing:
            unet.disable_gradient_checkpointing()


def _first_guess(model: DiffusionModel, side: int, batch: int) -> int:
    if model.device.type != "cuda":  # a processor gains nothing from large batches
        return batch if model.is_small else 1
    free, _ = torch.cuda.mem_get_info(model.device)
    fitting = samples_that_fit(model, side, free)
    if fitting == 0:
        model.pipeline.unet.enable_gradient_checkpointing()
    return max(1, min(batch, fitting))
