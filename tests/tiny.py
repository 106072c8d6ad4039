"""Random models with the real ones' structure and traps: their padding, pooling and schedulers."""

import torch
from diffusers import (
    AutoencoderKL,
    DDIMScheduler,
    EulerDiscreteScheduler,
    PNDMScheduler,
    StableDiffusionPipeline,
    StableDiffusionXLPipeline,
    UNet2DConditionModel,
)
from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker
from safetensors.torch import load_file, save_file
from tokenizers.pre_tokenizers import ByteLevel
from transformers import (
    CLIPConfig,
    CLIPImageProcessor,
    CLIPModel,
    CLIPProcessor,
    CLIPTextConfig,
    CLIPTextModel,
    CLIPTextModelWithProjection,
    CLIPTokenizer,
)

from wellposed.fitting.trainer import seeded

FAMILIES = ("sd1", "sd2", "sdxl")
BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}
LAYERS = {"intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "projection_dim": 8}
VISION = {"hidden_size": 8, "image_size": 16, "patch_size": 8, **LAYERS}
# Each letter is a token here, so texts are short.
LESSON = {"scene": "fruit", "description": "it hangs", "steps": 2, "batch": 2, "previews": 0, "held_out": 0}


def tokenizer(pad="<|endoftext|>", merges=()):
    alphabet = sorted(ByteLevel.alphabet())
    tokens = [*alphabet, *(f"{letter}</w>" for letter in alphabet), *map("".join, merges)]
    ids = {token: index for index, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    return CLIPTokenizer(ids, list(merges), pad_token=pad, model_max_length=77)


def text_config(width):
    return CLIPTextConfig(vocab_size=514, hidden_size=width, bos_token_id=0, eos_token_id=2, **LAYERS)


def pipeline(family, **extra):
    extra |= {"cross_attention_dim": 16 if family == "sd1" else 24}
    if family == "sdxl":
        extra |= {"addition_embed_type": "text_time", "addition_time_embed_dim": 4}
        extra |= {"projection_class_embeddings_input_dim": 6 * 4 + 8}
    with seeded(family):
        unet = UNet2DConditionModel(
            sample_size=8,
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            block_out_channels=(8, 16),
            layers_per_block=1,
            norm_num_groups=2,
            attention_head_dim=2,
            use_linear_projection=family != "sd1",
            **extra,
        )
        blocks = {
            "down_block_types": ("DownEncoderBlock2D",) * 2,
            "up_block_types": ("UpDecoderBlock2D",) * 2,
        }
        vae = AutoencoderKL(block_out_channels=(8, 8), norm_num_groups=2, sample_size=16, **blocks)
        first = CLIPTextModel(text_config(24 if family == "sd2" else 16))
        second = CLIPTextModelWithProjection(text_config(8))
    if family == "sdxl":
        scheduler = EulerDiscreteScheduler(**BETAS)
        return StableDiffusionXLPipeline(vae, first, second, tokenizer(), tokenizer("!"), unet, scheduler)
    if family == "sd1":
        words = tokenizer()
        scheduler = PNDMScheduler(skip_prk_steps=True, **BETAS)
    else:
        words = tokenizer("!")
        scheduler = DDIMScheduler(prediction_type="v_prediction", clip_sample=False, **BETAS)
    return StableDiffusionPipeline(vae, first, words, unet, scheduler, None, None, None, False)


def clip_config():
    return CLIPConfig(text_config=text_config(8).to_dict(), vision_config=VISION, projection_dim=8)


def image_processor():
    return CLIPImageProcessor(size={"shortest_edge": 16}, crop_size={"height": 16, "width": 16})


def save_clip(folder):
    with seeded("clip"):
        CLIPModel(clip_config()).save_pretrained(folder)
    CLIPProcessor(image_processor(), tokenizer()).save_pretrained(folder)
    return folder


def guarded():
    """A pipeline whose safety checker flags every picture."""
    checker = StableDiffusionSafetyChecker(clip_config())
    checker.concept_embeds_weights.fill_(-2)
    parts = pipeline("sd1").components | {"safety_checker": checker, "feature_extractor": image_processor()}
    return StableDiffusionPipeline(**parts)


def single_file(pipe):
    """A Stable Diffusion 1 pipeline's weights, under the names that single-file checkpoints use."""
    places = {
        "conv_in": "input_blocks.0.0",
        "down_blocks.0.resnets.0": "input_blocks.1.0",
        "down_blocks.0.attentions.0": "input_blocks.1.1",
        "down_blocks.0.downsamplers.0.conv": "input_blocks.2.0.op",
        "down_blocks.1.resnets.0": "input_blocks.3.0",
        "mid_block.resnets.0": "middle_block.0",
        "mid_block.attentions.0": "middle_block.1",
        "mid_block.resnets.1": "middle_block.2",
        "up_blocks.0.upsamplers.0": "output_blocks.1.1",
        "time_embedding.linear_1": "time_embed.0",
        "time_embedding.linear_2": "time_embed.2",
        "conv_norm_out": "out.0",
        "conv_out": "out.2",
    }
    for index in range(4):
        for slot, part in enumerate(("resnets", "attentions")):
            places[f"up_blocks.{index // 2}.{part}.{index % 2}"] = f"output_blocks.{index}.{slot}"
    inner = {"norm1": "in_layers.0", "conv1": "in_layers.2", "norm2": "out_layers.0", "conv2": "out_layers.3"}
    inner |= {"time_emb_proj": "emb_layers.1", "conv_shortcut": "skip_connection"}
    tensors = {}
    for key, value in pipe.unet.state_dict().items():
        place = next(place for place in places if key.startswith(place + "."))
        part, dot, rest = key[len(place) + 1 :].partition(".")
        part = inner[part] if "resnets" in place else part
        tensors[f"model.diffusion_model.{places[place]}.{part}{dot}{rest}"] = value
    for key, value in pipe.text_encoder.state_dict().items():
        tensors[f"cond_stage_model.transformer.text_model.{key}"] = value
    renames = [("mid_block.resnets.0", "mid.block_1"), ("mid_block.resnets.1", "mid.block_2")]
    renames += [("mid_block.attentions.0", "mid.attn_1"), ("group_norm", "norm"), ("to_out.0", "proj_out")]
    renames += [("to_", ""), ("conv_norm_out", "norm_out"), ("down_blocks", "down"), ("resnets", "block")]
    renames += [("up_blocks.0", "up.1"), ("up_blocks.1", "up.0"), ("samplers.0", "sample")]
    for key, value in pipe.vae.state_dict().items():
        is_matrix = "attentions" in key and value.ndim == 2
        for old, new in renames:
            key = key.replace(old, new)
        tensors[f"first_stage_model.{key}"] = value[..., None, None] if is_matrix else value
    return {key: value.contiguous() for key, value in tensors.items()}


def drop_weight(path, part):
    """Take out of a safetensors file the last weight whose name holds `part`."""
    tensors = {key: value.clone() for key, value in load_file(path).items()}
    del tensors[max(key for key in tensors if part in key)]
    save_file(tensors, path, {"format": "pt"})


def vectors(widths, count=3, seed=0):
    return tuple(torch.randn(count, w, generator=torch.Generator().manual_seed(seed)) for w in widths)
