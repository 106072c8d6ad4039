"""Pictures made by rule for train.py: things that belong to no world, and simple worlds of many looks."""

import io
import string
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIDE = 128
SIZE = (SIDE, SIDE)
BICUBIC = Image.Resampling.BICUBIC


def pick(rng, options):
    return options[rng.integers(len(options))]


def any_color(rng):
    color = rng.uniform(0, 255, 3)
    return tuple(int(value) for value in color.mean() + (color - color.mean()) * pick(rng, [0, 0.4, 1, 1, 1]))


def vivid_color(rng):
    return tuple(pick(rng, [20, 50, 130, 220, 245]) for _ in range(3))


def paper_color(rng):
    """Mostly white or gray, as behind most pages and charts."""
    gray = pick(rng, [255, 255, 255, 240, 225, 180, 128, 110, 40, 15])
    return any_color(rng) if rng.random() < 0.15 else (gray, gray, gray)


def ink_on(paper):
    return (20, 20, 20) if sum(paper) > 330 else (230, 230, 230)


def cropped(rng, image, least, size=SIZE):
    """A random part, with at least the share `least` of each side."""
    extent = rng.uniform(least, 1, 2) * image.size
    corner = rng.uniform(0, 1, 2) * (image.size - extent)
    return image.resize(size, BICUBIC, box=(*corner, *(corner + extent)))


def degraded(rng, image):
    """Perhaps made small, and perhaps saved as JPEG."""
    if rng.random() < 0.15:
        side = pick(rng, [32, 32, 48, 64])
        image = image.resize((side, side), BICUBIC)
    if rng.random() < 0.25:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=int(rng.integers(35, 90)))
        image = Image.open(file).convert("RGB")
    return image


def gradient(rng):
    ends = np.array([paper_color(rng), any_color(rng)])
    weights = rng.uniform(0, 1, (2, 2, 1)) * rng.uniform(0.2, 1)
    corners = ends[0] + weights * (ends[1] - ends[0])
    return Image.fromarray(corners.astype(np.uint8)).resize(SIZE, BICUBIC)


def noise(rng):
    side = pick(rng, [6, 12, 24, 48, 64, 128, 128, 128])
    values = rng.normal(size=(side, side, pick(rng, [1, 3]))) * pick(rng, [15, 30, 50, 75, 75])
    mean = any_color(rng) if rng.random() < 0.4 else (128, 128, 128)
    image = Image.fromarray((values + mean).clip(0, 255).astype(np.uint8))
    return image.resize(SIZE, pick(rng, [BICUBIC, Image.Resampling.NEAREST]))


def pattern(rng):
    """Stripes or checks."""
    ys, xs = np.indices(SIZE) * rng.uniform(0.08, 0.7)
    angle = pick(rng, [0, np.pi / 2, rng.uniform(0, np.pi)])
    wave = np.sin(xs * np.cos(angle) + ys * np.sin(angle))
    if rng.random() < 0.5:
        wave *= np.sin(ys * np.cos(angle) - xs * np.sin(angle))
    colors = np.array([any_color(rng), paper_color(rng)], np.uint8)
    return Image.fromarray(colors[(wave > 0).astype(int)])


@cache
def lettering():
    """A mask of lines of made-up words, from which all text is cut."""
    rng = np.random.default_rng(0)
    page = Image.new("L", (640, 640))
    font = ImageFont.load_default(14)
    for top in range(0, page.height, 20):
        words = ["".join(rng.choice(list(string.ascii_lowercase), rng.integers(1, 9))) for _ in range(24)]
        line = " ".join(words[: pick(rng, [0, 5, 12, 24, 24, 24, 24])])
        ImageDraw.Draw(page).text((0, top), line.title() if rng.random() < 0.3 else line, 255, font)
    return page


