"""Encodes prompts in which some tokens are vectors, without changing the tokenizer or the text encoder.

CLIP reads 75 tokens at once. A longer prompt is cut into windows of that many, which are encoded apart and
joined, so that the UNet attends to all of it.
"""

import re
from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.diffusion.emphasis import Break, Weight, weighed
from wellposed.diffusion.pipelines import Pipeline
from wellposed.errors import InputError

type Vectors = tuple[Tensor, ...]  # (n, width) for each text encoder
type Prompt = Sequence[str | Vectors | Weight | Break]

LONGEST_TEXT = 10_000  # characters
MOST_WINDOWS = 8
TAG = re.compile(r"<\w[^<>]*(?<!\s)>")
NETWORK_TAG = re.compile(r"<(?:lora|lyco|hypernet):[^<>]*>", re.IGNORECASE)


class Encoded(NamedTuple):
    context: Tensor  # (B, tokens, width), for the UNet's cross-attention
    pooled: Tensor | None  # (B, width), for SDXL


class _Layout(NamedTuple):
    """A prompt's tokens for one encoder, before the start and end tokens go around each window."""

    ids: list[int | None]  # None fills out a window, before a BREAK or vectors that would not fit in it
    weights: list[float]  # for each id
    vectors: list[tuple[int, Tensor]]  # each run of vectors, after the index of its first id


class _Run(NamedTuple):
    """One encoder's work, with a row for each window."""

    output: Any
    ends: list[int]  # the place of each row's end token
    weights: Tensor  # (rows, tokens)

    def weighed(self, states: Tensor) -> Tensor:
        return states if (self.weights == 1).all() else weighed(states, self.weights.to(states.device))


def refuse_network_tags(text: str) -> None:
    if tag := NETWORK_TAG.search(text):
        raise InputError(
            f"{tag[0]} asks for a LoRA or the like, which a prompt cannot load. Take the tag out. "
            "In Python, call `load_lora_weights` on the model's pipeline."
        )


