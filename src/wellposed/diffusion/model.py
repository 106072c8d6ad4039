"""A Stable Diffusion model, as users call it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from PIL import Image

from wellposed.diffusion.checkpoints import Pipeline, require_supported
from wellposed.diffusion.presets import Preset
from wellposed.diffusion.rules.rule import Rule, compose, embedded, spelled
from wellposed.diffusion.text import Text
from wellposed.errors import InputError
from wellposed.files import PathLike
from wellposed.images import write_png

MOST_PICTURES = 1_000_000
SMALL_UNET = 50_000_000  # parameters
log = logging.getLogger("wellposed")
Rules = PathLike | Rule | Sequence[PathLike | Rule]


@dataclass(frozen=True)
class Drawn:
    image: Image.Image
    description: str  # as it was asked for
    prompt: str  # as the model read it, with the rules' tokens
    seed: int
    flagged: bool = False  # by the model's safety checker, which makes the picture black

    @property
    def ok(self) -> bool:
        return not self.flagged

    def save(self, path: PathLike) -> None:
        """Write a PNG that holds the description, the prompt and the seed as text."""
        write_png(
            path, self.image, {"description": self.description, "prompt": self.prompt, "seed": str(self.seed)}
        )


class DiffusionModel:
    """Get one from `wellposed.load`, or wrap a diffusers text-to-image pipeline, which is left as it was."""

    def __init__(self, pipeline: Pipeline, name: str = "pipeline", preset: Preset | None = None) -> None:
        require_supported(pipeline)
        self.pipeline, self.name, self.preset, self.text = pipeline, name, preset or Preset(), Text(pipeline)
        self.is_small: bool = pipeline.unet.num_parameters() < SMALL_UNET

    @property
    def device(self) -> torch.device:
        return self.pipeline._execution_device

    @property
    def side(self) -> int:
        """The width of its pictures."""
        size = self.pipeline.unet.config.sample_size
        return (size if isinstance(size, int) else size[1]) * self.pipeline.vae_scale_factor

    def generate(
        self,
        description: str | Sequence[str],
        n: int = 1,
        *,
        seed: int = 0,
        rules: Rules = (),
        steps: int | None = None,
        guidance: float | None = None,
    ) -> list[Drawn]:
        """`n` pictures of each description. Picture i has the seed `seed + i`, whatever else is in the batch.

        Each rule goes where the description has its <name>, or else at the end.
        """
        return list(self.stream(description, n, seed=seed, rules=rules, steps=steps, guidance=guidance))

    def stream(
        self,
        description: str | Sequence[str],
        n: int = 1,
        *,
        seed: int = 0,
        rules: Rules = (),
        steps: int | None = None,
        guidance: float | None = None,
    ) -> Iterator[Drawn]:
        """`generate`, a picture at a time. Every description is checked before it starts."""
        texts, loaded = [description] if isinstance(description, str) else description, self.load_rules(rules)
        steps = self.preset.sampling_steps if steps is None else steps
        guidance = self.preset.guidance if guidance is None else guidance
        if n < 1 or n * len(texts) > MOST_PICTURES:
            raise InputError(f"Ask for 1 to {MOST_PICTURES:,} pictures, not {n * len(texts):,}.")
        if not 0 <= seed < 2**63:
            raise InputError(f"The seed must be from 0 to 2^63 - 1, not {seed}.")
        if not 0 < steps < 1000 or not 0 <= (guidance or 0) <= 100:
            raise InputError("Sampling takes 1 to 999 steps, and a guidance from 0 to 100.")
        for text in dict.fromkeys(texts):
            if (length := self.require_fit(text, loaded)) > self.text.room + bool(loaded):
                log.warning(
                    "The model reads only %d of the %d tokens of %.40r...", self.text.room, length, text
                )
        jobs = enumerate((text for text in texts for _ in range(n)), seed)
        at_once = 32 if self.is_small else 4 if self.device.type == "cuda" and self.side <= 512 else 1
        batches = iter(lambda: list(islice(jobs, at_once)), [])
        return (drawn for batch in batches for drawn in self._draw(batch, loaded, steps, guidance))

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

    @torch.no_grad()
    def _draw(
        self, jobs: list[tuple[int, str]], rules: list[Rule], steps: int, guidance: float | None
    ) -> list[Drawn]:
        prompts = [compose(text, rules) for _, text in jobs]
        context, pooled = self.text.encode([embedded(prompt) for prompt in prompts])
        optional = {"pooled_prompt_embeds": pooled, "guidance_scale": guidance}
        output = self.pipeline(
            prompt_embeds=context,
            num_inference_steps=steps,
            generator=[torch.Generator().manual_seed(seed) for seed, _ in jobs],
            **{key: value for key, value in optional.items() if value is not None},
        )
        flags = getattr(output, "nsfw_content_detected", None) or [False] * len(jobs)
        return [
            Drawn(image, text, spelled(prompt), seed, bool(flag))
            for image, (seed, text), prompt, flag in zip(output.images, jobs, prompts, flags)
        ]
