import gc
import os
from pathlib import Path

import pytest
import tiny
from filelock import FileLock

import wellposed
from wellposed.cli import main
from wellposed.language.vocabulary import Vocabulary

SHARED = Path(__file__).parents[2] / "shared" / "data"


def pytest_collection_finish():
    gc.freeze()  # else every full collection sweeps the imported libraries


def pytest_unconfigure():
    gc.unfreeze()  # or Triton reports its objects as leaks


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("WELLPOSED_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
    return folder


@pytest.fixture(scope="session")
def clevr():
    return Vocabulary.load("clevr")


@pytest.fixture(scope="session")
def model():
    return wellposed.load("clevr", device="cpu")


def render_once(factory, world, n):
    """A small data set from a seed that no bundled model was trained on. Parallel workers share it."""
    root = factory.getbasetemp().parent if "PYTEST_XDIST_WORKER" in os.environ else factory.getbasetemp()
    with FileLock(root / f"{world}.lock"):
        return wellposed.make_data(world, root / world, n, test_size=10, seed=77)


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    return render_once(tmp_path_factory, "clevr", 30)


@pytest.fixture(scope="session")
def towers(tmp_path_factory):
    return render_once(tmp_path_factory, "blocks", 20)


@pytest.fixture(scope="session")
def orchard():
    return wellposed.load("orchard", device="cpu")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    return wellposed.make_orchard(
        folder, 12, seed=78, kinds=["apple", "pear", "cherry", "lemon"], attached=True
    )


@pytest.fixture(scope="session")
def families(tmp_path_factory):
    """The folders of tiny random models, built as Stable Diffusion 1, 2 and XL are."""
    root = tmp_path_factory.mktemp("families")
    for family in tiny.FAMILIES:
        tiny.pipeline(family).save_pretrained(root / family)
    return {family: root / family for family in tiny.FAMILIES}


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the outside data is absent")
    return SHARED


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder. Returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
