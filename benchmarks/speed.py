"""Time the bundled model through Python and the command: python benchmarks/speed.py (Linux)."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import wellposed
from wellposed.worlds.catalog.clevr import WORLD
from wellposed.worlds.make import sample_example

SEED = 9001  # no model was trained or tuned on it


def median_time(work: Callable[[int], object], repeats: int) -> float:
    times = []
    for index in range(repeats):
        start = time.perf_counter()
        work(index)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "wellposed", *map(str, arguments)], capture_output=True)


def peak_megabytes(*arguments: object) -> float:
    """The command's own high-water mark; getrusage would count what it inherits from this process."""
    program = "import sys, wellposed.cli as c; c.main(sys.argv[1:]); print(open('/proc/self/status').read())"
    status = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True
    )
    return int(status.stdout.partition("VmHWM:")[2].split()[0]) / 1024


def main(folder: Path) -> None:
    def report(name: str, seconds: float) -> None:
        print(f"{name:58}{seconds * 1000:9.1f} ms", flush=True)

    model = wellposed.load("clevr")
    texts = [model.vocabulary.text(sample_example(WORLD, SEED, 3, index)[1]) for index in range(5000)]
    picture = folder / "one.png"
    model.generate(texts[0])[0].save(picture)
    print(f"{os.cpu_count()} cores, {model.engine.device}; three relations; retries and PNGs included")

    def batch(_: int) -> None:
        for index, result in enumerate(model.stream(texts[:1000])):
            result.save(folder / f"{index}.png")

    report("generate, a picture in a batch of 1,000", median_time(batch, 1) / 1000)
    report(
        "generate, one, warm (median of 30)",
        median_time(lambda i: model.generate(texts[i])[0].save(picture), 30),
    )
    flipped = [text.replace("left", "@").replace("right", "left").replace("@", "right") for text in texts]
    sideways = [index for index, text in enumerate(texts[:1000]) if text != flipped[index]]

    def edit(case: int) -> None:
        model.edit(folder / f"{sideways[case]}.png", flipped[sideways[case]]).save(folder / "edited.png")

    report("edit, warm (median of 30)", median_time(edit, 30))
    report("describe, warm (median of 30)", median_time(lambda i: model.describe(folder / f"{i}.png"), 30))
    for count in (1, 240, 2400):
        report(
            f"rank {count:,}, warm (median of 5)",
            median_time(lambda _, n=count: model.rank(picture, texts[:n]), 5),
        )
    report("command: --help (median of 5)", median_time(lambda _: command("--help"), 5))
    report(
        "command: generate one (median of 5)",
        median_time(lambda i: command("generate", texts[i], "-o", picture), 5),
    )
    for count in (500, 5000):
        (folder / "list.txt").write_text("\n".join(texts[:count]))
        start = time.perf_counter()
        peak = peak_megabytes("generate", "--from", folder / "list.txt", "-o", folder / "many")
        report(
            f"command: generate {count:,}, a picture (peak {peak:.0f} MB)",
            (time.perf_counter() - start) / count,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
