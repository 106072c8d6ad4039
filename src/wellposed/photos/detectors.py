"""The two pretrained networks, called without their slow processors. Boxes are shares of the picture."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
lazy import transformers

from wellposed.errors import InputError
from wellposed.io.locating import DETECTOR, opening
from wellposed.io.pretrained import load_whole
from wellposed.io.storage import has_bfloat16
from wellposed.photos.fetching import DETECTOR_SHA256, NETWORK_FILES, SECOND_OPINION, TOKENIZER_FILES, fetch
from wellposed.photos.nouns import COCO
from wellposed.photos.quickening import fold_batch_norms, pack_linear_layers

PROMPT = "a photo of a {}"  # a bare noun finds far fewer things at the same rate of false alarms
CLIP_COLORS = ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))
IMAGENET_COLORS = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
OWL_NETWORKS = {"owlvit": "OwlViTForObjectDetection", "owlv2": "Owlv2ForObjectDetection"}
DETR_STRIDE = 32
MOST_ENLARGEMENT = 3  # DETR misses more in a small picture that is enlarged further


class Regions(NamedTuple):
    """A region's logit for a phrase is `weights @ embedding + bias`, as in OWL-ViT's class head."""

    boxes: np.ndarray  # (N, 4): left, top, right, bottom
    weights: np.ndarray  # (N, D)
    bias: np.ndarray  # (N,)


class Queries(NamedTuple):
    boxes: np.ndarray  # (N, 4)
    chances: np.ndarray  # (N, COCO's nouns); what is left of 1 is "no object"


class OpenDetector:
    """OWL-ViT or OWLv2 (Minderer et al., 2022, 2023). It is loaded when it is first used."""

    def __init__(self, name: str, area: float, device: torch.device) -> None:
        self.name = name
        self.area = area  # the share of the network's own grid of patches that a picture is given
        self.device = device
        self.dtype = precision_for(device)

    @cached_property
    def folder(self) -> Path:
        return fetch(self.name, NETWORK_FILES + TOKENIZER_FILES)

    @cached_property
    def fingerprint(self) -> str:
        """Names the weights themselves, wherever they lie."""
        if self.name == DETECTOR:
            return DETECTOR_SHA256
        digest = hashlib.sha256()
        for path in sorted(self.folder.glob("*.safetensors")):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()

    @cached_property
    def network(self) -> Any:
        with _loading(self.folder):
            kind = transformers.AutoConfig.from_pretrained(self.folder, trust_remote_code=False).model_type
            if kind not in OWL_NETWORKS:
                raise InputError("it is not OWL-ViT or OWLv2.")
            network = load_whole(getattr(transformers, OWL_NETWORKS[kind]), self.folder, dtype=torch.float32)
        network.to(self.device).requires_grad_(False)
        # Only the costly part is rounded. The heads' logits are small differences of large numbers.
        pack_linear_layers(getattr(network, kind).vision_model.to(self.dtype))
        return network

    @cached_property
    def towers(self) -> Any:
        return getattr(self.network, self.network.config.model_type)

    @cached_property
    def tokenizer(self) -> Any:
        with _loading(self.folder):
            return transformers.AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)

    def embed(self, phrases: Sequence[str]) -> Tensor:
        """A unit vector for each phrase, on the CPU."""
        prompts = [PROMPT.format(phrase) for phrase in phrases]
        tokens = self.tokenizer(prompts, padding=True, return_tensors="pt", verbose=False).to(self.device)
        if tokens.input_ids.shape[1] > self.network.config.text_config.max_position_embeddings:
            longest = phrases[int(tokens.attention_mask.sum(1).argmax())]
            raise InputError(f"{longest!r} is too long a name for the detector. Use a few common words.")
        vectors = self.towers.text_projection(self.towers.text_model(**tokens).pooler_output)
        return nn.functional.normalize(vectors, dim=-1).cpu()

    def look(self, image: Image.Image) -> Regions:
        """The picture fills the top left of the network's grid, as in its training, but is not padded."""
        network = self.network
        vision = self.towers.vision_model
        side = network.num_patches_width
        columns, rows = _grid(image.size, self.area * side**2, side)
        patch = vision.embeddings.patch_embedding.stride[0]
        pixels = _pixels(image, (columns * patch, rows * patch), CLIP_COLORS).to(self.device, self.dtype)
        cells = torch.arange(side**2, device=self.device).view(side, side)[:rows, :columns].flatten()
        positions = vision.embeddings.position_embedding.weight
        patches = vision.embeddings.patch_embedding(pixels)[0].flatten(1).T + positions[1 + cells]
        summary = vision.embeddings.class_embedding + positions[:1]
        tokens = vision.pre_layernorm(torch.cat([summary, patches]))
        tokens = vision.post_layernorm(vision.encoder(tokens[None]).last_hidden_state)[0].float()
        features = network.layer_norm(tokens[1:] * tokens[:1])

        boxes = (network.box_head(features) + network.box_bias[cells]).sigmoid()
        boxes = boxes * boxes.new_tensor([side / columns, side / rows] * 2)
        head = network.class_head
        scale = head.elu(head.logit_scale(features)) + 1
        weights = nn.functional.normalize(head.dense0(features), dim=-1) * scale
        bias = (head.logit_shift(features) * scale)[:, 0]
        return Regions(_corners(boxes), weights.cpu().numpy(), bias.cpu().numpy())


