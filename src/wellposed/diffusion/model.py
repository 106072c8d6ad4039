"""A Stable Diffusion model, as users call it."""

import logging
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import torch
from PIL import Image

from wellposed.core import retrying
from wellposed.core.model import Model, working
from wellposed.core.retrying import RETRIES, Request, draw_each, require_counts, until_right
from wellposed.diffusion import latents, pipelines
from wellposed.diffusion.checking import Checking
from wellposed.diffusion.pipelines import Pipeline
from wellposed.diffusion.presets import Preset
from wellposed.diffusion.results import Drawn
from wellposed.diffusion.rules.rule import Rule, Rules
from wellposed.diffusion.sampling import Options, Sampling
from wellposed.diffusion.steering.callback import STRENGTH, choose_wording
from wellposed.diffusion.steering.plan import read_prompt
from wellposed.diffusion.text import Text
from wellposed.diffusion.trying import Trying
from wellposed.errors import InputError
from wellposed.io.colors import alpha_of
from wellposed.io.decoding import decode
from wellposed.io.images import Picture, carry_over, read_image, resized
from wellposed.language.description import Description, Thing
from wellposed.language.vocabulary import Vocabulary
from wellposed.language.wording import Wording, open_vocabulary

LONGEST_SIDE = 4096
SIDE_STEP = 8  # diffusers takes multiples of this only
ARTICLE = re.compile(r"^(an?|the)\s+", re.IGNORECASE)
INSTRUCTION = re.compile(
    r"\s*(please\s+)?(add|remove|delete|erase|move|put|place|swap|replace|make|turn|change|recolou?r|paint|"
    r"take (away|out)|get rid of)\s+(an?|the|all|every|another|some|it|them|this|that)\b",
    re.IGNORECASE,
)
log = logging.getLogger("wellposed")

type Descriptions = retrying.Text | Sequence[retrying.Text]


