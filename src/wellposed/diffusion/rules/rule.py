"""A rule and its file, laid out so that diffusers, ComfyUI, AUTOMATIC1111 and InvokeAI all load it."""

import json
import os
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

FORMAT_VERSION = 2
HEADER = "wellposed"
LEAD = "with the rule of"
FAMILIES = {(768,): "Stable Diffusion 1.x", (1024,): "Stable Diffusion 2.x", (768, 1280): "SDXL"}
MOST_VECTORS = 75
SD_KEYS = ("emb_params",)
SDXL_KEYS = ("clip_l", "clip_g")

type Rules = PathLike | Rule | Sequence[PathLike | Rule]


def family(widths: tuple[int, ...]) -> str:
    return FAMILIES.get(widths, f"a model of text width {' + '.join(map(str, widths))}")


def token_for(name: str) -> str:
    """In lower case and brackets, since diffusers expands no other kind reliably."""
    return "<" + re.sub(r"[^\w-]+", "_", name.strip("<>").lower()) + ">"


@dataclass(frozen=True, eq=False)
class Rule:
    """A learned rule, or another tool's embedding, which has no settings.

    Example:
        rule = wellposed.Rule.load("hang.safetensors")
        print(rule.took, rule.verdict, rule.info())
    """

    name: str  # its file's stem
    vectors: tuple[Tensor, ...]  # (n, width) float32, for each text encoder
    settings: dict[str, Any] = field(default_factory=dict)
    trigger: str | None = None  # diffusers' trainer saves an embedding under the word that calls it up

    @classmethod
    def load(cls, source: PathLike | Rule) -> Rule:
        if isinstance(source, Rule):
            return source
        path = Path(source)
        shapes, header = storage.read_header(path)
        keys = _keys(shapes, path)
        tensors = storage.read_tensors(path)
        vectors = tuple(torch.atleast_2d(tensors[key]).float().clone() for key in keys)
        if not all(part.isfinite().all() for part in vectors):
            raise InputError(f"{path} holds numbers that are not finite, and would give black pictures.")
        trigger = None if keys[0] in (*SD_KEYS, *SDXL_KEYS) else keys[0].strip("<>")
        return cls(path.stem, vectors, _settings(header, path), trigger)

    @classmethod
    def load_each(cls, sources: Rules) -> list[Rule]:
        if isinstance(sources, str | os.PathLike | Rule):
            return [cls.load(sources)]
        return [cls.load(source) for source in sources]

    def save(self, path: PathLike) -> None:
        keys = SD_KEYS if len(self.vectors) == 1 else SDXL_KEYS
        header = None
        if self.settings:
            header = {HEADER: json.dumps({"format_version": FORMAT_VERSION, **self.settings})}
        storage.write_tensors(Path(path), dict(zip(keys, self.vectors)), header)

    @property
    def is_learned(self) -> bool:
        """Whether it was learned here, and so after the words LEAD."""
        return bool(self.settings)

    @property
    def took(self) -> bool | None:
        """Whether it pulls the model towards photos that it was not learned from. None if untested."""
        took = self.settings.get("took")
        return took if isinstance(took, bool) else None

    @property
    def verdict(self) -> str:
        """`took`, in words."""
        match self.took, self.settings.get("pull"), self.settings.get("pull_error"):
            case True, float(pull), float(error):
                return (
                    f"The rule took: it pulls towards the held-out photos by {pull:.1f} ± {error:.1f} nats."
                )
            case False, float(pull), float(error):
                return (
                    f"The rule did not take: its pull towards the held-out photos, {pull:.1f} ± {error:.1f} "
                    "nats, is too weak. It may need more steps. Or the model already draws what the photos "
                    "show, or no words can make it do so."
                )
        if self.settings.get("held_out") == 0:
            return "Whether the rule took is unknown, since no photo was held out. One in six usually is."
        return "Whether the rule took is unknown, since its file holds no test of that."

    @property
    def names(self) -> list[str]:
        """What a prompt may call it."""
        return [name for name in (self.name, self.trigger) if name]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(part.shape[1] for part in self.vectors)

    @property
    def token(self) -> str:
        return token_for(self.name)

    def info(self) -> dict[str, Any]:
        shape = {"family": family(self.widths), "vectors": len(self.vectors[0])}
        outcome = {"took": self.took, "verdict": self.verdict}
        return {"name": self.name, "token": self.token, **self.settings, **shape, **outcome}

    def require_fit(self, widths: tuple[int, ...]) -> None:
        if widths != self.widths:
            raise InputError(
                f"The rule {self.name} is for {family(self.widths)}, but this is {family(widths)}."
            )


def _keys(shapes: dict[str, list[int]], path: Path) -> tuple[str, ...]:
    """The tensors of a file that hold its vectors, one for each text encoder."""
    layouts = [keys for keys in (SD_KEYS, SDXL_KEYS) if shapes.keys() >= set(keys)]
    if not layouts and len(shapes) != 1:
        raise InputError(
            f"{path} holds {len(shapes)} tensors, so it is no rule. Is it a checkpoint or a LoRA?"
        )
    keys = layouts[0] if layouts else tuple(shapes)
    counts = {shapes[key][0] if len(shapes[key]) == 2 else 1 for key in keys}
    are_vectors = all(len(shapes[key]) in (1, 2) for key in keys)
    if not are_vectors or len(counts) > 1 or not 0 < min(counts) <= MOST_VECTORS:
        found = " and ".join(str(shapes[key]) for key in keys)
        raise InputError(f"{path} is no rule: that is 1 to {MOST_VECTORS} vectors, but it holds {found}.")
    return keys


def _settings(header: dict[str, str], path: Path) -> dict[str, Any]:
    if HEADER not in header:
        return {}
    try:
        settings = dict(json.loads(header[HEADER]))
    except ValueError, TypeError:
        raise InputError(f"{path} has a damaged header.") from None
    require_version(settings.get("format_version"), FORMAT_VERSION, path)
    return settings