class Text:
    def __init__(self, pipeline: Pipeline) -> None:
        suffixes = [end for end in ("", "_2") if getattr(pipeline, f"text_encoder{end}", None) is not None]
        self.pipeline = pipeline
        self.tokenizers = [getattr(pipeline, f"tokenizer{end}") for end in suffixes]
        self.encoders = [getattr(pipeline, f"text_encoder{end}") for end in suffixes]
        self.widths = tuple(encoder.config.hidden_size for encoder in self.encoders)
        window = min(self.tokenizers[0].model_max_length, self.encoders[0].config.max_position_embeddings)
        self.room: int = window - 2  # between the start and end tokens

    def ids(self, text: str, tokenizer: Any) -> list[int]:
        if len(text) > LONGEST_TEXT:
            raise InputError(f"A text may have {LONGEST_TEXT:,} characters, not {len(text):,}.")
        if re.search(r"[\ud800-\udfff]", text):
            raise InputError("The text holds bytes that are not UTF-8.")
        refuse_network_tags(text)
        for tag in TAG.findall(text):
            if tag not in tokenizer.get_added_vocab():
                raise InputError(f"No rule is called {tag}. Give its file with --rule, or drop the brackets.")
        if len(tokenizer) > tokenizer.vocab_size:  # the user's own embeddings
            text = self.pipeline.maybe_convert_prompt(text, tokenizer)
        return tokenizer(text, add_special_tokens=False, verbose=False).input_ids

    def _lay_out(self, prompt: Prompt, encoder: int) -> _Layout:
        layout = _Layout([], [], [])
        weight = 1.0
        for piece in prompt:
            if isinstance(piece, Weight):
                weight = piece.value
            elif isinstance(piece, Break):
                layout.ids.extend([None] * (-len(layout.ids) % self.room))
            elif isinstance(piece, str):
                layout.ids.extend(self.ids(piece, self.tokenizers[encoder]))
            else:
                self._add_vectors(layout, piece[encoder])
            layout.weights.extend([weight] * (len(layout.ids) - len(layout.weights)))
        return layout

    def _add_vectors(self, layout: _Layout, vectors: Tensor) -> None:
        if len(vectors) > self.room:
            raise InputError(f"A rule of {len(vectors)} vectors would be cut off at {self.room}.")
        left = -len(layout.ids) % self.room
        if left < len(vectors):
            layout.ids.extend([None] * left)
        layout.vectors.append((len(layout.ids), vectors))
        layout.ids.extend([0] * len(vectors))

    def lengths(self, prompt: Prompt) -> list[int]:
        """For each encoder. SDXL's second pads with "!", and so, unlike its first, takes "!!" for two."""
        return [len(self._lay_out(prompt, encoder).ids) for encoder in range(len(self.encoders))]

    def windows(self, prompt: Prompt) -> int:
        length = max(self.lengths(prompt))
        if length > MOST_WINDOWS * self.room:
            raise InputError(f"A prompt may have {MOST_WINDOWS * self.room} tokens, not {length:,}.")
        return max(1, -(-length // self.room))

    def place(self, index: int) -> int:
        """Where a prompt's token lies in the context, among each window's start and end tokens."""
        window, offset = divmod(index, self.room)
        return window * (self.room + 2) + 1 + offset

    def require_room(self, prompt: Prompt, what: str = "The text") -> None:
        """For those who read one window only: rule learning, CLIP-T and stock pipelines."""
        if self.windows(prompt) > 1:
            words = " ".join("".join(piece for piece in prompt if isinstance(piece, str)).split())
            raise InputError(
                f"{what} would be cut off: {words[:40] + '...'!r} comes to {max(self.lengths(prompt))} "
                f"tokens, and only {self.room} are read here. Shorten it."
            )

    def encode(self, prompts: Sequence[Prompt], windows: int = 1) -> Encoded:
        """Each prompt in so many windows, which must be enough. Gradients reach the vectors."""
        runs = [self._run(prompts, encoder, windows) for encoder in range(len(self.encoders))]
        if len(runs) == 1:
            states = runs[0].weighed(runs[0].output.last_hidden_state)
            pooled = None
        else:
            states = torch.cat([run.weighed(run.output.hidden_states[-2]) for run in runs], -1)
            output, ends, _ = runs[1]
            # At the first window's true end token: stock configurations take the highest id, which may be
            # an embedding's.
            at_ends = output.last_hidden_state[range(len(ends)), ends]
            pooled = self.encoders[1].text_projection(at_ends[::windows])
        return Encoded(states.unflatten(0, (len(prompts), windows)).flatten(1, 2), pooled)

    def _run(self, prompts: Sequence[Prompt], index: int, windows: int) -> _Run:
        tokenizer = self.tokenizers[index]
        encoder = self.encoders[index]
        rows: list[list[int]] = []
        weights = torch.ones(len(prompts) * windows, self.room + 2)
        swaps = []
        for prompt in prompts:
            layout = self._lay_out(prompt, index)
            for start, vectors in layout.vectors:
                window, offset = divmod(start, self.room)
                swaps.append((len(rows) + window, 1 + offset, vectors))
            parts = list(batched(zip(layout.ids, layout.weights), self.room))
            for part in parts + [()] * (windows - len(parts)):
                ids = [token for token, _ in part if token is not None]
                weights[len(rows), 1 : 1 + len(ids)] = torch.tensor(
                    [weight for _, weight in part[: len(ids)]]
                )
                rows.append([tokenizer.bos_token_id, *ids, tokenizer.eos_token_id])

        def swap(module: object, inputs: object, embedded: Tensor) -> Tensor:
            for row, start, vectors in swaps:
                embedded[row, start : start + len(vectors)] = vectors.to(embedded)
            return embedded

        device = self.pipeline._execution_device
        ends = [len(row) - 1 for row in rows]
        padded = [row + [tokenizer.pad_token_id] * (self.room + 2 - len(row)) for row in rows]
        is_xl = len(self.encoders) > 1
        mask = None
        if not is_xl and getattr(encoder.config, "use_attention_mask", False):
            mask = (torch.arange(self.room + 2) <= torch.tensor(ends)[:, None]).to(device)
        with encoder.get_input_embeddings().register_forward_hook(swap):
            output = encoder(torch.tensor(padded, device=device), mask, output_hidden_states=is_xl)
        return _Run(output, ends, weights)

    @torch.no_grad()
    def summarize(self, sentence: str, count: int) -> Vectors:
        """A whole sentence as `count` vectors: the means of equal runs of its tokens, at a token's length.

        These are the initialization tokens of LogicalDefender's section 3.2.
        """
        summaries = []
        for tokenizer, encoder in zip(self.tokenizers, self.encoders):
            ids = self.ids(sentence, tokenizer)
            if not ids:
                raise InputError("The description is empty. Say the rule in a sentence.")
            tokens = encoder.get_input_embeddings()(torch.tensor(ids, device=self.pipeline._execution_device))
            tokens = tokens.float().cpu()
            means = F.adaptive_avg_pool1d(tokens.T, count).T
            summaries.append(F.normalize(means, dim=1) * tokens.norm(dim=1).mean())
        return tuple(summary.contiguous() for summary in summaries)
