"""What the rule benchmarks share: the loop that other trainers run, and a clock on our own steps."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from unittest.mock import patch

import torch
from diffusers import DDPMScheduler, StableDiffusionPipeline
from PIL import ImageOps

from wellposed.diffusion.rules.templates import TEMPLATES, split
from wellposed.fitting.checkpoint import Run
from wellposed.fitting.trainer import Trainer
from wellposed.io.images import Picture, read_image
from wellposed.nn.layers import from_image

BATCH = 4
OMEGA = 3
SCENE = "fruits on the tree"


def now() -> float:
    """With one thread and no GPU this is CPU time, in which other programs do not count."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    elif torch.get_num_threads() == 1:
        return time.process_time()
    return time.perf_counter()


@contextmanager
def timed_steps(after_step: Callable[[Run, float], None]) -> Iterator[None]:
    """Tells the seconds of each step of `learn_rule`, with its drawing and measuring of timesteps."""
    advance = Trainer._advance

    def timed(trainer: Trainer, run: Run, *arguments: object) -> None:
        start = now()
        advance(trainer, run, *arguments)
        after_step(run, now() - start)

    with patch.object(Trainer, "_advance", timed):
        yield


class UsualLoop:
    """Algorithm 1 as a textual inversion trainer runs it: uniform timesteps, and the whole embedding table.

    It changes the pipeline. With `cached`, the photos go through the VAE once.
    """

    def __init__(
        self,
        pipe: StableDiffusionPipeline,
        photos: Sequence[Picture],
        start: torch.Tensor,
        rate: float,
        dtype: torch.dtype = torch.bfloat16,
        cached: bool = True,
        at_once: int = BATCH,
    ) -> None:
        self.pipe = pipe
        self.photos = photos
        self.dtype = dtype
        self.at_once = at_once
        self.scheduler = DDPMScheduler.from_config(pipe.scheduler.config)
        for part in (pipe.unet, pipe.vae):
            torch.nn.Module.to(part.requires_grad_(False), dtype)
        tokens = [f"<v{index}>" for index in range(len(start))]
        pipe.tokenizer.add_tokens(tokens)
        self.rows = pipe.tokenizer.convert_tokens_to_ids(tokens)
        pipe.text_encoder.requires_grad_(False)
        self.table = pipe.text_encoder.get_input_embeddings().weight
        if len(self.table) < len(pipe.tokenizer):
            self.table = pipe.text_encoder.resize_token_embeddings(len(pipe.tokenizer), None, False).weight
        self.table[self.rows] = start.to(self.table)
        self.original = self.table.clone()
        self.frozen = torch.ones(len(self.table), dtype=torch.bool, device=pipe.device)
        self.frozen[self.rows] = False
        self.solver = torch.optim.Adam([self.table.requires_grad_()], rate)
        self.ids = torch.stack([self._tokenized(word, "".join(tokens)) for word in ("", "not ")])
        self.kept = [self._encode(photo) for photo in photos] if cached else None

    @property
    def vectors(self) -> torch.Tensor:
        return self.table[self.rows].detach().cpu()

    def step(self, batch: int = BATCH) -> None:
        for chosen in batched(torch.randperm(len(self.photos))[:batch].tolist(), self.at_once):
            (self._loss(chosen) * len(chosen) / batch).backward()
        self.solver.step()
        self.solver.zero_grad()
        with torch.no_grad():
            self.table[self.frozen] = self.original[self.frozen]

    def _tokenized(self, word: str, rule: str) -> torch.Tensor:
        texts = [f"{before}{word}with the rule of {rule}{after}" for before, after in split(TEMPLATES, SCENE)]
        return self.pipe.tokenizer(texts, padding="max_length", return_tensors="pt").input_ids

    def _encode(self, photo: Picture) -> object:
        side = self.pipe.unet.config.sample_size * self.pipe.vae_scale_factor
        pixels = from_image(ImageOps.fit(read_image(photo), (side, side))).contiguous()[None] * 2 - 1
        return self.pipe.vae.encode(pixels.to(self.pipe.device, self.dtype)).latent_dist

    def _loss(self, chosen: Sequence[int]) -> torch.Tensor:
        pipe = self.pipe
        posteriors = [self.kept[index] if self.kept else self._encode(self.photos[index]) for index in chosen]
        latents = torch.cat([posterior.sample() for posterior in posteriors]).float()
        latents *= pipe.vae.config.scaling_factor
        noise = torch.randn_like(latents)
        times = torch.randint(1000, (len(chosen),), device=pipe.device)
        noisy = self.scheduler.add_noise(latents, noise, times).to(self.dtype)
        target = noise
        if self.scheduler.config.prediction_type == "v_prediction":
            target = self.scheduler.get_velocity(latents, noise, times)
        ids = self.ids[:, torch.randint(len(TEMPLATES), (len(chosen),))].flatten(0, 1).to(pipe.device)
        with torch.autocast(pipe.device.type, self.dtype, enabled=self.dtype != torch.float32):
            context = pipe.text_encoder(ids)[0].to(self.dtype)
            output = pipe.unet(noisy.repeat(2, 1, 1, 1), times.repeat(2), context).sample
        positive, negative = output.float().chunk(2)
        return (positive + OMEGA * (positive - negative) - target).square().mean()
