"""Which of diffusers' schedulers can be steered, and after which of their steps.

Several start a step from latents that they kept earlier, and would throw away a push made in between.
"""

from typing import Any

import diffusers

from wellposed.diffusion.pipelines import Pipeline, is_distilled
from wellposed.errors import InputError

STEERABLE = (
    "DDIMScheduler",
    "DDPMScheduler",
    "DEISMultistepScheduler",
    "DPMSolverMultistepScheduler",
    "DPMSolverSinglestepScheduler",
    "EDMDPMSolverMultistepScheduler",
    "EDMEulerScheduler",
    "EulerAncestralDiscreteScheduler",
    "EulerDiscreteScheduler",
    "HeunDiscreteScheduler",
    "KDPM2AncestralDiscreteScheduler",
    "KDPM2DiscreteScheduler",
    "LMSDiscreteScheduler",
    "PNDMScheduler",
    "UniPCMultistepScheduler",
)
ADVICE = "or turn steering off with --steering 0."


def require_steerable(pipeline: Pipeline, steps: int) -> None:
    if is_distilled(pipeline):
        raise InputError(f"A latent consistency model (LCM) cannot be steered. Use another model, {ADVICE}")
    kinds = [kind.__name__ for kind in type(pipeline.scheduler).__mro__]
    if not any(kind in STEERABLE for kind in kinds):
        raise InputError(
            f"{kinds[0]} cannot be steered. Use a scheduler such as DPMSolverMultistepScheduler, {ADVICE}"
        )
    if steps < 2:
        raise too_few_steps()


def too_few_steps() -> InputError:
    return InputError(f"Steering acts between steps, and there are too few. Take more steps, {ADVICE}")


def whole_steps(scheduler: Any, calls: int) -> list[int]:
    """Of a run's calls of the UNet, those after which the scheduler goes on from the latents it is given."""
    if scheduler.order == 2:  # Heun and KDPM2 take a trial step, and then the real one from the same start
        return [*range(1, calls - 1, 2), calls - 1]
    if isinstance(scheduler, diffusers.PNDMScheduler):
        warm_up = len(scheduler.prk_timesteps)  # Runge-Kutta steps, of four calls each
        if warm_up:
            return [*range(3, min(warm_up, calls), 4), *range(warm_up, calls)]
        return list(range(1, calls))  # its first step takes two calls
    if isinstance(scheduler, diffusers.DPMSolverSinglestepScheduler):
        following = [*scheduler.order_list[(scheduler.begin_index or 0) + 1 :], 1]
        return [call for call in range(calls) if following[call] == 1]
    return list(range(calls))


def keep_push(scheduler: Any) -> None:
    """UniPC would work out the pushed latents afresh from the ones before, so it is made to forget those."""
    if isinstance(scheduler, diffusers.UniPCMultistepScheduler):
        scheduler.last_sample = None
