"""Trains a checker, the VAE, and then the text encoder with the UNet, on pictures and captions alone."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, StableDiffusionPipeline
from torch import Tensor, nn
from transformers import CLIPTokenizer

from wellposed.diffusion.noise import Noising
from wellposed.diffusion.presets import SMALL, write_preset
from wellposed.diffusion.small import losses, parts
from wellposed.diffusion.small.checker import KIND, Checker, patches_of
from wellposed.diffusion.small.pace import Pace
from wellposed.diffusion.small.starting import find_start, take_weights
from wellposed.fitting.checkpoint import FORMAT_VERSION
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.io import storage
from wellposed.io.datasets import load_captioned
from wellposed.io.files import PathLike, listed, read_versioned
from wellposed.language.inflection import plural
from wellposed.nn.layers import to_float

INDEX = "model_index.json"
SPOT = Stage("spot", 1500, 2e-2, cost=0.7)
COMPRESS = Stage("compress", 2400, 6e-3, cost=2.0)
DENOISE = Stage("denoise", 10_000, 4e-3, decay=0.03, cost=3.5)
CELL = 8  # pixels, in the attention maps that steering reads
TINT = 6  # levels of 255. Drawn pictures are a little off in colour, so the checker's patches are too.
CALIBRATION = 500  # pictures


def train_small_pipeline(
    data: PathLike,
    training: Training,
    *,
    nouns: Sequence[str] = (),
    minutes: float | None = None,
    start: PathLike | None = None,
) -> None:
    """A 64 px pipeline, from a folder of square, captioned pictures.

    It learns where each of `nouns` lies, to attend there and to check its own pictures.
    With `minutes`, the stages take that long in all, however many steps that is.
    `start` is another such pipeline, whose weights it begins with.
    """
    nouns = list(dict.fromkeys(noun.lower() for noun in listed(nouns)))
    training = training.within(minutes)
    earlier = None if start is None else find_start(start)
    pictures, captions = load_captioned(data, (parts.SIDE, parts.SIDE))
    parts.require_common(nouns, captions)
    fingerprint = zlib.crc32(np.ascontiguousarray(pictures).data, zlib.crc32(repr(captions).encode()))
    pace = Pace(training.cluster.device)
    record = training.folder / "run.json"
    design = read_versioned(record, FORMAT_VERSION).get("design") if record.is_file() else max(parts.DESIGNS)

    def learn(trainer: Trainer) -> Learned:
        lessons = Lessons(trainer, pace, torch.from_numpy(pictures).to(pace.device))
        return _learn(lessons, parts.DESIGNS[design or 1], captions, nouns, earlier)

    def save(learned: Learned) -> None:
        training.publish(learned.write, INDEX)

    settings = {"engine": "diffusion", "data": fingerprint, "nouns": nouns or None}
    settings |= {"start": None if start is None else str(start), "design": design}
    training.run(settings, [SPOT, COMPRESS, DENOISE] if nouns else [COMPRESS, DENOISE], learn, save, INDEX)


@dataclass(frozen=True)
class Learned:
    pipeline: StableDiffusionPipeline
    checker: Checker | None

    def write(self, folder: Path) -> None:
        self.pipeline.to("cpu").save_pretrained(folder)
        for path in folder.glob("*/*.safetensors"):  # only the files: stock diffusers still loads float32
            storage.write_tensors(path, storage.halved(storage.read_tensors(path)))
        if self.checker is not None:
            self.checker.save(folder / KIND)
        write_preset(folder, SMALL)


@dataclass(frozen=True)
class Lessons:
    """The stages. The pictures stay on the device, and random numbers are drawn on the CPU."""

    trainer: Trainer
    pace: Pace
    pictures: Tensor  # (N, H, W, 3) uint8

    def choose(self, on_cpu: int) -> Tensor:
        return self.sent(torch.randint(len(self.pictures), (self.pace.batch(on_cpu),)))

    def sent(self, numbers: Tensor) -> Tensor:
        """On the device, without waiting for the work that it has in hand."""
        return numbers.to(self.pace.device, non_blocking=True)

    def spot(self, checker: Checker, named: Tensor) -> Tensor:
        """Returns the share of each cell that each noun covers, as (N, cells, nouns)."""
        patches = patches_of(self.pictures)

        def draw() -> tuple[Tensor, ...]:
            chosen = self.choose(4096)
            rows, columns = self.sent(torch.randint(patches.shape[1], (2, len(chosen))))
            tints = self.sent(TINT * torch.randn(len(chosen), 3, 1, 1))
            return patches[chosen, rows, columns] + tints, named[chosen]

        def locate() -> dict[str, Tensor]:
            masks = (checker.masks(part).float() for part in self.pictures.split(self.pace.batch(8)))
            return {"shares": torch.cat([F.avg_pool2d(mask, CELL) for mask in masks])}

        self.pace.fit(self.trainer, SPOT.name, losses.Spotting(checker), draw, checker)
        checker.calibrate(self.pictures[:CALIBRATION], named)
        return self.trainer.remember("locate", locate)["shares"].to(self.pace.device).flatten(2).mT

    def compress(self, vae: AutoencoderKL) -> Tensor:
        """Returns the pictures' latents."""
        side = parts.SIDE // 4

        def draw() -> tuple[Tensor, ...]:
            pixels = _centred(self.pictures[self.choose(8)])
            return pixels, self.sent(torch.randn(len(pixels), vae.config.latent_channels, side, side))

        def encode() -> dict[str, Tensor]:
            batches = self.pictures.split(self.pace.batch(32))
            return {"means": torch.cat([vae.encode(_centred(part)).latent_dist.mean for part in batches])}

        self.pace.fit(self.trainer, COMPRESS.name, losses.Compressing(vae), draw, vae)
        return _standardize(vae, self.trainer.remember("encode", encode)["means"].to(self.pace.device))

    def denoise(
        self, pipeline: StableDiffusionPipeline, latents: Tensor, ids: Tensor, words: Tensor, covered: Tensor
    ) -> None:
        """`ids` holds each caption's tokens, and last the blank's. `words` marks each noun's tokens."""
        noising = Noising(pipeline.scheduler)
        gists = losses.gists(latents)
        levels = torch.distributions.Beta(1.6, 1.4)  # most often in the middle, where the layout is decided

        def draw() -> tuple[Tensor, ...]:
            chosen = self.choose(32)
            is_blank = self.sent(torch.rand(len(chosen)) < 0.1)  # for guidance
            said = ids[chosen.masked_fill(is_blank, -1)]
            times = (levels.sample((len(chosen),)) * noising.steps).long().clamp(max=noising.steps - 1)
            noise = torch.randn(len(chosen), *latents.shape[1:])
            noised = noising(latents[chosen], self.sent(noise), self.sent(times))
            return (*noised, said, words[said], covered[chosen], gists[chosen])

        networks = nn.ModuleList([pipeline.unet, pipeline.text_encoder])
        self.pace.fit(self.trainer, DENOISE.name, losses.Denoising(*networks), draw, networks)


