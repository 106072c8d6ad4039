"""One call of a pipeline: the options that shape it, its prompts, and its pictures."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch

from wellposed.diffusion.emphasis import SCHEDULE, emphasized
from wellposed.diffusion.pipelines import Pipeline, careful_decoding, is_distilled, not_finite
from wellposed.diffusion.presets import Preset
from wellposed.diffusion.results import Drawn, safety_check
from wellposed.diffusion.rules.placing import Pieces, compose, embedded, placed, spelled
from wellposed.diffusion.rules.rule import Rule, Rules
from wellposed.diffusion.steering.callback import Steering, require_strength
from wellposed.diffusion.steering.plan import Plan, make_plan, read_prompt
from wellposed.diffusion.steering.samplers import require_steerable
from wellposed.diffusion.text import Encoded, Prompt, Text
from wellposed.errors import InputError
from wellposed.language.wording import Wording

KEPT_JOBS = 1000
log = logging.getLogger("wellposed")


class Options(TypedDict, total=False):
    """How to sample. None stands for the model's own."""

    rules: Rules  # each goes where the description has its <name>, or else at the end
    steps: int | None
    guidance: float | None
    negative: str | None  # what guidance leads away from
    steer: str | None  # the relations to steer, in place of those in the prompt
    steering: float  # its strength; with 0, the model reads the description as it is, unsteered
    wording: str | None  # what a steered model reads: the text as "typed", or its nouns "listed"
    attention: bool  # keep each related noun's map in `Drawn.attention`
    check: bool  # read steered pictures back, and draw those again that fail


class Job(NamedTuple):
    """A description, ready to be drawn."""

    description: str
    plan: Plan
    prompt: Pieces
    windows: int  # of tokens, for it and the negative prompt alike


class Try(NamedTuple):
    """One picture to draw."""

    description: str
    seed: int
    noise: int = 0  # counts the noises that the seed has had before
    boost: float = 1.0  # multiplies the strength of steering


@dataclass(frozen=True)
class Sampling:
    """Options, with the model's own filled in. Use it inside `core.model.working`."""

    text: Text
    preset: Preset
    rules: list[Rule]
    steps: int
    guidance: float | None  # None leaves the pipeline's own
    negative: str | None
    steer: str | None
    steering: float
    wording: str
    attention: bool
    check: bool
    _jobs: dict[str, Job] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not 0 < self.steps < 1000 or not 0 <= (self.guidance or 0) <= 100:
            raise InputError("Sampling takes 1 to 999 steps, and a guidance from 0 to 100.")
        require_strength(self.steering)
        if self.steer and not self.steering:
            raise InputError("The relations to steer would be ignored, since the strength of steering is 0.")
        if self.negative is not None and not isinstance(self.negative, str):
            raise InputError(f"The negative prompt must be text, not {type(self.negative).__name__}.")
        unguided = self.guidance is not None and self.guidance <= 1
        if self.negative and (unguided or is_distilled(self.text.pipeline)):
            raise InputError("A negative prompt would be ignored: it needs a guidance above 1, and no LCM.")

    def prepare(self, description: str) -> Job:
        """Refuses what cannot be drawn as asked."""
        if description not in self._jobs:
            if len(self._jobs) == KEPT_JOBS:
                self._jobs.clear()
            self._jobs[description] = self._prepare(description)
        return self._jobs[description]

    def _prepare(self, description: str) -> Job:
        self.text.windows(self._encoded(description))  # refuses unknown tags before they are taken for words
        if found := SCHEDULE.search(description):
            log.warning("%r reaches the model as words: only weights and BREAK are understood.", found[0])
        wording = Wording(description)
        if self.steering or self.attention or self.wording != "typed":
            preset = self.preset if self.steering else replace(self.preset, nouns=())
            wording = read_prompt(description, self.steer, self.wording, preset)
        plan = make_plan(wording, self.text, self._encoded)
        if plan.tokens and self.steering:
            require_steerable(self.text.pipeline, self.steps)
        prompt = compose(wording.text, self.rules, elsewhere=placed(self.negative or "", self.rules))
        both = (emphasized(embedded(prompt)), self._encoded(self.negative or ""))
        return Job(description, plan, prompt, max(map(self.text.windows, both)))

    def _encoded(self, text: str) -> Prompt:
        return emphasized(embedded(placed(text, self.rules)))

    def draw(self, pipeline: Pipeline, tries: Sequence[Try], **inputs: Any) -> list[Drawn]:
        """`pipeline` is the model's or its image-to-image twin, and `inputs` are for that kind."""
        windows = [self.prepare(each.description).windows for each in tries]
        drawn: dict[int, Drawn] = {}
        # Empty windows would change a shorter prompt's picture, so each length has a call of its own.
        for length in set(windows):
            rows = [row for row, own in enumerate(windows) if own == length]
            drawn.update(zip(rows, self._call(pipeline, [tries[row] for row in rows], inputs)))
        return [drawn[row] for row in range(len(tries))]

    def _call(self, pipeline: Pipeline, tries: Sequence[Try], inputs: dict[str, Any]) -> list[Drawn]:
        jobs = [self.prepare(each.description) for each in tries]
        positive = self.text.encode([emphasized(embedded(job.prompt)) for job in jobs], jobs[0].windows)
        negative = self._encode_negative(positive, jobs[0].windows)
        optional = {
            "pooled_prompt_embeds": positive.pooled,
            "negative_pooled_prompt_embeds": negative.pooled,
            "guidance_scale": self.guidance,
        }
        strengths = [self.steering * each.boost if job.plan.tokens else 0.0 for each, job in zip(tries, jobs)]
        steering = _Watchful(pipeline, [job.plan for job in jobs], strengths, self.preset, self.attention)
        with careful_decoding(pipeline):
            output = pipeline(
                prompt_embeds=positive.context,
                negative_prompt_embeds=negative.context,
                num_inference_steps=self.steps,
                generator=[_generator(each.seed, each.noise) for each in tries],
                callback_on_step_end=steering,
                **{name: value for name, value in optional.items() if value is not None},
                **inputs,
            )
        flags = getattr(output, "nsfw_content_detected", None) or [False] * len(jobs)
        return [
            Drawn(
                output.images[row],
                job.description,
                tries[row].seed,
                safety_check(flags[row]),
                prompt=spelled(job.prompt),
                negative=self.negative or "",
                steer=self.steer or "",
                strength=strengths[row],
                unchecked="Checking is turned off." if strengths[row] else "",
                attention=steering.seen(row),
            )
            for row, job in enumerate(jobs)
        ]

    def _encode_negative(self, positive: Encoded, windows: int) -> Encoded:
        wants_zeros = self.text.pipeline.config.get("force_zeros_for_empty_prompt")
        if self.negative is None and positive.pooled is not None and wants_zeros:
            return Encoded(torch.zeros_like(positive.context), torch.zeros_like(positive.pooled))
        return self.text.encode([self._encoded(self.negative or "")] * len(positive.context), windows)


class _Watchful(Steering):
    """Also stops at the first step that goes wrong, rather than after the last."""

    def callback_fn(
        self, pipeline: Pipeline, step: int, time: torch.Tensor, tensors: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        if not tensors["latents"].isfinite().all():
            raise not_finite("UNet or text encoder", pipeline.unet.dtype)
        return super().callback_fn(pipeline, step, time, tensors)


def _generator(seed: int, noise: int) -> torch.Generator:
    """A first try has the noise that stock diffusers gives the seed."""
    if noise:
        seed = int(np.random.default_rng([seed, noise]).integers(2**63))
    return torch.Generator().manual_seed(seed)
