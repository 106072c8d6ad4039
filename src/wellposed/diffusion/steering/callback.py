"""Steering as a diffusers callback: between early steps, one gradient moves the latents down the energy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from diffusers.callbacks import PipelineCallback
from torch import Tensor

from wellposed.diffusion.checkpoints import Pipeline, is_small, require_supported
from wellposed.diffusion.steering.attention import attention
from wellposed.diffusion.steering.energy import energy
from wellposed.diffusion.steering.plan import Plan, make_plan
from wellposed.diffusion.text import Text
from wellposed.errors import InputError

STRENGTH = 1.0
TRAVEL = 0.5  # the most that all pushes move the latents at strength 1, as a share of their own size
EARLY = 1 / 3  # the share of the steps that is steered
FULL_PUSH = 0.5  # below this energy the push fades, so that what is right is left alone
LOSS_SCALE = 256  # keeps float16 gradients from vanishing


def choose_wording(small: bool) -> str:
    """Stable Diffusion has read words of place. A small pipeline, such as the orchard, has not."""
    return "listed" if small else "typed"


def require_strength(strength: float) -> None:
    if not 0 <= strength <= 10:
        raise InputError(f"The strength of steering must be from 0 to 10, not {strength}.")


class Steering(PipelineCallback):
    """Give it to a pipeline as `callback_on_step_end`, with its `prompt`. It changes only the latents.

    With `watch`, it keeps the nouns' attention from half-way through the sampling.
    """

    def __init__(
        self, pipeline: Pipeline, plans: Sequence[Plan], strength: float = STRENGTH, watch: bool = False
    ) -> None:
        super().__init__()
        self.plans, self.strength, self.watch = plans, strength, watch
        self.is_xl = pipeline.unet.config.addition_embed_type == "text_time"
        self.watched: dict[int, tuple[Plan, Tensor]] = {}

    def seen(self, row: int) -> tuple[tuple[str, np.ndarray], ...]:
        """The name and the (H, W) map of each related noun in one picture of the batch."""
        if row not in self.watched:
            return ()
        plan, maps = self.watched[row]
        return tuple(zip((noun.name for noun in plan.wording.nouns), maps.numpy()))

    @property
    def prompt(self) -> list[str]:
        return [plan.wording.text for plan in self.plans]

    @property
    def tensor_inputs(self) -> list[str]:
        return ["latents", "prompt_embeds", *["add_text_embeds", "add_time_ids"] * self.is_xl]

    def callback_fn(
        self, pipeline: Pipeline, step: int, time: Tensor, tensors: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        latents, count = tensors["latents"], max(1, round(EARLY * pipeline.num_timesteps))
        if len(latents) % len(self.plans):
            raise InputError(f"{len(self.plans)} descriptions cannot steer {len(latents)} pictures.")
        each = [self.plans[row * len(self.plans) // len(latents)] for row in range(len(latents))]
        plans = {row: plan for row, plan in enumerate(each) if plan.tokens}
        if plans and self.strength and step < min(count, pipeline.num_timesteps - 1):
            with torch.inference_mode(False), torch.enable_grad():
                moving = latents[[*plans]].clone().requires_grad_()
                maps = self._maps(pipeline, step, time, tensors, moving, plans)
                energies = [energy(own, plan.wording.facts) for own, plan in zip(maps, plans.values())]
                total, unmet = map(torch.stack, zip(*energies))
                (gradient,) = torch.autograd.grad(total.sum() * LOSS_SCALE, moving)
            way = (gradient.float() / _size(gradient)).nan_to_num(0, 0, 0)
            need = (unmet / FULL_PUSH).clamp(max=1).nan_to_num()[:, None, None, None]
            push = TRAVEL * self.strength / count * need
            latents = tensors["latents"] = latents.clone()
            latents[[*plans]] -= (push * _size(moving.detach()) * way).to(latents)
        if plans and self.watch and step == (pipeline.num_timesteps - 1) // 2:
            maps = self._maps(pipeline, step, time, tensors, latents[[*plans]], plans)
            self.watched = {row: (plans[row], own.cpu()) for row, own in zip(plans, maps)}
        return tensors

    def _maps(
        self,
        pipeline: Pipeline,
        step: int,
        time: Tensor,
        tensors: dict[str, Tensor],
        latents: Tensor,
        plans: dict[int, Plan],
    ) -> list[Tensor]:
        """The nouns' attention in the next step."""

        def own(name: str) -> Tensor:  # under guidance, the negative prompts' rows come first
            return tensors[name][-len(tensors["latents"]) :][[*plans]]

        times = pipeline.scheduler.timesteps  # image-to-image starts part of the way in
        time = times[min(times.tolist().index(time.item(), step) + 1, len(times) - 1)]
        conditions: dict[str, Any] = {"cross_attention_kwargs": pipeline.cross_attention_kwargs}
        if self.is_xl:
            added = {"text_embeds": own("add_text_embeds"), "time_ids": own("add_time_ids")}
            conditions["added_cond_kwargs"] = added
        scaled = pipeline.scheduler.scale_model_input(latents, time)
        maps = attention(pipeline.unet, scaled, time, own("prompt_embeds"), **conditions)
        return [
            torch.stack([tokens[list(places)].sum(0) for places in plan.tokens])
            for tokens, plan in zip(maps, plans.values())
        ]


def _size(tensor: Tensor) -> Tensor:
    return tensor.float().square().mean((1, 2, 3), keepdim=True).sqrt()


def steer(
    pipeline: Pipeline,
    description: str | Sequence[str],
    *,
    steering: float = STRENGTH,
    wording: str | None = None,
) -> Steering:
    """Steer a diffusers pipeline that you have, which is left as it was.

    steered = steer(pipeline, "a cat left of a dog")
    image = pipeline(steered.prompt, callback_on_step_end=steered).images[0]
    """
    require_supported(pipeline)
    require_strength(steering)
    texts = [description] if isinstance(description, str) else description
    text, wording = Text(pipeline), wording or choose_wording(is_small(pipeline))
    return Steering(pipeline, [make_plan(one, text, (), wording) for one in texts], steering)
