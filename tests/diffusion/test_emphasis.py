"""AUTOMATIC1111's syntax, against the examples in its documentation, and embeddings made elsewhere."""

import numpy as np
import pytest
import tiny
import torch

import wellposed
from wellposed import DiffusionModel, InputError, Rule
from wellposed.diffusion.emphasis import Break, Weight, emphasized, weighed
from wellposed.diffusion.text import Text


def weights_of(prompt):
    found = []
    for piece in emphasized([prompt]):
        if isinstance(piece, Weight):
            weight = round(piece.value, 4)
        else:
            found.append("BREAK" if isinstance(piece, Break) else (piece, weight))
    return found


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a (big) cat", [("a ", 1), ("big", 1.1), (" cat", 1)]),
        ("((big)) [cat]", [("big", 1.21), (" ", 1), ("cat", 0.9091)]),
        ("(a (big:2) cat:0.5)", [("a ", 0.5), ("big", 1), (" cat", 0.5)]),
        ("(open", [("open", 1.1)]),
        (r"\(literal\] 3:2 :)", [("(literal] 3:2 :)", 1)]),
        ("(un)(broken)", [("unbroken", 1.1)]),
        ("a BREAK BREAKFAST", [("a ", 1), "BREAK", (" BREAKFAST", 1)]),
    ],
)
def test_weights_are_read(prompt, expected):
    assert weights_of(prompt) == expected


def test_a_wild_weight_is_refused():
    with pytest.raises(InputError, match="at most 100"):
        emphasized(["(cat:1000)"])


def test_a_weight_scales_its_tokens_and_the_mean_is_restored():
    states = torch.tensor([[[1.0], [1.0], [2.0]]])
    assert weighed(states, torch.tensor([[1, 2, 1.0]])).flatten().tolist() == pytest.approx([0.8, 1.6, 1.6])
    centred = torch.tensor([[[1.0], [-1.0]]])
    assert weighed(centred, torch.tensor([[2, 1.0]])).flatten().tolist() == [2, -1]


@pytest.mark.parametrize("family", ["sd1", "sdxl"])
def test_weights_and_break_reach_the_encoder_around_a_rule(family):
    text = Text(tiny.pipeline(family))
    vectors = tiny.vectors(text.widths, 2)
    plain = text.encode([["a fig ", vectors], [" pear"]]).context.flatten(0, 1)
    weighted = text.encode([emphasized(["a (fig:2) (", vectors, ":3)BREAK pear"])], 2).context[0]
    ratios = (weighted / plain)[:, 0]
    # After the start token come a, f, i, g and the rule's two vectors.
    assert (ratios[:8] / ratios[0]).tolist() == pytest.approx([1, 1, 2, 2, 2, 3, 3, 1], rel=1e-3)
    assert torch.allclose(weighted[77:], plain[77:], atol=1e-5)


def test_rules_and_steering_work_with_embeddings_made_elsewhere():
    pipe = tiny.pipeline("sd1")
    rule = Rule("mine", tiny.vectors([16]))
    (expected,) = DiffusionModel(pipe).generate(
        "<mine> a cat left of a dog", rules=rule, steps=3, wording="typed", check=False
    )
    prompt = wellposed.attach(pipe, rule).prompt("<mine> a cat left of a dog")

    def error(text):
        ids = pipe.tokenizer(text, padding="max_length", return_tensors="pt").input_ids
        image = pipe(
            prompt_embeds=pipe.text_encoder(ids).last_hidden_state,
            callback_on_step_end=wellposed.steer(pipe, prompt, wording="typed"),
            num_inference_steps=3,
            generator=torch.Generator().manual_seed(0),
        ).images[0]
        return abs(np.asarray(image, int) - expected.image).max()

    assert error(pipe.maybe_convert_prompt(prompt, pipe.tokenizer)) <= 1 < error(prompt)
