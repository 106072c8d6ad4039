"""Puts a rule into a pipeline that the user already has."""

from dataclasses import dataclass

from wellposed.diffusion.pipelines import Pipeline, require_supported
from wellposed.diffusion.rules.placing import compose, embedded, spelled
from wellposed.diffusion.rules.rule import Rule
from wellposed.diffusion.text import Text
from wellposed.io.files import PathLike


@dataclass(frozen=True)
class Attached:
    pipeline: Pipeline
    rules: tuple[Rule, ...]

    def prompt(self, text: str) -> str:
        """`text` with the rules in it, to give to the pipeline. Raises InputError if one would be cut off."""
        pieces = compose(text, self.rules)
        # Words after the last rule are the pipeline's to read or to cut, as in any prompt of its own.
        ends = [index + 1 for index, piece in enumerate(pieces) if isinstance(piece, Rule)]
        reader = Text(self.pipeline)
        reader.windows(embedded(pieces))  # refuses a <name> that no rule has
        reader.require_room(embedded(pieces[: max(ends, default=0)]), "The rule")
        return spelled(pieces)

    def detach(self) -> None:
        """Take the rules out again, with all their rows. Other embeddings stay."""
        text = Text(self.pipeline)
        names = tuple(rule.token for rule in self.rules)
        for tokenizer, encoder in zip(text.tokenizers, text.encoders):
            # A rule's further rows are called <name>_1, <name>_2 and so on.
            tokens = [token for token in tokenizer.get_added_vocab() if token.startswith(names)]
            if tokens:
                self.pipeline.unload_textual_inversion(tokens, tokenizer=tokenizer, text_encoder=encoder)


def attach(pipeline: Pipeline, *rules: PathLike | Rule) -> Attached:
    """Load `rules`, or their files, into a diffusers `pipeline`, in place of any of the same name.

    Example:
        pipeline = wellposed.load("orchard").pipeline
        rules = wellposed.attach(pipeline, "hang.safetensors")
        print(rules.prompt("a pear on the tree"))  # give this to the pipeline
        rules.detach()
    """
    require_supported(pipeline)
    attached = Attached(pipeline, tuple(map(Rule.load, rules)))
    text = Text(pipeline)
    for rule in attached.rules:
        rule.require_fit(text.widths)
        compose(rule.token, attached.rules)  # refuses two of one name
    attached.detach()
    for index, (tokenizer, encoder) in enumerate(zip(text.tokenizers, text.encoders)):
        for rule in attached.rules:
            pipeline.load_textual_inversion(
                {rule.token: rule.vectors[index]}, token=rule.token, tokenizer=tokenizer, text_encoder=encoder
            )
    if len(text.encoders) > 1:  # else SDXL pools at the highest token id, which is now the rule's
        text.encoders[1].text_model.eos_token_id = text.tokenizers[1].eos_token_id
    return attached
