"""Which pictures each model reads: python benchmarks/domain.py DATA RUNS [MODEL ...]

DATA holds photos/test, generated, fruit, clevr and blocks. RUNS holds the rendered sets test-WORLD and
test-WORLD-varied. The pages and charts here come from other code than those that taught the recogniser.
"""

import io
import json
import sys
import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

import wellposed
from wellposed.io.images import is_picture, read_image

EACH = 60  # made-up pictures of one kind
PROSE = Path(__file__).parents[1].joinpath("LICENSE").read_text() * 8


def color(rng):
    return tuple(rng.integers(256, size=3).tolist())


def noise(rng):
    side = rng.choice([32, 128, 256, 1024])
    return Image.fromarray(rng.integers(256, size=(side, side, 3), dtype=np.uint8))


def text_page(rng):
    width = int(rng.choice([256, 600, 1000]))
    size = int(rng.integers(10, 30))
    image = Image.new("RGB", (width, int(width * rng.uniform(0.7, 1.4))), "white")
    lines = textwrap.wrap(PROSE[rng.integers(900) :], int(1.7 * width / size))[: rng.integers(6, 50)]
    ImageDraw.Draw(image).text(
        (width / 20, width / 20), "\n".join(lines), "black", ImageFont.load_default(size)
    )
    return image


def window(rng):
    """Like a screenshot: a title bar, and a list with icons and buttons."""
    ground, ink = [("white", "black"), ("#ececec", "#333333"), ("#1e1e1e", "#dddddd")][rng.integers(3)]
    image = Image.new("RGB", (800, 500), ground)
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, 800, 36), color(rng))
    for top in range(60, int(rng.integers(250, 480)), int(rng.integers(35, 90))):
        pen.ellipse((20, top, 48, top + 28), color(rng))
        pen.text((60, top + 6), " ".join(PROSE[top : top + rng.integers(20, 80)].split()), ink, font_size=14)
        pen.rounded_rectangle((680, top, 770, top + 28), 6, color(rng))
    return image


def chart(rng):
    figure = Figure((rng.uniform(3, 6), 3.5), dpi=70)
    axes = figure.subplots()
    values = rng.uniform(1, 9, rng.integers(3, 9))
    colors = [f"C{index}" for index in rng.integers(10, size=len(values))]
    plots = [
        lambda: axes.bar(range(len(values)), values, color=colors),
        lambda: axes.plot(rng.normal(size=(30, 3)).cumsum(0)),
        lambda: axes.scatter(*rng.normal(size=(2, 40)), c=rng.random(40), s=rng.uniform(20, 200)),
        lambda: axes.pie(values),
        lambda: axes.hist(rng.normal(size=300), 20),
    ]
    plots[rng.integers(len(plots))]()
    file = io.BytesIO()
    figure.savefig(file)
    return Image.open(file).convert("RGB")


def gradient(rng):
    mask = Image.linear_gradient("L").rotate(90 * rng.integers(4))
    return Image.composite(
        Image.new("RGB", mask.size, color(rng)), Image.new("RGB", mask.size, color(rng)), mask
    )


def cluttered_gradient(rng):
    image = gradient(rng)
    pen = ImageDraw.Draw(image)
    for _ in range(rng.integers(8, 30)):
        corners = (rng.uniform(0, 256, 2) + rng.normal(0, 20, (3, 2))).flatten().tolist()
        shape = pen.polygon if rng.random() < 0.6 else pen.line
        shape(corners, color(rng))
    return image


def plain(rng):
    return gradient(rng) if rng.random() < 0.5 else Image.new("RGB", (200, 150), color(rng))


def as_jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=60)
    return Image.open(file).convert("RGB")


def picture_sets(data, runs):
    """Each kind's name and pictures."""
    for name in ("photos/test", "generated", "fruit", "clevr", "blocks"):
        images = [read_image(path) for path in sorted(Path(data, name).rglob("*")) if is_picture(path)]
        yield name, images
        if name in ("clevr", "blocks"):
            yield f"{name}, enlarged", [image.resize((3 * image.width, 3 * image.height)) for image in images]
            yield f"{name}, JPEG", [as_jpeg(image) for image in images]
    for world in ("clevr", "toys", "rooms", "blocks"):
        for name in (f"test-{world}", f"test-{world}-varied"):
            images = [Image.fromarray(picture) for picture in np.load(Path(runs, name, "train.npz"))["ims"]]
            yield name, images
        yield f"{name}, JPEG", [as_jpeg(image) for image in images]
    for make in (noise, text_page, window, chart, cluttered_gradient, plain):
        rng = np.random.default_rng(5)
        yield make.__name__, [make(rng) for _ in range(EACH)]


def measure(data, runs, *names):
    """For each kind of picture, how many there are and how many each model accepts."""
    domains = {
        name: wellposed.load(name).domain for name in names or ("clevr", "rooms", "blocks", "blocks-pixels")
    }
    return {
        kind: {"n": len(images)}
        | {name: sum(map(domain.includes, images)) for name, domain in domains.items()}
        for kind, images in picture_sets(data, runs)
    }


if __name__ == "__main__":
    for kind, counts in measure(*sys.argv[1:]).items():
        print(f"{kind:26}", json.dumps(counts))
