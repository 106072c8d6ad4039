"""Reads orchard pictures by colour and connection. It has no weights, and so shares none."""

import numpy as np
from scipy import ndimage

from wellposed.core.scene import Finding, Scene, SeenObject
from wellposed.worlds.orchard.render import (
    BARK,
    HILL,
    HORIZON,
    LEAF,
    SHADOW,
    SHADOW_SHIFT,
    STALK,
    SUN,
    WALL,
    WALL_TOP,
    ZENITH,
)
from wellposed.worlds.orchard.scenes import KINDS, SIZE, Color

NOUN = "noun"  # the attribute that holds a fruit's kind
STATE = "state"  # "attached" or "loose"
SHADE = "shadow"  # "away" from the sun, "towards" it, or "unclear"
NAMES = list(KINDS)
SHADES = (0.8, 0.9, 1.0, 1.05)
EDGE = (130, 146, 158)  # where dark wood meets the sky
PALETTE = np.array(
    [
        *(np.multiply(kind.color, shade).clip(0, 255) for kind in KINDS.values() for shade in SHADES),
        *(BARK, STALK, LEAF, HILL, HORIZON, ZENITH, EDGE, np.add(HORIZON, ZENITH) / 2),
        *(SUN, WALL, SHADOW, np.add(WALL, SHADOW) / 2),
    ],
    np.float32,
)
DARK = 125  # wood is below this in every channel
SMALLEST = 0.4  # a fruit's area, as a share of its kind's
LARGEST = 1.5
LEAST_PIXELS = 25  # of a blob that counts at all
NEAR = 30  # the distance in RGB within which a pixel has the sun's or a shadow's colour
LEAST_SUN = 60  # pixels, of the 140 or more that the branch leaves in sight
LEAST_SHADE = 0.5  # the share of a shadow's place that must be dark
LEAST_CONTRAST = 0.15  # by which that share must pass the other side's, where a neighbour's shadow may lie
SQUARE = np.ones((3, 3), bool)


def seen_fruit(kind: str | None, x: float, y: float, attached: bool, shadow: str = "unclear") -> SeenObject:
    """`kind` is None for a blob too large or too small to be a fruit. The box is the kind's usual one."""
    attributes = {STATE: "attached" if attached else "loose", SHADE: shadow}
    box = (x, y, x, y)
    if kind is not None:
        attributes[NOUN] = kind
        usual = KINDS[kind]
        box = (x - usual.half_width, y - usual.half_height, x + usual.half_width, y + usual.half_height)
    return SeenObject(attributes, x, y, box, dict.fromkeys(attributes.items(), Finding(True, 0.0)))


def is_attached(fruit: SeenObject) -> bool:
    return fruit.attributes[STATE] == "attached"


def is_shaded_right(fruit: SeenObject) -> bool:
    return fruit.attributes[SHADE] == "away"


OBEYS = {"stalk": is_attached, "shadow": is_shaded_right}  # for each of the world's RULES


def see(picture: np.ndarray) -> Scene:
    """The fruit in a (64, 64, 3) uint8 picture.

    A fruit is attached if an unbroken, narrow line of wood runs from the middle of its top to the branch.
    Its shadow is unclear unless there is one sun, and its shape lies dark on one side of it.
    """
    pixels = picture.astype(np.float32)
    blobs = []
    taken = np.zeros((SIZE, SIZE), bool)
    for name, blob in sorted(_blobs(pixels), key=lambda item: -item[1].sum()):
        if (blob & ~taken).sum() >= LEAST_PIXELS:
            blobs.append((name, blob))
            taken |= blob
    wood = (pixels.max(2) < DARK) & ~taken
    tree = _tree(wood)
    sun = sun_side(pixels)
    shade = _has_color(pixels, SHADOW)
    bare = ~ndimage.binary_dilation(taken | wood, SQUARE)  # without their blended edges
    fruits = []
    for name, blob in blobs:
        shadow = {-1: "away", 1: "towards", 0: "unclear"}[sun * _shadow_side(blob, shade, bare)]
        fruits.append(_fruit(name, blob, tree, shadow))
    return Scene(tuple(sorted(fruits, key=lambda fruit: fruit.x)))


def sun_side(pixels: np.ndarray) -> int:
    """-1 for the left and 1 for the right. It is 0 with no sun, or with two."""
    halves = np.hsplit(_has_color(pixels[:WALL_TOP], SUN), 2)
    left, right = (int(half.sum() >= LEAST_SUN) for half in halves)
    return right - left


def _has_color(pixels: np.ndarray, color: Color) -> np.ndarray:
    return np.linalg.norm(pixels - np.array(color), axis=2) < NEAR


def _shadow_side(blob: np.ndarray, shade: np.ndarray, bare: np.ndarray) -> int:
    """-1 for the left and 1 for the right, or 0. Only the `bare` wall can show a shadow."""
    sideways, down = SHADOW_SHIFT
    shares = []
    for side in (-1, 1):
        place = ndimage.shift(blob, (down, side * sideways), order=0) & bare
        shares.append(shade[place].sum() / max(1, place.sum()))
    left, right = shares
    is_clear = max(shares) >= LEAST_SHADE and abs(right - left) >= LEAST_CONTRAST
    return int(np.sign(right - left)) if is_clear else 0


def _blobs(pixels: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Each connected patch of a fruit's colour, as the kind's name and a mask."""
    distances = (PALETTE**2).sum(1) - 2 * pixels @ PALETTE.T  # squared, less each pixel's own constant
    nearest = distances.argmin(2) // len(SHADES)
    blobs = []
    for index in np.unique(nearest[nearest < len(NAMES)]):
        filled = ndimage.binary_fill_holes(nearest == index)  # takes in the highlight
        opened = ndimage.binary_opening(filled, SQUARE)  # drops the blended edges of other things
        labels, count = ndimage.label(opened)
        blobs += [(NAMES[index], labels == label) for label in range(1, count + 1)]
    return blobs


def _tree(wood: np.ndarray) -> np.ndarray:
    """The wood that spans most of the picture, which is the branch with all that is joined to it."""
    labels, _ = ndimage.label(wood, SQUARE)
    widths = [columns.stop - columns.start for _, columns in ndimage.find_objects(labels)]
    return np.isin(labels, [label for label, width in enumerate(widths, 1) if width >= 0.75 * SIZE])


def _fruit(name: str, blob: np.ndarray, tree: np.ndarray, shadow: str) -> SeenObject:
    rows, columns = blob.nonzero()
    x = float(columns.mean() + 0.5)
    y = float(rows.mean() + 0.5)
    top = rows.min()
    left = max(0, round(x) - 3)
    middle = slice(left, left + 6)
    stalk = tree[max(0, top - 5) : top, middle]  # the five rows above the fruit, from the highest
    touches = (ndimage.binary_dilation(blob, SQUARE, 3) & tree)[: round(y), middle].any()
    is_unbroken = len(stalk) == 5 and stalk[:3].any(1).all()
    is_narrow = not stalk[2:].all(1).any()
    share = len(rows) / (np.pi * KINDS[name].half_width * KINDS[name].half_height)
    kind = name if SMALLEST <= share <= LARGEST else None
    return seen_fruit(kind, x, y, bool(touches and is_unbroken and is_narrow), shadow)
