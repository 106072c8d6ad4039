"""Time every command through Python, the command line and the page, at a usual size and ten times it.

python benchmarks/speed.py [NAME...] (Linux). Python and the page are warm; the command starts cold.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from gradio_client import Client, handle_file

import wellposed
from wellposed.web.forms import MOST_PICTURES
from wellposed.web.server import playground
from wellposed.worlds.catalog.clevr import WORLD
from wellposed.worlds.make import sample_example

SEED = 9001  # no model was trained or tuned on it
FRUIT, SCENE, WORDS = "a plum left of a lemon", "fruits on the tree", "It hangs by its stalk."
MODEL, ORCHARD = wellposed.load("clevr"), wellposed.load("orchard")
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
    command: list[object]
    page: Callable[[], object] | None = None


def save_all(results: Iterator) -> None:
    folder = Path(next(NAMES))
    for index, result in enumerate(results):
        result.save(folder / f"{index}.png")


def listing(n: int) -> Path:
    (path := Path(f"{n}.txt")).write_text("\n".join(TEXTS[:n]))
    return path


def jobs(scale: int, page: Client) -> Iterator[Job]:
    def job(name: str, size: str, python: Callable[[], object], *line: object, web: tuple = ()) -> Job:
        return Job(name, size, python, [*line], web and (lambda: page.predict(*web[1:], api_name=web[0])))

    n, text = 6 * scale, TEXTS[0]
    assert n <= MOST_PICTURES
    line = "generate", text, "-n", n, "-o", "OUT"
    yield job(
        "generate",
        f"{n} pictures",
        lambda: save_all(MODEL.stream(text, n)),
        *line,
        web=("/generate", text, n, 0),
    )
    line = "generate", FRUIT, "--model", "orchard", "-n", n, "-o", "OUT"
    yield job(
        "steer",
        f"{n} pictures",
        lambda: save_all(ORCHARD.stream(FRUIT, n)),
        *line,
        web=("/steer", FRUIT, n, 0),
    )
    m = 500 * scale
    line = "generate", "--from", listing(m), "-o", "OUT"
    yield job("generate --from", f"{m:,} lines", lambda: save_all(MODEL.stream(TEXTS[:m])), *line)
    k = 200 * scale
    line = "generate", "--random", k, "-o", "OUT"
    yield job(
        "generate --random",
        f"{k:,} pictures",
        lambda: wellposed.synthesize(next(NAMES), k, model=MODEL),
        *line,
    )

    side, photo = round(1100 * scale**0.5), f"photo{scale}.jpg"
    MODEL.generate("a red cube left of a blue ball. a green can behind the cube")[0].image.resize(
        (side, side)
    ).save(photo, quality=92)
    wish, size, file = "the cube right of the ball", f"{side**2 / 1e6:.1f} megapixels", handle_file(photo)
    yield job("describe", size, lambda: MODEL.describe(photo), "describe", photo, web=("/read", file))
    yield job(
        "check", size, lambda: MODEL.check(photo, wish), "check", photo, wish, web=("/check", file, wish)
    )
    line = "edit", photo, wish, "-o", "OUT.png"
    yield job(
        "edit", size, lambda: MODEL.edit(photo, wish).save("edited.png"), *line, web=("/edit", file, wish, 0)
    )
    r = 240 * scale
    yield job(
        "rank",
        f"{r:,} lines",
        lambda: MODEL.rank("photo1.jpg", TEXTS[:r]),
        "rank",
        "photo1.jpg",
        "--from",
        listing(r),
    )

    d = 40 * scale
    line = "data", "clevr", "-n", d, "--test-size", 0, "-o", "OUT"
    yield job(
        "data clevr",
        f"{d} pictures",
        lambda: wellposed.make_data("clevr", next(NAMES), d, test_size=0),
        *line,
    )
    yield job(
        "data orchard",
        f"{k:,} pictures",
        lambda: wellposed.make_orchard(next(NAMES), k),
        "data",
        "orchard",
        "-n",
        k,
        "-o",
        "OUT",
    )

    p = 12 * scale if scale == 1 else 100  # the page's limit
    photos = wellposed.make_orchard(f"photos{p}", p, attached=True)
    lesson = {"scene": SCENE, "description": WORDS, "steps": 40, "previews": 0}
    options = [word for key, value in lesson.items() for word in (f"--{key}", value)]
    yield job(
        "rule learn",
        f"{p} photos, 40 steps",
        lambda: wellposed.learn_rule(photos, f"{next(NAMES)}.safetensors", model=ORCHARD, **lesson),
        *("rule", "learn", photos, "--model", "orchard", *options, "-o", "OUT.safetensors"),
        web=("/learn", [*map(handle_file, photos.glob("*/*.png"))], SCENE, WORDS, 40),
    )
    if not Path("rule.safetensors").exists():
        wellposed.learn_rule(photos, "rule.safetensors", model=ORCHARD, **lesson | {"steps": 2})
    yield job(
        "rule compare",
        f"{n} pictures a row",
        lambda: wellposed.compare_rule("rule.safetensors", model=ORCHARD, n=n, clip=None).grid(),
        *(
            "rule",
            "compare",
            "rule.safetensors",
            "--model",
            "orchard",
            "--clip",
            "none",
            "-n",
            n,
            "-o",
            "OUT.png",
        ),
        web=("/compare", "", SCENE, n, 0),
    )

    t = 300 * scale
    wellposed.synthesize(data := f"data{t}", t, model=MODEL, relations=1)
    for name, call, effort in [
        ("train", wellposed.train, 0.02),
        ("train-judge", wellposed.train_judge, 0.01),
    ]:
        line = name, data, "--effort", effort, "-o", "OUT"
        yield job(
            name,
            f"{t:,} pictures, effort {effort}",
            lambda c=call, e=effort: c(data, next(NAMES), effort=e),
            *line,
        )
    e = 4 * scale
    line = "eval", "relations", "-n", e, "--no-frechet"
    yield job(
        "eval relations", f"{e} a row", lambda: wellposed.evaluate_relations(MODEL, n=e, frechet=False), *line
    )
    line = "eval", "steering", "-n", e, "--rule", "rule.safetensors"
    yield job(
        "eval steering",
        f"{e} a row",
        lambda: wellposed.evaluate_steering(ORCHARD, n=e, rules="rule.safetensors"),
        *line,
    )


def seconds(work: Callable[[], object]) -> float:
    """Quick work is repeated, up to seven times, for its median."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def cold(arguments: list[object]) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    peaks = []

    def run() -> None:
        line = [str(word).replace("OUT", next(NAMES)) for word in arguments]
        result = subprocess.run([sys.executable, "-c", PROGRAM, *line], capture_output=True, text=True)
        assert result.returncode in (0, 1) and "VmHWM" in result.stdout, result.stderr
        peaks.append(int(result.stdout.partition("VmHWM:")[2].split()[0]) / 1024)

    return seconds(run), max(peaks)


def main(names: list[str]) -> None:
    print(f"{os.cpu_count()} cores, {MODEL.device}\n\n| Job | Size | Python | Command | Its peak | Page |")
    print("|---" * 6 + "|")
    with playground(MODEL, ORCHARD) as address:
        page = Client(address, verbose=False, analytics_enabled=False)
        for pair in zip(jobs(1, page), jobs(10, page)):
            for job in pair if not names or pair[0].name in names else ():
                python, (command, peak) = seconds(job.python), cold(job.command)
                web = f"{seconds(job.page):.2f} s" if job.page else ""
                cells = (
                    f"`{job.name}`",
                    job.size,
                    f"{python:.3g} s",
                    f"{command:.1f} s",
                    f"{peak:.0f} MB",
                    web,
                )
                print(f"| {' | '.join(cells)} |", flush=True)
        page.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)
        main(sys.argv[1:])
