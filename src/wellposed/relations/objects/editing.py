"""Tries at an edit, at the picture's own size."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageFilter

from wellposed.images import resized
from wellposed.language.description import Description
from wellposed.layers import from_image, to_image
from wellposed.relations.objects.engine import Engine, Reading, working_size
from wellposed.relations.objects.examples import Examples
from wellposed.relations.objects.matching import Matcher
from wellposed.relations.objects.moving import Planner
from wellposed.relations.objects.retouching import Retoucher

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
    """An endless run of tries. From the third on, they move more objects."""
    frame, matcher = working_size(*image.size), Matcher(reading, engine.vocabulary, TOLERANCE)
    small = resized(image, min(image.size, working_size(*image.size, LARGEST_SIDE)))
    retoucher = Retoucher(engine, from_image(small).to(engine.device), reading, frame)
    rng, attempt = np.random.default_rng(seed), 0
    while True:
        planner = Planner(engine, examples, reading, matcher, description, frame, rng)
        edited = to_image(retoucher.apply(*planner.plan(skip=max(0, attempt - 1))))
        if small is not image:
            mask = Image.fromarray((np.asarray(edited) != np.asarray(small)).any(2)).convert("L")
            mask = mask.filter(ImageFilter.MaxFilter(3)).resize(image.size, Image.Resampling.BILINEAR)
            edited = Image.composite(resized(edited, image.size), image, mask)
        yield edited
        attempt += 1
