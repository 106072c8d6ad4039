"""The server: visitors side by side, its limits, its guard, and its command."""

import signal
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from unittest.mock import Mock

import httpx2
import numpy as np
import pytest
import torch
from PIL import Image

import wellposed
from wellposed.core.model import working
from wellposed.io.images import png_bytes
from wellposed.web import tasks
from wellposed.web.models import Models
from wellposed.web.visits import KEPT_SECONDS, Visits

PAIR = "a red cube left of a blue sphere"
GRAY = png_bytes(Image.new("RGB", (64, 64), "gray"))


def texts(state):
    return [message["text"] for message in state["messages"]]


def start_learning(visitor):
    visitor.upload("rules", "add", "gray.png", GRAY)
    visitor.ask("rules", "learn", scene="fruit", description="It hangs.", steps=1000)
    return visitor.wait("rules", lambda state: (state["tasks"][0]["progress"] or {}).get("done"))


def test_eight_visitors_each_get_their_own(visit, model):
    colors = [*model.vocabulary.attributes["color"]]

    def work(seed):
        visitor = visit()
        visitor.draw(f"a {colors[seed]} cube left of a sphere", seed=seed)
        drawn = visitor.picture()
        visitor.do("picture", "edit", text="remove the sphere", model="relations", seed=seed)
        return visitor, drawn, visitor.picture()

    with ThreadPoolExecutor(8) as pool:
        visits = list(pool.map(work, range(8)))
    for seed, (_, drawn, edited) in enumerate(visits):
        text = f"a {colors[seed]} cube left of a sphere"
        assert np.array_equal(drawn, model.generate(text, seed=seed)[0].image)
        assert model.check(edited, f"a {colors[seed]} cube. no sphere")
    assert np.array_equal(edited, model.edit(drawn, "remove the sphere", seed=seed).image)
    stranger = visit()
    assert stranger.tab("picture")["steps"] == []
    assert stranger.web.get(f"{stranger.base}/files/1").status_code == 404
    assert "Learn a rule" in texts(stranger.do("rules", "compare", count=1))[0]


def test_others_draw_while_one_learns_and_a_closed_page_ends_its_run(visit, monkeypatch):
    learner = visit()
    start_learning(learner)
    for visitor, model, text in [(visit(), "diffusion", "a plum"), (learner, "relations", PAIR)]:
        assert visitor.draw(text, model=model)["step"]["text"] == text
    (task,) = learner.tab("rules")["tasks"]
    assert task["progress"]["done"] < 100  # a few steps went by, and not the whole run

    monkeypatch.setattr(tasks, "RETURN_SECONDS", 0)
    learner.web.post(f"{learner.base}/leave")
    monkeypatch.setattr(tasks.Presence, "hear", lambda self: None)  # or waiting would be a return
    assert texts(learner.wait("rules")) == ["Learning: stopped, as the page was closed or out of reach."]


def test_a_cancelled_drawing_keeps_what_it_drew(visit, model):
    visitor = visit()
    visitor.ask("picture", "draw", text=PAIR, model="relations", count=64)
    (task,) = visitor.wait("picture", lambda state: state["step"])["tasks"]
    state = visitor.do("picture", "cancel", task=task["id"])
    assert 8 <= len(state["step"]["variants"]) < 64 and texts(state) == ["Drawing: cancelled."]