def write(rng, image, box, ink, zoom):
    left, top, right, bottom = (int(edge) for edge in box)
    size = np.maximum([right - left, bottom - top], 1)
    extent = np.minimum(size / zoom, 640)
    row = rng.integers(1 + (640 - extent[1]) // 20) * 20
    mask = lettering().resize(tuple(size), Image.Resampling.BOX, box=(0, row, extent[0], row + extent[1]))
    image.paste(ink, (left, top), mask)


def page(rng, ground=None):
    paper = paper_color(rng)
    image = ground or Image.new("RGB", SIZE, paper)
    ink = any_color(rng) if rng.random() < 0.25 else ink_on(image.getpixel((64, 64)))
    margin = rng.integers(0, 20)
    box = (margin, margin, pick(rng, [SIDE - margin, 80]), pick(rng, [SIDE - margin, SIDE - margin, 60]))
    write(rng, image, box, ink, np.exp(rng.uniform(-1.7, 0.6)))
    return image


def screenshot(rng, photo):
    paper = paper_color(rng)
    image = Image.new("RGB", SIZE, paper)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, SIDE, rng.integers(3, 14)), any_color(rng))
    if rng.random() < 0.5:
        pen.rectangle((0, 0, rng.integers(8, 35), SIDE), paper_color(rng))
    for _ in range(rng.integers(3, 10)):
        corner = rng.integers(0, 105, 2)
        extent = rng.integers([10, 4], [90, pick(rng, [9, 50])])
        box = (*corner.tolist(), *(corner + extent).tolist())
        kind = rng.random()
        if kind < 0.12:
            image.paste(cropped(rng, photo, 0.5, tuple(extent)), box[:2])
            continue
        fill = any_color(rng) if kind < 0.4 else paper
        pen.rectangle(box, fill, pick(rng, [None, (190, 190, 190)]))
        write(rng, image, box, ink_on(fill), rng.uniform(0.15, 0.4))
    return image


