"""`wellposed.learn_rule`: from photos and a sentence to a saved rule, by LogicalDefender's Algorithm 1."""

import math
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from wellposed.core.model import working
from wellposed.diffusion import latents
from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.pipelines import is_distilled, is_offloaded
from wellposed.diffusion.rules import evidence
from wellposed.diffusion.rules import photos as photo_files
from wellposed.diffusion.rules.memory import within_memory
from wellposed.diffusion.rules.objective import Objective, micro_batches, prompt_with
from wellposed.diffusion.rules.resuming import Begun
from wellposed.diffusion.rules.reviewing import Reviewer
from wellposed.diffusion.rules.rule import Rule
from wellposed.diffusion.rules.samples import Samples
from wellposed.diffusion.rules.settings import RuleSettings
from wellposed.diffusion.rules.templates import split
from wellposed.diffusion.text import Vectors
from wellposed.errors import Diverged, InputError
from wellposed.fitting.checkpoint import Run
from wellposed.fitting.cluster import Cluster
from wellposed.fitting.runs import claimed
from wellposed.fitting.trainer import Stage, Trainer, constant, rise_and_fall
from wellposed.io.files import PathLike
from wellposed.io.folders import RUN_SUFFIX
from wellposed.io.images import Picture

CHECKPOINT = "learn.safetensors"
RUN_FILES = ("run.json", "encode.safetensors", CHECKPOINT, "loss.csv", "loss.png", "preview-*.png")

type OnStep = Callable[[int, int], object]
type Pause = Callable[[int], None]  # is told the step


def learn_rule(
    photos: PathLike | Sequence[Picture],
    out: PathLike,
    *,
    model: DiffusionModel | PathLike,
    micro_batch: int | None = None,
    previews: int | None = None,
    on_step: OnStep | None = None,
    **settings: Any,
) -> Rule:
    """Learn a rule from photos, test it on some that were held out, and save it.

    Previews, the loss plot and the checkpoint go in a folder beside the rule, NAME.run. Call it again to
    resume, or with more `steps` to go on. The rule is saved even if it did not take: look at `took`.

    Args:
        photos: A folder, or a list of pictures. A file that cannot be read is named in the log and skipped.
        out: The file to write, NAME.safetensors.
        model: A Stable Diffusion model or its name.
        micro_batch: The most samples in memory at once. It changes only rounding.
        previews: How many grids to draw along the way.
        on_step: Is told the step and the number of steps, after each step and often before and after them
            all. Other threads can use the model meanwhile. What it raises ends the run.
        **settings: The fields of `RuleSettings`, of which `scene` and `description` are needed.

    Example:
        words = {"scene": "fruits on the tree", "description": "The fruit hangs by its stalk."}
        rule = wellposed.learn_rule("photos", "hang.safetensors", model="orchard", **words)
        print(rule.took, rule.verdict)
    """
    asked = RuleSettings(**settings)
    target = Path(out)
    if target.suffix != ".safetensors":
        raise InputError(f"Rules are written as safetensors, so {target} must end in .safetensors.")
    if micro_batch is not None and micro_batch < 1:
        raise InputError(f"The micro-batch must be 1 or more, not {micro_batch}.")
    sources = photo_files.find_photos(Path(photos)) if isinstance(photos, str | os.PathLike) else photos
    begun = Begun(target.with_suffix(RUN_SUFFIX))
    asked = begun.settings(asked)
    model = begun.model(load_diffusion(model))
    _require_teachable(model)
    with working(model.device):
        start = model.text.summarize(asked.description, asked.vectors)
        for context in split(asked.templates, asked.scene):
            model.text.require_room(prompt_with(start, context, negative=True), "The rule")
    steps = asked.steps or model.preset.rule_steps

    def tell(step: int) -> None:
        if on_step:
            on_step(step, steps)

    loaded = photo_files.read_photos(sources, asked.size or model.side, model.multiple, lambda: tell(0))
    filled = asked.filled(model.preset, model.side, len(loaded))
    return _Lesson(model, loaded, filled, target, start, previews, tell).run(micro_batch, begun)


