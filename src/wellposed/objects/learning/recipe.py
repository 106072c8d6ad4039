"""The stages of training, in order."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from wellposed.fitting.checkpoint import FORMAT_VERSION
from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.io.files import read_versioned
from wellposed.objects.engine import EXAMPLES, Engine, Objects, companions
from wellposed.objects.learning import tracing
from wellposed.objects.learning.arranging import predicates_loss, prior_loss, relations_loss
from wellposed.objects.learning.corpus import Corpus, Sightings, survey_boxes, survey_names, survey_places
from wellposed.objects.learning.cutting import Cutouts, pieces_of
from wellposed.objects.learning.drawing import drawing_loss, typical_radius
from wellposed.objects.learning.reading import finder_loss, namer_loss

RECIPE = 2  # as run.json has it. Runs of the first recipe have none there, and go on with its steps.
FIRST_STEPS = {
    "find": 2400,
    "centre": 1000,
    "locate": 1200,
    "name": 3000,
    "draw": 8000,
    "harden": 1800,
    "space": 8000,
    "relate": 4000,
    "places": 2000,
    "pairs": 3000,
    "triples": 4000,
}
CAPTION_STAGES = [
    Stage("find", 1800, 8e-3, cost=9),
    Stage("centre", 700, 4e-3, cost=9),
    Stage("locate", 700, 4e-3, cost=12),
    Stage("name", 900, 5e-3, decay=0.05, cost=6),
    Stage("draw", 3600, 4e-3, cost=12),
    Stage("harden", 2300, 4e-3, decay=0.05, cost=7),  # the namer again, for other renderers
]
CUTOUT_STAGES = [
    Stage("sort", 500, 5e-3, decay=0.05, cost=6),
    Stage("spot", 2000, 8e-3, cost=9),
    Stage("trace", 3000, 4e-3, cost=9),
    Stage("name", 700, 5e-3, decay=0.05, cost=6),
    Stage("draw", 1200, 1.5e-3, cost=12),
    Stage("harden", 800, 3e-3, decay=0.05, cost=7),
]
LAYOUT_STAGES = [
    Stage("space", 6000, 4e-3, decay=0.05, cost=3),
    Stage("relate", 4000, 6e-3, decay=0.1, cost=2),
]
PREDICATE_STAGES = [
    Stage("places", 2000, 5e-3, decay=0.1, cost=1),
    Stage("pairs", 3000, 5e-3, decay=0.1, cost=1.5),
    Stage("triples", 4000, 5e-3, decay=0.1, cost=2),
]
MOST_SPREAD = 4.0  # pixels, beyond which the finder needs centring


def arrangement_networks(engine: Engine) -> dict[str, tuple[nn.Module, list[str]]]:
    """By the name of its stage: each network that is about arrangements, and its relations."""
    networks: dict[str, tuple[nn.Module, list[str]]] = {
        "space": (engine.prior, []),
        "relate": (engine.relations, engine.directed),
    }
    return networks | {key: (engine.network(key), names) for key, names in engine.predicate_names.items()}


def stages_for(engine: Engine, corpus: Corpus, only: Collection[str] | None = None) -> list[Stage]:
    """Small data sets get more weight decay where the networks could memorise them."""
    decay = {"space": 600 / len(corpus)}
    needless = {stage.name for stage in PREDICATE_STAGES} - engine.predicate_names.keys()
    for name, (_, relations) in arrangement_networks(engine).items():
        facts = len(corpus.facts(relations))
        if facts:
            decay[name] = 2500 / facts
        elif name != "space":
            needless.add(name)
    object_stages = CUTOUT_STAGES if engine.finder.octaves > 1 else CAPTION_STAGES
    return [
        replace(stage, decay=min(3.0, max(stage.decay, decay.get(stage.name, 0))))
        for stage in (*object_stages, *LAYOUT_STAGES, *PREDICATE_STAGES)
        if stage.name not in needless and (only is None or stage.name in only)
    ]


def is_first_recipe(folder: Path) -> bool:
    """Whether the folder holds a run that the first release began."""
    record = folder / "run.json"
    return record.exists() and "recipe" not in read_versioned(record, FORMAT_VERSION)


def learn(engine: Engine, corpus: Corpus, trainer: Trainer, preview: Callable[[str], None]) -> Sightings:
    """Run the trainer's stages. `preview` is called after each that changes the drawing."""
    engine.eval()
    if "draw" in trainer.stages:
        seen = _learn_objects(engine, corpus, trainer, preview)
    else:
        found = Sightings(**trainer.remember("finding", lambda: survey_places(engine, corpus)))
        seen = _read(engine, corpus, trainer, found)
    if "space" in trainer.stages:
        trainer.fit("space", engine.prior, prior_loss(engine, corpus, seen))
    if "relate" in trainer.stages:
        trainer.fit("relate", engine.relations, relations_loss(engine, corpus, seen))
    for key in engine.predicate_names:
        if key in trainer.stages:
            trainer.fit(key, engine.network(key), predicates_loss(engine, key, corpus, seen))
    return seen


