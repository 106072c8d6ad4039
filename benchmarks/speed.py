"""Time every command through Python, the command line and the page, at a usual size and ten times it.

python benchmarks/speed.py [NAME...] (Linux). Python and the page are warm; the command starts cold.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from pixel_speed import TEXT, paper_sampler_seconds
from visitor import Visitor

import wellposed
from wellposed.web.server import playground
from wellposed.worlds.catalog.clevr import WORLD
from wellposed.worlds.make import sample_example

SEED = 9001  # no model was trained or tuned on it
FRUIT = "a plum left of a lemon"
SCENE = "fruits on the tree"
WORDS = "It hangs by its stalk."
MODEL = wellposed.load("clevr")
ORCHARD = wellposed.load("orchard")
TEXTS = [MODEL.vocabulary.text(sample_example(WORLD, SEED, 3, index)[1]) for index in range(5000)]
NAMES = map("out{}".format, count())
# The command's own high-water mark; getrusage would count what it inherits from this process.
PROGRAM = """
import sys, wellposed.cli as cli
status = cli.main()
print(open("/proc/self/status").read())
sys.exit(status)
"""


@dataclass(frozen=True)
class Job:
    name: str
    size: str
    python: Callable[[], object]
    command: str  # OUT stands for a new name
    page: Callable[[Visitor], object] | None = None


def save_all(results: Iterator) -> None:
    folder = Path(next(NAMES))
    for index, result in enumerate(results):
        result.save(folder / f"{index}.png")


def listing(lines: int) -> Path:
    path = Path(f"{lines}.txt")
    path.write_text("\n".join(TEXTS[:lines]))
    return path


def drawing_jobs(scale: int) -> Iterator[Job]:
    n = 6 * scale
    yield Job(
        "generate",
        f"{n} pictures",
        lambda: save_all(MODEL.stream(TEXTS[0], n)),
        f"generate '{TEXTS[0]}' -n {n} -o OUT",
        lambda page: page.draw("relations", TEXTS[0], n),
    )
    yield Job(
        "generate --size 512",
        f"{n} pictures",
        lambda: save_all(MODEL.stream(TEXTS[0], n, size=512)),
        f"generate '{TEXTS[0]}' -n {n} --size 512 -o OUT",
    )
    yield Job(
        "steer",
        f"{n} pictures",
        lambda: save_all(ORCHARD.stream(FRUIT, n)),
        f"generate '{FRUIT}' --model orchard -n {n} -o OUT",
        lambda page: page.draw("diffusion", FRUIT, n),
    )
    lines = 500 * scale
    yield Job(
        "generate --from",
        f"{lines:,} lines",
        lambda: save_all(MODEL.stream(TEXTS[:lines])),
        f"generate --from {listing(lines)} -o OUT",
    )
    pictures = 200 * scale
    yield Job(
        "generate --random",
        f"{pictures:,} pictures",
        lambda: wellposed.synthesize(next(NAMES), pictures, model=MODEL),
        f"generate --random {pictures} -o OUT",
    )


def reading_jobs(scale: int) -> Iterator[Job]:
    side = round(1100 * scale**0.5)
    size = f"{side**2 / 1e6:.1f} megapixels"
    photo = f"photo{scale}.jpg"
    (drawn,) = MODEL.generate("a red cube left of a blue ball. a green can behind the cube")
    drawn.image.resize((side, side)).save(photo, quality=92)
    wish = "the cube right of the ball"
    yield Job(
        "describe", size, lambda: MODEL.describe(photo), f"describe {photo}", lambda page: page.open(photo)
    )
    yield Job(
        "check",
        size,
        lambda: MODEL.check(photo, wish),
        f"check {photo} '{wish}'",
        lambda page: page.open(photo, "check", wish),
    )
    for name, text in {"edit": wish, "edit, two changes": "remove the can and make the cube yellow"}.items():
        yield Job(
            name,
            size,
            lambda text=text: MODEL.edit(photo, text).save("edited.png"),
            f"edit {photo} '{text}' -o OUT.png",
            lambda page, text=text: page.open(photo, "edit", text),
        )
    lines = 240 * scale
    yield Job(
        "rank",
        f"{lines:,} lines",
        lambda: MODEL.rank("photo1.jpg", TEXTS[:lines]),
        f"rank photo1.jpg --from {listing(lines)}",
    )
    long_text = ". ".join([TEXTS[0]] * 3 * scale)
    yield Job(
        "parse", f"{len(long_text):,} characters", lambda: MODEL.parse(long_text), f"parse '{long_text}'"
    )


def folder_jobs(scale: int) -> Iterator[Job]:
    pictures = 300 * scale
    data = f"data{pictures}"
    wellposed.synthesize(data, pictures, model=MODEL, relations=1)
    size = f"{pictures:,} pictures"
    yield Job(
        "score",
        size,
        lambda: wellposed.Summary(wellposed.score(data, model=MODEL, cache=False)),
        f"score {data} --model clevr --no-cache",
    )
    yield Job(
        "find",
        size,
        lambda: wellposed.find(TEXTS[0], data, model=MODEL),
        f"find '{TEXTS[0]}' {data} --model clevr",
    )
    for name, train, effort in [
        ("train", wellposed.train, 0.02),
        ("train-judge", wellposed.train_judge, 0.01),
    ]:
        yield Job(
            name,
            f"{size}, effort {effort}",
            lambda train=train, effort=effort: train(data, next(NAMES), effort=effort),
            f"{name} {data} --effort {effort} -o OUT",
        )


def data_jobs(scale: int) -> Iterator[Job]:
    renders = 40 * scale
    yield Job(
        "data clevr",
        f"{renders} pictures",
        lambda: wellposed.make_data("clevr", next(NAMES), renders, test_size=0),
        f"data clevr -n {renders} --test-size 0 -o OUT",
    )
    pictures = 200 * scale
    yield Job(
        "data orchard",
        f"{pictures:,} pictures",
        lambda: wellposed.make_orchard(next(NAMES), pictures),
        f"data orchard -n {pictures} -o OUT",
    )


def rule_jobs(scale: int) -> Iterator[Job]:
    number = min(12 * scale, 100)  # the page's limit
    photos = wellposed.make_orchard(f"photos{number}", number, attached=True)
    learn = partial(wellposed.learn_rule, photos, model=ORCHARD, scene=SCENE, description=WORDS, previews=0)
    options = f"--model orchard --scene '{SCENE}' --description '{WORDS}' --steps 40 --previews 0"
    yield Job(
        "rule learn",
        f"{number} photos, 40 steps",
        lambda: learn(f"{next(NAMES)}.safetensors", steps=40),
        f"rule learn {photos} {options} -o OUT.safetensors",
        lambda page: page.learn(photos, scene=SCENE, description=WORDS, steps=40),
    )
    if not Path("rule.safetensors").exists():
        learn("rule.safetensors", steps=2)
    n = 6 * scale
    yield Job(
        "rule compare",
        f"{n} pictures a row",
        lambda: wellposed.compare_rule("rule.safetensors", model=ORCHARD, n=n, clip=None).grid(),
        f"rule compare rule.safetensors --model orchard --clip none -n {n} -o OUT.png",
        lambda page: page.compare("rule.safetensors", n),
    )


def evaluation_jobs(scale: int) -> Iterator[Job]:
    n = 4 * scale
    yield Job(
        "eval relations",
        f"{n} a row",
        lambda: wellposed.evaluate_relations(MODEL, n=n, frechet=False),
        f"eval relations -n {n} --no-frechet",
    )
    yield Job(
        "eval steering",
        f"{n} a row",
        lambda: wellposed.evaluate_steering(ORCHARD, n=n, rules="rule.safetensors"),
        f"eval steering -n {n} --rule rule.safetensors",
    )


def seconds(work: Callable[[], object]) -> float:
    """Quick work is repeated, up to seven times, for its median."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def cold(command: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    peaks = []

    def run() -> None:
        line = shlex.split(command.replace("OUT", next(NAMES)))
        result = subprocess.run([sys.executable, "-c", PROGRAM, *line], capture_output=True, text=True)
        assert result.returncode in (0, 1) and "VmHWM" in result.stdout, result.stderr
        peaks.append(int(result.stdout.partition("VmHWM:")[2].split()[0]) / 1024)

    return seconds(run), max(peaks)


