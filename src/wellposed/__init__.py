"""Generate, edit and read pictures whose arrangements are right.

Names are imported on first use, so that `wellposed --help` need not load PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wellposed.errors import Diverged, ImpossibleDescription, InputError

if TYPE_CHECKING:
    from wellposed.diffusion.model import DiffusionModel
    from wellposed.diffusion.results import Drawn
    from wellposed.diffusion.rules.attaching import attach
    from wellposed.diffusion.rules.drafting import describe_rule
    from wellposed.diffusion.rules.learning import learn_rule
    from wellposed.diffusion.rules.rule import Rule
    from wellposed.diffusion.rules.settings import RuleSettings
    from wellposed.diffusion.small.training import train_pipeline
    from wellposed.diffusion.steering.callback import Steering, steer
    from wellposed.evaluation.clip_tuning import train_clip
    from wellposed.evaluation.judges.training import train_judge
    from wellposed.evaluation.relations.protocol import evaluate_relations
    from wellposed.evaluation.rules.ablating import ablate_rule
    from wellposed.evaluation.rules.comparing import compare_rule
    from wellposed.evaluation.rules.protocol import evaluate_rules
    from wellposed.evaluation.steering.protocol import evaluate_steering
    from wellposed.loading import load
    from wellposed.relations.model import RelationModel
    from wellposed.relations.pixels.presets import Preset
    from wellposed.relations.results import Check, Ranked, Result, Scene, Verdict
    from wellposed.relations.synthesis import synthesize
    from wellposed.relations.training import train
    from wellposed.web.server import serve
    from wellposed.worlds.make import make_clevr, make_data
    from wellposed.worlds.orchard.make import make_orchard

__version__ = "0.1.0"
__all__ = [
    "Check",
    "DiffusionModel",
    "Diverged",
    "Drawn",
    "ImpossibleDescription",
    "InputError",
    "Preset",
    "Ranked",
    "RelationModel",
    "Result",
    "Rule",
    "RuleSettings",
    "Scene",
    "Steering",
    "Verdict",
    "ablate_rule",
    "attach",
    "compare_rule",
    "describe_rule",
    "evaluate_relations",
    "evaluate_rules",
    "evaluate_steering",
    "learn_rule",
    "load",
    "make_clevr",
    "make_data",
    "make_orchard",
    "serve",
    "steer",
    "synthesize",
    "train",
    "train_clip",
    "train_judge",
    "train_pipeline",
]
_MODULES = {
    "DiffusionModel": "diffusion.model",
    "Drawn": "diffusion.results",
    **dict.fromkeys(["Steering", "steer"], "diffusion.steering.callback"),
    "evaluate_steering": "evaluation.steering.protocol",
    "Rule": "diffusion.rules.rule",
    "RuleSettings": "diffusion.rules.settings",
    "attach": "diffusion.rules.attaching",
    "describe_rule": "diffusion.rules.drafting",
    "learn_rule": "diffusion.rules.learning",
    "train_pipeline": "diffusion.small.training",
    "ablate_rule": "evaluation.rules.ablating",
    "compare_rule": "evaluation.rules.comparing",
    "evaluate_rules": "evaluation.rules.protocol",
    "make_orchard": "worlds.orchard.make",
    **dict.fromkeys(["Check", "Ranked", "Result", "Scene", "Verdict"], "relations.results"),
    "Preset": "relations.pixels.presets",
    "RelationModel": "relations.model",
    "evaluate_relations": "evaluation.relations.protocol",
    "load": "loading",
    "make_clevr": "worlds.make",
    "make_data": "worlds.make",
    "serve": "web.server",
    "synthesize": "relations.synthesis",
    "train": "relations.training",
    "train_clip": "evaluation.clip_tuning",
    "train_judge": "evaluation.judges.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'wellposed' has no attribute {name!r}")
    return getattr(import_module(f"wellposed.{_MODULES[name]}"), name)
