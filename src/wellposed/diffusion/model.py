"""A Stable Diffusion model, as users call it."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypedDict, Unpack

import numpy as np
import torch
from PIL import Image

from wellposed.core import retrying
from wellposed.core.model import Model, working
from wellposed.core.retrying import Request, draw_each, require_counts, until_right
from wellposed.diffusion.checkpoints import Pipeline, image_to_image, is_small, require_supported
from wellposed.diffusion.presets import Preset
from wellposed.diffusion.results import Drawn, safety_check
from wellposed.diffusion.rules import photos
from wellposed.diffusion.rules.rule import Rule, compose, embedded, spelled
from wellposed.diffusion.steering.callback import STRENGTH, Steering, choose_wording, require_strength
from wellposed.diffusion.steering.plan import Plan, make_plan
from wellposed.diffusion.text import Text
from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.images import Picture, read_image, resized
from wellposed.language.description import Description, Thing
from wellposed.language.free_text import Wording, parse_free
from wellposed.language.vocabulary import Vocabulary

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


class DiffusionModel(Model):
    """Get one from `wellposed.load`, or wrap a diffusers text-to-image pipeline, which is left as it was."""

    kind = "diffusion"
    title = "A Stable Diffusion model"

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

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load("photos")

    def understand(self, description: retrying.Text) -> Description:
        """What is steered: the relations, and the things that stand in them. The rest is left out."""
        if not isinstance(description, str):
            return super().understand(description)
        wording = parse_free(description)
        names = (re.sub(r"(?i)^(an?|the)\s+", "", noun.name) for noun in wording.nouns)
        return Description(tuple(Thing(((self.vocabulary.noun, name),)) for name in names), wording.facts)

    def reading(self, description: retrying.Text) -> str:
        """What is steered, in words, for a "Read as" line."""
        wording = parse_free(self.wording(description))
        statements = []
        for fact in wording.facts:
            subject, other = (wording.nouns[index].name for index in fact.arguments)
            relation = self.vocabulary.relation_phrase(fact.predicate)
            statements.append(f"{subject} {'not ' if fact.negated else ''}{relation} {other}")
        return "; ".join(statements) or "no relation, so nothing is steered"

    def open(self, image: Picture) -> Image.Image:
        """`describe`, `check` and `rank` all start here."""
        raise InputError(
            f"{self.title} draws and edits pictures, but does not read them. Try --model photos."
        )

    def generate(  # type: ignore[override]
        self,
        description: retrying.Text | Sequence[retrying.Text],
        n: int = 1,
        *,
        seed: int = 0,
        retries: int = 0,
        **options: Unpack[Options],
    ) -> list[Drawn]:
        """`n` pictures of each description. Picture i has the seed `seed + i`, whatever else is in the batch.

        Relations, such as "left of", are steered. Any other text reaches the model as it is.
        """
        return list(self.stream(description, n, seed=seed, retries=retries, **options))

    def stream(  # type: ignore[override]
        self,
        description: retrying.Text | Sequence[retrying.Text],
        n: int = 1,
        *,
        seed: int = 0,
        retries: int = 0,
        **options: Unpack[Options],
    ) -> Iterator[Drawn]:
        """`generate`, a picture at a time. Every description is checked before it starts."""
        sampling = self._sampling(seed, **options)
        at_once = 32 if self.is_small else 4 if self.device.type == "cuda" and self.side <= 512 else 1
        draw = partial(self._draw, self.pipeline, sampling)
        require = partial(self._check, sampling)
        return draw_each(draw, description, n, seed=seed, retries=retries, at_once=at_once, require=require)

    def edit(  # type: ignore[override]
        self,
        image: Picture,
        description: retrying.Text,
        *,
        seed: int = 0,
        retries: int = 0,
        noise: float = EDIT_NOISE,
        **options: Unpack[Options],
    ) -> Drawn:
        """Noise the picture, by the share `noise` of the schedule, and draw it again as described.

        The description should name all that is to stay. The result has the input's size.
        """
        require_counts(seed, retries)
        sampling, picture = self._sampling(seed, **options), read_image(image)
        if not 0 < noise <= 1 or int(noise * sampling.steps) < 2:
            raise InputError(
                f"The noise must be at most 1, and leave 2 of the {sampling.steps} steps to run."
            )
        self._check(sampling, description)
        small = resized(
            picture, photos.fitting_size(picture.width / picture.height, self.side, self.multiple)
        )
        with working(self.device):
            latents = photos.encode(self.pipeline, [photos.Photo(small, picture.size)], False)["0"][:, 0]
        sampling = replace(sampling, steering=EDIT_PUSH * sampling.steering)
        draw = partial(self._draw, image_to_image(self.pipeline), sampling, image=latents, strength=noise)
        (drawn,) = until_right(draw, [Request(seed, description)], retries)
        changes = [f"drew the whole picture again, from a copy with {noise:.0%} noise"]
        if sampling.steering and self.parse(description).facts:
            changes.append(f"steered it towards {self.reading(description)}")
        return replace(drawn, image=resized(drawn.image, picture.size), changes=tuple(changes))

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

    def _check(self, sampling: _Sampling, description: retrying.Text) -> None:
        text = self.wording(description)
        with working(self.device):
            wording = self._plan(text, sampling).wording
            length = self.require_fit(wording.text, sampling.rules)
        if sampling.attention and not wording.nouns:
            log.warning("%.40r has no relation, so it has no nouns whose attention could be shown.", text)
        if length > self.text.room + bool(sampling.rules):
            log.warning("The model reads only %d of the %d tokens of %.40r...", self.text.room, length, text)

    def _draw(
        self, pipeline: Pipeline, sampling: _Sampling, requests: list[Request], attempt: int, **inputs: Any
    ) -> list[Drawn]:
        texts = [self.wording(request.text) for request in requests]
        seeds = [request.seed for request in requests]
        with working(self.device):
            planned = {text: self._plan(text, sampling) for text in set(texts)}
            plans = [planned[text] for text in texts]
            prompts = [compose(plan.wording.text, sampling.rules) for plan in plans]
            context, pooled = self.text.encode([embedded(prompt) for prompt in prompts])
            steering = Steering(pipeline, plans, sampling.steering, sampling.attention)
            inputs |= {"pooled_prompt_embeds": pooled, "guidance_scale": sampling.guidance}
            output = pipeline(
                prompt_embeds=context,
                num_inference_steps=sampling.steps,
                generator=[_generator(seed, attempt) for seed in seeds],
                callback_on_step_end=steering,
                **{key: value for key, value in inputs.items() if value is not None},
            )
        flags = getattr(output, "nsfw_content_detected", None) or [False] * len(requests)
        return [
            Drawn(
                output.images[row],
                texts[row],
                seeds[row],
                safety_check(flags[row]),
                prompt=spelled(prompts[row]),
                attention=steering.seen(row),
            )
            for row in range(len(requests))
        ]


def _generator(seed: int, attempt: int) -> torch.Generator:
    """A first try has the noise that stock diffusers gives the seed."""
    if attempt:
        seed = int(np.random.default_rng([seed, attempt]).integers(2**63))
    return torch.Generator().manual_seed(seed)
