from pathlib import Path

import pytest

import wellposed
from wellposed.cli import main
from wellposed.language.vocabulary import Vocabulary

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def clevr():
    return Vocabulary.load("clevr")


@pytest.fixture(scope="session")
def model():
    return wellposed.load("clevr", device="cpu")


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """A small data set from a seed that no bundled model was trained on."""
    return wellposed.make_clevr(tmp_path_factory.mktemp("data"), 30, test_size=10, seed=77)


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
