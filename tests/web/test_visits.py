import logging
import threading

from wellposed import InputError
from wellposed.web.visits import RELATIONS, Visits


def test_a_visitor_is_shown_only_their_own_warnings_and_no_paths(tmp_path):
    log = logging.getLogger("wellposed")
    with Visits(tmp_path).turn(RELATIONS) as messages:
        log.warning("The model reads only <77> tokens.")
        stranger = threading.Thread(target=log.warning, args=["Someone else's text."])
        stranger.start()
        stranger.join()
        raise InputError(f"{tmp_path / 'served' / 'a1' / 'cat.jpg'} is refused.")
    assert messages.texts == ["The model reads only <77> tokens.", "cat.jpg is refused."]
    assert "&lt;77&gt;" in messages.html
