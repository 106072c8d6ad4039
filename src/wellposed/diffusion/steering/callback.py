"""Steering as a diffusers callback: between early steps, a gradient moves the nouns towards a layout."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from diffusers.callbacks import PipelineCallback
from torch import Tensor

from wellposed.diffusion.pipelines import Pipeline, allow_gradients, is_small, not_finite, require_supported
from wellposed.diffusion.presets import Preset
from wellposed.diffusion.steering.attention import attention
from wellposed.diffusion.steering.energy import energy, shares_of
from wellposed.diffusion.steering.layout import cells, choose_layout, spots
from wellposed.diffusion.steering.plan import Plan, make_plan, read_prompt
from wellposed.diffusion.steering.samplers import keep_push, require_steerable, too_few_steps, whole_steps
from wellposed.diffusion.text import Text
from wellposed.errors import InputError

STRENGTH = 1.0
MOST_STRENGTH = 10
# In float16 a gradient vanishes if the energy is scaled too little, and overflows if too much.
SCALES = (256.0, 1.0, 1 / 256)


def choose_wording(pipeline: Pipeline, preset: Preset) -> str:
    """Stable Diffusion has read words of place. A small pipeline, such as the orchard, has not."""
    return preset.wording or ("listed" if is_small(pipeline) else "typed")


def require_strength(strength: float) -> None:
    if not 0 <= strength <= MOST_STRENGTH:
        raise InputError(f"The strength of steering must be from 0 to {MOST_STRENGTH}, not {strength}.")


class Steering(PipelineCallback):
    """A callback for a diffusers pipeline, which `steer` makes. It changes only the latents.

    Args:
        pipeline: The one that will call it.
        plans: One for each prompt, or one alone for a prompt that is a plain string.
        strength: One number, or one for each plan.
        preset: The model's settings.
        watch: Whether to keep the nouns' attention from half-way through.

    Example:
        print(wellposed.steer(wellposed.load("orchard").pipeline, "a plum above a pear").prompt)
    """

    def __init__(
        self,
        pipeline: Pipeline,
        plans: Plan | Sequence[Plan],
        strength: float | Sequence[float] = STRENGTH,
        preset: Preset | None = None,
        watch: bool = False,
    ) -> None:
        super().__init__()
        self.is_single = isinstance(plans, Plan)
        self.plans = [plans] if isinstance(plans, Plan) else plans
        self.strengths = [strength] * len(self.plans) if isinstance(strength, int | float) else strength
        self.preset = preset or Preset()
        self.watch = watch
        self.is_xl = pipeline.unet.config.addition_embed_type == "text_time"
        self.watched: dict[int, tuple[Plan, Tensor]] = {}
        self._targets: list[_Target] = []  # for each steered picture of this run

    def seen(self, row: int) -> tuple[tuple[str, np.ndarray], ...]:
        """The name and the (H, W) map of each related noun in one picture of the batch."""
        if row not in self.watched:
            return ()
        plan, maps = self.watched[row]
        return tuple(zip((noun.name for noun in plan.wording.nouns), maps.numpy()))

    @property
    def prompt(self) -> str | list[str]:
        """A string or a list, as the description was, since diffusers wants `negative_prompt` to match."""
        texts = [plan.wording.text for plan in self.plans]
        return texts[0] if self.is_single else texts

    @property
    def tensor_inputs(self) -> list[str]:
        added = ["add_text_embeds", "add_time_ids"] if self.is_xl else []
        return ["latents", "prompt_embeds", *added]

    def callback_fn(
        self, pipeline: Pipeline, step: int, time: Tensor, tensors: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        plans = self._plans_by_row(len(tensors["latents"]))
        if not plans:
            return tensors
        if any(self.strengths):
            steps = self._pushed_steps(pipeline)
            if step == steps[0]:
                self._targets = []
            if step in steps:
                look = _Look(pipeline, step, time, tensors, plans, self.is_xl)
                tensors["latents"] = self._push(look, len(steps))
                keep_push(pipeline.scheduler)
        if self.watch and step == (pipeline.num_timesteps - 1) // 2:
            look = _Look(pipeline, step, time, tensors, plans, self.is_xl)
            maps = look.maps(tensors["latents"][look.rows])
            self.watched = {row: (plans[row], own.cpu()) for row, own in zip(plans, maps)}
        return tensors

    def _plans_by_row(self, pictures: int) -> dict[int, Plan]:
        """For the pictures that have something to steer. Each prompt has a run of equally many."""
        each, left_over = divmod(pictures, len(self.plans))
        if left_over:
            raise InputError(f"{len(self.plans)} descriptions cannot steer {pictures} pictures.")
        return {row: self.plans[row // each] for row in range(pictures) if self.plans[row // each].tokens}

    def _pushed_steps(self, pipeline: Pipeline) -> list[int]:
        require_steerable(pipeline, pipeline.num_timesteps)
        whole = whole_steps(pipeline.scheduler, pipeline.num_timesteps)
        if len(whole) < 2:
            raise too_few_steps()
        count = max(1, round(self.preset.steered_share * len(whole)))
        return whole[:-1][:count]  # after the last step, a push would only add noise

    def _push(self, look: _Look, pushes: int) -> Tensor:
        """The latents, moved by this push's share of the travel, or less if little is left unmet."""
        latents = look.tensors["latents"]
        steered = latents[look.rows]
        gradient, unmet = self._gradient(look, steered)
        way = (gradient.float() / _size(gradient)).nan_to_num(0, 0, 0)  # a gradient of zero points nowhere
        each = len(latents) // len(self.plans)
        strengths = unmet.new_tensor([self.strengths[row // each] for row in look.rows])
        need = (unmet / self.preset.full_push).clamp(max=1)
        push = (self.preset.travel * strengths / pushes * need)[:, None, None, None]
        pushed = latents.clone()
        pushed[look.rows] -= (push * _size(steered) * way).to(latents)
        return pushed

    def _gradient(self, look: _Look, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Some multiple of the energy's gradient, and how much is unmet in each picture."""
        with torch.inference_mode(False), torch.enable_grad():
            for scale in SCALES:
                moving = latents.clone().requires_grad_()
                seen = look.maps(moving)
                if not self._targets:
                    if not all(maps.isfinite().all() for maps in seen):
                        break
                    self._targets = [_aim(*pair, self.preset) for pair in zip(seen, look.plans.values())]
                energies = [
                    energy(maps[target.nouns], target.spots, self.preset)
                    for maps, target in zip(seen, self._targets)
                ]
                total = torch.stack([each.total for each in energies]).sum()
                (gradient,) = torch.autograd.grad(total * scale, moving)
                if gradient.isfinite().all():
                    return gradient, torch.stack([each.unmet for each in energies])
        raise not_finite("attention", latents.dtype)


class _Target(NamedTuple):
    """Where one picture's attention should go."""

    nouns: list[int]  # without those that share an earlier one's tokens
    spots: Tensor  # (nouns, H * W)


@torch.no_grad()
def _aim(maps: Tensor, plan: Plan, preset: Preset) -> _Target:
    description, owners = plan.wording.one_by_one()
    boxes = choose_layout(shares_of(maps).cpu()[list(owners)], description.facts, preset)
    each = spots(boxes, cells(maps).cpu())
    nouns = [index for index, tokens in enumerate(plan.tokens) if tokens not in plan.tokens[:index]]
    own = [[i for i, owner in enumerate(owners) if plan.tokens[owner] == plan.tokens[noun]] for noun in nouns]
    return _Target(nouns, torch.stack([each[indices].amax(0) for indices in own]).to(maps.device))


class _Look:
    """The UNet's pass of the next step, for the pictures that are steered, as far as their attention."""

    def __init__(
        self,
        pipeline: Pipeline,
        step: int,
        time: Tensor,
        tensors: dict[str, Tensor],
        plans: dict[int, Plan],
        is_xl: bool,
    ) -> None:
        self.pipeline = pipeline
        self.tensors = tensors
        self.plans = plans
        self.rows = list(plans)
        self.is_xl = is_xl
        times = pipeline.scheduler.timesteps
        now = times.tolist().index(time.item(), step)  # image-to-image starts part of the way in
        self.time = times[min(now + 1, len(times) - 1)]

    def maps(self, latents: Tensor) -> list[Tensor]:
        """For each picture, its nouns' attention (N, H, W)."""
        conditions: dict[str, Any] = {"cross_attention_kwargs": self.pipeline.cross_attention_kwargs}
        if self.is_xl:
            conditions["added_cond_kwargs"] = {
                "text_embeds": self._positive("add_text_embeds"),
                "time_ids": self._positive("add_time_ids"),
            }
        scaled = self.pipeline.scheduler.scale_model_input(latents, self.time)
        maps = attention(self.pipeline.unet, scaled, self.time, self._positive("prompt_embeds"), **conditions)
        return [
            torch.stack([tokens[list(places)].sum(0) for places in plan.tokens])
            for tokens, plan in zip(maps, self.plans.values())
        ]

    def _positive(self, name: str) -> Tensor:
        """Under guidance, the negative prompts' rows come first."""
        return self.tensors[name][-len(self.tensors["latents"]) :][self.rows]


def _size(tensor: Tensor) -> Tensor:
    """The root mean square of each picture's values."""
    return tensor.float().square().mean((1, 2, 3), keepdim=True).sqrt()


def steer(
    pipeline: Pipeline,
    description: str | Sequence[str],
    *,
    steer: str | None = None,
    steering: float = STRENGTH,
    wording: str | None = None,
) -> Steering:
    """Steer a diffusers pipeline that you have. Its pictures are not checked.

    Args:
        pipeline: It is left as it was, and reads the prompt's brackets as text.
        description: One prompt, or a list of them.
        steer: The relations, if they are stated apart from the prompt.
        steering: Their strength.
        wording: Whether the model reads the text as "typed", or its nouns "listed".

    Example:
        pipeline = wellposed.load("orchard").pipeline
        steered = wellposed.steer(pipeline, "a plum left of a pear")
        image = pipeline(steered.prompt, callback_on_step_end=steered, num_inference_steps=12).images[0]
    """
    require_supported(pipeline)
    require_strength(steering)
    allow_gradients(pipeline)
    text = Text(pipeline)
    wording = wording or choose_wording(pipeline, Preset())

    def planned(one: str) -> Plan:
        text.windows([one])  # refuses unknown tags before they are taken for words
        plan = make_plan(read_prompt(one, steer, wording, Preset()), text, lambda start: [start])
        for noun, places in zip(plan.wording.nouns, plan.tokens):
            if min(places) > text.room:
                raise InputError(
                    f'"{noun.name}" would be cut off, since the pipeline reads only {text.room} tokens. '
                    "Shorten the text, or put the relations first."
                )
        return plan.within(text.room)

    plans = planned(description) if isinstance(description, str) else [planned(one) for one in description]
    return Steering(pipeline, plans, steering)
