"""Draws what was found on a copy of the picture: numbered boxes, and verdicts beneath."""

import textwrap
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps

from wellposed.core.results import Check
from wellposed.core.scene import Scene
from wellposed.language.description import Thing
from wellposed.language.vocabulary import Vocabulary

SIDE = 640  # pixels
COLORS = ("#e6194b", "#0060d0", "#008a2e", "#9b1fc1", "#d95f00", "#007f87", "#7a4b00", "#c2008a")
HOLDS = "#15803d"
FAILS = "#b91c1c"
LINE = 22  # the height of a line of text


class Mark(NamedTuple):
    label: str
    box: Sequence[float]  # left, top, right and bottom, as shares of the picture's sides


def marks(
    scene: Scene,
    size: tuple[int, int],
    vocabulary: Vocabulary,
    only: Sequence[int] | None = None,
    first: int = 0,
) -> list[Mark]:
    """Of all objects, numbered from `first`; or of `only` some, with no numbers."""
    found = []
    for index in range(len(scene.objects)) if only is None else only:
        item = scene.objects[index]
        name = vocabulary.noun_phrase(Thing(tuple(item.attributes.items()))).partition(" ")[2]
        label = f"{index + first} {name}" if only is None else name
        found.append(Mark(label, [edge / side for edge, side in zip(item.box, size * 2)]))
    return found


def marks_of_check(check: Check, size: tuple[int, int], vocabulary: Vocabulary) -> list[Mark]:
    """Of the objects that its verdicts are about."""
    if check.scene is None:
        return []
    meant = sorted({index for verdict in check.verdicts for index in verdict.objects})
    return marks(check.scene, size, vocabulary, meant)


def boxed(image: Image.Image, found: Sequence[Mark], side: int = SIDE) -> Image.Image:
    shown = ImageOps.contain(image, (side, side))
    pen = ImageDraw.Draw(shown)
    font = ImageFont.load_default(14)
    for (label, box), color in zip(found, cycle(COLORS)):
        left, top, right, bottom = (share * length for share, length in zip(box, shown.size * 2))
        pen.rectangle((left, top, right, bottom), outline=color, width=2)
        width = pen.textlength(label, font) + 8
        left = max(0, min(left, shown.width - width))
        top = max(0, top - 18)
        pen.rectangle((left, top, left + width, top + 18), color)
        pen.text((left + 4, top), label, "white", font)
    return shown


def checked(picture: Image.Image, check: Check, vocabulary: Vocabulary) -> Image.Image:
    """The picture with the objects that were meant boxed, and the verdicts beneath."""
    image = boxed(picture, marks_of_check(check, picture.size, vocabulary))
    lines = []
    for verdict in check.verdicts:
        text = f"holds: {verdict.statement}" if verdict.holds else f"fails: {verdict.statement}"
        if verdict.reason:
            text += f" ({verdict.reason})"
        lines += [(part, HOLDS if verdict.holds else FAILS) for part in textwrap.wrap(text, image.width // 8)]
    sheet = Image.new("RGB", (image.width, image.height + LINE * len(lines) + 10), "white")
    sheet.paste(image)
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(15)
    for number, (text, color) in enumerate(lines):
        pen.text((6, image.height + 6 + LINE * number), text, color, font)
    return sheet
