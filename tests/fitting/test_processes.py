"""Two processes, as `torchrun` and `accelerate launch` start them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import wellposed

# Runs several commands in one launch, and notes what each process wrote and the weights after each stage.
PROGRAM = """
import json, os, sys, zlib
from dataclasses import replace
from pathlib import Path
import wellposed
from wellposed.fitting import trainer as training
from wellposed.cli import main
from wellposed.objects.learning import recipe
from wellposed.pixels.presets import PRESETS

steps = {"find": 40, "centre": 20, "name": 30}
for stages in (recipe.CAPTION_STAGES, recipe.LAYOUT_STAGES, recipe.PREDICATE_STAGES):
    stages[:] = [replace(stage, steps=steps.get(stage.name, 2)) for stage in stages]
PRESETS["small"] = replace(PRESETS["small"], steps=4, review_every=2, chain=2, sampling_steps=2)
notes = {"written": [], "weights": [], "draws": []}
fit = training.Trainer.fit

def noting(self, name, module, loss, **options):
    def drawing():
        notes["draws"].append(training.torch.rand(()).item())
        return loss()

    run = fit(self, name, module, drawing, **options)
    state = b"".join(tensor.numpy().tobytes() for tensor in module.state_dict().values())
    notes["weights"].append(zlib.crc32(state))
    return run

training.Trainer.fit = noting
sys.addaudithook(lambda event, args: event == "os.rename" and notes["written"].append(str(args[1])))
for command in json.loads(sys.argv[1]):
    assert main(command) == 0
training.Trainer.fit = fit
written = list(notes["written"])
orchard = wellposed.load("orchard", device="cpu")
orchard.preset = replace(orchard.preset, sampling_steps=3)
rules = wellposed.evaluate_rules(orchard, n=3, steps=1, held_out=0)
notes |= {"rules": rules, "written": written}
Path(f"notes{os.environ['RANK']}.json").write_text(json.dumps(notes))
"""
TEXT = "a red cube above a blue cube"


@pytest.fixture(scope="module")
def launched(towers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    (folder / "program.py").write_text(PROGRAM)
    commands = [
        ["train", towers, "-o", "objects"],
        ["train", towers, "--engine", "pixels", "-o", "pixels"],
        ["train-judge", towers, "--effort", 0.0005, "-o", "judge"],
        ["generate", TEXT, "-n", 5, "--model", "blocks", "-o", "pictures"],
        ["eval", "relations", "--model", "blocks", "--data", towers, "-n", 5, "--no-frechet", "--json"],
        ["eval", "relations", "--world", "toys", "-n", 11, "--json"],
    ]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    words = json.dumps([[*map(str, command), "--device", "cpu"] for command in commands])
    result = subprocess.run(
        [*launcher, "--nproc-per-node=2", "program.py", words],
        cwd=folder,
        capture_output=True,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return folder, result.stdout, [json.loads((folder / f"notes{rank}.json").read_text()) for rank in (0, 1)]


def test_processes_draw_their_own_batches_and_stay_in_step(launched):
    first, second = launched[2]
    assert len(first["weights"]) >= 9 and first["weights"] == second["weights"]
    assert len(first["draws"]) == len(second["draws"]) and not {*first["draws"]} & {*second["draws"]}


def test_only_the_first_writes_a_model(launched):
    folder, out, (first, second) = launched
    assert [Path(path).name for path in second["written"]] == ["00002.png", "00003.png", "00004.png"]
    assert sum(Path(path).name == "weights.safetensors" for path in first["written"]) == 3
    assert out.count("held-out captions") == 2
    assert [wellposed.load(folder / name).kind for name in ("objects", "pixels")] == ["objects", "pixels"]


def test_shared_rule_evaluation_counts_every_picture(launched):
    first, second = launched[2]
    assert first["rules"] == second["rules"] and first["rules"]["rule"]["pictures"] == 8


def test_shared_generation_gives_one_processs_pictures(launched):
    for index, result in enumerate(wellposed.load("blocks", device="cpu").generate(TEXT, 5)):
        assert np.array_equal(Image.open(launched[0] / "pictures" / f"0000{index}.png"), result.image)


def test_shared_evaluation_gives_one_processs_scores(launched, towers, model):
    shared, toys = (json.loads(line) for line in launched[1].splitlines() if line.startswith("{"))
    assert toys == wellposed.evaluate_relations(model, world="toys", n=11)
    alone = wellposed.evaluate_relations(
        wellposed.load("blocks", device="cpu"), data=towers, n=5, frechet=False
    )
    for row, scores in alone.pop("generation").items():
        assert shared["generation"][row] == pytest.approx(scores, abs=1e-4)
    assert {key: shared[key] for key in alone} == alone
