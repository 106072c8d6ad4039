import os

import pytest

from wellposed import InputError
from wellposed.io.folders import find_pictures


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_links_are_followed_once_and_clutter_is_not(tmp_path):
    root = tmp_path / "photos"
    touch(tmp_path, "elsewhere/c.png", "beside.png")
    touch(root, "z/b.JPG", "a.png", "notes.txt", "._a.png", ".cache/x.png", "@eaDir/x.png", "hang.run/x.png")
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "again").symlink_to(root / "z")
    (root / "z" / "loop").symlink_to(root)
    (root / "up").symlink_to("..")
    others = []
    found = find_pictures(root, on_other=others.append)
    assert found == [root / "a.png", root / "linked/c.png", root / "z/b.JPG"]
    assert others == [root / "notes.txt"]


def test_a_broken_link_is_named(tmp_path):
    touch(tmp_path, "a.png")
    (tmp_path / "holiday").symlink_to("unplugged")
    with pytest.raises(InputError, match="holiday is a link to unplugged"):
        find_pictures(tmp_path)


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    touch(tmp_path, "a.png", "private/b.png")

    def scandir(folder, real=os.scandir):  # permissions would not stop tests that run as root
        if folder.name == "private":
            raise PermissionError(13, "Permission denied")
        return real(folder)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="private cannot be read: Perm"):
        patch.setattr(os, "scandir", scandir)
        find_pictures(tmp_path)


def test_too_few_and_too_many(tmp_path):
    with pytest.raises(InputError, match="no pictures"):
        find_pictures(tmp_path)
    touch(tmp_path, "a.png", "b.png")
    with pytest.raises(InputError, match="more than 1 "):
        find_pictures(tmp_path, most=1)
