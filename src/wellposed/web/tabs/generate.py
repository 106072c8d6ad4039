"""The tab that draws pictures with a relation model."""

from wellposed.core.relation_model import RelationModel
from wellposed.web import views
from wellposed.web.examples import examples
from wellposed.web.forms import prompt_form
from wellposed.web.visits import RELATIONS, Visits


def build(model: RelationModel, visits: Visits) -> None:
    def generate(text: str, count: int, seed: int) -> str:
        return views.cards(model.generate(text, count, seed=seed))

    words = model.vocabulary
    groups = {**words.attributes, "relations": map(words.relation_phrase, words.relations)}
    known = "; ".join(f"{name}: {', '.join(values)}" for name, values in groups.items())
    samples = [words.text(description) for description in examples(model)]
    prompt_form("Generate", generate, visits, RELATIONS, f"This model knows {known}.", samples, pictures=6)
