"""A chat model drafts the sentence that a rule starts from, as ChatGPT did for LogicalDefender."""

import re

from transformers import AutoModelForCausalLM, AutoTokenizer

from wellposed.diffusion.checkpoints import choose_precision
from wellposed.errors import InputError
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.locating import opening

CHAT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
LONGEST_TOPIC = 200
QUESTION = "In one short sentence, say how these are physically arranged and joined in real life: {}"
EXAMPLES = {
    "wheels and cars": "The wheels stand on the road and are joined to the car by their axles.",
    "flags and poles": "The flag flies beside the top of the pole and is tied to it along one edge.",
    "shadows and people": "The shadow lies on the ground, starts at the feet and points away from the sun.",
}


def describe_rule(topic: str, *, model: PathLike = CHAT_MODEL, device: str | None = None) -> str:
    """One sentence on how the things in `topic` belong together. `model` is a hub id or a folder."""
    if not 0 < len(topic := " ".join(topic.split())) <= LONGEST_TOPIC:
        raise InputError(f'Name the topic in 1 to {LONGEST_TOPIC} characters, such as "fruit and trees".')
    where = storage.choose_device(device)
    with opening("The chat model", model):
        tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
        if tokenizer.chat_template is None:
            raise ValueError("it has no chat template. Choose an instruction-tuned model.")
        writer = AutoModelForCausalLM.from_pretrained(
            model, dtype=choose_precision(None, where), use_safetensors=True, trust_remote_code=False
        )
    messages = []
    for example, answer in EXAMPLES.items():
        messages += [
            {"role": "user", "content": QUESTION.format(example)},
            {"role": "assistant", "content": answer},
        ]
    messages.append({"role": "user", "content": QUESTION.format(topic)})
    inputs = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, enable_thinking=False, return_dict=True, return_tensors="pt"
    ).to(where)
    tokens = writer.to(where).generate(**inputs, max_new_tokens=60, do_sample=False)
    reply = tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    if not (sentence := re.split(r"(?<=[.!?])\s|\n", reply.strip())[0]):
        raise InputError(f"{model} gave no answer. Try another chat model, or write the sentence yourself.")
    return sentence
