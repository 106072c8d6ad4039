"""Opens Stable Diffusion 1.x, 2.x and XL as stock diffusers pipelines. Only safetensors are read."""

from pathlib import Path
from typing import Any

import torch
from diffusers import (
    StableDiffusionImg2ImgPipeline,
    StableDiffusionPipeline,
    StableDiffusionXLImg2ImgPipeline,
    StableDiffusionXLPipeline,
)
from diffusers.loaders.single_file_utils import SingleFileComponentError
from safetensors import SafetensorError

from wellposed.errors import InputError, first_line
from wellposed.io.files import PathLike, read_json
from wellposed.io.storage import has_bfloat16, read_header

Pipeline = Any  # diffusers builds its pipelines' attributes as it runs
PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
PREDICTIONS = ("epsilon", "v_prediction")
SMALL_UNET = 50_000_000  # parameters
FAILURES = (OSError, ValueError, KeyError, RuntimeError, SafetensorError, SingleFileComponentError)


def choose_precision(name: str | None, device: torch.device) -> torch.dtype:
    """By default float16 on CUDA, bfloat16 on processors that have it in hardware, and else float32."""
    if name is None:
        name = "float16" if device.type == "cuda" else "bfloat16" if has_bfloat16(device) else "float32"
    if name not in PRECISIONS:
        raise InputError(f"The precision must be one of {', '.join(PRECISIONS)}, not {name!r}.")
    return PRECISIONS[name]


def open_folder(source: PathLike, index: Path, dtype: torch.dtype) -> Pipeline:
    """`source` is a folder or a hub id, and `index` its model_index.json."""
    listed = read_json(index)
    name = str(listed.get("_class_name")) if isinstance(listed, dict) else ""
    if not name.startswith("StableDiffusion") or "unet" not in listed:
        raise InputError(f"{source} is a {name or 'damaged pipeline'}, not Stable Diffusion 1.x, 2.x or XL.")
    kind = StableDiffusionXLPipeline if "text_encoder_2" in listed else StableDiffusionPipeline
    failures = []
    for variant in (None, "fp16"):  # some models come with their half-precision files only
        try:
            return kind.from_pretrained(source, dtype=dtype, variant=variant, use_safetensors=True)
        except FAILURES as error:
            failures.append(first_line(error))
    for weights in index.parent.glob("*/*.safetensors"):
        read_header(weights)  # names the damaged file, which the libraries do not
    raise InputError(f"{source} cannot be loaded from safetensors: {failures[0]}")


def open_file(path: Path, config: PathLike | None, prediction: str | None, dtype: torch.dtype) -> Pipeline:
    """A single-file checkpoint. `config` is a pipeline folder or hub id; by default diffusers picks an id."""
    shapes, _ = read_header(path)
    if not any(key.startswith("model.diffusion_model.") for key in shapes):
        raise InputError(f"{path} is not a Stable Diffusion checkpoint. A rule is given with --rule.")
    large = any(key.startswith("conditioner.embedders.") for key in shapes)
    second = any(key.startswith("cond_stage_model.model.") for key in shapes)
    if second and config is None and prediction is None and "v_pred" not in shapes:
        raise InputError(
            f"{path} is Stable Diffusion 2, whose files do not say what they predict. "
            "Give --prediction v_prediction for a 768 px model, or --prediction epsilon for a 512 px one."
        )
    kind = StableDiffusionXLPipeline if large else StableDiffusionPipeline
    try:
        pipeline = kind.from_single_file(str(path), config=config and str(config), dtype=dtype)
    except FAILURES as error:
        advice = " Without the hub, give --config with a pipeline folder of its family." * (config is None)
        raise InputError(f"{path} cannot be loaded: {first_line(error)}{advice}") from None
    if second and config is None and prediction == "epsilon":
        pipeline.unet.register_to_config(sample_size=64)
    if "v_pred" in shapes:  # markers that checkpoints carry and diffusers ignores
        reschedule(pipeline, prediction_type="v_prediction")
    if "ztsnr" in shapes:
        reschedule(pipeline, rescale_betas_zero_snr=True)
    return pipeline


def reschedule(pipeline: Pipeline, **changes: object) -> None:
    pipeline.scheduler = type(pipeline.scheduler).from_config(
        {**pipeline.scheduler.config, **changes}, **changes
    )


def image_to_image(pipeline: Pipeline) -> Pipeline:
    """A stock pipeline on the same parts. Unlike `from_pipe`, this leaves their precision alone."""
    if "text_encoder_2" in pipeline.components:
        twin = StableDiffusionXLImg2ImgPipeline(
            **pipeline.components,
            force_zeros_for_empty_prompt=pipeline.config.force_zeros_for_empty_prompt,
            add_watermarker=pipeline.watermark is not None,
        )
    else:
        twin = StableDiffusionImg2ImgPipeline(**pipeline.components, requires_safety_checker=False)
    twin.set_progress_bar_config(**getattr(pipeline, "_progress_bar_config", {}))
    return twin


def is_small(pipeline: Pipeline) -> bool:
    return pipeline.unet.num_parameters() < SMALL_UNET


def require_supported(pipeline: Pipeline) -> None:
    if any(getattr(pipeline, part, None) is None for part in ("unet", "vae", "text_encoder", "tokenizer")):
        raise InputError(
            "This is not a whole Stable Diffusion 1.x, 2.x or XL pipeline. Refiners are not taken."
        )
    tokenizers = (getattr(pipeline, name, None) for name in ("tokenizer", "tokenizer_2"))
    if any(t is not None and t.vocab_size < 256 for t in tokenizers):  # as transformers makes of no files
        raise InputError("This model's tokenizer is empty. Its files are missing.")
    if pipeline.unet.config.in_channels != pipeline.vae.config.latent_channels:
        raise InputError("This model takes a picture or a mask. Only text-to-image models are taken.")
    if pipeline.vae.config.get("shift_factor"):
        raise InputError("This model's VAE has a shift_factor, which Stable Diffusion's pipelines ignore.")
