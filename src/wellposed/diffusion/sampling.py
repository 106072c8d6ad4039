"""One call of a pipeline: the options that shape it, its prompts, and its checked pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch

from wellposed.diffusion.pipelines import Pipeline, careful_decoding, is_distilled, not_finite
from wellposed.diffusion.presets import Preset
from wellposed.diffusion.results import Drawn, safety_check
from wellposed.diffusion.rules.placing import Pieces, compose, embedded, placed, spelled
from wellposed.diffusion.rules.rule import Rule, Rules
from wellposed.diffusion.steering.callback import Steering, require_strength
from wellposed.diffusion.steering.plan import Plan, make_plan
from wellposed.diffusion.steering.samplers import require_steerable
from wellposed.diffusion.text import Encoded, Text
from wellposed.errors import InputError
from wellposed.language.free_text import Wording


class Options(TypedDict, total=False):
    """How to sample. None stands for the model's own."""

    rules: Rules  # each goes where the description has its <name>, or else at the end
    steps: int | None
    guidance: float | None
    negative: str | None  # what guidance leads away from
    steering: float  # its strength; with 0, the model reads the description as it is, unsteered
    wording: str | None  # what a steered model reads: the text as "typed", or its nouns "listed"
    attention: bool  # keep each related noun's map in `Drawn.attention`


class Job(NamedTuple):
    """A description, ready to be drawn."""

    description: str
    plan: Plan
    prompt: Pieces
    windows: int  # of tokens, for it and the negative prompt alike


@dataclass(frozen=True)
class Sampling:
    """Options, with the model's own filled in. Use it inside `core.model.working`."""

    text: Text
    preset: Preset
    rules: list[Rule]
    steps: int
    guidance: float | None  # None leaves the pipeline's own
    negative: str | None
    steering: float
    wording: str
    attention: bool
    boost: float = 1.0  # multiplies the strength of steering, in an edit

    def __post_init__(self) -> None:
        if not 0 < self.steps < 1000 or not 0 <= (self.guidance or 0) <= 100:
            raise InputError("Sampling takes 1 to 999 steps, and a guidance from 0 to 100.")
        require_strength(self.steering)
        if self.negative is not None and not isinstance(self.negative, str):
            raise InputError(f"The negative prompt must be text, not {type(self.negative).__name__}.")
        unguided = self.guidance is not None and self.guidance <= 1
        if self.negative and (unguided or is_distilled(self.text.pipeline)):
            raise InputError("A negative prompt would be ignored: it needs a guidance above 1, and no LCM.")

    def prepare(self, description: str) -> Job:
        """Refuses what cannot be drawn as asked."""
        if self.steering or self.attention or self.wording != "typed":
            plan = make_plan(description, self.text, self.rules, self.wording)
        else:
            plan = Plan(Wording(description))
        if plan.tokens and self.steering:
            require_steerable(self.text.pipeline, self.steps)
        negative = placed(self.negative or "", self.rules)
        prompt = compose(plan.wording.text, self.rules, elsewhere=negative)
        windows = max(self.text.windows(embedded(prompt)), self.text.windows(embedded(negative)))
        return Job(description, plan, prompt, windows)

    def draw(
        self, pipeline: Pipeline, descriptions: list[str], seeds: list[int], attempt: int, **inputs: Any
    ) -> list[Drawn]:
        """`pipeline` is the model's or its image-to-image twin, and `inputs` are for that kind."""
        prepared = {description: self.prepare(description) for description in set(descriptions)}
        jobs = [prepared[description] for description in descriptions]
        drawn: dict[int, Drawn] = {}
        # Empty windows would change a shorter prompt's picture, so each length has a call of its own.
        for windows in {job.windows for job in jobs}:
            rows = [row for row, job in enumerate(jobs) if job.windows == windows]
            alike = [jobs[row] for row in rows]
            drawn.update(
                zip(rows, self._call(pipeline, alike, [seeds[row] for row in rows], attempt, inputs))
            )
        return [drawn[row] for row in range(len(jobs))]

    def _call(
        self, pipeline: Pipeline, jobs: Sequence[Job], seeds: list[int], attempt: int, inputs: dict[str, Any]
    ) -> list[Drawn]:
        positive = self.text.encode([embedded(job.prompt) for job in jobs], jobs[0].windows)
        negative = self._encode_negative(positive, jobs[0].windows)
        optional = {
            "pooled_prompt_embeds": positive.pooled,
            "negative_pooled_prompt_embeds": negative.pooled,
            "guidance_scale": self.guidance,
        }
        plans = [job.plan for job in jobs]
        steering = _Watchful(pipeline, plans, self.boost * self.steering, self.preset, watch=self.attention)
        with careful_decoding(pipeline):
            output = pipeline(
                prompt_embeds=positive.context,
                negative_prompt_embeds=negative.context,
                num_inference_steps=self.steps,
                generator=[_generator(seed, attempt) for seed in seeds],
                callback_on_step_end=steering,
                **{name: value for name, value in optional.items() if value is not None},
                **inputs,
            )
        flags = getattr(output, "nsfw_content_detected", None) or [False] * len(jobs)
        return [
            Drawn(
                output.images[row],
                job.description,
                seeds[row],
                safety_check(flags[row]),
                prompt=spelled(job.prompt),
                negative=self.negative or "",
                attention=steering.seen(row),
            )
            for row, job in enumerate(jobs)
        ]

    def _encode_negative(self, positive: Encoded, windows: int) -> Encoded:
        wants_zeros = self.text.pipeline.config.get("force_zeros_for_empty_prompt")
        if self.negative is None and positive.pooled is not None and wants_zeros:
            return Encoded(torch.zeros_like(positive.context), torch.zeros_like(positive.pooled))
        prompt = embedded(placed(self.negative or "", self.rules))
        return self.text.encode([prompt] * len(positive.context), windows)


class _Watchful(Steering):
    """Also stops at the first step that goes wrong, rather than after the last."""

    def callback_fn(
        self, pipeline: Pipeline, step: int, time: torch.Tensor, tensors: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        if not tensors["latents"].isfinite().all():
            raise not_finite("UNet or text encoder", pipeline.unet.dtype)
        return super().callback_fn(pipeline, step, time, tensors)


def _generator(seed: int, attempt: int) -> torch.Generator:
    """A first try has the noise that stock diffusers gives the seed."""
    if attempt:
        seed = int(np.random.default_rng([seed, attempt]).integers(2**63))
    return torch.Generator().manual_seed(seed)
