"""`wellposed.learn_rule`: from photos and a sentence to a saved rule."""

import logging
import math
import os
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules import photos as photo_files
from wellposed.diffusion.rules.objective import Objective, path
from wellposed.diffusion.rules.reviewing import Reviewer
from wellposed.diffusion.rules.rule import Rule
from wellposed.diffusion.rules.samples import Samples
from wellposed.diffusion.rules.settings import RuleSettings
from wellposed.diffusion.rules.templates import split
from wellposed.diffusion.text import Vectors
from wellposed.errors import Diverged, InputError
from wellposed.fitting.checkpoint import FORMAT_VERSION, Run
from wellposed.fitting.cluster import Cluster
from wellposed.fitting.trainer import Stage, Trainer, constant, rise_and_fall
from wellposed.io.files import PathLike, claim_folder
from wellposed.io.images import Picture

SAMPLE_BYTES = 2_500_000_000  # SD 1.5 keeps 1.6 GB a sample for its gradient, in half precision
log = logging.getLogger("wellposed")


def learn_rule(
    photos: PathLike | Sequence[Picture],
    out: PathLike,
    *,
    model: DiffusionModel | PathLike,
    micro_batch: int | None = None,
    previews: int | None = None,
    on_step: Callable[[int, int], object] | None = None,
    **settings: Any,
) -> Rule:
    """Learn a rule from a folder or list of photos, and save it as `out`. `settings` are RuleSettings'.

    Previews, the loss plot and the checkpoint go in a folder beside it, NAME.run. Call it again to resume,
    or with more `steps` to go on. `micro_batch` bounds the samples in memory at once, not the result.
    `on_step` is told the step and the number of steps; what it raises ends the run.
    """
    asked, target = RuleSettings(**settings), Path(out)
    if target.suffix != ".safetensors":
        raise InputError(f"Rules are written as safetensors, so {target} must end in .safetensors.")
    if micro_batch is not None and micro_batch < 1:
        raise InputError(f"The micro-batch must be 1 or more, not {micro_batch}.")
    contexts = split(asked.templates, asked.scene)
    sources = photo_files.find_photos(Path(photos)) if isinstance(photos, str | os.PathLike) else photos
    model = load_diffusion(model)
    start = model.text.summarize(asked.description, asked.vectors)
    for context in contexts:
        model.text.require_room(path(context, start, negative=True))
    loaded = photo_files.read_photos(sources, asked.size or model.side, model.multiple)
    lesson = _Lesson(model, loaded, asked.filled(model.preset, model.side, len(loaded)), target, on_step)
    lesson.cluster.once(lesson.claim)
    try:
        with _frozen(model):
            run = lesson.learn(start, micro_batch, previews)
    except Diverged as error:
        if lesson.cluster.leads and not lesson.resumes:  # so that other settings can take the name
            shutil.rmtree(lesson.folder)
        advice = " Lower the rate, or try --precision float32." * ("finite" in str(error))
        raise Diverged(f"{error}{advice} No rule was saved.") from None
    rule = lesson.result(run)
    lesson.cluster.once(lambda: rule.save(target))
    return rule


