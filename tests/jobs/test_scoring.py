"""`score` and `find`, on the bundled `clevr`, whose pictures need no download."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import wellposed
from wellposed.core.scene import SeenObject
from wellposed.io import cache
from wellposed.io.images import write_png
from wellposed.jobs import measures
from wellposed.jobs.summary import Share

LEFT = "a red cube left of a blue sphere"
RIGHT = "a red cube right of a blue sphere"


@pytest.fixture(scope="module")
def drawn(model):
    return model.generate([LEFT, RIGHT, "a red cube and another red cube"])


@pytest.fixture
def folder(tmp_path, drawn):
    for name, result in zip(("left", "right", "two"), drawn):
        result.save(tmp_path / "set" / f"{name}.png")
    return tmp_path / "set"


def caption(folder, *rows):
    lines = (json.dumps({"file_name": name, "text": text}) for name, text in rows)
    (folder / "metadata.jsonl").write_text("\n".join(lines))


def verdicts(folder, model, **options):
    return [row.holds for row in wellposed.score(folder, model=model, **options)]


def test_rows_keep_their_order_and_a_bad_one_stops_nothing(run, folder):
    (folder / "bad.png").write_text("no picture")
    hostile = "a <script>alert(1)</script>"
    names = ["right.png", "bad.png", "left.png", "absent.png", "right.png", "left.png"]
    caption(folder, *zip(names, [LEFT, LEFT, LEFT, LEFT, RIGHT, hostile]))
    status, out, errors = run("score", folder, "--model", "clevr", "--json", "--report", "report.html")
    rows = [json.loads(line) for line in out.splitlines()]
    assert [Path(row["image"]).name for row in rows] == names
    assert [row["holds"] for row in rows] == [False, None, True, None, True, None]
    assert list(rows[0]) == ["image", "text", "holds", "energy", "reason"]
    assert "right of" in rows[0]["reason"] and rows[0]["energy"] > rows[2]["energy"]
    assert status == 2 and "bad.png" in errors and "absent.png" in errors and "66.7% of 3" in errors
    page = Path("report.html").read_text()
    assert page.count("<figure>") == 4 and "data:image/jpeg" in page and "<script>" not in page


def test_pictures_that_hold_their_prompts(folder, model, drawn):
    prompt = "a (red cube:1.2) left of a blue sphere <lora:solids:1>"
    parameters = f"{prompt}\nNegative prompt: a green cube\nSteps: 20, Seed: 1"
    write_png(folder / "a1111.png", drawn[0].image, {"parameters": parameters})
    write_png(folder / "bare.png", drawn[0].image)
    assert verdicts(folder, model) == [True, None, True, True, True]


def test_genevals_layout_and_both_benchmarks_measures(tmp_path, model, drawn):
    cases = [
        ("position", LEFT, [0, 0, 1, 2]),
        ("counting", "two cubes", [2, 0]),
        ("colors", "a red cube", [2]),
    ]
    for number, (tag, prompt, pictures) in enumerate(cases):
        for index, picture in enumerate(pictures):
            drawn[picture].save(tmp_path / f"{number:05}" / "samples" / f"{index:04}.png")
        drawn[0].save(tmp_path / f"{number:05}" / "grid.png")
        (tmp_path / f"{number:05}" / "metadata.jsonl").write_text(json.dumps({"tag": tag, "prompt": prompt}))
    scores = wellposed.Summary(wellposed.score(tmp_path, model=model)).to_json()
    assert scores["all"]["holds"]["n"] == 7
    assert [scores["geneval"][task]["share"] for task in ("counting", "colors")] == [0.5, 1]
    visor = {name: row["share"] for name, row in scores["visor"].items()}
    expected = {"present": 0.75, "right": 0.5, "right_if_present": 2 / 3}
    assert visor == expected | {"visor_1": 1, "visor_2": 1, "visor_3": 0, "visor_4": 0}


def test_strict_fails_extra_copies(folder, model):
    caption(folder, ("two.png", "a red cube"), ("two.png", "a cube and another red cube"), ("left.png", LEFT))
    assert verdicts(folder, model) == [True, True, True]
    assert verdicts(folder, model, strict=True) == [False, True, True]


def test_a_stopped_run_resumes_and_notices_a_changed_file(folder, model, monkeypatch):
    reads = []
    read = model.read
    monkeypatch.setattr(model, "read", lambda *asked: reads.append(1) or read(*asked))
    caption(folder, *[("left.png", LEFT)] * 8, ("right.png", LEFT))
    next(wellposed.score(folder, model=model))
    assert verdicts(folder, model) == [True] * 8 + [False] and len(reads) == 2
    shutil.copy2(folder / "left.png", folder / "right.png")
    assert verdicts(folder, model) == [True] * 9 and len(reads) == 3


def test_find_puts_the_best_first_and_leaves_the_folder_alone(run, folder):
    (folder / "bad.jpg").write_text("no picture")
    before = sorted(folder.iterdir())
    status, out, errors = run("find", RIGHT, folder, "--model", "clevr", "--json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert [Path(row["image"]).stem for row in rows] == ["right", "left", "two", "bad"]
    assert [row["holds"] for row in rows] == [True, False, False, None]
    assert status == 2 and "bad.jpg" in errors and sorted(folder.iterdir()) == before


def test_two_processes_share_the_work_and_print_it_once(run, folder, monkeypatch):
    caption(folder, *[("left.png", LEFT), ("right.png", LEFT), ("two.png", "a cube")] * 7)
    options = [str(folder), "--model", "clevr", "--device", "cpu", "--json", "--no-cache"]
    commands = [["score", *options], ["find", RIGHT, *options]]
    Path("program.py").write_text(f"from wellposed.cli import main\nassert not any(map(main, {commands}))")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    shared = subprocess.run([*launcher, "--nproc-per-node=2", "program.py"], capture_output=True, text=True)
    alone = "".join(run(*command)[1] for command in commands)
    together, expected = (re.sub(r'"energy": [^,]*', "", text) for text in (shared.stdout, alone))
    assert together == expected and expected.count("\n") == 24, shared.stderr


def test_a_second_search_for_other_nouns_skips_the_detector(tmp_path, shared, monkeypatch):
    for path in sorted((shared / "photos" / "test" / "images").iterdir())[:2]:
        shutil.copyfile(path, tmp_path / path.name)
    model = wellposed.load("photos", device="cpu")
    afresh = wellposed.find("a person", tmp_path, model=model, cache=False)
    wellposed.find("a giraffe", tmp_path, model=model)
    looks = []
    features = model.reader.features
    monkeypatch.setattr(model.reader, "features", lambda images: looks.append(1) or features(images))
    assert wellposed.find("a person", tmp_path, model=model) == afresh and afresh[0].holds and not looks
    Image.new("RGB", (300, 200), "gray").save(afresh[0].image)
    assert not wellposed.find("a person", tmp_path, model=model)[-1].holds and len(looks) == 1


def test_the_cache_is_bounded_and_drops_the_oldest(monkeypatch, private_cache):
    monkeypatch.setattr(cache, "MOST_BYTES", 200_000)
    keys = [bytes([number]) for number in range(40)]
    with cache.open_cache() as store:
        for key in keys:
            store.put({key: key * 20_000})
        kept = sorted(store.get(keys))
    assert 5 < len(kept) < 10 and kept == keys[-len(kept) :]
    assert sum(path.stat().st_size for path in private_cache.iterdir()) < 250_000


def test_wilsons_interval():
    assert np.round(Share(8, 10).interval, 3).tolist() == [0.490, 0.943]
    assert Share(0, 20).interval == pytest.approx((0, 0.161), abs=1e-3)


@pytest.mark.parametrize(
    ("x", "y", "by_visor", "by_geneval"),
    [(-30, 0, True, True), (-1, 0, True, False), (-30, 60, True, False), (30, 0, False, False)],
)
def test_each_benchmarks_rule_for_left(x, y, by_visor, by_geneval):
    subject, other = (SeenObject({}, 0, 0, (a, b, a + 20, b + 20)) for a, b in ((x, y), (0, 0)))
    assert measures.centres_lie("left", subject, other) == by_visor
    assert measures.boxes_lie("left", subject, other) == by_geneval
