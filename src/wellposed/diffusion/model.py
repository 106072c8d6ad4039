"""A Stable Diffusion model, as users call it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypedDict, Unpack

import torch

from wellposed.diffusion.checkpoints import Pipeline, image_to_image, is_small, require_supported
from wellposed.diffusion.presets import Preset
from wellposed.diffusion.results import Drawn
from wellposed.diffusion.rules import photos
from wellposed.diffusion.rules.rule import Rule, compose, embedded, spelled
from wellposed.diffusion.steering.callback import STRENGTH, Steering, choose_wording, require_strength
from wellposed.diffusion.steering.plan import Plan, make_plan
from wellposed.diffusion.text import Text
from wellposed.errors import InputError, about
from wellposed.io.files import PathLike
from wellposed.io.images import Picture, read_image, resized
from wellposed.language.free_text import Wording

MOST_PICTURES = 1_000_000
EDIT_NOISE = 0.85
EDIT_PUSH = 2  # an edit has an arrangement to undo, so it is steered harder
log = logging.getLogger("wellposed")
Rules = PathLike | Rule | Sequence[PathLike | Rule]


class Options(TypedDict, total=False):
    """How to sample. None stands for the model's own."""

    rules: Rules  # each goes where the description has its <name>, or else at the end
    steps: int | None
    guidance: float | None
    steering: float  # its strength; with 0, the model reads the description as it is, unsteered
    wording: str | None  # what a steered model reads: the text as "typed", or its nouns "listed"
    attention: bool  # keep each related noun's map in `Drawn.attention`


@dataclass(frozen=True)
class _Sampling:
    rules: list[Rule]
    steps: int
    guidance: float | None
    steering: float
    wording: str
    attention: bool


