"""Generate, edit and read pictures whose arrangements are right.

Names are imported on first use, so that `wellposed --help` need not load PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wellposed.errors import ImpossibleDescription, InputError

if TYPE_CHECKING:
    from wellposed.evaluation.judge_training import train_judge
    from wellposed.evaluation.relations import evaluate_relations
    from wellposed.loading import load
    from wellposed.relations.model import RelationModel
    from wellposed.relations.results import Check, Ranked, Result, Scene, Verdict
    from wellposed.relations.training import train
    from wellposed.worlds.make import make_clevr

__version__ = "0.1.0"
__all__ = [
    "Check",
    "ImpossibleDescription",
    "InputError",
    "Ranked",
    "RelationModel",
    "Result",
    "Scene",
    "Verdict",
    "evaluate_relations",
    "load",
    "make_clevr",
    "train",
    "train_judge",
]
_MODULES = {
    **dict.fromkeys(["Check", "Ranked", "Result", "Scene", "Verdict"], "relations.results"),
    "RelationModel": "relations.model",
    "evaluate_relations": "evaluation.relations",
    "load": "loading",
    "make_clevr": "worlds.make",
    "train": "relations.training",
    "train_judge": "evaluation.judge_training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'wellposed' has no attribute {name!r}")
    return getattr(import_module(f"wellposed.{_MODULES[name]}"), name)