def test_a_new_step_after_undo_loses_no_picture(visit):
    visitor = visit()
    for text in ("a cube", "a ball"):
        visitor.draw(text)
    visitor.do("picture", "undo")
    state = visitor.do("picture", "edit", text="a cube", model="relations")
    assert texts(state) == ["Nothing was changed. It is already as you ask."] and state["canRedo"]
    state = visitor.do("picture", "edit", text="remove the cube", model="relations", seed=0)
    assert [step["text"] for step in state["steps"]] == ["a cube", "a ball", "remove the cube"]
    assert not state["canRedo"] and visitor.do("picture", "undo")["step"]["text"] == "a cube"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"text": " "}, "Fill in “Describe a picture” first."),
        ({"text": "a cube " * 2000}, "the limit is 10,000."),
        ({"text": "a cube\ud800zebra"}, "zebra"),
        ({"count": 65}, "“Pictures” must be a whole number from 1 to 64."),
        ({"count": 1.5}, "“Pictures” must be"),
        ({"seed": -1}, "“Seed” must be"),
        ({"seed": "9" * 5000}, "“Seed” must be"),
        ({"size": 4096}, "not on offer"),
        ({"model": "photos"}, "not on offer"),
        ({"model": ["../rooms"]}, "not on offer"),
    ],
)
def test_a_bad_field_is_refused_in_the_pages_words(visit, values, message):
    state = visit().draw(**{"text": PAIR} | values)
    assert state["step"] is None and message in texts(state)[0]


def test_limits(visit, model, monkeypatch):
    visitor = visit()
    with working(model.device):
        for seed in range(65):
            state = visitor.ask("picture", "draw", text=PAIR, model="relations", count=1, seed=seed)
        assert len(state["tasks"]) == 64 and "64 requests are waiting" in texts(state)[0]
        for task in state["tasks"]:
            visitor.ask("picture", "cancel", task=task["id"])
    assert visitor.wait("picture")["step"] is None

    monkeypatch.setattr("wellposed.web.tabs.photos.MOST_PHOTOS", 1)
    for name in ("a.png", "b.png"):
        state = visitor.upload("album", "add", name, GRAY)
    assert len(state["photos"]) == 1 and "the limit of 1" in texts(state)[0]
    assert visitor.web.post(f"{visitor.base}/picture/draw", content=b" " * 1_000_001).status_code == 413
    assert visitor.web.post(f"{visitor.base}/picture/draw", content=b"[1").status_code == 400
    assert "cannot be read" in texts(visitor.upload("picture", "open", "a.png", bytes(2_000_000)))[0]
    with socket.create_connection(("127.0.0.1", visitor.web.base_url.port)) as line:
        line.sendall(f"PUT /{visitor.base}/picture/open HTTP/1.1\r\nHost: localhost\r\n".encode())
        line.sendall(b"Content-Length: 100000001\r\n\r\n")
        assert line.recv(12) == b"HTTP/1.1 413"


def test_a_metadata_file_gives_the_sentences_and_only_a_changed_one_is_scored_again(
    visit, model, monkeypatch
):
    visitor = visit()
    visitor.upload("album", "add", "metadata.csv", b"file_name,text\nx/a.png,a cube\nx/a.png,a zebra\n")
    for name in ("a.png", "b.png"):
        visitor.upload("album", "add", name, png_bytes(model.generate("a cube")[0].image))
    first, second = visitor.do("album", "score", model="relations")["photos"]
    assert [row["holds"] for row in first["rows"]] == [True, None]
    assert first["rows"][1]["reason"].startswith('a.png: Unknown word "zebra"')
    assert second["rows"][0]["reason"] == "It has no sentence."

    read = Mock(wraps=model.read)
    monkeypatch.setattr(model, "read", read)
    first, second = visitor.do("album", "score", model="relations", **{second["url"]: "a cube"})["photos"]
    assert [len(first["rows"]), second["rows"][0]["holds"], read.call_count] == [2, True, 1]


def test_no_rule_takes_the_place_of_another(visit, orchard, tmp_path):
    wellposed.Rule("", (torch.ones(1, *orchard.text.widths),)).save(tmp_path / "rule.safetensors")
    visitor = visit()
    for name in ("hang.safetensors", "Hang.safetensors", *[f"{'x' * 99}.safetensors"] * 2):
        visitor.upload("rules", "load", name, (tmp_path / "rule.safetensors").read_bytes())
    state = visitor.upload("rules", "load", "gray.png", GRAY)
    assert [rule["name"] for rule in state["rules"]] == ["hang", "Hang-2", "x" * 48, "x" * 40 + "-2"]
    assert [rule["used"] for rule in state["rules"]] == [False, False, False, True]
    assert texts(state)[0].startswith("gray.png ")


