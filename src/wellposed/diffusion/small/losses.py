"""What each stage minimises. None draws random numbers, so a GPU can record and replay them."""

from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from diffusers.models.attention_processor import AttnProcessor
from torch import Tensor, nn

from wellposed.diffusion.small.checker import Checker
from wellposed.io.storage import has_bfloat16

COARSE = {2: 4.0, 1: 12.0}  # the weights of the error on grids with so many cells a side
GIST = 0.1  # the weight of guessing a picture's gist from its caption
COMPONENTS = 3  # in a gist
POINTING = 0.1  # the weight of the loss on attention
FULL_ATTENTION = 0.6  # the share that a noun should get from a cell that it fills


class Spotting(nn.Module):
    def __init__(self, checker: Checker) -> None:
        super().__init__()
        self.checker = checker

    def forward(self, patches: Tensor, named: Tensor) -> Tensor:
        """Every patch is asked which nouns (B, nouns) its picture's caption names."""
        return F.binary_cross_entropy_with_logits(self.checker(patches), named)


class Compressing(nn.Module):
    def __init__(self, vae: Any) -> None:
        super().__init__()
        self.vae = vae

    def forward(self, pixels: Tensor, noise: Tensor) -> Tensor:
        posterior = self.vae.encode(pixels).latent_dist
        error = self.vae.decode(posterior.mean + posterior.std * noise).sample - pixels
        divergence = posterior.kl().mean() / noise[0].numel()
        # Three channels are drawn towards the picture's colours, which a small UNet finds easy to learn.
        drift = F.mse_loss(posterior.mean[:, :3], 2 * F.avg_pool2d(pixels, 4))
        return error.abs().mean() + 4 * error.square().mean() + 3e-4 * divergence + 0.02 * drift


class Denoising(nn.Module):
    def __init__(self, unet: Any, encoder: Any) -> None:
        super().__init__()
        self.unet = unet
        self.encoder = encoder
        # On so few tokens, plain products are differentiated faster than a CPU's fused attention.
        unet.set_attn_processor(AttnProcessor())
        encoder.set_attn_implementation("eager")

    def forward(
        self,
        noisy: Tensor,
        times: Tensor,
        target: Tensor,
        ids: Tensor,
        mentions: Tensor,
        covered: Tensor,
        gist: Tensor,
    ) -> Tensor:
        """`mentions` (B, tokens, nouns) marks a noun's tokens, and `covered` (B, cells, nouns) its place."""
        # A ready mask, since making one reads values back from the GPU, which a recording cannot do.
        causal = noisy.new_full((1, 1, ids.shape[1], ids.shape[1]), -torch.inf).triu(1)
        with _fast(noisy.device):
            context = self.encoder(ids, attention_mask=causal).last_hidden_state
            estimate, attention = self._attending(noisy, times, context)
        # Eq. 1 of LogicalDefender, with the velocity in place of the noise.
        miss = estimate.float() - target
        error = miss.square().mean()
        # What holds of a whole picture, such as its light or its number of things, is a small part of that
        # error. Weighing it more leaves the best answer as it was.
        for side, weight in COARSE.items():
            error = error + weight * F.avg_pool2d(miss, miss.shape[2] // side).square().mean()

        # A UNet is slow to find a few rare words among 77 tokens, but the encoder soon learns to tell what
        # they go with. The padding, which draws most attention, then passes that on.
        is_padding = ids == ids[:, -1:]
        guesses = context[..., -gist.shape[1] :].float()
        error = error + GIST * ((guesses - gist[:, None]).square().mean(2) * is_padding).mean()

        # Steering needs each noun's attention to lie on its thing, as a large model's does unaided.
        shares = (attention @ mentions).clamp(1e-4, 1 - 1e-2)
        wanted = FULL_ATTENTION * covered
        surprise = -wanted * shares.log() - (1 - wanted) * (1 - shares).log()
        return error + POINTING * (surprise.mean(1) * mentions.amax(1)).sum(1).mean()

    def _attending(self, noisy: Tensor, times: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The UNet's answer, and the mean attention (B, cells, tokens) of the block that steering reads."""
        maps = []

        def note(layer: Any, inputs: tuple[Tensor, ...]) -> None:
            queries = layer.head_to_batch_dim(layer.to_q(inputs[0]))
            keys = layer.head_to_batch_dim(layer.to_k(context))
            heads = layer.get_attention_scores(queries, keys).unflatten(0, (len(context), -1))
            maps.append(heads.float().mean(1))

        with ExitStack() as hooks:
            for name, layer in self.unet.up_blocks[0].named_modules():
                if name.endswith(".attn2"):
                    hooks.enter_context(layer.register_forward_pre_hook(note))
            estimate = self.unet(noisy, times, context).sample
        return estimate, torch.stack(maps).mean(0)


def gists(latents: Tensor) -> Tensor:
    """Each picture's first principal components and their products, of mean 0 and variance 1 over all."""
    coarse = F.avg_pool2d(latents, 2).flatten(1).cpu()
    coarse = coarse - coarse.mean(0)
    parts = coarse @ torch.linalg.eigh(coarse.T @ coarse).eigenvectors[:, -COMPONENTS:]
    first, second = torch.triu_indices(COMPONENTS, COMPONENTS)
    features = torch.cat([parts, parts[:, first] * parts[:, second]], 1)
    scaled = F.normalize(features - features.mean(0), dim=0) * len(features) ** 0.5
    return scaled.to(latents.device)


def _fast(device: torch.device) -> AbstractContextManager[object]:
    if has_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)
    return nullcontext()