def _require_teachable(model: DiffusionModel) -> None:
    if is_distilled(model.pipeline):
        raise InputError(
            "A latent consistency model (LCM) does not predict the noise that a rule is learned on. "
            "Learn the rule on the model that it was distilled from."
        )
    if is_offloaded(model.pipeline):
        raise InputError(
            "A rule cannot be learned under CPU offload, which takes away weights that its gradient needs. "
            "Load the pipeline again without it."
        )


class _Lesson:
    def __init__(
        self,
        model: DiffusionModel,
        photos: list[photo_files.Photo],
        settings: RuleSettings,
        target: Path,
        start: Vectors,
        previews: int | None,
        tell: Pause,
    ) -> None:
        self.model = model
        self.photos = photos
        self.settings = settings
        self.target = target
        self.start = start
        self.previews = previews
        self.tell = tell
        self.folder = target.with_suffix(RUN_SUFFIX)
        self.cluster = Cluster(model.device)
        self.objective = Objective(model.pipeline, settings.omega)
        self.steps = settings.steps or 0
        self.is_quick = model.is_small or model.device.type != "cpu"
        self.identity = {
            **settings.to_json(),
            "model": model.name,
            "model_fingerprint": _fingerprint(model),
            "prediction": self.objective.noising.prediction,
            "precision": str(model.pipeline.unet.dtype).removeprefix("torch."),
            "photos": len(photos),
            "photos_fingerprint": photo_files.fingerprint(photos),
        }
        if self.objective.noising.is_edm:
            self.identity["noise"] = "edm"

    def run(self, micro_batch: int | None, begun: Begun) -> Rule:
        settings = self.settings
        alone = self.cluster.size == 1
        record = begun.record(dict(self.identity))
        if settings.extendable:
            del record["steps"]
        self.cluster.once(lambda: self._require_own_target(record))
        with claimed(self.folder, record | {"format_version": begun.version}, self.cluster):
            resumes = (self.folder / CHECKPOINT).exists()
            try:
                rule = within_memory(
                    self._learn, self.model, settings.size or 0, settings.batch, micro_batch, alone
                )
            except Diverged as error:
                if not resumes:
                    self._give_up_name()
                advice = " Lower the rate, or try --precision float32." if "finite" in str(error) else ""
                raise Diverged(f"{error}{advice} No rule was saved.") from None
            except InputError:
                if not (self.folder / CHECKPOINT).exists():
                    self._give_up_name()
                raise
            self.cluster.once(lambda: rule.save(self.target))
        return rule

    def _require_own_target(self, record: dict[str, Any]) -> None:
        """A rule of that name is replaced only by a continuation of the run that made it."""
        if not self.target.exists():
            return
        before = Rule.load(self.target).settings
        is_same_run = all(before.get(key) == value for key, value in record.items())
        if not is_same_run or not (self.folder / CHECKPOINT).exists():
            raise InputError(
                f"{self.target} exists, and is not this run's. Choose another name, "
                f"or delete it and any {self.folder}."
            )

    def _give_up_name(self) -> None:
        """After a run that came to nothing, so that other settings can take the name."""
        if self.cluster.leads:
            for pattern in RUN_FILES:
                for path in self.folder.glob(pattern):
                    path.unlink()

    def _learn(self, at_once: int) -> Rule:
        settings = self.settings
        stage = Stage(
            "learn",
            self.steps,
            settings.rate or 0,
            schedule=rise_and_fall if settings.decay else constant,
            clip=math.inf,
            divided=True,
            scaled=self.model.pipeline.unet.dtype == torch.float16,
        )
        trainer = Trainer(self.folder, [stage], settings.seed, cluster=self.cluster)
        with trainer.progress, ExitStack() as turn:
            turn.enter_context(_learning_on(self.model))

            def pause(step: int) -> None:
                """Other threads draw now, rather than wait for the whole run."""
                turn.close()
                self.tell(step)
                turn.enter_context(_learning_on(self.model))

            encoded = trainer.remember("encode", partial(self._encode, pause))
            samples = Samples(self.photos, encoded, settings, self.objective.noising.steps)
            run = self._fit(trainer, samples, at_once, pause)
            rule = self._result(run)
            if not samples.held_out:
                return rule
            found = evidence.gather(self.objective, samples, rule.vectors, at_once, partial(pause, run.step))
            return replace(rule, settings=rule.settings | found.to_json())

    def _encode(self, pause: Pause) -> dict[str, Tensor]:
        encoded = []
        for photos in batched(self.photos, 8 if self.is_quick else 1):
            pause(0)
            images = [photo.image for photo in photos]
            encoded += latents.encode(self.model.pipeline, images, self.settings.mirror)
        return {str(number): moments for number, moments in enumerate(encoded)}

    def _fit(self, trainer: Trainer, samples: Samples, at_once: int, pause: Pause) -> Run:
        cluster = self.cluster
        module = nn.ParameterList([part.clone() for part in self.start]).to(self.model.device)
        vectors = tuple(module)
        if not self.settings.uniform:
            module.add_module("timesteps", samples.measured)  # into the checkpoint
        fixed = samples.fixed(32 if self.is_quick else 2)

        @torch.no_grad()
        def score() -> float:
            total = torch.zeros((), device=self.model.device)
            for part in micro_batches(fixed[cluster.rank :: cluster.size], at_once):
                total += self.objective.losses(part, [vectors] * len(part)).sum()
            cluster.add_up([total])
            return total.item() / len(fixed)

        review = Reviewer(self.model, self.settings, self.folder, cluster, score, self.previews)

        def watch(run: Run) -> None:
            review(run)
            pause(run.step)

        loss = partial(self._loss, samples, vectors, at_once)
        solver = torch.optim.Adam(vectors, betas=(float(self.settings.momentum), 0.999))
        return trainer.fit("learn", module, loss, solvers=[solver], watch=watch)

    def _loss(self, samples: Samples, vectors: Vectors, at_once: int) -> Iterator[Tensor]:
        """One step's loss, in parts that the trainer differentiates as they come."""
        batch = samples.batch()
        yield 0 * torch.cat(vectors, 1).sum()  # a process may get no sample
        # Each sample reads its own copy of the vectors, whose gradient is then that sample's alone.
        copies = [part.expand(len(batch), -1, -1) for part in vectors]
        for copy in copies:
            copy.retain_grad()
        places = {sample: index for index, sample in enumerate(batch)}
        for part in micro_batches(batch[self.cluster.rank :: self.cluster.size], at_once):
            own = [tuple(copy[places[sample]] for copy in copies) for sample in part]
            yield self.objective.losses(part, own).sum() / len(batch)
        squares = torch.zeros(len(batch), device=self.model.device)
        for copy in copies:
            if copy.grad is not None:
                squares += copy.grad.square().sum((1, 2))
        self.cluster.add_up([squares])
        samples.observe(batch, squares.sqrt().cpu())

    def _result(self, run: Run) -> Rule:
        if run.step > self.steps:
            raise InputError(
                f"{self.folder} is already at step {run.step}. Ask for more steps, or another name."
            )
        reviews = run.notes["reviews"]  # rows of a step and its loss
        if self.settings.patience:
            step, loss = reviews[1 + reviews[1:, 1].argmin()].tolist()
            vectors = run.notes["best"].split(self.model.text.widths, 1)
        else:
            step, loss = reviews[-1].tolist()
            vectors = tuple(part.detach().cpu() for part in run.module.parameters())
        outcome = {"kept_step": int(step), "first_loss": reviews[0, 1].item(), "last_loss": loss}
        return Rule(self.target.stem, vectors, self.identity | outcome)


def _fingerprint(model: DiffusionModel) -> int:
    """Of the weights that carry the text into the UNet. Saved runs hold it, so it must stay as it is."""
    layers = [module for name, module in model.pipeline.unet.named_modules() if name.endswith("attn2.to_v")]
    first_rows = torch.cat([layer.weight[0].detach().float().cpu() for layer in layers])
    return zlib.crc32(first_rows.numpy().tobytes())


@contextmanager
def _learning_on(model: DiffusionModel) -> Iterator[None]:
    """A turn at the model, in which only the rule trains. The pipeline is put back as it was."""
    with working(model.device), torch.enable_grad():
        parts = (model.pipeline.unet, *model.text.encoders)
        trainable = [weight for part in parts for weight in part.parameters() if weight.requires_grad]
        try:
            for weight in trainable:
                weight.requires_grad_(False)
            yield
        finally:
            for weight in trainable:
                weight.requires_grad_(True)
