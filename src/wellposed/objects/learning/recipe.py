"""The stages of training, in order."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import nn

from wellposed.fitting.trainer import Stage, Trainer, seeded
from wellposed.objects.engine import EXAMPLES, Engine, Objects, companions
from wellposed.objects.learning.arranging import prior_loss, relations_loss
from wellposed.objects.learning.corpus import Corpus, Sightings, survey
from wellposed.objects.learning.drawing import drawing_loss, survey_background
from wellposed.objects.learning.reading import finder_loss, namer_loss

STAGES = [
    Stage("find", 2400, 8e-3, cost=9),
    Stage("centre", 1000, 4e-3, cost=9),
    Stage("locate", 1200, 4e-3, cost=10),
    Stage("name", 3000, 5e-3, decay=0.05, cost=6),
    Stage("draw", 8000, 4e-3, cost=10),
    Stage("harden", 1800, 3e-3, decay=0.05, cost=7),
    Stage("space", 8000, 4e-3, decay=0.05, cost=3),
    Stage("relate", 4000, 6e-3, decay=0.1, cost=2),
]
MOST_SPREAD = 4.0  # pixels, beyond which the finder needs centring


def stages_for(corpus: Corpus) -> list[Stage]:
    """Small data sets get more weight decay where the networks could memorise them."""
    decay = {"space": 600 / len(corpus), "relate": 2500 / len(corpus.facts)}
    return [replace(stage, decay=min(3.0, max(stage.decay, decay.get(stage.name, 0)))) for stage in STAGES]


def learn(engine: Engine, corpus: Corpus, trainer: Trainer, preview: Callable[[str], None]) -> None:
    """Train every network of `engine`. `preview` is called after each stage that changes the drawing."""
    engine.eval()
    trainer.fit("find", engine.finder, finder_loss(engine, corpus))
    # Where any part of an object tells all its attributes, its mass is scattered and would be found twice.
    sample = corpus.batch(slice(64)), corpus.named[:64].to(engine.device)
    if trainer.remember("spread", lambda: {"pixels": engine.finder.spread(*sample)})["pixels"] > MOST_SPREAD:
        trainer.fit("centre", engine.finder, finder_loss(engine, corpus, centring=True))
    else:
        trainer.skip("centre")
    found = Sightings(**trainer.remember("finding", lambda: survey(engine, corpus, None)))
    engine.load_state_dict(
        trainer.remember("background", lambda: survey_background(corpus, found)), strict=False
    )

    drawers = nn.ModuleList([engine.locator, engine.painter])
    trainer.fit("locate", drawers, drawing_loss(engine, corpus, found, located=False))
    seen = Sightings(**trainer.remember("locating", lambda: survey(engine, corpus, found)))
    trainer.fit("name", engine.namer, namer_loss(engine, corpus, seen, harsh=False))
    preview("name")
    seen = Sightings(**trainer.remember("naming", lambda: survey(engine, corpus, found, name=True)))
    trainer.fit("draw", drawers, drawing_loss(engine, corpus, seen, located=True))
    trainer.fit("harden", engine.namer, namer_loss(engine, corpus, seen, harsh=True))
    preview("draw")

    seen = Sightings(**trainer.remember("reading", lambda: survey(engine, corpus, found, name=True)))
    with seeded(trainer.seed, "examples"):
        _keep_examples(engine, seen.take(seen.owner < corpus.drawn))
    trainer.fit("space", engine.prior, prior_loss(engine, corpus, seen))
    trainer.fit("relate", engine.relations, relations_loss(engine, corpus, seen))


@torch.no_grad()
def _keep_examples(engine: Engine, seen: Sightings) -> None:
    """Keep objects that stand in the clear and were named with confidence, so their codes suit any scene."""
    scores, boxes, codes, owner = (
        t.to(engine.device) for t in (seen.scores, seen.boxes, seen.codes, seen.owner)
    )
    objects = Objects(engine.coder.best(scores), boxes, codes)
    doubt = -(engine.coder.one_hot(objects.attributes) * scores).sum(1)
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
