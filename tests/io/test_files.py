import subprocess
import sys

import pytest

from wellposed import InputError
from wellposed.io.files import atomic, claim_folder, locked, require_not_input, same_file

HOLDER = """
import sys, pathlib
from wellposed.io.files import locked
with locked(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    sys.stdin.read()
"""


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(RuntimeError), atomic(tmp_path / "a") as partial:
        partial.write_text("new")
        raise RuntimeError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_files_are_compared_and_not_their_spellings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in.png", "other.png"):
        (tmp_path / name).write_text("the same content")
    (tmp_path / "soft.png").symlink_to("in.png")
    (tmp_path / "hard.png").hardlink_to("in.png")
    (tmp_path / "here").symlink_to(".")
    for name in ("later/../in.png", "soft.png", "hard.png", "here/in.png", tmp_path / "in.png"):
        with pytest.raises(InputError, match="never overwritten"):
            require_not_input(name, None, "other.png", "in.png")
    require_not_input("later/in.png", "in.png")
    require_not_input("other.png", "in.png")
    assert same_file("new.png", "later/../new.png")
    assert not (tmp_path / "later").exists()


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_lock_keeps_other_processes_out_while_its_own_lives(tmp_path, is_killed):
    command = [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        for _ in range(2):  # a refused run must leave the lock standing
            with pytest.raises(InputError, match="Another run"), locked(tmp_path):
                pass
        if is_killed:
            holder.kill()
    with locked(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_a_resumed_run_removes_only_its_own_leftovers(tmp_path):
    settings = {"format_version": 1}
    claim_folder(tmp_path, "run.json", settings)
    (tmp_path / ".partial-killed.png").touch()
    with locked(tmp_path / "other"), atomic(tmp_path / "other" / "a.txt") as partial:
        partial.write_text("live")
        with locked(tmp_path):
            claim_folder(tmp_path, "run.json", settings)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.txt", "other", "run.json"]