def test_a_large_edit_is_shown_small_and_saved_whole(visit, model):
    visitor = visit()
    large = model.generate(PAIR)[0].image.resize((1500, 1500))
    visitor.upload("picture", "open", "large.png", png_bytes(large))
    picture = visitor.do("picture", "edit", text="remove the cube", model="relations")["step"]["picture"]
    sides = [
        Image.open(BytesIO(visitor.fetch(picture[key]))).width for key in ("url", "preview", "thumbnail")
    ]
    assert sides == [1500, 750, 320] and picture["name"] == "large-edit-1.png"


def test_it_gives_nothing_but_its_own_files(visit):
    visitor = visit()
    web = visitor.web
    picture = visitor.upload("picture", "open", "../../<b>.html", GRAY)["step"]["picture"]
    reply = web.get(picture["url"])
    assert reply.content == GRAY and reply.headers["content-disposition"].startswith("attachment")
    assert picture["name"] == "_..__b_.html"
    assert "default-src 'self'" in web.get("").headers["content-security-policy"]
    for path in ("%2e%2e/routes.py", f"{visitor.base}/files/%2e%2e", f"{visitor.base}/picture/close"):
        assert web.get(path).status_code in (404, 405)
    assert web.get("api/visits/guess").status_code == 410
    assert web.get("", headers={"Host": "elsewhere.invalid"}).status_code == 403
    assert web.post("api/visits", headers={"Origin": "http://localhost:1"}).status_code == 403


def test_a_visit_is_deleted_after_a_day(model, orchard, tmp_path):
    visits = Visits(tmp_path, Models.load([model, orchard], "cpu", {}))
    old = visits.begin()
    new = visits.begin()
    old.presence.heard -= KEPT_SECONDS
    visits.sweep(KEPT_SECONDS)
    assert visits.find(old.id) is None and [*tmp_path.iterdir()] == [new.files.folder]
    visits.close()


def test_a_pixel_model_offers_only_what_it_can_do(orchard):
    view = Models.load([wellposed.load("blocks-pixels", device="cpu"), orchard], "cpu", {}).view
    assert view["able"]["album"] == ["photos"] and "relations" not in view["able"]["describe"]
    assert len(view["sizes"]) == 1 and view["models"]["relations"]["examples"]


def test_the_command_serves_until_it_is_killed_and_leaves_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        for options, message in [
            (f"--port {port}", "taken"),
            ("--model clevr --model rooms", "one relation"),
        ]:
            status, _, errors = run("serve", *options.split())
            assert status == 2 and message in errors
    names = []
    look_up = Mock(wraps=socket.getaddrinfo)
    monkeypatch.setattr(socket, "getaddrinfo", look_up)

    def visit_and_kill():
        while not names:
            time.sleep(0.1)
            with suppress(httpx2.ConnectError):
                offer = httpx2.get(f"http://127.0.0.1:{port}/api/models", timeout=300).json()
                names.extend(model["name"] for model in offer["models"].values())
        httpx2.post(f"http://127.0.0.1:{port}/api/visits")
        signal.raise_signal(signal.SIGTERM)

    before = signal.getsignal(signal.SIGTERM)
    threading.Thread(target=visit_and_kill, daemon=True).start()
    status, output, _ = run("serve", "--model", "rooms", "--port", port)
    assert (status, output, names) == (0, f"http://127.0.0.1:{port}/\n", ["rooms", "orchard", "photos"])
    assert {call.args[0] for call in look_up.call_args_list} == {"127.0.0.1"}
    assert not [*tmp_path.glob("wellposed-*")] and signal.getsignal(signal.SIGTERM) == before
