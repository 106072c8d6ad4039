"""Carries out any edit: finds what it means, plans it, retouches the picture, and checks the result."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from PIL import Image, ImageFilter

from wellposed.core.matching import Matcher
from wellposed.core.relation_model import Edited
from wellposed.io.images import resized, working_size
from wellposed.language.edits import Edit
from wellposed.nn.layers import from_image, to_image
from wellposed.objects.editing.brushes import LargeBrush, SmallBrush
from wellposed.objects.editing.planning import make_plan
from wellposed.objects.editing.reporting import changes_in_words, verified
from wellposed.objects.editing.retouching import Retoucher
from wellposed.objects.editing.stage import Stage
from wellposed.objects.editing.tasks import TaskMaker
from wellposed.objects.examples import Examples
from wellposed.objects.large.painter import LargePainter
from wellposed.objects.reader import ObjectReader

LARGEST_SIDE = 512  # pictures with more area than this square are retouched at that size


def edits(
    reader: ObjectReader,
    examples: Examples,
    large: LargePainter | None,
    image: Image.Image,
    edit: Edit,
    seed: int,
) -> Iterator[Edited]:
    """An endless run of checked tries. Later ones move more objects, and borrow fewer pixels."""

    def read(picture: Image.Image) -> tuple[Stage, Matcher]:
        (reading,) = reader.readings([picture])
        matcher = Matcher(reader.scene(reading, picture.size), reader.engine.vocabulary)
        return Stage(reader.engine, examples, reading, working_size(*picture.size)), matcher

    stage, matcher = read(image)
    tasks = TaskMaker(stage, matcher, edit)
    rng = np.random.default_rng(seed)
    small = resized(image, min(image.size, working_size(*image.size, LARGEST_SIDE)))
    engine = reader.engine
    is_large = small.width / stage.frame[0] > engine.size[0] / engine.frame[0]
    brush = LargeBrush(engine, large) if large is not None and is_large else SmallBrush(engine)
    retoucher = None
    for attempt in count():
        task = tasks.make(rng)
        if task.is_done(stage):
            yield Edited(image, matcher.check(task.outcome))
            continue
        plan = make_plan(stage, task, attempt, rng)
        retoucher = retoucher or Retoucher(stage, from_image(small).to(engine.device), brush)
        edited = _enlarged(to_image(retoucher.apply(plan, attempt, rng)), small, image)
        yield Edited(edited, verified(stage, plan, *read(edited)), changes_in_words(stage, plan))


def _enlarged(edited: Image.Image, small: Image.Image, image: Image.Image) -> Image.Image:
    """`image`, with what was changed in its reduced copy `small`."""
    if small is image:
        return edited
    mask = Image.fromarray((np.asarray(edited) != np.asarray(small)).any(2)).convert("L")
    mask = mask.filter(ImageFilter.MaxFilter(3))
    result = image.copy()
    if changed := mask.getbbox():
        # Only the changed part is enlarged, since the whole may have tens of megapixels.
        scale = np.tile(np.divide(image.size, small.size), 2)
        left, top, right, bottom = target = np.multiply(changed, scale).round().astype(int).tolist()
        size = (right - left, bottom - top)
        source = tuple(np.minimum(target / scale, np.tile(small.size, 2)))
        patch = edited.resize(size, Image.Resampling.BICUBIC, source)
        result.paste(patch, (left, top), mask.resize(size, Image.Resampling.BILINEAR, source))
    return result