def _read(engine: Engine, corpus: Corpus, trainer: Trainer, found: Sightings) -> Sightings:
    def read() -> dict[str, Tensor]:
        return survey_names(engine, corpus, Sightings(**survey_boxes(engine, corpus, found)))

    return Sightings(**trainer.remember("reading", read))


def _learn_objects(
    engine: Engine, corpus: Corpus, trainer: Trainer, preview: Callable[[str], None]
) -> Sightings:
    """Finding, naming and painting. Returns what the finished networks see in the corpus."""
    drawers = nn.ModuleList([engine.locator, engine.painter])
    begin = _begin_from_cutouts if "trace" in trainer.stages else _begin_from_captions
    found = begin(engine, corpus, trainer, drawers)
    located = Sightings(**trainer.remember("locating", lambda: survey_boxes(engine, corpus, found)))
    trainer.fit("name", engine.namer, namer_loss(engine, corpus, located, other_renderers=False))
    preview("name")
    seen = Sightings(**trainer.remember("naming", lambda: survey_names(engine, corpus, located)))
    trainer.fit("draw", drawers, drawing_loss(engine, corpus, seen, located=True))
    trainer.fit("harden", engine.namer, namer_loss(engine, corpus, seen, other_renderers=True))
    preview("draw")

    seen = _read(engine, corpus, trainer, found)
    with seeded(trainer.seed, "examples"):
        _keep_examples(engine, seen.take(seen.owner < corpus.drawn))
    return seen


def _begin_from_captions(engine: Engine, corpus: Corpus, trainer: Trainer, drawers: nn.Module) -> Sightings:
    """The finder, and a rough locator and painter. Returns what the finder sees."""
    trainer.fit("find", engine.finder, finder_loss(engine, corpus))
    # Where any part of an object tells all its attributes, its mass is scattered and would be found twice.
    pictures = corpus.batch(slice(64))
    named = corpus.named[:64].to(engine.device)
    spread = trainer.remember("spread", lambda: {"pixels": engine.finder.spread(pictures, named)})
    if spread["pixels"] > MOST_SPREAD:
        trainer.fit("centre", engine.finder, finder_loss(engine, corpus, centring=True))
    else:
        trainer.skip("centre")
    found = Sightings(**trainer.remember("finding", lambda: survey_places(engine, corpus)))
    sizes = trainer.remember(
        "background", lambda: {"radius": typical_radius(corpus, engine.background, found)}
    )
    engine.load_state_dict(sizes, strict=False)
    trainer.fit("locate", drawers, drawing_loss(engine, corpus, found, located=False))
    return found


def _begin_from_cutouts(engine: Engine, corpus: Corpus, trainer: Trainer, drawers: nn.Module) -> Sightings:
    """As `_begin_from_captions`."""
    cutouts = Cutouts.of(pieces_of(corpus, engine.background))
    engine.radius.copy_(cutouts.boxes[:, 2].median().exp())
    trainer.fit("sort", engine.namer, tracing.sorting_loss(engine, corpus, cutouts))
    single = trainer.remember("sorting", lambda: tracing.single_things(engine, cutouts))
    cutouts = cutouts.take(single["index"])
    trainer.fit("spot", engine.finder, tracing.spotting_loss(engine, cutouts, single["attributes"]))
    trainer.fit("trace", drawers, tracing.tracing_loss(engine, cutouts, single["attributes"]))
    return Sightings(**trainer.remember("finding", lambda: survey_places(engine, corpus)))


@torch.no_grad()
def _keep_examples(engine: Engine, seen: Sightings) -> None:
    """Keep objects that stand in the clear and were named with confidence, so their codes suit any scene."""
    scores, boxes, codes, owner = (
        t.to(engine.device) for t in (seen.scores, seen.boxes, seen.codes, seen.owner)
    )
    objects = Objects(engine.coder.best(scores), boxes, codes)
    doubt = -(engine.coder.one_hot(objects.attributes) * scores).sum(1)
    # Collages teach the locator to overlook neighbours, so there a frame may have things in it.
    if engine.finder.octaves == 1:
        doubt += engine.overshadowed(objects, companions(owner)).any(1) * 10
    usable = doubt <= doubt.quantile(0.3).clamp(min=0.03)
    for kind in objects.attributes[usable].unique(dim=0):  # an odd code hints at a neighbour that was missed
        alike = (usable & (objects.attributes == kind).all(1)).nonzero()[:, 0]
        oddness = (codes[alike] - codes[alike].mean(0)).norm(dim=1)
        usable[alike] = oddness <= oddness.quantile(0.85)
    usable = usable.nonzero()[:, 0].cpu()
    kept = objects.take(usable[torch.randperm(len(usable))][torch.arange(EXAMPLES) % len(usable)])
    engine.example_attributes.copy_(kept.attributes)
    engine.example_boxes.copy_(kept.boxes)
    engine.example_codes.copy_(kept.codes)
