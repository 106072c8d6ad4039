"""Kills long jobs at random moments, and resumes them. Set MOMENTS for more than one kill each."""

import multiprocessing
import os
import random
import re
import shutil
import signal
import sys
import time
from dataclasses import replace

import flat
import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file

from wellposed.cli import main
from wellposed.fitting import trainer as training
from wellposed.io.files import read_json
from wellposed.objects.learning import recipe
from wellposed.worlds import make

MOMENTS = int(os.environ.get("MOMENTS", 1))
JOBS = {
    "data": "data clevr -n 32 --test-size 0 -o OUT",
    "train": "train FLAT -o OUT",
    "rule": "rule learn PHOTOS --model orchard --scene a --description b --steps 30 --previews 0 "
    "-o OUT/a.safetensors",
}
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs signals")


def work(arguments, ready):
    training.CHECKPOINT_SECONDS = 0.05  # so that many kills land in a write
    make.SHARD = make.BATCH
    steps = {"sort": 25, "spot": 40, "name": 30}
    for stages in (recipe.CUTOUT_STAGES, recipe.LAYOUT_STAGES, recipe.PREDICATE_STAGES):
        stages[:] = [replace(stage, steps=steps.get(stage.name, 4)) for stage in stages]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    ready.set()
    sys.exit(main(arguments))


def contents(folder):
    """Opens every file that is not a hidden, unfinished one."""
    readers = {
        ".npz": lambda path: {key: value.tobytes() for key, value in np.load(path).items()},
        ".safetensors": lambda path: {k: v.numpy().tobytes() for k, v in load_file(path).items()},
        ".png": lambda path: Image.open(path).tobytes(),
        ".json": read_json,
        ".csv": lambda path: path.read_text(),
    }
    paths = [path for path in folder.rglob("[!.]*") if path.is_file()]
    return {path.relative_to(folder): readers[path.suffix](path) for path in paths}


@pytest.mark.parametrize("job", JOBS)
def test_a_stopped_job_resumes_to_the_same_result(job, tmp_path, photos):
    out = tmp_path / "out"
    rng = random.Random(job)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["wellposed.diffusion.rules.learning", "wellposed.jobs.training"])
    pictures = flat.write(tmp_path / "flat", 60)
    for path in pictures.glob("*.png"):  # pictures need not be square
        Image.open(path).resize((141, 99)).save(path)
    places = {"OUT": out, "FLAT": pictures, "PHOTOS": photos}
    arguments = [re.sub("OUT|FLAT|PHOTOS", lambda m: str(places[m[0]]), word) for word in JOBS[job].split()]

    def attempt(seconds=None, how=None):
        ready = context.Event()
        process = context.Process(target=work, args=(arguments, ready))
        process.start()
        assert ready.wait(120)
        began = time.monotonic()
        process.join(seconds)
        if process.is_alive():
            os.kill(process.pid, how)
            process.join()
        return process.exitcode, time.monotonic() - began

    status, whole = attempt()
    expected = contents(out)
    assert status == 0 and len(expected) > 3

    assert main([*arguments, "--seed", "1"]) == 2  # another run does not take its place

    def finish():
        assert attempt()[0] == 0 and contents(out) == expected and not [*out.rglob(".*")]
        shutil.rmtree(out)

    finish()
    for how in [signal.SIGKILL] * MOMENTS + [signal.SIGINT] * max(1, MOMENTS // 4):
        while (status := attempt(rng.uniform(0.02, 0.6) * whole, how)[0]) == 0:
            finish()
        assert status in (-how, 130)
        contents(out)
    finish()
