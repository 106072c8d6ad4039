"""Generate, edit and read pictures whose arrangements are right.

Names are imported on first use, so that `wellposed --help` need not load PyTorch.
"""

from wellposed.errors import Diverged, ImpossibleDescription, InputError
lazy from wellposed.core.model import Model
lazy from wellposed.core.relation_model import RelationModel
lazy from wellposed.core.results import Check, Ranked, Result, Verdict
lazy from wellposed.core.scene import Scene
lazy from wellposed.diffusion.model import DiffusionModel
lazy from wellposed.diffusion.results import Drawn
lazy from wellposed.diffusion.rules.attaching import attach
lazy from wellposed.diffusion.rules.drafting import describe_rule
lazy from wellposed.diffusion.rules.learning import learn_rule
lazy from wellposed.diffusion.rules.rule import Rule
lazy from wellposed.diffusion.rules.settings import RuleSettings
lazy from wellposed.diffusion.steering.callback import Steering, steer
lazy from wellposed.evaluation.clip_tuning import train_clip
lazy from wellposed.evaluation.edits.protocol import evaluate_edits
lazy from wellposed.evaluation.judges.training import train_judge
lazy from wellposed.evaluation.photos.protocol import evaluate_photos
lazy from wellposed.evaluation.relations.protocol import evaluate_relations
lazy from wellposed.evaluation.rules.ablating import ablate_rule
lazy from wellposed.evaluation.rules.comparing import compare_rule
lazy from wellposed.evaluation.rules.protocol import evaluate_rules
lazy from wellposed.evaluation.steering.protocol import evaluate_steering
lazy from wellposed.jobs.finding import find
lazy from wellposed.jobs.report import write_report
lazy from wellposed.jobs.scored import Scored
lazy from wellposed.jobs.scoring import score
lazy from wellposed.jobs.summary import Summary
lazy from wellposed.jobs.synthesis import synthesize
lazy from wellposed.jobs.training import train, train_pipeline
lazy from wellposed.models import load
lazy from wellposed.objects.large.training import train_painter
lazy from wellposed.photos.model import PhotoModel
lazy from wellposed.pixels.presets import Preset
lazy from wellposed.web.server import serve
lazy from wellposed.worlds.make import make_clevr, make_data
lazy from wellposed.worlds.orchard.make import make_orchard

__version__ = "0.1.0"
__all__ = [
    "Check",
    "DiffusionModel",
    "Diverged",
    "Drawn",
    "ImpossibleDescription",
    "InputError",
    "Model",
    "PhotoModel",
    "Preset",
    "Ranked",
    "RelationModel",
    "Result",
    "Rule",
    "RuleSettings",
    "Scene",
    "Scored",
    "Steering",
    "Summary",
    "Verdict",
    "ablate_rule",
    "attach",
    "compare_rule",
    "describe_rule",
    "evaluate_edits",
    "evaluate_photos",
    "evaluate_relations",
    "evaluate_rules",
    "evaluate_steering",
    "find",
    "learn_rule",
    "load",
    "make_clevr",
    "make_data",
    "make_orchard",
    "score",
    "serve",
    "steer",
    "synthesize",
    "train",
    "train_clip",
    "train_judge",
    "train_painter",
    "train_pipeline",
    "write_report",
]
