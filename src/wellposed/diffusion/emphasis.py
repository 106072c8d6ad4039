"""AUTOMATIC1111's prompt syntax: (word), [word], (word:1.5), escaped brackets, and BREAK."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from wellposed.errors import InputError

STEP = 1.1  # the weight of one pair of round brackets, and the inverse of that of square ones
MOST_WEIGHT = 100
_PIECE = re.compile(
    r"""
    \\(?P<escaped>[\\()\[\]])
    | (?P<opening>[(\[])
    | (?::\s*(?P<weight>[+-]?(?:\d+\.?\d*|\.\d+))\s*)?(?P<round>\))
    | (?P<square>\])
    | (?P<end_of_window>\bBREAK\b)
    """,
    re.VERBOSE,
)
# Its changing words, [cat:dog:0.5] and [cat|dog], and its separate prompts.
SCHEDULE = re.compile(r"\[[^\[\]()|]{0,200}(?:\|[^\[\]]{0,200}|:\s*[\d.]{1,8}\s*)\]|\bAND\b")


@dataclass(frozen=True)
class Weight:
    """In a prompt, it holds for all that follows, up to the next."""

    value: float

    def __post_init__(self) -> None:
        if not abs(self.value) <= MOST_WEIGHT:
            raise InputError(f"A weight in a prompt may be at most {MOST_WEIGHT}, not {self.value:.4g}.")


class Break:
    """In a prompt, it ends a window of tokens."""


def emphasized(prompt: Sequence[Any]) -> list[Any]:
    """The prompt with `Weight` and `Break` in place of its syntax. Pieces that are not text are kept.

    As in AUTOMATIC1111, a bracket that is never closed holds to the end, and one that closes nothing is text.
    """
    pieces: list[Any] = []
    changes: list[tuple[int, int | None, float]] = []  # each factor, after the pieces that it spans
    rounds: list[int] = []
    squares: list[int] = []
    for part in prompt:
        if not isinstance(part, str):
            pieces.append(part)
            continue
        end = 0
        for found in _PIECE.finditer(part):
            pieces.append(part[end : found.start()])
            end = found.end()
            if found["opening"]:
                (rounds if found[0] == "(" else squares).append(len(pieces))
            elif found["round"] and rounds:
                changes.append((rounds.pop(), len(pieces), float(found["weight"] or STEP)))
            elif found["square"] and squares:
                changes.append((squares.pop(), len(pieces), 1 / STEP))
            else:
                pieces.append(Break() if found["end_of_window"] else found["escaped"] or found[0])
        pieces.append(part[end:])
    changes += [(start, None, STEP) for start in rounds] + [(start, None, 1 / STEP) for start in squares]
    weights = torch.ones(len(pieces), dtype=torch.float64)
    for start, stop, factor in changes:
        weights[start:stop] *= factor
    return _joined([(piece, weight) for piece, weight in zip(pieces, weights.tolist()) if piece != ""])


def _joined(weighted: list[tuple[Any, float]]) -> list[Any]:
    """Neighbouring texts of one weight are one text, so that they get the tokens that they would alone."""
    prompt: list[Any] = []
    for weight, run in groupby(weighted, lambda pair: pair[1]):
        prompt.append(Weight(weight))
        for is_text, pieces in groupby((piece for piece, _ in run), lambda piece: isinstance(piece, str)):
            alike = list(pieces)
            prompt += ["".join(alike)] if is_text else alike
    return prompt


def weighed(states: Tensor, weights: Tensor) -> Tensor:
    """Each window's states (windows, tokens, width) times their weights, with their mean restored."""
    before = states.float()
    after = before * weights[..., None]
    mean = before.mean((1, 2), keepdim=True)
    ratio = mean / after.mean((1, 2), keepdim=True)
    # Some encoders' mean is all but zero, and restoring it would multiply the prompt by any number.
    is_sound = (mean.abs() > 0.01 * before.abs().mean((1, 2), keepdim=True)) & (ratio > 0.5) & (ratio < 2)
    return (after * ratio.where(is_sound, 1)).to(states)