class DiffusionModel:
    """Get one from `wellposed.load`, or wrap a diffusers text-to-image pipeline, which is left as it was."""

    def __init__(self, pipeline: Pipeline, name: str = "pipeline", preset: Preset | None = None) -> None:
        require_supported(pipeline)
        self.pipeline, self.name, self.preset, self.text = pipeline, name, preset or Preset(), Text(pipeline)
        self.is_small = is_small(pipeline)

    @property
    def device(self) -> torch.device:
        return self.pipeline._execution_device

    @property
    def side(self) -> int:
        """The width of its pictures."""
        size = self.pipeline.unet.config.sample_size
        return (size if isinstance(size, int) else size[1]) * self.pipeline.vae_scale_factor

    @property
    def multiple(self) -> int:
        """What the sides of a picture must be a multiple of."""
        return self.pipeline.vae_scale_factor * 2**self.pipeline.unet.num_upsamplers

    def generate(
        self, description: str | Sequence[str], n: int = 1, *, seed: int = 0, **options: Unpack[Options]
    ) -> list[Drawn]:
        """`n` pictures of each description. Picture i has the seed `seed + i`, whatever else is in the batch.

        Relations, such as "left of", are steered. Any other text reaches the model as it is.
        """
        return list(self.stream(description, n, seed=seed, **options))

    def stream(
        self, description: str | Sequence[str], n: int = 1, *, seed: int = 0, **options: Unpack[Options]
    ) -> Iterator[Drawn]:
        """`generate`, a picture at a time. Every description is checked before it starts."""
        texts = [description] if isinstance(description, str) else description
        if n < 1 or n * len(texts) > MOST_PICTURES:
            raise InputError(f"Ask for 1 to {MOST_PICTURES:,} pictures, not {n * len(texts):,}.")
        sampling = self._sampling(seed, **options)
        for text in dict.fromkeys(texts):
            with about(text):
                self._check(text, sampling)
        jobs = enumerate((text for text in texts for _ in range(n)), seed)
        at_once = 32 if self.is_small else 4 if self.device.type == "cuda" and self.side <= 512 else 1
        batches = iter(lambda: list(islice(jobs, at_once)), [])
        return (drawn for batch in batches for drawn in self._draw(self.pipeline, batch, sampling))

    def edit(
        self,
        image: Picture,
        description: str,
        *,
        seed: int = 0,
        noise: float = EDIT_NOISE,
        **options: Unpack[Options],
    ) -> Drawn:
        """Noise the picture, by the share `noise` of the schedule, and draw it again as described.

        The description should name all that is to stay. The result has the input's size.
        """
        sampling, picture = self._sampling(seed, **options), read_image(image)
        if not 0 < noise <= 1 or int(noise * sampling.steps) < 2:
            raise InputError(
                f"The noise must be at most 1, and leave 2 of the {sampling.steps} steps to run."
            )
        self._check(description, sampling)
        small = resized(
            picture, photos.fitting_size(picture.width / picture.height, self.side, self.multiple)
        )
        latents = photos.encode(self.pipeline, [photos.Photo(small, picture.size)], False)["0"][:, 0]
        pipeline = image_to_image(self.pipeline)
        sampling = replace(sampling, steering=EDIT_PUSH * sampling.steering)
        (drawn,) = self._draw(pipeline, [(seed, description)], sampling, image=latents, strength=noise)
        return replace(drawn, image=resized(drawn.image, picture.size))

    def load_rules(self, rules: Rules) -> list[Rule]:
        many = isinstance(rules, Sequence) and not isinstance(rules, str)
        loaded = [Rule.load(rule) for rule in (rules if many else [rules])]  # type: ignore[union-attr, arg-type]
        for rule in loaded:
            rule.require_fit(self.text.widths)
        return loaded

    def require_fit(self, text: str, rules: Sequence[Rule]) -> int:
        """Refuse a text that would push a rule past the token limit. Returns the number of tokens."""
        prompt = embedded(compose(text, rules))
        self.text.require_room(prompt)
        return self.text.length(prompt)

    def _sampling(
        self,
        seed: int,
        rules: Rules = (),
        steps: int | None = None,
        guidance: float | None = None,
        steering: float = STRENGTH,
        wording: str | None = None,
        attention: bool = False,
    ) -> _Sampling:
        steps = self.preset.sampling_steps if steps is None else steps
        guidance = self.preset.guidance if guidance is None else guidance
        if not 0 <= seed < 2**63:
            raise InputError(f"The seed must be from 0 to 2^63 - 1, not {seed}.")
        if not 0 < steps < 1000 or not 0 <= (guidance or 0) <= 100:
            raise InputError("Sampling takes 1 to 999 steps, and a guidance from 0 to 100.")
        require_strength(steering)
        wording = wording or (choose_wording(self.is_small) if steering else "typed")
        return _Sampling(self.load_rules(rules), steps, guidance, steering, wording, attention)

    def _plan(self, text: str, sampling: _Sampling) -> Plan:
        if not sampling.steering and not sampling.attention and sampling.wording == "typed":
            return Plan(Wording(text))
        return make_plan(text, self.text, sampling.rules, sampling.wording)

    def _check(self, text: str, sampling: _Sampling) -> None:
        wording = self._plan(text, sampling).wording
        if sampling.attention and not wording.nouns:
            log.warning("%.40r has no relation, so it has no nouns whose attention could be shown.", text)
        length = self.require_fit(wording.text, sampling.rules)
        if length > self.text.room + bool(sampling.rules):
            log.warning("The model reads only %d of the %d tokens of %.40r...", self.text.room, length, text)

    @torch.no_grad()
    def _draw(
        self, pipeline: Pipeline, jobs: list[tuple[int, str]], sampling: _Sampling, **inputs: Any
    ) -> list[Drawn]:
        planned = {text: self._plan(text, sampling) for text in {text for _, text in jobs}}
        plans = [planned[text] for _, text in jobs]
        prompts = [compose(plan.wording.text, sampling.rules) for plan in plans]
        context, pooled = self.text.encode([embedded(prompt) for prompt in prompts])
        steering = Steering(pipeline, plans, sampling.steering, sampling.attention)
        inputs |= {"pooled_prompt_embeds": pooled, "guidance_scale": sampling.guidance}
        output = pipeline(
            prompt_embeds=context,
            num_inference_steps=sampling.steps,
            generator=[torch.Generator().manual_seed(seed) for seed, _ in jobs],
            callback_on_step_end=steering,
            **{key: value for key, value in inputs.items() if value is not None},
        )
        flags = getattr(output, "nsfw_content_detected", None) or [False] * len(jobs)
        return [
            Drawn(output.images[row], text, spelled(prompts[row]), seed, bool(flags[row]), steering.seen(row))
            for row, (seed, text) in enumerate(jobs)
        ]
