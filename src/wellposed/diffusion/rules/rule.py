"""A rule and its file, laid out so that diffusers, ComfyUI, AUTOMATIC1111 and InvokeAI all load it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from wellposed.errors import InputError
from wellposed.io import storage
from wellposed.io.files import PathLike, require_version

FORMAT_VERSION = 1
HEADER = "wellposed"
LEAD = "with the rule of"
FAMILIES = {(768,): "Stable Diffusion 1.x", (1024,): "Stable Diffusion 2.x", (768, 1280): "SDXL"}
MOST_VECTORS = 75


def family(widths: tuple[int, ...]) -> str:
    return FAMILIES.get(widths, f"a model of text width {' + '.join(map(str, widths))}")


@dataclass(frozen=True, eq=False)
class Rule:
    """A learned rule, or another tool's embedding, which has no settings."""

    name: str  # its file's stem
    vectors: tuple[Tensor, ...]  # (n, width) float32, for each text encoder
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, source: PathLike | Rule) -> Rule:
        if isinstance(source, Rule):
            return source
        path = Path(source)
        shapes, header = storage.read_header(path)
        pair = [key for key in ("clip_l", "clip_g") if key in shapes]
        keys = ["emb_params"] if "emb_params" in shapes else pair if len(pair) == 2 else list(shapes)
        if len(keys) != 1 and len(pair) != 2:
            raise InputError(
                f"{path} holds {len(keys)} tensors, so it is no rule. Is it a checkpoint or a LoRA?"
            )
        rows = {shapes[key][0] if len(shapes[key]) == 2 else 1 for key in keys}
        if (
            any(len(shapes[key]) not in (1, 2) for key in keys)
            or len(rows) > 1
            or not 0 < min(rows) <= MOST_VECTORS
        ):
            found = " and ".join(str(shapes[key]) for key in keys)
            raise InputError(f"{path} is no rule: that is 1 to {MOST_VECTORS} vectors, but it holds {found}.")
        tensors = storage.read_tensors(path)
        vectors = tuple(torch.atleast_2d(tensors[key]).float().clone() for key in keys)
        if not all(part.isfinite().all() for part in vectors):
            raise InputError(f"{path} holds numbers that are not finite, and would give black pictures.")
        return cls(path.stem, vectors, _settings(header, path))

    def save(self, path: PathLike) -> None:
        keys = ("emb_params",) if len(self.vectors) == 1 else ("clip_l", "clip_g")
        header = (
            {HEADER: json.dumps({"format_version": FORMAT_VERSION, **self.settings})}
            if self.settings
            else None
        )
        storage.write_tensors(Path(path), dict(zip(keys, self.vectors)), header)

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(part.shape[1] for part in self.vectors)

    @property
    def token(self) -> str:
        """In lower case and brackets, since diffusers expands no other kind reliably."""
        return "<" + re.sub(r"[^\w-]+", "_", self.name.lower()) + ">"

    def info(self) -> dict[str, Any]:
        shape = {"family": family(self.widths), "vectors": len(self.vectors[0])}
        return {"name": self.name, "token": self.token, **self.settings, **shape}

    def require_fit(self, widths: tuple[int, ...]) -> None:
        if widths != self.widths:
            raise InputError(
                f"The rule {self.name} is for {family(self.widths)}, but this is {family(widths)}."
            )


def _settings(header: dict[str, str], path: Path) -> dict[str, Any]:
    if HEADER not in header:
        return {}
    try:
        settings = dict(json.loads(header[HEADER]))
    except ValueError, TypeError:
        raise InputError(f"{path} has a damaged header.") from None
    require_version(settings.get("format_version"), FORMAT_VERSION, path)
    return settings


def placed(text: str, rules: Sequence[Rule]) -> list[str | Rule]:
    """The text with each rule where its token stands."""
    tokens = [rule.token for rule in rules]
    pieces: list[str | Rule] = []
    for piece in re.split(r"(<[^<>]*>)", text):
        if tokens.count(piece.lower()) > 1:
            raise InputError(f"Two rules are called {piece}. Rename one of the files.")
        pieces.append(rules[tokens.index(piece.lower())] if piece.lower() in tokens else piece)
    return pieces


def compose(text: str, rules: Sequence[Rule]) -> list[str | Rule]:
    """`placed`, with the other rules at the end, in the words that they were learned in."""
    pieces = placed(text, rules)
    if rest := [rule for rule in rules if rule not in pieces]:
        pieces[-1] = str(pieces[-1]).rstrip(". \t\r\n")
        for index, rule in enumerate(rest):
            pieces += [f"{',' * (index > 0)} {LEAD} " if rule.settings else ", ", rule]
        pieces.append(".")
    return pieces


def spelled(pieces: Sequence[str | Rule]) -> str:
    return "".join(piece if isinstance(piece, str) else piece.token for piece in pieces)


def embedded(pieces: Sequence[str | Rule]) -> list[str | tuple[Tensor, ...]]:
    return [piece if isinstance(piece, str) else piece.vectors for piece in pieces]
