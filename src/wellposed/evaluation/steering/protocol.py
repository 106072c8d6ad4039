"""`eval steering`: every row has the same requests and the same noise."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel, Rules
from wellposed.diffusion.steering.callback import STRENGTH, require_strength
from wellposed.errors import InputError
from wellposed.evaluation.rules.counting import MOST_PICTURES, require_cell
from wellposed.evaluation.rules.protocol import NOTE, learn_fruit_rule
from wellposed.evaluation.steering import orchard, visor
from wellposed.io.files import PathLike
from wellposed.io.locating import DETECTOR
from wellposed.worlds.orchard.scenes import SIZE

VISOR_NOTE = "VISOR's measure on a sample of its requests, in our own code: not the published benchmark."


def evaluate_steering(
    model: DiffusionModel | PathLike = "orchard",
    *,
    n: int = 500,
    seed: int = 0,
    steering: Sequence[float] = (STRENGTH,),
    rules: Rules | None = None,
    detector: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Scores from `n` pictures a row, unsteered and at each strength in `steering`.

    A 64 px model is judged as the orchard, unless a `detector` is named; any other by VISOR's measure.
    On the orchard, `rules` is by default the fruit rule, which is learned first. `options` are `generate`'s.
    """
    require_cell(n, seed)
    if not steering:
        raise InputError("Give at least one strength of steering.")
    for strength in steering:
        require_strength(strength)
    model, first = load_diffusion(model), seed * MOST_PICTURES
    names = {strength: "steered" + f"_{strength:g}" * (len(steering) > 1) for strength in steering}
    steered = {name: {"steering": strength} for strength, name in names.items()}
    rows: dict[str, dict[str, Any]] = {"plain": {"steering": 0, "wording": "typed"}}
    if detector is not None or model.side != SIZE:
        rows |= steered
        options["rules"] = model.load_rules(rules or ())
        score = partial(visor.generated, visor.Detector(detector or DETECTOR, model.device), model)
        asked = visor.requests(n, seed)
        scores = {name: score(asked, first, **options | row) for name, row in rows.items()}
        return {"note": VISOR_NOTE, "1": scores}
    rules = model.load_rules(learn_fruit_rule(model, seed) if rules is None else rules)
    rows["listed"] = unsteered = {"steering": 0, "wording": "listed"}
    rows |= steered
    if rules:
        rows["rule"] = {**unsteered, "rules": rules}
        rows |= {f"{name}_rule": {**row, "rules": rules} for name, row in steered.items()}
    result: dict[str, Any] = {"note": NOTE}
    for count in (1, 2):
        asked = orchard.requests(count, n, seed)
        result[str(count)] = {
            name: orchard.generated(model, asked, first, **options | row) for name, row in rows.items()
        }
    asked = orchard.requests(1, max(1, n // 5), seed)  # edits go one at a time
    result["edit"] = {
        name: orchard.edited(model, asked, first, **options | rows[name]) for name in ("listed", *steered)
    }
    return result
