"""A chat model drafts the sentence that a rule starts from, as ChatGPT did for LogicalDefender."""

import re

from transformers import AutoModelForCausalLM, AutoTokenizer

from wellposed.core.model import working
from wellposed.diffusion.checkpoints import choose_precision
from wellposed.errors import InputError
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.locating import opening
from wellposed.io.pretrained import load_whole

CHAT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
LONGEST_TOPIC = 200
MOST_TOKENS = 60  # of the answer
QUESTION = "In one short sentence, say how these are physically arranged and joined in real life: {}"
EXAMPLES = {
    "wheels and cars": "The wheels stand on the road and are joined to the car by their axles.",
    "flags and poles": "The flag flies beside the top of the pole and is tied to it along one edge.",
    "shadows and people": "The shadow lies on the ground, starts at the feet and points away from the sun.",
}


def describe_rule(topic: str, *, model: PathLike = CHAT_MODEL, device: str | None = None) -> str:
    """Have a chat model write one sentence on how some things belong together.

    Args:
        topic: The things.
        model: The chat model's hub id or folder.
        device: As in `load`.

    Example:
        print(wellposed.describe_rule("fruit and trees"))
    """
    topic = " ".join(topic.split())
    if not 0 < len(topic) <= LONGEST_TOPIC:
        raise InputError(f'Name the topic in 1 to {LONGEST_TOPIC} characters, such as "fruit and trees".')
    where = storage.choose_device(device)
    with opening("The chat model", model):
        tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
        if tokenizer.chat_template is None:
            raise ValueError("it has no chat template. Choose an instruction-tuned model.")
        writer = load_whole(
            AutoModelForCausalLM, model, dtype=choose_precision(None, where), trust_remote_code=False
        )
    with working(where):
        inputs = tokenizer.apply_chat_template(
            _conversation(topic),
            add_generation_prompt=True,
            enable_thinking=False,
            return_dict=True,
            return_tensors="pt",
        ).to(where)
        tokens = writer.to(where).generate(**inputs, max_new_tokens=MOST_TOKENS, do_sample=False)
    reply = tokenizer.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    sentence = re.split(r"(?<=[.!?])\s|\n", reply.strip())[0]
    if not sentence:
        raise InputError(f"{model} gave no answer. Try another chat model, or write the sentence yourself.")
    return sentence


def _conversation(topic: str) -> list[dict[str, str]]:
    messages = []
    for example, answer in EXAMPLES.items():
        messages.append({"role": "user", "content": QUESTION.format(example)})
        messages.append({"role": "assistant", "content": answer})
    return [*messages, {"role": "user", "content": QUESTION.format(topic)}]