class _Lesson:
    def __init__(
        self,
        model: DiffusionModel,
        photos: list[photo_files.Photo],
        settings: RuleSettings,
        target: Path,
        on_step: Callable[[int, int], object] | None,
    ) -> None:
        self.on_step = on_step
        self.model, self.photos, self.settings, self.target = model, photos, settings, target
        self.folder, self.cluster = target.with_suffix(photo_files.RUN_SUFFIX), Cluster(model.device)
        self.objective, self.steps = Objective(model.pipeline, settings.omega), settings.steps or 0
        self.resumes = (self.folder / "learn.safetensors").exists()
        self.identity = {
            **settings.to_json(),
            "model": model.name,
            "model_fingerprint": _fingerprint(model),
            "prediction": self.objective.noising.prediction,
            "precision": str(model.pipeline.unet.dtype).removeprefix("torch."),
            "photos": len(photos),
            "photos_fingerprint": photo_files.fingerprint(photos),
        }

    def claim(self) -> None:
        """A rule of that name is replaced only by a continuation of the run that made it."""
        free = ("steps",) if self.settings.extendable else ()
        fixed = {key: value for key, value in self.identity.items() if key not in free}
        if self.target.exists():
            before = Rule.load(self.target).settings
            if not self.resumes or any(before.get(key) != value for key, value in fixed.items()):
                raise InputError(
                    f"{self.target} exists, and is not this run's. Choose another name, "
                    f"or delete it and any {self.folder}."
                )
        claim_folder(self.folder, "run.json", {"format_version": FORMAT_VERSION, **fixed})

    def learn(self, start: Vectors, at_once: int | None, previews: int | None) -> Run:
        if at_once is None and self.model.device.type == "cuda":
            room = torch.cuda.mem_get_info(self.model.device)[0] // SAMPLE_BYTES
            at_once = max(1, min(self.settings.batch, room))
        elif at_once is None:  # a processor gains nothing from large batches, and cannot say that it is full
            at_once = self.settings.batch if self.model.is_small else 1
        while True:
            try:
                return self._fit(start, at_once, previews)
            except torch.OutOfMemoryError:
                if self.cluster.size > 1 or (
                    at_once == 1 and self.model.pipeline.unet.is_gradient_checkpointing
                ):
                    raise InputError("The device is out of memory. Lower --micro-batch or --size.") from None
            if at_once == 1:
                self.model.pipeline.unet.enable_gradient_checkpointing()
            at_once, recomputing = (at_once + 1) // 2, ", recomputing activations" * (at_once == 1)
            log.warning("Out of memory: going on with micro-batches of %d%s.", at_once, recomputing)

    def _fit(self, start: Vectors, at_once: int, previews: int | None) -> Run:
        settings, cluster, pipeline = self.settings, self.cluster, self.model.pipeline
        schedule, half = rise_and_fall if settings.decay else constant, pipeline.unet.dtype == torch.float16
        stage = Stage(
            "learn",
            self.steps,
            settings.rate or 0,
            schedule=schedule,
            clip=math.inf,
            divided=True,
            scaled=half,
        )
        trainer = Trainer(self.folder, [stage], settings.seed, cluster=cluster)
        module = nn.ParameterList([part.clone() for part in start]).to(self.model.device)
        vectors = tuple(module)
        with trainer.progress:
            latents = trainer.remember(
                "encode", lambda: photo_files.encode(pipeline, self.photos, settings.mirror)
            )
            samples = Samples(self.photos, latents, settings, self.objective.noising.steps)
            fixed = samples.fixed(32 if self.model.is_small or self.model.device.type != "cpu" else 2)

            def loss() -> Iterator[Tensor]:
                yield sum(part.sum() for part in vectors) * torch.zeros(())  # a process may get no sample
                share = samples.batch()[cluster.rank :: cluster.size]
                yield from (part / settings.batch for part in self.objective.parts(share, vectors, at_once))

            @torch.no_grad()
            def score() -> float:
                parts = self.objective.parts(fixed[cluster.rank :: cluster.size], vectors, at_once)
                total = sum(parts, torch.zeros((), device=self.model.device))
                cluster.add_up([total])
                return total.item() / len(fixed)

            review = Reviewer(self.model, settings, self.folder, cluster, score, previews)

            def watch(run: Run) -> None:
                review(run)
                if self.on_step:
                    self.on_step(run.step, self.steps)

            return trainer.fit("learn", module, loss, solvers=[torch.optim.Adam(vectors)], watch=watch)

    def result(self, run: Run) -> Rule:
        if run.step > self.steps:
            raise InputError(
                f"{self.folder} is already at step {run.step}. Ask for more steps, or another name."
            )
        reviews, vectors = run.notes["reviews"], [part.detach().cpu() for part in run.module.parameters()]
        step, loss = reviews[-1].tolist()
        if self.settings.patience:
            step, loss = reviews[1 + reviews[1:, 1].argmin()].tolist()
            vectors = list(run.notes["best"].split(self.model.text.widths, 1))
        outcome = {"kept_step": int(step), "first_loss": reviews[0, 1].item(), "last_loss": loss}
        return Rule(self.target.stem, tuple(vectors), self.identity | outcome)


def _fingerprint(model: DiffusionModel) -> int:
    weights = [
        module.weight for name, module in model.pipeline.unet.named_modules() if name.endswith("attn2.to_v")
    ]
    return zlib.crc32(torch.cat([weight[0].detach().float().cpu() for weight in weights]).numpy().tobytes())


@contextmanager
def _frozen(model: DiffusionModel) -> Iterator[None]:
    """Only the rule trains. The pipeline may be the user's, so it is put back as it was."""
    unet = model.pipeline.unet
    thawed = [
        weight
        for part in (unet, *model.text.encoders)
        for weight in part.parameters()
        if weight.requires_grad
    ]
    recomputing = unet.is_gradient_checkpointing
    try:
        for weight in thawed:
            weight.requires_grad_(False)
        yield
    finally:
        for weight in thawed:
            weight.requires_grad_(True)
        if not recomputing:
            unet.disable_gradient_checkpointing()