def timed_row(job: Job, page: Visitor) -> str:
    in_python = seconds(job.python)
    as_command, peak = cold(job.command)
    on_page = f"{seconds(partial(job.page, page)):.2f} s" if job.page else ""
    return (
        f"| `{job.name}` | {job.size} | {in_python:.3g} s | {as_command:.1f} s | {peak:.0f} MB | {on_page} |"
    )


def main(names: list[str]) -> None:
    print(f"{os.cpu_count()} cores, {MODEL.device}\n\n| Job | Size | Python | Command | Its peak | Page |")
    print("|---" * 6 + "|")
    with playground(MODEL, ORCHARD) as address:
        page = Visitor(address)
        for jobs in (drawing_jobs, reading_jobs, folder_jobs, data_jobs, rule_jobs, evaluation_jobs):
            for small, large in zip(jobs(1), jobs(10)):
                if not names or small.name in names:
                    print(timed_row(small, page), flush=True)
                    print(timed_row(large, page), flush=True)
    if not names or "paper" in names:
        ours = seconds(lambda: MODEL.generate(TEXT, 100)) / 100
        theirs = paper_sampler_seconds()
        print(f"\nThree relations: {ours:.3f} s a picture, and {theirs:.0f} s by the paper's sampler")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)
        os.environ["WELLPOSED_CACHE"] = temporary
        main(sys.argv[1:])
