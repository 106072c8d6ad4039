"""The paper's three ways to turn a relation into the network's condition."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.errors import InputError
from wellposed.io.files import PathLike
from wellposed.io.locating import CLIP, opening
from wellposed.language.description import UNSAID, Description, Thing
from wellposed.language.variations import clauses
from wellposed.language.vocabulary import Vocabulary
from wellposed.nn.layers import AttributeCoder

EMBEDDINGS = ("attributes", "phrases", "sentence")


class TextEncoder:
    """A frozen Hugging Face model: CLIP's pooled output, or any other's mean over the tokens."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModel, AutoTokenizer

        self.name, self.device, self.encode = name, device, lru_cache(100_000)(self._encode)
        with opening("The text encoder", name):
            self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
            self.pools = "clip" in model.config.model_type
            model = model.get_encoder() if model.config.is_encoder_decoder else model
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
    if kind != "attributes":
        return TextEncoder(
            str(Path(name).resolve() if name and Path(name).is_dir() else name or CLIP), device
        )
    if name is not None:
        raise InputError("--text-encoder needs --embedding phrases or --embedding sentence.")
    return None


class Embedding(nn.Module):
    """Subject, object and relation side by side; or one vector for the whole sentence."""

    mean: Tensor
    spread: Tensor

    def __init__(self, vocabulary: Vocabulary, kind: str, width: int, encoder: TextEncoder | None) -> None:
        super().__init__()
        self.vocabulary, self.kind, self.encoder = vocabulary, kind, encoder
        self.coder = AttributeCoder([count + 1 for count in vocabulary.counts])
        features = self.coder.width if encoder is None else encoder.width
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.project = nn.Linear(features, 3 * width if kind == "sentence" else width)
        nn.init.normal_(
            self.project.weight, std=(len(vocabulary.counts) if encoder is None else features) ** -0.5
        )
        if kind != "sentence":
            self.relations = nn.Embedding(len(vocabulary.relations) + 1, width)
            self.absent = nn.Parameter(torch.randn(width))

    def fit(self, descriptions: Sequence[Description]) -> None:
        """Standardise the encoder's vectors, which differ little from one caption to the next."""
        if self.encoder is not None:
            parts = [clause for description in descriptions for clause in clauses(description)]
            features = self._sentences(parts) if self.kind == "sentence" else self._objects(parts, 0)
            self.mean, self.spread = features.mean(0), features.std(0, correction=0).clamp(min=1e-3)

    def _named(self, thing: Thing) -> Thing:
        """An attribute with one value goes without saying."""
        words = self.vocabulary
        return words.thing(
            tuple(0 if count == 1 else i for i, count in zip(words.indices(thing), words.counts))
        )

    def _sentences(self, descriptions: Sequence[Description]) -> Tensor:
        assert self.encoder is not None
        named = (Description(tuple(map(self._named, d.objects)), d.facts) for d in descriptions)
        return torch.stack([self.encoder.encode(self.vocabulary.text(description)) for description in named])

    def _objects(self, parts: Sequence[Description], end: int) -> Tensor:
        objects = [self._named(clause.objects[end]) for clause in parts]
        if self.encoder is not None:
            return self._sentences([Description((named,)) for named in objects])
        return self.coder.one_hot(
            torch.tensor([*map(self.vocabulary.indices, objects)], device=self.mean.device) - UNSAID
        )

    def _projected(self, features: Tensor) -> Tensor:
        return self.project((features - self.mean) / self.spread)

    def forward(self, descriptions: Sequence[Description]) -> Tensor:
        """One condition (N, 3 x width) for each whole description.

        Several relations are read as one text by the `sentence` kind, and averaged by the others.
        """
        if self.kind == "sentence":
            return self._projected(self._sentences(descriptions))
        owner, parts = zip(*((i, clause) for i, d in enumerate(descriptions) for clause in clauses(d)))
        none, device = len(self.vocabulary.relations), self.mean.device
        relations = torch.tensor(
            [self.vocabulary.relation_index[c.facts[0].predicate] if c.facts else none for c in parts],
            device=device,
        )
        subjects, others = (self._projected(self._objects(parts, end)) for end in (0, -1))
        others = torch.where(relations[:, None] == none, self.absent, others)
        shares = F.normalize(F.one_hot(torch.tensor(owner, device=device)).T.float(), 1)
        return shares @ torch.cat([subjects, others, self.relations(relations)], 1)
