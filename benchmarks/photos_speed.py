"""Times `score` and `find` on photographs, beside transformers' zero-shot detection pipeline.

    python benchmarks/photos_speed.py ../shared/data/photos/test --sizes 400 4000 --large 50

The folder is in COCO's format. Its pictures are copied, or enlarged to 12 megapixels, and each gets a
sentence about two of its things. Both sides have their models loaded and warm, and `score` has no cache.
"""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import transformers

import wellposed
from wellposed.io.locating import DETECTOR
from wellposed.photos.coco import Photo, read_album
from wellposed.photos.detectors import PROMPT

LARGE = (4000, 3000)


def nouns_in(photo: Photo) -> list[str]:
    return list(photo.boxes)[:2]


def make_folder(folder: Path, photos: list[Photo], count: int, is_large: bool = False) -> list[Path]:
    folder.mkdir()
    paths = []
    lines = []
    for number, photo in enumerate(islice(cycle(photos), count)):
        path = folder / f"{number:05}.jpg"
        if is_large:
            photo.open().resize(LARGE).save(path, quality=90)
        else:
            shutil.copyfile(photo.path, path)
        text = "the {} is left of the {}".format(*nouns_in(photo))
        lines.append(json.dumps({"file_name": path.name, "text": text}))
        paths.append(path)
    (folder / "metadata.jsonl").write_text("\n".join(lines))
    return paths


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--sizes", type=int, nargs="*", default=[400, 4000], help="numbers of pictures to score"
    )
    parser.add_argument("--large", type=int, default=50, help="pictures of 12 megapixels to score")
    parser.add_argument("--pipeline", type=int, default=50, help="pictures for transformers' pipeline")
    parser.add_argument("--search", type=int, default=700, help="pictures to search twice")
    options = parser.parse_args()
    photos = [photo for photo in read_album(options.data).photos if len(photo.boxes) > 1]
    model = wellposed.load("photos")
    pipeline = transformers.pipeline("zero-shot-object-detection", DETECTOR, device=model.device)

    def detect(paths: list[Path]) -> None:
        for path, photo in zip(paths, cycle(photos)):
            pipeline(str(path), candidate_labels=[PROMPT.format(noun) for noun in nouns_in(photo)])

    def score(folder: Path) -> None:
        for row in wellposed.score(folder, model=model, cache=False):
            if row.holds is None:
                raise SystemExit(f"{row.image} was not scored: {row.reason}")

    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        os.environ["WELLPOSED_CACHE"] = str(root / "cache")
        detect(make_folder(root / "warm", photos, 2))
        score(root / "warm")
        paths = make_folder(root / "pipeline", photos, options.pipeline)
        theirs = seconds(lambda: detect(paths)) / len(paths)
        print(f"pipeline, {len(paths)} pictures: {theirs:.3f} s each", flush=True)
        runs = [(count, False) for count in options.sizes] + [(options.large, True)]
        for number, (count, is_large) in enumerate(run for run in runs if run[0]):
            folder = root / f"score-{number}"
            make_folder(folder, photos, count, is_large)
            ours = seconds(lambda folder=folder: score(folder)) / count
            what = "pictures of 12 megapixels" if is_large else "pictures"
            print(f"score, {count} {what}: {ours:.3f} s each, {theirs / ours:.1f} times as fast", flush=True)
        if options.search:
            make_folder(root / "search", photos, options.search)
            for text in ("a dog on a bench", "a person left of a red umbrella"):
                taken = seconds(lambda text=text: wellposed.find(text, root / "search", model=model))
                print(f'find "{text}", {options.search} pictures: {taken:.2f} s', flush=True)


if __name__ == "__main__":
    main()