def chart(rng):
    """Bars, lines, dots, a pie or a grid of colours, drawn at twice the size so that lines are thin."""
    paper = paper_color(rng) if rng.random() < 0.4 else (255, 255, 255)
    image = Image.new("RGB", (2 * SIDE, 2 * SIDE), paper)
    pen = ImageDraw.Draw(image)
    left, top = rng.integers(8, 40, 2).tolist()
    right, bottom = rng.integers(215, 250, 2).tolist()
    colors = [pick(rng, [any_color, vivid_color])(rng) for _ in range(pick(rng, [1, 3, 8]))]
    kind = pick(rng, ["bars", "bars", "lines", "dots", "pie", "cells"])
    count = int(rng.integers(3, 12))
    step = (right - left) / count
    if kind != "pie":
        ink = pick(rng, [ink_on(paper), (150, 150, 150)])
        if rng.random() < 0.5:
            pen.rectangle((left, top, right, bottom), pick(rng, [None, None, (232, 232, 240)]), ink)
        elif rng.random() < 0.8:
            pen.line([(left, top), (left, bottom), (right, bottom)], ink, pick(rng, [1, 2]))
        for y in np.linspace(top, bottom, pick(rng, [0, 0, 6])):
            pen.line([(left, y), (right, y)], (200, 200, 200))
    if kind == "bars":
        width = step * rng.uniform(0.5, 1)
        for x in left + 3 + step * np.arange(count):
            pen.rectangle((x, rng.uniform(top, bottom - 10), x + width, bottom), pick(rng, colors))
    elif kind == "lines":
        for color in colors[:4]:
            walk = rng.normal(size=count * pick(rng, [1, 6])).cumsum()
            ys = top + (walk - walk.min()) / np.ptp(walk) * (bottom - top)
            pen.line(list(zip(np.linspace(left, right, len(ys)), ys)), color, pick(rng, [1, 1, 2, 3]))
    elif kind == "dots":
        radius = rng.uniform(1, 7)
        for centre in rng.uniform((left, top), (right, bottom), (pick(rng, [15, 40, 150]), 2)):
            pen.circle(tuple(centre), radius, pick(rng, colors))
    elif kind == "pie":
        radii = rng.uniform(70, 115) * rng.permutation([1, rng.uniform(0.45, 1)])
        for end in [360, *sorted(rng.uniform(0, 360, count // 2 + 1), reverse=True)]:
            pen.pieslice((*(SIDE - radii), *(SIDE + radii)), 0, end, vivid_color(rng))
    else:
        cells = Image.fromarray(rng.integers(0, 256, (count, count, 3), np.uint8))
        image.paste(cells.resize((right - left, bottom - top), Image.Resampling.NEAREST), (left, top))
    if rng.random() < 0.7:
        write(rng, image, (left, bottom + 2, right, bottom + 9), ink_on(paper), 0.4)
    image = image.reduce(2)
    return image.transpose(Image.Transpose.ROTATE_270) if rng.random() < 0.15 else image


def clutter(rng, ground=None):
    """Strokes and patches of many sizes."""
    image = ground or gradient(rng)
    pen = ImageDraw.Draw(image)
    for _ in range(pick(rng, [12, 20, 40, 100])):
        centre = rng.uniform(0, SIDE, 2)
        extent = np.exp(rng.uniform(0.7, 3.4, 2))
        shape = pick(rng, [pen.line, pen.line, pen.ellipse, pen.rectangle])
        shape((*(centre - extent), *(centre + extent)), any_color(rng))
    return image


def cut_out(rng, photo, ground):
    """One or two large pieces of a photograph on a plain ground, like a product in a catalogue."""
    mask = Image.new("L", SIZE)
    for _ in range(pick(rng, [1, 1, 2])):
        angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        radii = rng.uniform(0.6, 1, (12, 1)) * rng.permutation([rng.uniform(36, 62), rng.uniform(16, 50)])
        corners = rng.uniform(35, 93, 2) + radii * np.stack([np.cos(angles), np.sin(angles)], 1)
        ImageDraw.Draw(mask).polygon(corners.flatten().tolist(), 255)
    return Image.composite(cropped(rng, photo, 0.15), ground, mask.filter(ImageFilter.BoxBlur(0.5)))


def recolored(rng, photo):
    """A few hundred photographs must stand for all."""
    image = cropped(rng, photo, pick(rng, [0.15, 0.4, 0.8]))
    if rng.random() < 0.25:
        image = Image.merge("RGB", [image.getchannel(int(index)) for index in rng.permutation(3)])
    if rng.random() < 0.25:
        image = image.transpose(pick(rng, list(Image.Transpose)))
    if rng.random() < 0.3:
        image = Image.blend(image, image.convert("L").convert("RGB"), min(1, rng.uniform(0.3, 1.3)))
    return image


def stranger(rng, photos, floors):
    """A picture of no world. Some stand on a world's own floor, so that the floor alone does not decide."""
    photo = pick(rng, photos)
    floor = pick(rng, floors).copy()
    makers = [
        (10, lambda: recolored(rng, photo)),
        (2, lambda: cut_out(rng, photo, Image.new("RGB", SIZE, paper_color(rng)))),
        (1.5, lambda: cut_out(rng, photo, gradient(rng))),
        (0.7, lambda: cut_out(rng, photo, floor)),
        (1.5, lambda: page(rng)),
        (0.2, lambda: page(rng, floor)),
        (1.5, lambda: screenshot(rng, photo)),
        (2.5, lambda: chart(rng)),
        (1, lambda: clutter(rng)),
        (0.3, lambda: clutter(rng, floor)),
        (1, lambda: noise(rng)),
        (0.4, lambda: pattern(rng)),
    ]
    weights = np.array([weight for weight, _ in makers])
    return makers[rng.choice(len(makers), p=weights / weights.sum())][1]()


class SimpleWorld:
    """A few kinds of flat shape or sprite, on one ground or on a different photograph each time."""

    def __init__(self, rng, photos):
        self.photos = photos
        grounds = [
            lambda: Image.new("RGB", SIZE, paper_color(rng)),
            lambda: Image.new("RGB", SIZE, paper_color(rng)),
            lambda: Image.new("RGB", SIZE, any_color(rng)),
            lambda: gradient(rng),
            lambda: recolored(rng, pick(rng, photos)),
            lambda: None,
            lambda: None,
        ]
        self.ground = pick(rng, grounds)()
        self.radius = rng.uniform(8, 17)
        self.colors = [vivid_color(rng) for _ in range(5)]
        self.corners = [pick(rng, [3, 4, 4, 5, 6, 32, 32]) for _ in range(3)]
        self.outline = pick(rng, [None, None, None, (0, 0, 0)])
        self.sprites = []
        if self.ground is not None and rng.random() < 0.25:
            self.sprites = [cropped(rng, pick(rng, photos), 0.1) for _ in range(5)]

    def picture(self, rng):
        image = self.ground.copy() if self.ground else recolored(rng, pick(rng, self.photos))
        for centre in rng.uniform(self.radius, SIDE - self.radius, (rng.integers(2, 6), 2)):
            circle = (*centre.tolist(), self.radius * rng.uniform(0.8, 1.2))
            corners = pick(rng, self.corners)
            if self.sprites:
                mask = Image.new("L", SIZE)
                ImageDraw.Draw(mask).regular_polygon(circle, corners, fill=255)
                image.paste(pick(rng, self.sprites), mask=mask)
            else:
                fill = pick(rng, self.colors)
                ImageDraw.Draw(image).regular_polygon(circle, corners, fill=fill, outline=self.outline)
        return image
