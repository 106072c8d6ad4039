"""Time rule learning on a full-size Stable Diffusion 1.5 with random weights, beside two other loops.

python benchmarks/rule_speed.py [PHOTOS]. All three take both paths of Eq. 2, at batch 4. It needs 16 GB.
On a GPU it also learns with the memory of an 8 GB card, and prints the peaks.
"""

import gc
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from diffusers import AutoencoderKL, DDPMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from PIL import Image
from rule_loop import BATCH, SCENE, UsualLoop, now, timed_steps
from transformers import CLIPTextConfig, CLIPTextModel

import wellposed
from wellposed.diffusion.rules.photos import find_photos
from wellposed.diffusion.rules.templates import TEMPLATES
from wellposed.diffusion.small.parts import make_tokenizer
from wellposed.io.images import Picture
from wellposed.io.storage import choose_device

DESCRIPTION = "The fruit hangs from the branch by its stalk."
DEVICE = choose_device()
ON_GPU = DEVICE.type == "cuda"
STEPS = 20 if ON_GPU else 2
SMALL_CARD = 7e9  # bytes that an 8 GB card leaves for PyTorch, beside CUDA's own and a desktop's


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
    tokenizer = make_tokenizer([*TEMPLATES, f"{SCENE} not with the rule of", DESCRIPTION])
    return StableDiffusionPipeline(vae, text, tokenizer, unet, scheduler, None, None, None, False)


def free_memory() -> None:
    gc.collect()
    if ON_GPU:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def usual(folder: Path, photos: Sequence[Picture], dtype: torch.dtype, cached: bool) -> float:
    """Seconds a sample."""
    free_memory()
    pipe = StableDiffusionPipeline.from_pretrained(folder).to(DEVICE)
    loop = UsualLoop(pipe, photos, 0.02 * torch.randn(6, 768), 5e-4, dtype, cached, BATCH if ON_GPU else 1)
    loop.step(BATCH if ON_GPU else 1)  # warms up
    times = []
    for _ in range(1, STEPS):
        start = now()
        loop.step()
        times.append(now() - start)
    return statistics.median(times) / BATCH


def ours(folder: Path, photos: Sequence[Picture], name: str, micro_batch: int | None = None) -> float:
    """Seconds a sample in a real run. On a GPU, the run also draws previews and tests the rule."""
    free_memory()
    times = []
    model = wellposed.load(folder)
    lesson = {"scene": SCENE, "description": DESCRIPTION, "steps": STEPS, "micro_batch": micro_batch}
    lesson |= {"previews": 1} if ON_GPU else {"held_out": 0}
    start = now()
    with timed_steps(lambda run, seconds: times.append(seconds)):
        rule = wellposed.learn_rule(photos, folder / f"{name}.safetensors", model=model, **lesson)
    print(f"{name}, {rule.settings['precision']}: {now() - start - sum(times):.0f} s outside its steps")
    if ON_GPU:
        used = torch.cuda.max_memory_allocated() / 1e9
        print(f"its peak GPU memory: {used:.1f} GB used, {torch.cuda.max_memory_reserved() / 1e9:.1f} held")
    return statistics.median(times[1:]) / BATCH


def load_in_stock_diffusers(folder: Path, path: Path) -> None:
    stock = StableDiffusionPipeline.from_pretrained(folder)
    stock.load_textual_inversion(str(path), token="<rule>")
    rows = stock.tokenizer(stock.maybe_convert_prompt("<rule>", stock.tokenizer)).input_ids[1:-1]
    (vectors,) = wellposed.Rule.load(path).vectors
    assert torch.equal(stock.text_encoder.get_input_embeddings().weight[rows], vectors)
    print(f"stock diffusers loads its {len(rows)} vectors")


def main(photos: Sequence[Picture], folder: Path) -> None:
    with DEVICE:
        pipe = full_size()
    pipe.save_pretrained(folder)
    del pipe
    print(torch.cuda.get_device_name() if ON_GPU else f"{DEVICE}, {torch.get_num_threads()} threads")
    seconds = {"wellposed": ours(folder, photos, "wellposed")}
    load_in_stock_diffusers(folder, folder / "wellposed.safetensors")
    seconds["cached bfloat16 loop"] = usual(folder, photos, torch.bfloat16, cached=True)
    seconds["conventional float32 loop"] = usual(folder, photos, torch.float32, cached=False)
    if ON_GPU:
        seconds["wellposed, --micro-batch 1"] = ours(folder, photos, "one_at_once", 1)
        torch.cuda.set_per_process_memory_fraction(SMALL_CARD / torch.cuda.mem_get_info()[1])
        seconds["wellposed, as on 8 GB"] = ours(folder, photos, "small_card")
    for name, value in seconds.items():
        print(f"{name:28}{value:8.3f} s a sample {value / seconds['wellposed']:6.2f} x")


if __name__ == "__main__":
    blank = [Image.new("RGB", (512, 512), "gray")] * (12 if ON_GPU else BATCH)
    with tempfile.TemporaryDirectory() as scratch:
        main(find_photos(Path(sys.argv[1])) if sys.argv[1:] else blank, Path(scratch))