def _learn(
    lessons: Lessons, design: parts.Design, captions: list[str], nouns: list[str], start: Path | None
) -> Learned:
    device = lessons.pace.device
    tokenizer = _tokenizer(lessons.trainer, captions)
    with seeded(lessons.trainer.seed, "pipeline"):
        pipeline = parts.make_pipeline(tokenizer, design).to(device)
    with seeded(lessons.trainer.seed, KIND):
        checker = Checker(nouns).to(device) if nouns else None
    if start is not None:
        take_weights(pipeline, start)

    encoded = tokenizer([*captions, ""], padding="max_length", truncation=True, return_tensors="np")
    ids = torch.from_numpy(encoded.input_ids).to(device)
    words = torch.zeros(len(tokenizer), len(nouns))
    for index, noun in enumerate(nouns):
        for token in tokenizer.get_vocab().keys() & {f"{noun}</w>", f"{plural(noun)}</w>"}:
            words[tokenizer.convert_tokens_to_ids(token), index] = 1
    words = words.to(device)

    covered = torch.zeros(len(captions), (parts.SIDE // CELL) ** 2, 0, device=device)
    if checker is not None:
        covered = lessons.spot(checker, words[ids[:-1]].amax(1))
    latents = lessons.compress(pipeline.vae)
    lessons.denoise(pipeline, latents, ids, words, covered)
    return Learned(pipeline, checker)


def _tokenizer(trainer: Trainer, captions: list[str]) -> CLIPTokenizer:
    saved = trainer.folder / "tokenizer"

    def learn() -> None:  # once only, since its learner breaks ties at random
        if not saved.exists():
            unfinished = saved.with_suffix(".new")
            parts.make_tokenizer(captions).save_pretrained(unfinished)
            unfinished.rename(saved)

    trainer.cluster.once(learn)
    return CLIPTokenizer.from_pretrained(saved)


def _centred(pictures: Tensor) -> Tensor:
    return to_float(pictures) * 2 - 1


@torch.no_grad()
def _standardize(vae: AutoencoderKL, latents: Tensor) -> Tensor:
    """Give the VAE latents of mean 0 and, once scaled, of variance 1, without changing its pictures."""
    mean = latents.mean((0, 2, 3))
    vae.quant_conv.bias[: len(mean)] -= mean
    vae.quant_conv.bias[len(mean) :] -= parts.QUIET
    vae.post_quant_conv.bias += vae.post_quant_conv.weight.flatten(1) @ mean
    latents = latents - mean[:, None, None]
    vae.register_to_config(scaling_factor=round(1 / latents.std().item(), 5))
    return latents * vae.config.scaling_factor
