"""Time steered sampling beside plain sampling, on a full-size Stable Diffusion 1.5 with random weights.

python benchmarks/steering_speed.py [STEPS]. A third of the steps is steered, whatever their number.
"""

import sys

import torch
from diffusers import DDIMScheduler
from rule_speed import DEVICE, full_size, now

import wellposed
from wellposed.diffusion.checkpoints import choose_precision

TEXT = "a cat left of a dog. a lamp above the cat"


def main(steps: int) -> None:
    pipeline = full_size().to(DEVICE, choose_precision(None, DEVICE))
    pipeline.scheduler = DDIMScheduler.from_config(pipeline.scheduler.config)
    pipeline.set_progress_bar_config(disable=True)
    steering = wellposed.steer(pipeline, TEXT)

    def seconds(steps: int, **extra: object) -> float:
        """Without the VAE, whose time would flatter the ratio."""
        start = now()
        pipeline(TEXT, num_inference_steps=steps, output_type="latent", **extra)
        return now() - start

    seconds(2, callback_on_step_end=steering)  # warms up
    plain = seconds(steps)
    steered = seconds(steps, callback_on_step_end=steering)
    print(f"{DEVICE}, {torch.get_num_threads()} threads, {pipeline.unet.dtype}, {steps} steps")
    print(f"stock diffusers {plain:.1f} s, steered {steered:.1f} s: {steered / plain:.2f} times")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 12)