class CocoDetector:
    """DETR (Carion et al., 2020), which knows only COCO's nouns. It is loaded when it is first used."""

    def __init__(self, pixels: int, device: torch.device) -> None:
        self.pixels = pixels  # the area at which a picture is read
        self.device = device
        self.dtype = precision_for(device)

    @cached_property
    def folder(self) -> Path:
        return fetch(SECOND_OPINION, NETWORK_FILES)

    @cached_property
    def network(self) -> Any:
        with _loading(self.folder):
            network = load_whole(transformers.DetrForObjectDetection, self.folder)
        fold_batch_norms(network.model.backbone)
        network.to(self.device).requires_grad_(False)
        network.model.to(self.dtype, memory_format=torch.channels_last)
        return network

    def look(self, image: Image.Image) -> Queries:
        network = self.network
        area = min(self.pixels, MOST_ENLARGEMENT**2 * image.width * image.height)
        columns, rows = _grid(image.size, area / DETR_STRIDE**2, math.inf)
        pixels = _pixels(image, (columns * DETR_STRIDE, rows * DETR_STRIDE), IMAGENET_COLORS)
        states = network.model(pixels.to(self.device, self.dtype)).last_hidden_state[0].float()
        classes = [network.config.label2id[name] for name in COCO]
        chances = network.class_labels_classifier(states).softmax(-1)[:, classes]
        return Queries(_corners(network.bbox_predictor(states).sigmoid()), chances.cpu().numpy())


def precision_for(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    """Without transformers' bars and tables, and leaving the caller's random numbers alone."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with opening("The detector", folder), torch.random.fork_rng(devices=[]):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _grid(size: tuple[int, int], cells: float, longest: float) -> tuple[int, int]:
    """The columns and rows of a grid with about so many cells, in the picture's proportions."""
    width, height = size
    scale = min(math.sqrt(cells / (width * height)), longest / max(size))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _pixels(image: Image.Image, size: tuple[int, int], colors: Sequence[Sequence[float]]) -> Tensor:
    """(1, 3, H, W), with channels last in memory."""
    mean, deviation = 255 * torch.tensor(colors)
    values = torch.from_numpy(np.array(image.resize(size, Image.Resampling.BICUBIC)))
    return ((values - mean) / deviation)[None].permute(0, 3, 1, 2)


def _corners(boxes: Tensor) -> np.ndarray:
    centres, sizes = boxes.chunk(2, -1)
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1).clamp(0, 1).cpu().numpy()
