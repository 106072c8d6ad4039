"""Input past a limit, and a machine that fails: one message, exit 2, and little memory."""

import json
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from wellposed.io.storage import BUNDLED, read_tensors, write_tensors

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's resource limits")
RUNNER = """
import contextlib, io, json, resource, sys
from wellposed.cli import main
exec(sys.argv[1])
for line in json.load(sys.stdin):
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        print(json.dumps([main(line), errors.getvalue()]))
"""


def refusals(folder, setup, cases, **variables):
    """Runs all the cases in one new process. It writes no bytecode, which a failing disk would cut short."""
    lines = json.dumps([line.split("|") for line in cases])
    options = {"cwd": folder, "env": os.environ | variables, "capture_output": True, "text": True}
    result = subprocess.run([sys.executable, "-B", "-c", RUNNER, setup], input=lines, check=False, **options)
    outcomes = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(outcomes) == len(cases), result.stderr
    for (line, message), (status, errors) in zip(cases.items(), outcomes):
        assert (status, errors.count("wellposed: ")) == (2, 1) and message in errors, (line[:80], errors)


def test_limits_hold_under_a_memory_cap(tmp_path):
    for side in (10_000, 14_000):
        Image.new("1", (side, side)).save(tmp_path / f"{side}.png")
    Image.new("1", (50, 10)).save(tmp_path / "strip.png")
    with (tmp_path / "vast.txt").open("wb") as file:
        file.truncate(5 << 30)
    with zipfile.ZipFile(tmp_path / "vast.npz", "w") as archive:
        archive.writestr("ims.npy", b"")
        archive.filelist[0].file_size = 30 * 10**9
    with zipfile.ZipFile(tmp_path / "lying.npz", "w") as archive, archive.open("ims.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "|u1", "fortran_order": False, "shape": (10**11,)}
        )
    with zipfile.ZipFile(tmp_path / "lying.npz", "a") as archive:
        archive.writestr("labels.npy", b"")
    (tmp_path / "metadata.csv").write_text("file_name,text\n" + "a.png,a cube\n" * 200_001)
    cases = {
        "describe|10000.png": "64 megapixels",
        "describe|14000.png": "64 megapixels",
        "describe|strip.png": "4 times",
        f"generate|{'a cube ' * 10**5}|-o|x": "the limit is 10,000",
        f"generate|{'a cat left of ' * 10**5}|--model|orchard|-o|x": "the limit is 10,000",
        f"generate|a cube{' and another' * 8}|-o|x": "places 8",
        f"check|strip.png|a cube{' and another' * 800}": "past 16",
        "generate|a cube|-n|1000001|-o|x": "1,000,000",
        "generate|--random|1000000000|-o|x": "1,000,000",
        "generate|--from|vast.txt|-o|x": "400 MB",
        "data|clevr|-n|200001|-o|x": "200,000",
        "train|vast.npz|-o|x": "30 GB",
        "train|lying.npz|-o|x": "not enough memory",
        "train|metadata.csv|-o|x": "200,000",
        "rule|learn|.|--model|orchard|--scene|a|--description|b|--batch|1025|-o|x.safetensors": "1,024",
    }
    refusals(
        tmp_path, "resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))", cases, OMP_NUM_THREADS="1"
    )
    assert not (tmp_path / "x").exists()


def test_a_failing_disk_and_an_absent_hub(tmp_path, photos):
    (tmp_path / "old.png").write_text("old")
    cases = {
        "generate|a cube|-o|old.png": "old.png: File too large",
        "data|orchard|-n|1|-o|a": "File too large",
        f"train|{photos}|--engine|diffusion|-o|b": "File too large",
        "generate|a cube|--model|someone/model|-o|x.png": "the hub did not give it",
        "rule|describe|fruit": "The chat model",
        "eval|steering|--detector|someone/owl": "The detector",
    }
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path / "hub")}
        refusals(tmp_path, "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))", cases, **hub)
    assert (tmp_path / "old.png").read_text() == "old" and not [*tmp_path.rglob(".partial*")]


def test_a_missing_extra_is_named(tmp_path):
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    absent = "mitsuba drjit huggingface_hub transformers diffusers uvicorn starlette pillow_heif".split()
    cases = {
        "serve": ".[web]",  # before the orchard, after which this process imports lazily
        "data|clevr|-n|1|-o|x": ".[data]",
        "generate|plums|--model|orchard|-o|x": ".[diffusion]",
        "generate|a cube|--model|someone/model|-o|x": ".[hub]",
        "describe|a.heic": ".[heic]",
        "eval|steering": ".[diffusion]",
    }
    refusals(tmp_path, f"sys.modules.update(dict.fromkeys({absent}))", cases)


def cut(path):
    path.write_bytes(path.read_bytes()[:-100])


def newer(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))


def spoil(path):
    write_tensors(path, {name: tensor * torch.nan for name, tensor in read_tensors(path).items()})


@pytest.mark.parametrize(
    ("name", "part", "damage", "message"),
    [
        ("blocks", "weights.safetensors", cut, "weights.safetensors is damaged or cut off"),
        ("blocks", "weights.safetensors", spoil, "not numbers"),
        ("blocks", "weights.safetensors", Path.unlink, "There is no file"),
        ("blocks", "config.json", newer, "Upgrade wellposed"),
        ("orchard", "wellposed.json", newer, "Upgrade wellposed"),
        ("orchard", "text_encoder/model.safetensors", cut, "model.safetensors is damaged"),
        ("orchard", "tokenizer", shutil.rmtree, "tokenizer is empty"),
    ],
)
def test_a_damaged_model(run, name, part, damage, message):
    damage(Path(shutil.copytree(BUNDLED / name, "copy"), part))
    status, _, errors = run("generate", "a cube", "--model", "copy", "-o", "a.png")
    assert status == 2 and message in errors and not Path("a.png").exists()
