"""Trains the VAE, and then the text encoder and the UNet together, on pictures and captions alone."""

import zlib
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, StableDiffusionPipeline
from torch import Tensor, nn
from transformers import CLIPTokenizer

from wellposed.diffusion.noise import Noising
from wellposed.diffusion.presets import SMALL, write_preset
from wellposed.diffusion.small import parts
from wellposed.fitting.runs import Training
from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.io import storage
from wellposed.io.datasets import load_captioned
from wellposed.io.files import PathLike
from wellposed.nn.layers import to_float

INDEX = "model_index.json"
STAGES = [Stage("compress", 2400, 6e-3), Stage("denoise", 10_000, 4e-3, decay=0.03, cost=3.5)]


def train_small_pipeline(data: PathLike, training: Training) -> None:
    """A 64 px pipeline, from a folder of square, captioned pictures."""
    pictures, captions = load_captioned(data, (parts.SIDE, parts.SIDE))
    fingerprint = zlib.crc32(np.ascontiguousarray(pictures).data, zlib.crc32(repr(captions).encode()))

    def learn(trainer: Trainer) -> StableDiffusionPipeline:
        return _train(trainer, torch.from_numpy(pictures), captions, training.cluster.device)

    def save(pipeline: StableDiffusionPipeline) -> None:
        training.publish(lambda folder: _write(pipeline, folder), INDEX)

    training.run({"engine": "diffusion", "data": fingerprint}, STAGES, learn, save, INDEX)


def _train(
    trainer: Trainer, pictures: Tensor, captions: list[str], device: torch.device
) -> StableDiffusionPipeline:
    saved_tokenizer = trainer.folder / "tokenizer"

    def learn_tokens() -> None:  # once only, since its learner breaks ties at random
        if not saved_tokenizer.exists():
            unfinished = saved_tokenizer.with_suffix(".new")
            parts.make_tokenizer(captions).save_pretrained(unfinished)
            unfinished.rename(saved_tokenizer)

    trainer.cluster.once(learn_tokens)
    tokenizer = CLIPTokenizer.from_pretrained(saved_tokenizer)
    scheduler = parts.make_scheduler()
    with seeded(trainer.seed, "pipeline"):
        vae = parts.make_vae()
        unet = parts.make_unet()
        encoder = parts.make_text_encoder(tokenizer)
    nn.ModuleList([vae, unet, encoder]).to(device)

    def pixels(batch: Tensor) -> Tensor:
        return to_float(batch.to(device)) * 2 - 1

    def compress() -> Tensor:
        batch = pixels(pictures[torch.randint(len(pictures), (8,))])
        posterior = vae.encode(batch).latent_dist
        error = vae.decode(posterior.sample(torch.default_generator)).sample - batch
        divergence = posterior.kl().mean() / posterior.mean[0].numel()
        # Three channels are drawn towards the picture's colours, which a small UNet finds easy to learn.
        drift = F.mse_loss(posterior.mean[:, :3], 2 * F.avg_pool2d(batch, 4))
        return error.abs().mean() + 4 * error.square().mean() + 3e-4 * divergence + 0.02 * drift

    def encode() -> dict[str, Tensor]:
        return {
            "means": torch.cat([vae.encode(pixels(part)).latent_dist.mean for part in pictures.split(32)])
        }

    trainer.fit("compress", vae, compress)
    latents = _standardize(vae, trainer.remember("encode", encode)["means"].to(device))
    ids = tokenizer([*captions, ""], padding="max_length", truncation=True, return_tensors="pt").input_ids
    noising = Noising(scheduler)

    def denoise() -> Tensor:
        chosen = torch.randint(len(latents), (32,))
        said = ids[chosen.masked_fill(torch.rand(32) < 0.1, -1)]  # some are blank, for guidance
        # High noise comes more often, because that is where the words decide the picture.
        times = (torch.rand(32) ** 0.6 * noising.steps).long().clamp(max=noising.steps - 1).to(device)
        noised = noising(latents[chosen], torch.randn(32, *latents.shape[1:]).to(device), times)
        context = encoder(said.to(device)).last_hidden_state
        # Eq. 1 of LogicalDefender, with the velocity in place of the noise.
        return F.mse_loss(unet(noised.latents, noised.times, context).sample, noised.target)

    trainer.fit("denoise", nn.ModuleList([unet, encoder]), denoise)
    return StableDiffusionPipeline(
        vae,
        encoder,
        tokenizer,
        unet,
        scheduler,
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


@torch.no_grad()
def _standardize(vae: AutoencoderKL, latents: Tensor) -> Tensor:
    """Give the VAE latents of mean 0 and, once scaled, of variance 1, without changing its pictures."""
    mean = latents.mean((0, 2, 3))
    vae.quant_conv.bias[: len(mean)] -= mean
    vae.quant_conv.bias[len(mean) :] -= 10  # the UNet learns from means, so samples should stay near them
    vae.post_quant_conv.bias += vae.post_quant_conv.weight.flatten(1) @ mean
    latents = latents - mean[:, None, None]
    vae.register_to_config(scaling_factor=round(1 / latents.std().item(), 5))
    return latents * vae.config.scaling_factor


def _write(pipeline: StableDiffusionPipeline, staging: Path) -> None:
    pipeline.to("cpu").save_pretrained(staging)
    for path in staging.glob("*/*.safetensors"):  # only the files: stock diffusers still loads float32
        storage.write_tensors(path, storage.halved(storage.read_tensors(path)))
    write_preset(staging, SMALL)
