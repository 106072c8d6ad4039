import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor

from wellposed.core import showing

ROOT = Path(__file__).parents[2]
TEXT = "a red cube left of a blue sphere"


def test_generate_describe_check_rank_edit(run):
    assert run("generate", TEXT, "--seed", 4, "--gif", "-o", "één plaatje.png")[:2] == (
        0,
        "één plaatje.png\n",
    )
    Path("één plaatje.png").rename("a.png")
    with Image.open("a.png") as image, Image.open("één plaatje.gif") as film:
        assert image.text == {"description": TEXT, "seed": "4"} and film.n_frames > 10

    scene = json.loads(run("describe", "a.png", "--json")[1])
    assert scene["image"] == "a.png" and {*scene["objects"][0]} == {
        "color",
        "shape",
        "size",
        "material",
        "x",
        "y",
    }
    assert {"subject": 1, "relation": "right", "object": 0} in scene["relations"]
    assert "to the left of 1" in run("describe", "a.png")[1]

    assert run("check", "a.png", TEXT)[0] == 0
    status, out, _ = run("check", "a.png", "the cube right of the sphere")
    assert status == 1 and out.startswith("fails")

    Path("list.txt").write_text(f"a green cube\n{TEXT}\n")
    assert run("rank", "a.png", "--from", "list.txt")[1].splitlines()[0].endswith(TEXT)

    assert run("edit", "a.png", "the cube right of the sphere", "-o", "b.png")[0] == 0
    assert run("check", "b.png", "the cube right of the sphere")[0] == 0


def test_the_reading_is_shown_and_an_edit_says_what_it_did(run):
    reading = "a red cube to the left of a blue sphere"
    assert run("parse", TEXT)[1] == f"{reading}\n"
    parsed = json.loads(run("parse", TEXT, "--json")[1])
    assert [thing["name"] for thing in parsed["objects"]] == ["red cube", "blue sphere"]
    assert (
        parsed["relations"][0].items()
        >= {"subject": 0, "relation": "left", "object": 1, "negated": False}.items()
    )
    assert json.loads(run("parse", "remove the ball", "--json")[1])["changes"]
    assert (
        run("generate", TEXT, "-o", "a.png")[2] == run("check", "a.png", TEXT)[2] == f"Read as: {reading}\n"
    )
    status, _, errors = run("edit", "a.png", "remove the ball", "-o", "b.png")
    assert status == 0 and "Read as: remove the sphere" in errors and "Changed: removed the" in errors


def test_show_draws_boxes_and_verdicts(run):
    run("generate", TEXT, "-o", "a.png")
    Path("list.txt").write_text(f"a green cube\n{TEXT}\n")
    assert run("describe", "a.png", "--show", "seen.png")[0] == 0
    assert run("check", "a.png", "a cube right of a ball", "--show", "false.png")[0] == 1
    assert run("rank", "a.png", "--from", "list.txt", "--show", "best.png")[0] == 0
    expected = {
        "seen": showing.COLORS[:2],
        "false": [showing.COLORS[1], showing.FAILS],
        "best": [showing.HOLDS],
    }
    for name, colors in expected.items():
        present = {color for _, color in Image.open(f"{name}.png").getcolors(2**20)}
        assert {*map(ImageColor.getrgb, colors)} <= present


def test_a_list_is_drawn_in_line_order(run):
    Path("list.txt").write_bytes(b"\xef\xbb\xbfa cube\r\n\r\n  a sphere \r\n")
    assert run("generate", "--from", "list.txt", "-n", 2, "-o", "out")[0] == 0
    texts = [Image.open(f"out/0000{index}.png").text["description"] for index in range(4)]
    assert texts == ["a cube", "a cube", "a sphere", "a sphere"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("generate 'a red cub' -o x.png", "cube"),
        ("generate 'a cube on a ball. the ball on the cube' -o x.png", "the ball on the cube"),
        ("generate 'a cube" + " and another" * 8 + "' -o x.png", "Too many objects"),
        ("generate 'a cube' -n 2 -o x.png", "folder"),
        ("generate 'a cube' -n 0 -o x", "not 0"),
        ("generate 'a cube' --seed -1 -o x", "seed"),
        ("generate 'a cube' -o x.eps", "x.eps"),
        ("generate 'a cube'", "-o"),
        ("generate 'a cube' --model photos -o x.png", "does not draw"),
        ("describe in.png --nouns dog", "--nouns is not for clevr"),
        ("check in.png 'a cube' --detector someone/owl", "--detector is not for clevr"),
        ("score . --model blocks-pixels", "does not find objects"),
        ("score . --report list.txt", ".html"),
        ("find 'a cube' absent", "absent"),
        ("parse 'a red cube to the lfet of a ball'", "lfet"),
        ("generate 'a cube' -o list.txt/x.png", "list.txt"),
        ("generate 'a cube' --model nothing -o x.png", "no model nothing"),
        ("generate 'a cube' --device abacus -o x.png", "abacus"),
        ("generate --from list.txt -o x", "line 2"),
        ("generate --from absent.txt -o x", "absent.txt"),
        ("edit in.png 'a cube' -o ./in.png", "never overwritten"),
        ("describe list.txt", "list.txt cannot be read"),
        ("check absent.png 'a cube'", "absent.png"),
        ("train wrong.npz -o x", "ims and labels"),
        ("train list.txt -o x", "not an npz"),
        ("train-judge . --from-truth -o x", "wellposed data"),
        ("train-judge wrong.npz -o x", "ims and labels"),
        ("train wrong.npz --preset paper -o x", "not for the objects engine"),
        ("train wrong.npz --engine pixels --also-read . -o x", "not for the pixels engine"),
        ("generate 'a stool on a sofa' --model rooms -o x.png", "stacks nothing"),
        ("eval relations --world rooms", "same attributes"),
        ("eval relations --holistic clevr", "--engine pixels"),
        ("data clevr -n 0 -o x", "1 to"),
        ("data clevr -n 1 -o .", "not empty"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(run, line, message):
    Path("list.txt").write_text("a cube\na cone\n")
    Image.new("RGB", (64, 64)).save("in.png")
    np.savez("wrong.npz", images=np.zeros(3))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, errors = run(*shlex.split(line))
    assert (status, out, errors.count("\n")) == (2, "", 1) and message in errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_writes_its_grid(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "demo.py", tmp_path / "demo.png"], check=True)
    assert Image.open(tmp_path / "demo.png").width > 7 * 128


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "wellposed", "--help"], capture_output=True
    )
    assert b"generate" in result.stdout and not re.search(rb"torch|numpy", result.stderr)


def test_the_wheel_generates_outside_the_checkout_with_no_extras(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, ROOT], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, tmp_path], check=True)
    program = (
        "import sys; extras = ['mitsuba', 'drjit', 'huggingface_hub', 'transformers'];"
        "sys.modules.update(dict.fromkeys(extras));"
        "import wellposed.cli as cli; print(cli.__file__);"
        "print(cli.main(['generate', 'a cube', '-o', 'a.png']), cli.main('data clevr -n 1 -o d'.split()))"
    )
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.splitlines() == [str(tmp_path / "wellposed/cli/__init__.py"), "a.png", "0 2"]
    assert '".[data]"' in result.stderr
    bundled = [path.relative_to(ROOT / "src") for path in (ROOT / "src/wellposed/bundled").rglob("*.*")]
    assert len(bundled) > 10 and all((tmp_path / path).is_file() for path in bundled)
