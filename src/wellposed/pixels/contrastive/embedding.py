"""Turns a relation into the network's condition: Enc(r) in Eq. 4 of Liu et al. (2021), in three ways."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
lazy from transformers import AutoModel, AutoTokenizer

from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.locating import CLIP, opening
from wellposed.io.pretrained import load_whole
from wellposed.language.description import UNSAID, Description, Thing
from wellposed.language.variations import clauses
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import AttributeCoder

EMBEDDINGS = ("attributes", "phrases", "sentence")
# Parts of a text encoder's checkpoint that are never run here, and so may be absent.
UNUSED = ("pooler.", "decoder.", "vision_model.", "visual_projection.", "text_projection.", "logit_scale")


class TextEncoder:
    """A frozen Hugging Face model: CLIP's pooled output, or any other's mean over the tokens."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.name = name
        self.device = device
        self.encode = lru_cache(100_000)(self._encode)
        with opening("The text encoder", name):
            self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = load_whole(AutoModel, name, unused=UNUSED, trust_remote_code=False)
            self.pools = "clip" in model.config.model_type
            if model.config.is_encoder_decoder:
                model = model.get_encoder()
            self.model = getattr(model, "text_model", model).to(device, torch.float32)
            self.width = len(self.encode("an object"))

    @torch.no_grad()
    def _encode(self, text: str) -> Tensor:
        """One text at a time, so that its vector does not depend on its company."""
        tokens = self.tokenizer(text, return_tensors="pt")["input_ids"]
        if tokens.shape[1] > self.tokenizer.model_max_length:
            raise InputError(f"The text encoder reads {self.tokenizer.model_max_length} tokens: {text!r:.60}")
        output = self.model(input_ids=tokens.to(self.device))
        return output.pooler_output[0] if self.pools else output.last_hidden_state[0].mean(0)


def encoder_for(kind: str, name: PathLike | None, device: torch.device) -> TextEncoder | None:
    if kind not in EMBEDDINGS:
        raise InputError(f"The embedding must be one of {', '.join(EMBEDDINGS)}, not {kind!r}.")
    if kind == "attributes":
        if name is not None:
            raise InputError("--text-encoder needs --embedding phrases or --embedding sentence.")
        return None
    if name and Path(name).is_dir():
        name = Path(name).resolve()  # the saved model names it, and may be opened from anywhere
    return TextEncoder(str(name or CLIP), device)


class Embedding(nn.Module):
    """Subject, object and relation side by side; or one vector for the whole sentence."""

    mean: Tensor
    spread: Tensor

    def __init__(self, vocabulary: Vocabulary, kind: str, width: int, encoder: TextEncoder | None) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.kind = kind
        self.encoder = encoder
        self.coder = AttributeCoder([count + 1 for count in vocabulary.counts])  # one more for "unsaid"
        features = self.coder.width if encoder is None else encoder.width
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.project = nn.Linear(features, 3 * width if kind == "sentence" else width)
        nonzero_features = len(vocabulary.counts) if encoder is None else features
        nn.init.normal_(self.project.weight, std=nonzero_features**-0.5)
        if kind != "sentence":
            self.relations = nn.Embedding(len(vocabulary.relations) + 1, width)  # one more for a lone object
            self.absent = nn.Parameter(torch.randn(width))

    def fit(self, descriptions: Sequence[Description]) -> None:
        """Standardise the encoder's vectors, which differ little from one caption to the next."""
        if self.encoder is None:
            return
        parts = [clause for description in descriptions for clause in clauses(description)]
        if self.kind == "sentence":
            features = self._sentences(parts)
        else:
            features = self._things([clause.objects[0] for clause in parts])
        self.mean = features.mean(0)
        self.spread = features.std(0, correction=0).clamp(min=1e-3)

    def _named(self, thing: Thing) -> Thing:
        """An attribute with one value goes without saying."""
        values = zip(self.vocabulary.indices(thing), self.vocabulary.counts)
        return self.vocabulary.thing(tuple(0 if count == 1 else value for value, count in values))

    def _sentences(self, descriptions: Sequence[Description]) -> Tensor:
        assert self.encoder is not None
        named = (Description(tuple(map(self._named, d.objects)), d.facts) for d in descriptions)
        return torch.stack([self.encoder.encode(self.vocabulary.text(description)) for description in named])

    def _things(self, things: Sequence[Thing]) -> Tensor:
        if self.encoder is not None:
            return self._sentences([Description((thing,)) for thing in things])
        values = [self.vocabulary.indices(self._named(thing)) for thing in things]
        return self.coder.one_hot(torch.tensor(values, device=self.mean.device) - UNSAID)

    def _projected(self, features: Tensor) -> Tensor:
        return self.project((features - self.mean) / self.spread)

    def forward(self, descriptions: Sequence[Description]) -> Tensor:
        """One condition (N, 3 x width) for each whole description.

        Several relations are read as one text by the `sentence` kind, and averaged by the others.
        """
        if self.kind == "sentence":
            return self._projected(self._sentences(descriptions))
        device = self.mean.device
        owner, parts = zip(*((i, clause) for i, d in enumerate(descriptions) for clause in clauses(d)))
        alone = len(self.vocabulary.relations)
        numbers = [self.vocabulary.relation_index[c.facts[0].predicate] if c.facts else alone for c in parts]
        relations = torch.tensor(numbers, device=device)
        subjects = self._projected(self._things([clause.objects[0] for clause in parts]))
        others = self._projected(self._things([clause.objects[-1] for clause in parts]))
        others = torch.where(relations[:, None] == alone, self.absent, others)
        shares = F.normalize(F.one_hot(torch.tensor(owner, device=device)).T.float(), 1)
        return shares @ torch.cat([subjects, others, self.relations(relations)], 1)
