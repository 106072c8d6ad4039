"""Tries at an edit, at the picture's own size."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor

from wellposed.core.matching import Matcher
from wellposed.core.relation_model import Edited
from wellposed.io.images import resized, working_size
from wellposed.language.consistency import canonical
from wellposed.language.description import Description
from wellposed.language.edits import Edit
from wellposed.nn.layers import from_image, to_image
from wellposed.objects.editing.planning import Planner
from wellposed.objects.editing.recoloring import trade
from wellposed.objects.editing.retouching import Retoucher
from wellposed.objects.engine import Engine, Reading
from wellposed.objects.examples import Examples
from wellposed.objects.reader import ObjectReader

LARGEST_SIDE = 512  # pictures with more area than this square are retouched at that size


def edits(
    reader: ObjectReader, examples: Examples, image: Image.Image, edit: Edit, seed: int
) -> Iterator[Edited]:
    """An endless run of checked tries."""
    words = reader.engine.vocabulary
    (reading,) = reader.readings([image])
    matcher = Matcher(reader.scene(reading, image.size), words)
    if check := matcher.check(edit.wanted):
        yield Edited(image, check)
    for edited in _tries(
        reader.engine, examples, image, reading, matcher, canonical(edit.wanted, words), seed
    ):
        yield Edited(edited, Matcher(reader.read([edited])[0], words).check(edit.wanted), ("rearranged it",))


def _tries(
    engine: Engine,
    examples: Examples,
    image: Image.Image,
    reading: Reading,
    matcher: Matcher,
    description: Description,
    seed: int,
) -> Iterator[Image.Image]:
    """An endless run of tries. Later ones move more objects."""
    frame = working_size(*image.size)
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
        if reading.own_camera:  # repaint what a moved object shaded
            changed[: len(over)] |= (over & changed[: len(over)]).any(1)
            after = after._replace(codes=examples.nearest_codes(after.attributes, after.codes))
        yield enlarged(retoucher.apply(after, changed))
        attempt += 1
