"""`eval steering`: every row has the same requests and the same noise."""

from collections.abc import Sequence
from typing import Any

from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.rule import Rule, Rules
from wellposed.diffusion.steering.callback import STRENGTH, require_strength
from wellposed.errors import InputError
from wellposed.evaluation.rules.counting import MOST_PICTURES, require_cell
from wellposed.evaluation.rules.protocol import NOTE, learn_fruit_rule
from wellposed.evaluation.steering import orchard, visor
from wellposed.io.files import PathLike
from wellposed.io.locating import DETECTOR
from wellposed.worlds.orchard.scenes import SIZE

VISOR_NOTE = "VISOR's measure on a sample of its requests, in our own code: not the published benchmark."
PLAIN = {"steering": 0, "wording": "typed"}
LISTED = {"steering": 0, "wording": "listed"}

type Rows = dict[str, dict[str, Any]]  # the options of each


def evaluate_steering(
    model: DiffusionModel | PathLike = "orchard",
    *,
    n: int = 500,
    seed: int = 0,
    steering: float | Sequence[float] = STRENGTH,
    rules: Rules | None = None,
    detector: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Scores from `n` pictures a row, unsteered and at each strength in `steering`.

    A 64 px model is judged as the orchard, unless a `detector` is named; any other by VISOR's measure.
    On the orchard, `rules` is by default the fruit rule, which is learned first. `options` are `generate`'s.
    """
    require_cell(n, seed)
    strengths = [steering] if isinstance(steering, int | float) else steering
    if not strengths:
        raise InputError("Give at least one strength of steering.")
    steered: Rows = {}
    for strength in strengths:
        require_strength(strength)
        name = f"steered_{strength:g}" if len(strengths) > 1 else "steered"
        steered[name] = {**options, "steering": strength}
    model = load_diffusion(model)
    if detector is None and model.side == SIZE:
        loaded = model.load_rules(learn_fruit_rule(model, seed) if rules is None else rules)
        return _on_the_orchard(model, n, seed, steered, loaded, options)
    loaded = model.load_rules(rules or ())
    judge = visor.Detector(detector or DETECTOR, model.device)
    asked = visor.requests(n, seed)
    rows = {"plain": options | PLAIN, **steered}
    first = seed * MOST_PICTURES
    scores = {
        name: visor.generated(judge, model, asked, first, rules=loaded, **row) for name, row in rows.items()
    }
    return {"note": VISOR_NOTE, "1": scores}


def _on_the_orchard(
    model: DiffusionModel, n: int, seed: int, steered: Rows, rules: list[Rule], options: dict[str, Any]
) -> dict[str, Any]:
    rows = {"plain": options | PLAIN, "listed": options | LISTED, **steered}
    if rules:
        rows["rule"] = {**rows["listed"], "rules": rules}
        rows |= {f"{name}_rule": {**row, "rules": rules} for name, row in steered.items()}
    first = seed * MOST_PICTURES
    result: dict[str, Any] = {"note": NOTE}
    for count in (1, 2):
        asked = orchard.requests(count, n, seed)
        result[str(count)] = {
            name: orchard.generated(model, asked, first, **row) for name, row in rows.items()
        }
    asked = orchard.requests(1, max(1, n // 5), seed)  # edits go one at a time
    result["edit"] = {
        name: orchard.edited(model, asked, first, **rows[name]) for name in ("listed", *steered)
    }
    return result
