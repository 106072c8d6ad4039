import logging
import threading

import pytest

from wellposed.web.files import Files
from wellposed.web.messages import for_visitor, overhearing
from wellposed.web.tasks import Progress


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("It is out of memory. Lower --micro-batch or --size.", "It is out of memory."),
        ("Bad. Lower --rate. No rule was saved.", "Bad. No rule was saved."),
        ("It cannot read a.png. Try --model photos.", "It cannot read a.png. Try the model “Photographs”."),
        ('It is unchecked. Give it one, as in `checker=load("photos")`.', "It is unchecked."),
        ("Bad. Turn it off with --steering 0.", "Bad."),
        ('Unknown word "ar" in "a cube. a ball --ar 2 --model photos". Nearest known: are.', None),
        ("my --odd name.png cannot be read.", None),
        ("", None),
    ],
)
def test_no_message_advises_a_flag(message, shown):
    assert for_visitor(message) == (shown or message)


def test_a_visitor_is_shown_only_their_own_warnings_and_no_paths(tmp_path):
    log = logging.getLogger("wellposed")
    files = Files(tmp_path, "files")
    heard = []
    with overhearing(heard.append):
        log.warning("%s is refused.", files.new("cat.jpg"))
        stranger = threading.Thread(target=log.warning, args=["Someone else's text."])
        stranger.start()
        stranger.join()
    assert [*map(files.without_folders, heard)] == ["cat.jpg is refused."]


def test_the_time_left_is_measured_and_follows_a_change_of_pace():
    now = 0.0
    progress = Progress(200, lambda: now)
    progress.reach(0)
    now = 60.0  # loading, which says nothing of the pace
    progress.reach(1)
    assert progress.view() == {"done": 1, "total": 200, "seconds": None}
    for done in range(2, 101):
        now += 1 if done <= 50 else 2
        progress.reach(done)
        if done == 50:
            assert progress.view()["seconds"] == 150
    assert progress.view()["seconds"] == 200