class DiffusionModel(Model):
    """A `Model` that draws with Stable Diffusion. `wellposed.load` gives one, or you can wrap a pipeline.

    Args:
        pipeline: A text-to-image pipeline of diffusers. It is left as it was.
        name: What the rules that are learned on it will call it.
        preset: Its default settings.
        checker: The model that reads steered pictures back.

    Example:
        pipeline = wellposed.load("stable-diffusion-v1-5/stable-diffusion-v1-5").pipeline
        model = wellposed.DiffusionModel(pipeline, checker=wellposed.load("photos"))
    """

    kind = "diffusion"
    title = "A Stable Diffusion model"

    def __init__(
        self,
        pipeline: Pipeline,
        name: str = "pipeline",
        preset: Preset | None = None,
        *,
        checker: Model | None = None,
    ) -> None:
        pipelines.require_supported(pipeline)
        pipelines.allow_gradients(pipeline)
        self.pipeline = pipeline
        self.name = name
        self.preset = preset or Preset()
        self.checker = checker
        self.earlier: Callable[[], DiffusionModel] | None = None  # the weights that it has replaced
        self.text = Text(pipeline)
        self.is_small = pipelines.is_small(pipeline)

    @property
    def device(self) -> torch.device:
        return self.pipeline._execution_device

    @property
    def fingerprint(self) -> str:
        return f"{zlib.crc32(repr(self.preset).encode(), pipelines.checksum(self.pipeline)):08x}"

    @property
    def vocabulary(self) -> Vocabulary:
        return open_vocabulary()

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of its pictures, unless others are asked for."""
        size = self.pipeline.unet.config.sample_size
        height, width = (size, size) if isinstance(size, int) else size
        return width * self.pipeline.vae_scale_factor, height * self.pipeline.vae_scale_factor

    @property
    def side(self) -> int:
        return self.size[0]

    @property
    def multiple(self) -> int:
        """What the sides of a picture must be a multiple of, for every level of the UNet to be whole."""
        return self.pipeline.vae_scale_factor * 2**self.pipeline.unet.num_upsamplers

    def understand(self, description: retrying.Text, steer: str | None = None) -> Description:
        """What is steered: the relations, and the things that stand in them. The rest is left out."""
        if isinstance(description, Description):
            return description
        wording = self._read(description, steer)
        things = (Thing(((self.vocabulary.noun, ARTICLE.sub("", noun.name)),)) for noun in wording.nouns)
        return Description(tuple(things), wording.facts)

    def parse(self, description: retrying.Text) -> Description:
        """`understand`, which already refuses relations that cannot all be true."""
        return self.understand(self.wording(description))

    def reading(self, description: retrying.Text, steer: str | None = None) -> str:
        """What is steered, in words, and what is not because its reading is unsure."""
        return self._read(description, steer).reading()

    def _read(self, description: retrying.Text, steer: str | None) -> Wording:
        return read_prompt(self.wording(description), steer, "typed", self.preset)

    def wording(self, description: retrying.Text) -> str:
        if not isinstance(description, str | Description):
            raise InputError(f"A description must be text, not {type(description).__name__}.")
        return super().wording(description)

    def open(self, image: Picture) -> Image.Image:
        """`describe`, `check` and `rank` all start here."""
        raise InputError(
            f"{self.title} draws and edits pictures, but does not read them. Try --model photos."
        )

    def generate(self, description: Descriptions, n: int = 1, **options: Any) -> list[Drawn]:
        """Draw pictures. Picture i has the seed `seed + i`, whatever else is in the batch.

        Relations, such as "left of", are steered and checked, and a picture that fails is drawn again.

        Args:
            description: One prompt, or a list of them.
            n: The pictures of each prompt.
            **options: `seed`, `retries`, `width`, `height`, `rules`, `steps`, `guidance`, `negative`,
                `steer`, `steering`, `wording`, `attention` and `check`, as the command has them.

        Example:
            wellposed.load("orchard").generate("a plum and a pear", steer="a plum left of a pear")
        """
        return list(self.stream(description, n, **options))

    def stream(  # type: ignore[override]
        self,
        description: Descriptions,
        n: int = 1,
        *,
        seed: int = 0,
        retries: int | None = None,
        width: int | None = None,
        height: int | None = None,
        **options: Unpack[Options],
    ) -> Iterator[Drawn]:
        """`generate`, a picture at a time. Every description is checked before it starts."""
        if (model := self.for_rules(options.get("rules", ()))) is not self:
            return model.stream(
                description, n, seed=seed, retries=retries, width=width, height=height, **options
            )
        sampling = self._sampling(seed, **options)
        width = self._require_side(self.size[0] if width is None else width)
        height = self._require_side(self.size[1] if height is None else height)
        return draw_each(
            Trying(self.pipeline, sampling, Checking(self.checker, self.preset), width=width, height=height),
            description,
            n,
            seed=seed,
            retries=_retries(retries, sampling),
            at_once=self._batch_size(width * height),
            require=partial(self._require_drawable, sampling, self.device),
        )

    def edit(  # type: ignore[override]
        self,
        image: Picture,
        description: retrying.Text,
        *,
        seed: int = 0,
        retries: int | None = None,
        noise: float | None = None,
        **options: Unpack[Options],
    ) -> Drawn:
        """Add noise to a picture, and draw it again as described.

        Args:
            image: The result has its size, colour profile and transparency.
            description: It should name all that is to stay.
            seed: Decides the noise.
            retries: For a result that fails its check.
            noise: The share of the schedule that is run again.
            **options: As in `generate`.

        Example:
            model = wellposed.load("orchard")
            model.edit(model.generate("a plum")[0].image, "a pear")
        """
        if (model := self.for_rules(options.get("rules", ()))) is not self:
            return model.edit(image, description, seed=seed, retries=retries, noise=noise, **options)
        sampling = self._sampling(seed, **options)
        retries = _retries(retries, sampling)
        require_counts(seed, retries)
        noise = self.preset.edit_noise if noise is None else noise
        if not 0 < noise <= 1 or int(noise * sampling.steps) < 2:
            raise InputError(
                f"The noise must be at most 1, and leave 2 of the {sampling.steps} steps to run."
            )
        if instruction := INSTRUCTION.match(self.wording(description)):  # it would draw what is to be removed
            raise InputError(
                f'{self.title} follows no instructions, such as "{instruction[0].strip()} ...". '
                "Describe the whole picture as it should be."
            )
        self._require_drawable(sampling, self.device, description)
        picture = read_image(image)
        size = latents.fitting_size(picture.width / picture.height, self.side, self.multiple)
        with working(self.device):
            (moments,) = latents.encode(self.pipeline, [resized(picture, size)])
            twin = pipelines.image_to_image(self.pipeline)
        inputs = {"image": moments[:, 0], "strength": noise}
        draw = Trying(twin, sampling, Checking(self.checker, self.preset), self.preset.edit_push, **inputs)
        (drawn,) = until_right(draw, [Request(seed, description)], retries)
        changes = [f"drew the whole picture again, from a copy with {noise:.0%} noise"]
        if drawn.strength:
            steered = replace(self._read(description, sampling.steer), unsure=())
            changes.append(f"steered it towards {steered.reading()}")
        edited = carry_over(image, picture, resized(drawn.image, picture.size))
        # Every pixel has changed, which `carry_over` takes for something painted over the clear parts.
        if alpha := alpha_of(decode(image)):
            edited.putalpha(alpha)
            changes.append("kept its transparency, so nothing shows where it was clear")
        return replace(drawn, image=edited, changes=tuple(changes))

    def for_rules(self, rules: Rules) -> DiffusionModel:
        """This model, unless the rules were learned on the weights that it has replaced."""
        widths = {rule.widths for rule in Rule.load_each(rules)}
        if self.earlier is None or widths <= {self.text.widths}:
            return self
        earlier = self.earlier()
        return earlier if widths == {earlier.text.widths} else self

    def load_rules(self, rules: Rules) -> list[Rule]:
        loaded = Rule.load_each(rules)
        for rule in loaded:
            rule.require_fit(self.text.widths)
        return loaded

    def _sampling(
        self,
        seed: int,
        rules: Rules = (),
        steps: int | None = None,
        guidance: float | None = None,
        negative: str | None = None,
        steer: str | None = None,
        steering: float = STRENGTH,
        wording: str | None = None,
        attention: bool = False,
        check: bool = True,
    ) -> Sampling:
        if not 0 <= seed < 2**63:
            raise InputError(f"The seed must be from 0 to 2^63 - 1, not {seed}.")
        if wording is None:
            wording = choose_wording(self.pipeline, self.preset) if steering else "typed"
        return Sampling(
            self.text,
            self.preset,
            rules=self.load_rules(rules),
            steps=self.preset.sampling_steps if steps is None else steps,
            guidance=self.preset.guidance if guidance is None else guidance,
            negative=negative,
            steer=steer,
            steering=steering,
            wording=wording,
            attention=attention,
            check=check,
        )

    def _require_side(self, side: int) -> int:
        step = max(SIDE_STEP, self.pipeline.vae_scale_factor)
        if not isinstance(side, int) or not 0 < side <= LONGEST_SIDE or side % step:
            raise InputError(
                f"The width and height must be multiples of {step}, up to {LONGEST_SIDE}, not {side!r}."
            )
        return side

    def _batch_size(self, area: int) -> int:
        """On a CPU, a large model gains nothing from batches."""
        if self.is_small:
            return max(1, min(32, 32 * self.side**2 // area))
        return 4 if self.device.type == "cuda" and area <= 512**2 else 1

    def _require_drawable(self, sampling: Sampling, device: torch.device, description: retrying.Text) -> None:
        """It is given the device, which takes a search of every layer to find."""
        with working(device):  # a tokenizer holds state, so it too serves one thread at a time
            job = sampling.prepare(self.wording(description))
        if sampling.attention and not job.plan.tokens:
            log.warning("%.40r has no relation, so no noun's attention can be shown.", job.description)


def _retries(retries: int | None, sampling: Sampling) -> int:
    if retries is None:
        return RETRIES if sampling.steering and sampling.check else 0
    return retries
