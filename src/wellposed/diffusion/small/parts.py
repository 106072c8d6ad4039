"""Stable Diffusion's own classes, at a size that two CPU cores can train."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from diffusers import (
    AutoencoderKL,
    DPMSolverMultistepScheduler,
    StableDiffusionPipeline,
    UNet2DConditionModel,
)
from tokenizers import pre_tokenizers, trainers
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from wellposed.errors import InputError
from wellposed.language.inflection import plural

SIDE = 64
TOKENS = 77
MOST_WORDS = 1000
QUIET = 10  # taken off a trained VAE's log variances: the UNet learns from means, so samples stay near them


class Design(NamedTuple):
    text_width: int
    schedule: str  # of the noise


# A run's record holds its design's number, so that a run that was begun with an earlier one can end.
DESIGNS = {1: Design(48, "squaredcos_cap_v2"), 2: Design(64, "linear")}


def common_words(captions: Sequence[str]) -> list[str]:
    counts = Counter(word for caption in captions for word in re.findall(r"\w\w+", caption.lower()))
    return [word for word, count in counts.most_common(MOST_WORDS) if count > len(captions) / 500]


def require_common(nouns: Sequence[str], captions: Sequence[str]) -> None:
    """Only a common word has a token of its own, by which its noun is found in a caption."""
    common = common_words(captions)
    for noun in nouns:
        if not noun.isalpha() or (noun not in common and plural(noun) not in common):
            raise InputError(f"A noun must be one word that is common in the captions, and {noun!r} is not.")


def make_tokenizer(captions: Sequence[str]) -> CLIPTokenizer:
    """CLIP's byte tokens, so that any text can be written, and one token for each common word."""
    common = common_words(captions)
    learner = CLIPTokenizer().backend_tokenizer
    learner.train_from_iterator(common, trainers.BpeTrainer(end_of_word_suffix="</w>", show_progress=False))
    merges = [tuple(pair) for pair in json.loads(learner.to_str())["model"]["merges"]]
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*alphabet, *(f"{letter}</w>" for letter in alphabet), *map("".join, merges)]
    tokens = [*dict.fromkeys(tokens), "<|startoftext|>", "<|endoftext|>"]
    return CLIPTokenizer(
        {token: index for index, token in enumerate(tokens)}, merges, model_max_length=TOKENS
    )


def make_pipeline(tokenizer: CLIPTokenizer, design: Design) -> StableDiffusionPipeline:
    return StableDiffusionPipeline(
        make_vae(),
        make_text_encoder(tokenizer, design),
        tokenizer,
        make_unet(design),
        make_scheduler(design),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def make_text_encoder(tokenizer: CLIPTokenizer, design: Design) -> CLIPTextModel:
    config = CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=design.text_width,
        intermediate_size=2 * design.text_width,
        projection_dim=design.text_width,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=TOKENS,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    return CLIPTextModel(config)


def make_vae() -> AutoencoderKL:
    return AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 3,
        up_block_types=("UpDecoderBlock2D",) * 3,
        block_out_channels=(8, 16, 32),
        norm_num_groups=1,
        mid_block_add_attention=False,
        sample_size=SIDE,
    )


def make_unet(design: Design) -> UNet2DConditionModel:
    return UNet2DConditionModel(
        sample_size=SIDE // 4,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        block_out_channels=(32, 64),
        layers_per_block=1,
        norm_num_groups=4,
        cross_attention_dim=design.text_width,
        attention_head_dim=2,  # despite its name, the number of heads
        use_linear_projection=True,
        resnet_time_scale_shift="scale_shift",
    )


def make_scheduler(design: Design) -> DPMSolverMultistepScheduler:
    """Half of the linear schedule is at the high noise where the layout of so small a picture is decided."""
    return DPMSolverMultistepScheduler(
        beta_schedule=design.schedule,
        beta_end=0.015,
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        steps_offset=1,
    )
