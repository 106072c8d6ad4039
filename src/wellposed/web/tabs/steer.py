"""The tab that steers a Stable Diffusion model by relations."""

from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.steering.attention import attention_sheet
from wellposed.web import views
from wellposed.web.forms import prompt_form
from wellposed.web.visits import DIFFUSION, Visits
from wellposed.worlds.orchard.scenes import KINDS

FRUIT = [
    "an apple left of a lemon",
    "a plum above a pear",
    "a cherry below an orange. a lime right of the cherry",
]
ANYTHING = ["a cat left of a dog. a lamp above the cat", "a teapot behind a cup, watercolour"]


def build(model: DiffusionModel, visits: Visits) -> None:
    def steer(text: str, count: int, seed: int) -> str:
        is_steered = bool(model.parse(text).facts)
        results = model.generate(text, count, seed=seed, attention=is_steered)
        shown = views.note(f"Read as: {model.reading(text)}") + views.cards(results)
        first = results[0]
        if first.attention:
            shown += views.heading("Where the first picture's nouns look")
            shown += views.picture(attention_sheet(first.image, first.attention), "each noun's attention")
        return shown

    hint = f"Relations steer the model {model.name}."
    samples = ANYTHING
    if model.preset.world == "orchard":
        hint += f" It knows these fruits: {', '.join(KINDS)}."
        samples = FRUIT
    prompt_form("Steer", steer, visits, DIFFUSION, hint, samples, pictures=8 if model.is_small else 1)
