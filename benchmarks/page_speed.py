"""Time the playground's jobs against the same calls in Python, at a usual size and ten times it.

OMP_NUM_THREADS=1 python benchmarks/page_speed.py PHOTOGRAPHS [NAME...]

PHOTOGRAPHS is a folder of at least 20 JPEG files. Times are processor seconds of this process, which holds
the server and its visitor too, so other programs hardly change them. Both sides are warm.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from PIL import Image
from visitor import Visitor

import wellposed
from wellposed.io.files import write_json_lines
from wellposed.web.server import playground
from wellposed.worlds.orchard.rules import RULES

SEED = 9001  # no model was trained or tuned on it
SCENE = "a red cube left of a blue ball. a green can behind the cube"
EDITS = ("make the cube yellow", "swap the cube and the ball", "remove the can")
QUERIES = {"relations": ("a green can", "a red cube"), "photos": ("a dog on a sofa", "a person in a boat")}
MODELS = {"relations": wellposed.load("clevr"), "photos": wellposed.load("photos")}
CLEVR = MODELS["relations"]
NAMES = map("out{}".format, count())


@dataclass(frozen=True)
class Job:
    name: str
    size: str
    python: Callable[[], object]
    page: Callable[[], object]
    runs: int = 1  # more, if a run leaves nothing in a cache


def picture_jobs(page: Visitor, photographs: list[Path], scale: int) -> Iterator[Job]:
    n = 4 * scale

    def draw() -> None:
        for result in CLEVR.stream(SCENE, n, size=512):
            result.save(f"{next(NAMES)}.png")

    yield Job("draw", f"{n} pictures of 512 px", draw, lambda: page.draw("relations", SCENE, n, 512), 3)

    side = round(512 * scale**0.5)
    CLEVR.generate(SCENE, seed=SEED, size=512)[0].image.resize((side, side)).save("drawn.png")

    def edit() -> None:
        path = "drawn.png"
        for text in EDITS:
            result = CLEVR.edit(path, text)
            path = f"{next(NAMES)}.png"
            result.save(path)

    def edit_on_page() -> None:
        page.open("drawn.png")
        for text in EDITS:
            page.ask("picture", "edit", model="relations", text=text, seed=0)

    yield Job("edit", f"three in a row, {side} px", edit, edit_on_page, 3)

    size = (round(1265 * scale**0.5), round(949 * scale**0.5))
    Image.open(photographs[0]).resize(size).save("photo.jpg", quality=92)
    text = QUERIES["photos"][0]
    yield Job(
        "check",
        f"a photograph of {size[0] * size[1] / 1e6:.1f} megapixels",
        lambda: MODELS["photos"].check("photo.jpg", text),
        lambda: page.open("photo.jpg", "check", text, "photos"),
        3,
    )


def album_jobs(page: Visitor, role: str, folder: Path, size: str) -> Iterator[Job]:
    """The page's first job includes adding the files."""
    model = MODELS[role]
    first, second = QUERIES[role]
    paths = sorted(folder.iterdir())
    write_json_lines(folder / "metadata.jsonl", ({"file_name": path.name, "text": first} for path in paths))

    def add_and_search() -> None:
        page.choose("album", [*paths, folder / "metadata.jsonl"])
        page.ask("album", "search", model=role, text=first)

    yield Job("search", size, lambda: wellposed.find(first, folder, model=model), add_and_search)
    yield Job(
        "search again",
        size,
        lambda: wellposed.find(second, folder, model=model),
        lambda: page.ask("album", "search", model=role, text=second),
    )
    for name in ("score", "score again"):
        yield Job(
            name,
            size,
            lambda: wellposed.Summary(wellposed.score(folder, model=model)),
            lambda: page.ask("album", "score", model=role),
        )


def jobs(page: Visitor, photographs: list[Path], scale: int) -> Iterator[Job]:
    yield from picture_jobs(page, photographs, scale)
    drawings = Path(tempfile.mkdtemp(dir="."))
    for result in CLEVR.stream(SCENE, 10 * scale, seed=SEED):
        result.save(drawings / f"{result.seed}.png")
    yield from album_jobs(page, "relations", drawings, f"{10 * scale} drawings")
    photos = Path(tempfile.mkdtemp(dir="."))
    for path in photographs[: 2 * scale]:
        shutil.copy(path, photos)
    yield from album_jobs(page, "photos", photos, f"{2 * scale} photographs")


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def beside_learning(page: Visitor, learner: Visitor) -> str:
    """The slowest of the drawings that one visitor makes, one after another, while another learns a rule."""

    def draw() -> None:
        page.draw("diffusion", "a plum left of a lemon", 4)

    alone = min(seconds(draw) for _ in range(2))
    learner.ask("rules", "example", lesson=next(iter(RULES)))
    times = []
    with ThreadPoolExecutor() as pool:
        learning = pool.submit(learner.ask, "rules", "learn", scene="fruit", description="It hangs.", steps=4)
        while not learning.done():
            times.append(seconds(draw))
        learning.result()
    return (
        f"Four steered pictures: {alone:.1f} s alone, and at most {max(times):.1f} s in {len(times)} turns."
    )


def main(photographs: list[Path], names: list[str]) -> None:
    print("| Job | Size | Python | Page |\n|---|---|---|---|")
    MODELS["photos"].check(photographs[-1], "a cat")
    with playground(*MODELS.values()) as address:
        page = Visitor(address)
        for scale in (1, 10) if names != ["learning"] else ():
            for job in jobs(page, photographs, scale):
                if not names or job.name in names:
                    runs = [(seconds(job.python), seconds(job.page)) for _ in range(job.runs)]
                    python, on_page = map(statistics.median, zip(*runs))
                    print(f"| {job.name} | {job.size} | {python:.2f} s | {on_page:.2f} s |", flush=True)
        if not names or "learning" in names:
            print(f"\n{beside_learning(page, Visitor(address))}")


if __name__ == "__main__":
    found = sorted(Path(sys.argv[1]).resolve().glob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["WELLPOSED_CACHE"] = scratch
        main(found, sys.argv[2:])
