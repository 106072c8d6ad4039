"""Encodes prompts in which some tokens are vectors, without changing the tokenizer or the text encoder."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from wellposed.diffusion.checkpoints import Pipeline
from wellposed.errors import InputError

Vectors = tuple[Tensor, ...]  # (n, width) for each text encoder
Prompt = Sequence[str | Vectors]
LONGEST_TEXT = 10_000


class Text:
    def __init__(self, pipeline: Pipeline) -> None:
        names = [name for name in ("", "_2") if getattr(pipeline, f"text_encoder{name}", None) is not None]
        self.pipeline = pipeline
        self.tokenizers = [getattr(pipeline, f"tokenizer{name}") for name in names]
        self.encoders = [getattr(pipeline, f"text_encoder{name}") for name in names]
        self.widths = tuple(encoder.config.hidden_size for encoder in self.encoders)
        self.room: int = (
            min(self.tokenizers[0].model_max_length, self.encoders[0].config.max_position_embeddings) - 2
        )

    def ids(self, text: str, tokenizer: Any) -> list[int]:
        if len(text) > LONGEST_TEXT:
            raise InputError(f"A text may have {LONGEST_TEXT:,} characters, not {len(text):,}.")
        if re.search(r"[\ud800-\udfff]", text):
            raise InputError("The text holds bytes that are not UTF-8.")
        if len(tokenizer) > tokenizer.vocab_size:  # the user's own embeddings
            text = self.pipeline.maybe_convert_prompt(text, tokenizer)
        return tokenizer(text, add_special_tokens=False, verbose=False).input_ids

    def length(self, prompt: Prompt) -> int:
        return max(
            sum(len(self.ids(piece, tokenizer) if isinstance(piece, str) else piece[0]) for piece in prompt)
            for tokenizer in self.tokenizers
        )

    def require_room(self, prompt: Prompt) -> None:
        """Refuse a prompt whose vectors would be cut off."""
        ends = [index + 1 for index, piece in enumerate(prompt) if not isinstance(piece, str)]
        if ends and (needed := self.length(prompt[: ends[-1]])) > self.room:
            words = " ".join("".join(piece for piece in prompt if isinstance(piece, str)).split())
            raise InputError(
                f"The rule would be cut off: with it, {words[:40] + '...'!r} takes {needed} tokens, "
                f"and the model reads {self.room}. Shorten the text."
            )

    def encode(self, prompts: Sequence[Prompt]) -> tuple[Tensor, Tensor | None]:
        """The UNet's context (B, tokens, width), and SDXL's pooled vector. Gradients reach the vectors."""
        outputs, ends = zip(*(self._run(prompts, index) for index in range(len(self.encoders))))
        if len(outputs) == 1:
            return outputs[0].last_hidden_state, None
        # Pooled at the true end token: stock configurations take the highest id, which may be an embedding's.
        pooled = self.encoders[1].text_projection(outputs[1].last_hidden_state[range(len(prompts)), ends[1]])
        return torch.cat([output.hidden_states[-2] for output in outputs], -1), pooled

    def _run(self, prompts: Sequence[Prompt], index: int) -> tuple[Any, list[int]]:
        tokenizer, encoder, device = (
            self.tokenizers[index],
            self.encoders[index],
            self.pipeline._execution_device,
        )
        rows, ends, swaps = [], [], []
        for number, prompt in enumerate(prompts):
            self.require_room(prompt)
            ids = [tokenizer.bos_token_id]
            for piece in prompt:
                if isinstance(piece, str):
                    ids += self.ids(piece, tokenizer)
                else:
                    swaps.append((number, len(ids), piece[index]))
                    ids += [0] * len(piece[index])
            ids = [*ids[: self.room + 1], tokenizer.eos_token_id]
            ends.append(len(ids) - 1)
            rows.append(ids + [tokenizer.pad_token_id] * (self.room + 2 - len(ids)))

        def swap(module: object, inputs: object, embedded: Tensor) -> Tensor:
            for number, start, vectors in swaps:
                embedded[number, start : start + len(vectors)] = vectors.to(embedded)
            return embedded

        mask = torch.arange(self.room + 2, device=device) <= torch.tensor(ends, device=device)[:, None]
        masked = len(self.encoders) == 1 and getattr(encoder.config, "use_attention_mask", False)
        with encoder.get_input_embeddings().register_forward_hook(swap):
            output = encoder(
                torch.tensor(rows, device=device),
                mask if masked else None,
                output_hidden_states=len(self.encoders) > 1,
            )
        return output, ends

    @torch.no_grad()
    def summarize(self, sentence: str, count: int) -> Vectors:
        """A whole sentence as `count` vectors: the means of equal runs of its tokens, at a token's length."""
        summaries = []
        for tokenizer, encoder in zip(self.tokenizers, self.encoders):
            if not (ids := self.ids(sentence, tokenizer)):
                raise InputError("The description is empty. Say the rule in a sentence.")
            tokens = encoder.get_input_embeddings()(torch.tensor(ids, device=self.pipeline._execution_device))
            tokens = tokens.float().cpu()
            means = torch.nn.functional.adaptive_avg_pool1d(tokens.T, count).T
            summaries.append(torch.nn.functional.normalize(means, dim=1) * tokens.norm(dim=1).mean())
        return tuple(summary.contiguous() for summary in summaries)
