"""`eval steering`: every row has the same requests and the same noise."""

from collections.abc import Sequence
from typing import Any

from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.rule import Rule, Rules
from wellposed.diffusion.steering.callback import STRENGTH, require_strength
from wellposed.errors import InputError
from wellposed.evaluation.rules.counting import MOST_PICTURES, require_cell
from wellposed.evaluation.rules.protocol import NOTE, learn_fruit_rule
from wellposed.evaluation.steering import orchard, visor
from wellposed.io.files import PathLike
from wellposed.io.locating import DETECTOR
from wellposed.models import load_pipeline
from wellposed.worlds.orchard.scenes import SIZE

VISOR_NOTE = (
    "The judge is DETR, which had no say in the retries. The other scores are VISOR's measure, on a sample "
    "of its requests and in our own code. Its detector is the checker's too, so retries flatter those."
)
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
    relations: Sequence[int] = (1, 2, 3),
    **options: Any,
) -> dict[str, Any]:
    """Count how often pictures are as asked, unsteered and steered.

    Args:
        model: One of 64 px is judged as the orchard, and any other by DETR and VISOR.
        n: The pictures in each row.
        seed: Decides the requests and the noise.
        steering: One strength, or several to compare.
        rules: On the orchard, the default is the fruit rule, which is learned first.
        detector: VISOR's detector. Naming one also turns the orchard's judge off.
        relations: On the orchard, the numbers of relations in a request.
        **options: Those of `generate`.

    Example:
        scores = wellposed.evaluate_steering("orchard", n=100, rules=())
    """
    require_cell(n, seed)
    strengths = [steering] if isinstance(steering, int | float) else steering
    if not strengths:
        raise InputError("Give at least one strength of steering.")
    if not relations or not {*relations} <= {1, 2, 3}:
        raise InputError("A request may have 1, 2 or 3 relations.")
    steered: Rows = {}
    for strength in strengths:
        require_strength(strength)
        name = f"steered_{strength:g}" if len(strengths) > 1 else "steered"
        steered[name] = {**options, "steering": strength}
    model = load_pipeline(model).for_rules(rules or ())
    if detector is None and model.side == SIZE:
        loaded = model.load_rules(learn_fruit_rule(model, seed) if rules is None else rules)
        return _on_the_orchard(model, n, seed, steered, loaded, relations, options)
    loaded = model.load_rules(rules or ())
    judges = (visor.Judge(model.device), visor.Detector(detector or DETECTOR, model.device))
    asked = visor.requests(n, seed)
    rows = {"plain": options | PLAIN, **steered}
    first = seed * MOST_PICTURES
    scores = {
        name: visor.generated(*judges, model, asked, first, rules=loaded, **row) for name, row in rows.items()
    }
    return {"note": VISOR_NOTE, "1": _with_costs(scores)}


def _on_the_orchard(
    model: DiffusionModel,
    n: int,
    seed: int,
    steered: Rows,
    rules: list[Rule],
    relations: Sequence[int],
    options: dict[str, Any],
) -> dict[str, Any]:
    rows = {"plain": options | PLAIN, "listed": options | LISTED, **steered}
    if rules:
        rows["rule"] = {**rows["plain"], "rules": rules}
        rows |= {f"{name}_rule": {**row, "rules": rules} for name, row in steered.items()}
    first = seed * MOST_PICTURES
    result: dict[str, Any] = {"note": NOTE}
    for count in relations:
        asked = orchard.requests(count, n, seed)
        scores = {name: orchard.generated(model, asked, first, **row) for name, row in rows.items()}
        result[str(count)] = _with_costs(scores)
    asked = orchard.requests(1, max(1, n // 5), seed)  # edits go one at a time
    edits = {
        name: orchard.edited(model, asked, first, **rows[name]) for name in ("plain", "listed", *steered)
    }
    return {**result, "edit": _with_costs(edits)}


def _with_costs(scores: Rows) -> Rows:
    """A row's cost is its time, with its checks and retries, as a multiple of plain sampling's."""
    return {
        name: {**row, "cost": row["seconds"] / scores["plain"]["seconds"]} for name, row in scores.items()
    }
