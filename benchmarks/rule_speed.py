"""Time rule learning on a full-size Stable Diffusion 1.5 with random weights, beside two other loops.

python benchmarks/rule_speed.py PHOTOS. All three take both paths of Eq. 2, at batch 4. It needs 16 GB.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import torch
from diffusers import AutoencoderKL, DDPMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from PIL import ImageOps
from transformers import CLIPTextConfig, CLIPTextModel

import wellposed
from wellposed.diffusion.rules.photos import find_photos
from wellposed.diffusion.small.parts import make_tokenizer
from wellposed.fitting.trainer import Trainer
from wellposed.io.images import read_image
from wellposed.io.storage import choose_device
from wellposed.nn.layers import from_image

BATCH = 4
STEPS = 2
SCENE = "fruits on the tree"
DESCRIPTION = "The fruit hangs from the branch by its stalk."
PROMPTS = [f"a photo of {SCENE} {word}with the rule of ! ! ! ! ! !" for word in ("", "not ")]
DEVICE = choose_device()


def full_size() -> StableDiffusionPipeline:
    torch.manual_seed(0)
    vae = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        sample_size=512,
    )
    text = CLIPTextModel(CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12))
    unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    assert (unet.num_parameters(), text.num_parameters()) == (859_520_964, 123_060_480)
    scheduler = DDPMScheduler(1000, 0.00085, 0.012, "scaled_linear", clip_sample=False, steps_offset=1)
    tokenizer = make_tokenizer([*PROMPTS, DESCRIPTION])
    return StableDiffusionPipeline(vae, text, tokenizer, unet, scheduler, None, None, None, False)


def now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def usual_loop(folder: Path, photos: list[Path], dtype: torch.dtype, cached: bool) -> float:
    """Seconds a sample. It trains the whole embedding table, and copies the other rows back."""
    pipe = StableDiffusionPipeline.from_pretrained(folder).to(DEVICE)
    unet, vae = (part.requires_grad_(False).to(dtype) for part in (pipe.unet, pipe.vae))
    table = pipe.text_encoder.requires_grad_(False).get_input_embeddings().weight.requires_grad_()
    original = table.detach().clone()
    solver = torch.optim.AdamW([table], 5e-4)
    ids = pipe.tokenizer(PROMPTS, padding="max_length", return_tensors="pt").input_ids.to(DEVICE)
    frozen = torch.arange(len(table), device=DEVICE) != pipe.tokenizer.convert_tokens_to_ids("!</w>")

    def encode(photo: Path) -> object:
        pixels = from_image(ImageOps.fit(read_image(photo), (512, 512))).contiguous()[None] * 2 - 1
        return vae.encode(pixels.to(DEVICE, dtype)).latent_dist

    kept = encode(photos[0])

    def step(batch: list[Path]) -> None:
        for photo in batch:
            latent = (kept if cached else encode(photo)).sample() * vae.config.scaling_factor
            noise = torch.randn_like(latent)
            when = torch.randint(1000, (1,), device=DEVICE)
            noisy = pipe.scheduler.add_noise(latent, noise, when).repeat(2, 1, 1, 1)
            with torch.autocast(DEVICE.type, dtype, enabled=dtype != torch.float32):
                positive, negative = unet(noisy, when, pipe.text_encoder(ids)[0].to(dtype)).sample.float()
            ((4 * positive - 3 * negative - noise[0]).square().mean() / len(batch)).backward()
        solver.step()
        solver.zero_grad()
        with torch.no_grad():
            table[frozen] = original[frozen]

    step(photos[:1])  # warms up
    start = now()
    step(photos[:BATCH])
    return (now() - start) / BATCH


def ours(folder: Path, photos: list[Path]) -> float:
    """Seconds a sample in the last step of a real run, whose file stock diffusers must then load."""
    advance = Trainer._advance
    times = []
    out = folder / "fruit_rule.safetensors"

    def timed(*arguments: object) -> None:
        start = now()
        advance(*arguments)
        times.append(now() - start)

    model = wellposed.load(folder)
    start = now()
    with patch.object(Trainer, "_advance", timed):
        rule = wellposed.learn_rule(
            photos, out, model=model, scene=SCENE, description=DESCRIPTION, steps=STEPS
        )
    print(f"wellposed, {rule.settings['precision']}: {now() - start - sum(times):.0f} s outside its steps")
    if DEVICE.type == "cuda":
        print(f"its peak GPU memory: {torch.cuda.max_memory_reserved() / 1e9:.1f} GB")
    del model
    stock = StableDiffusionPipeline.from_pretrained(folder)
    stock.load_textual_inversion(str(out), token="<fruit_rule>")
    rows = stock.tokenizer(stock.maybe_convert_prompt("<fruit_rule>", stock.tokenizer)).input_ids[1:-1]
    assert torch.equal(stock.text_encoder.get_input_embeddings().weight[rows], rule.vectors[0])
    print(f"stock diffusers loads its {len(rows)} vectors")
    return times[-1] / BATCH


def main(photos: list[Path], folder: Path) -> None:
    full_size().save_pretrained(folder)
    print(f"{DEVICE}, {torch.get_num_threads()} threads")
    seconds = {"wellposed": ours(folder, photos)}
    seconds["cached bfloat16 loop"] = usual_loop(folder, photos, torch.bfloat16, cached=True)
    seconds["conventional float32 loop"] = usual_loop(folder, photos, torch.float32, cached=False)
    for name, value in seconds.items():
        print(f"{name:28}{value:8.2f} s a sample {value / seconds['wellposed']:6.2f} x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(find_photos(Path(sys.argv[1])), Path(scratch))
