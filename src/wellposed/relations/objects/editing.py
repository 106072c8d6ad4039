"""Tries at an edit, at the picture's own size."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor

from wellposed.images import resized
from wellposed.language.description import Description
from wellposed.layers import from_image, to_image
from wellposed.relations.objects.engine import Engine, Reading, working_size
from wellposed.relations.objects.examples import Examples
from wellposed.relations.objects.matching import Matcher
from wellposed.relations.objects.moving import Planner
from wellposed.relations.objects.retouching import Retoucher
from wellposed.relations.objects.trading import trade

TOLERANCE = 3.0  # an object that may well be the one named is moved, rather than given a twin
LARGEST_SIDE = 512  # pictures with more area than this square are retouched at that size


def edits(
    engine: Engine,
    examples: Examples,
    image: Image.Image,
    reading: Reading,
    description: Description,
    seed: int,
) -> Iterator[Image.Image]:
    """An endless run of tries. Later ones move more objects."""
    frame, matcher = working_size(*image.size), Matcher(reading, engine.vocabulary, TOLERANCE)
    objects, everyone = reading.objects, torch.arange(len(reading.odds), device=engine.device)
    over = engine.overshadowed(objects, everyone.expand(len(everyone), -1), frame)
    if over.any():
        cleaned = examples.nearest_codes(objects.attributes, objects.codes)
        objects = objects._replace(codes=torch.where(over.any(1, keepdim=True), cleaned, objects.codes))
        reading = replace(reading, objects=objects)
    small = resized(image, min(image.size, working_size(*image.size, LARGEST_SIDE)))
    retoucher = Retoucher(engine, from_image(small).to(engine.device), reading, frame)

    def enlarged(picture: Tensor) -> Image.Image:
        edited = to_image(picture)
        if small is image:
            return edited
        mask = Image.fromarray((np.asarray(edited) != np.asarray(small)).any(2)).convert("L")
        mask = mask.filter(ImageFilter.MaxFilter(3)).resize(image.size, Image.Resampling.BILINEAR)
        return Image.composite(resized(edited, image.size), image, mask)

    if (traded := trade(retoucher, reading, matcher, description)) is not None:
        yield enlarged(traded)
    rng, attempt = np.random.default_rng(seed), 0
    while True:
        planner = Planner(engine, examples, reading, matcher, description, frame, rng)
        after, changed = planner.plan(skip=attempt)
        if reading.familiar:  # repaint what a moved object shaded
            changed[: len(over)] |= (over & changed[: len(over)]).any(1)
            after = after._replace(codes=examples.nearest_codes(after.attributes, after.codes))
        yield enlarged(retoucher.apply(after, changed))
        attempt += 1
