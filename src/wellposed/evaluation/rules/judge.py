"""Reads orchard pictures by colour and connection. It has no weights, and so shares none."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from wellposed.worlds.orchard.render import BARK, HILL, HORIZON, LEAF, STALK, ZENITH
from wellposed.worlds.orchard.scenes import KINDS, SIZE

NAMES = list(KINDS)
SHADES = (0.8, 0.9, 1.0, 1.05)
EDGE = (130, 146, 158)  # where dark wood meets the sky
PALETTE = np.array(
    [
        *(np.multiply(kind.color, shade).clip(0, 255) for kind in KINDS.values() for shade in SHADES),
        *(BARK, STALK, LEAF, HILL, HORIZON, ZENITH, EDGE, np.add(HORIZON, ZENITH) / 2),
    ],
    np.float32,
)
DARK = 125  # wood is below this in every channel
SMALLEST, LARGEST = 0.4, 1.5  # a fruit's area, as a share of its kind's
SQUARE = np.ones((3, 3), bool)


@dataclass(frozen=True)
class SeenFruit:
    kind: str | None  # None for a blob that is too large or too small to be one
    x: float
    y: float
    attached: bool


def see(picture: np.ndarray) -> list[SeenFruit]:
    """The fruit in a (64, 64, 3) uint8 picture.

    A fruit is attached if an unbroken, narrow line of wood runs from the middle of its top to the branch.
    """
    pixels = picture.astype(np.float32)
    nearest = ((PALETTE**2).sum(1) - 2 * pixels @ PALETTE.T).argmin(2) // len(SHADES)
    blobs = []
    for index in np.unique(nearest[nearest < len(NAMES)]):
        # Filling takes in the highlight; opening drops the blended edges of other things.
        labels, count = ndimage.label(
            ndimage.binary_opening(ndimage.binary_fill_holes(nearest == index), SQUARE)
        )
        blobs += [(NAMES[index], labels == label) for label in range(1, count + 1)]
    fruits, taken = [], np.zeros((SIZE, SIZE), bool)
    for name, blob in sorted(blobs, key=lambda item: -item[1].sum()):
        if (blob & ~taken).sum() >= 25:
            fruits.append((name, blob))
            taken |= blob
    wood, _ = ndimage.label((pixels.max(2) < DARK) & ~taken, SQUARE)
    spans = [(box[1].stop - box[1].start, label) for label, box in enumerate(ndimage.find_objects(wood), 1)]
    tree = np.isin(wood, [label for width, label in spans if width >= 0.75 * SIZE])
    return [_fruit(name, blob, tree) for name, blob in fruits]


def _fruit(name: str, blob: np.ndarray, tree: np.ndarray) -> SeenFruit:
    rows, columns = blob.nonzero()
    x, y, top = columns.mean() + 0.5, rows.mean() + 0.5, rows.min()
    share = len(rows) / (np.pi * KINDS[name].half_width * KINDS[name].half_height)
    left = max(0, round(x) - 3)
    stalk = tree[max(0, top - 5) : top, left : left + 6]
    touches = (ndimage.binary_dilation(blob, SQUARE, 3) & tree)[: round(y), left : left + 6].any()
    attached = touches and len(stalk) == 5 and stalk[:3].any(1).all() and not stalk[2:].all(1).any()
    return SeenFruit(name if SMALLEST <= share <= LARGEST else None, float(x), float(y), bool(attached))
