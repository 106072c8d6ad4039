"""No command replaces an input, or a different file under a name that the command chose."""

import json
from pathlib import Path

import pytest
from PIL import Image

from wellposed.core.relation_model import RelationModel
from wellposed.io.files import locked


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("other", [["a ball"], ["a cube", "--seed", 1], ["a cube", "--model", "blocks"]])
def test_a_second_run_in_a_folder_is_refused_until_overwrite_is_given(run, other):
    assert run("generate", "a cube", "-n", 2, "-o", "out")[0] == 0
    before = contents()
    status, out, errors = run("generate", *other, "-n", 3, "-o", "out")
    assert (status, out) == (2, "") and "--overwrite" in errors and contents() == before
    assert run("generate", *other, "-o", "out", "--overwrite")[0] == 0
    assert contents()[Path("out/00000.png")] != before[Path("out/00000.png")]


def test_the_same_command_draws_only_what_is_missing(run, monkeypatch):
    first = run("generate", "a cube", "-n", 4, "-o", "out")
    before = contents()
    Path("out/00001.png").unlink()
    Path("out/00003.png").unlink()
    seeds = []
    draw = RelationModel.draw_once

    def watched(model, requests, *rest, **options):
        seeds.extend(request.seed for request in requests)
        return draw(model, requests, *rest, **options)

    monkeypatch.setattr(RelationModel, "draw_once", watched)
    assert run("generate", "a cube", "-n", 4, "-o", "out")[:2] == first[:2]
    assert seeds == [1, 3] and contents() == before


def test_new_pictures_never_lie_under_a_data_sets_captions(run):
    assert run("generate", "--random", 2, "-o", "set")[0] == 0
    before = contents()
    assert run("generate", "a ball", "-o", "set")[0] == 2 and contents() == before
    assert run("generate", "a ball", "-o", "set", "--overwrite")[0] == 0
    assert [path.name for path in contents()] == ["00000.png"]
    assert run("generate", "--random", 1, "-o", "other")[0] == 0
    assert run("generate", "a ball", "--imagefolder", "-o", "other", "--overwrite")[0] == 0
    assert json.loads(Path("other/metadata.jsonl").read_text())["text"] == "a ball"


def test_a_film_beside_a_picture_replaces_no_other_file(run):
    Path("a.gif").write_text("mine")
    assert run("generate", "a cube", "--gif", "-o", "a.png")[0] == 2 and Path("a.gif").read_text() == "mine"
    assert [run("generate", "a cube", "--gif", "-o", "b.png")[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("out", ["later/../in.png", "link.png"])
@pytest.mark.parametrize("command", [("edit", "-o"), ("check", "--show")])
def test_an_input_is_known_under_any_name(run, command, out):
    run("generate", "a cube", "-o", "in.png")
    Path("link.png").symlink_to("in.png")
    before = contents()
    status, _, errors = run(command[0], "in.png", "a red ball", command[1], out)
    assert status == 2 and "input" in errors and contents() == before


def test_two_runs_do_not_share_a_folder(run):
    with locked(Path("out")):
        status, _, errors = run("generate", "a cube", "-o", "out")
    assert status == 2 and "Another run" in errors


@pytest.mark.parametrize(("name", "kind"), [("out.tif", "TIFF"), ("out.jpg", "JPEG"), ("out.webp", "WEBP")])
def test_a_picture_has_the_format_of_its_name(run, name, kind):
    assert run("generate", "a cube", "-o", name)[0] == 0
    with Image.open(name) as image:
        assert image.format == kind
