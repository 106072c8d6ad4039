"""Stable Diffusion's own classes, at a size that two CPU cores can train."""

import json
import re
from collections import Counter
from collections.abc import Sequence

from diffusers import AutoencoderKL, DPMSolverMultistepScheduler, UNet2DConditionModel
from tokenizers import pre_tokenizers, trainers
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

SIDE = 64
TEXT_WIDTH = 48
TOKENS = 77
MOST_WORDS = 1000


def make_tokenizer(captions: Sequence[str]) -> CLIPTokenizer:
    """CLIP's byte tokens, so that any text can be written, and one token for each common word."""
    counts = Counter(word for caption in captions for word in re.findall(r"\w\w+", caption.lower()))
    common = [word for word, count in counts.most_common(MOST_WORDS) if count > len(captions) / 500]
    learner = CLIPTokenizer().backend_tokenizer
    learner.train_from_iterator(common, trainers.BpeTrainer(end_of_word_suffix="</w>", show_progress=False))
    merges = [tuple(pair) for pair in json.loads(learner.to_str())["model"]["merges"]]
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*alphabet, *(f"{letter}</w>" for letter in alphabet), *map("".join, merges)]
    tokens = [*dict.fromkeys(tokens), "<|startoftext|>", "<|endoftext|>"]
    return CLIPTokenizer(
        {token: index for index, token in enumerate(tokens)}, merges, model_max_length=TOKENS
    )


def make_text_encoder(tokenizer: CLIPTokenizer) -> CLIPTextModel:
    config = CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=TEXT_WIDTH,
        intermediate_size=2 * TEXT_WIDTH,
        projection_dim=TEXT_WIDTH,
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


def make_unet() -> UNet2DConditionModel:
    return UNet2DConditionModel(
        sample_size=SIDE // 4,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        block_out_channels=(32, 64),
        layers_per_block=1,
        norm_num_groups=4,
        cross_attention_dim=TEXT_WIDTH,
        attention_head_dim=2,  # despite its name, the number of heads
        use_linear_projection=True,
        resnet_time_scale_shift="scale_shift",
    )


def make_scheduler() -> DPMSolverMultistepScheduler:
    """Stable Diffusion's own schedule leaves the layout of so small a picture visible at its last step."""
    return DPMSolverMultistepScheduler(
        beta_schedule="squaredcos_cap_v2",
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        steps_offset=1,
    )
