"""The playground, through its command. Set SCREENSHOTS to a folder to keep a picture of each tab."""

import io
import os
import re
import shutil
import socket
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from gradio_client import Client, handle_file
from PIL import Image, ImageCms
from playwright.sync_api import expect, sync_playwright

from wellposed import Rule

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update".split()
# The command, leaving a file behind for any host other than itself that it looks up.
WATCHED = """
import sys, wellposed.cli
def watch(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        open(f"asked for {arguments[0]}", "w").close()
sys.addaudithook(watch)
sys.exit(wellposed.cli.main())
"""
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Started where a secret lies, with variables that would have Gradio serve it to everyone."""
    home = tmp_path_factory.mktemp("home")
    scratch = tmp_path_factory.mktemp("scratch")
    Image.new("RGB", (64, 64)).save(home / "secret.png")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {"GRADIO_ALLOWED_PATHS": str(home), "GRADIO_SERVER_NAME": "127.0.0.2", "TMPDIR": str(scratch)}
    line = [sys.executable, "-c", WATCHED, "serve", "--port", str(port)]
    with subprocess.Popen(line, cwd=home, env=os.environ | env, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address == f"http://127.0.0.1:{port}/"
            yield SimpleNamespace(address=address, port=port, secret=home / "secret.png")
        finally:
            process.terminate()
    assert process.returncode == 0 and not [*scratch.glob("wellposed-*")]
    assert [path.name for path in home.iterdir()] == ["secret.png"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, server, request):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    asked = []
    errors = []
    page.on("request", lambda request: asked.append(request.url))
    page.on("response", lambda reply: reply.status == 403 and errors.append(reply.url))
    page.on("pageerror", errors.append)
    page.goto(server.address)
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
    page.close()
    assert not errors and not [url for url in asked if not url.startswith((server.address, "data:", "blob:"))]


def connect(server):
    return Client(server.address, verbose=False, analytics_enabled=False)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def saved(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.path()


def test_generate(page, model):
    text = page.get_by_label("Description").first
    text.fill("a <img src=x onerror=alert(1)> ${7*7} {{8}} cube")
    press(page, "Generate")
    expect(page.get_by_role("alert")).to_contain_text("<img src=x onerror=alert(1)> ${7*7} {{8}}")

    denials = (f"the cube not {way} the ball" for way in "left|right|front|behind|above|below".split("|"))
    text.fill(". ".join(denials))
    text.press("Enter")
    expect(page.locator("#generate li.fails").first).to_be_visible()

    page.locator("button.gallery-item").nth(3).click()
    expect(page.locator("#generate li.holds")).to_have_count(6 * 3)
    image = Image.open(saved(page, page.locator("#generate a").nth(2)))
    assert image.text == {"description": text.input_value(), "seed": "2"}
    assert model.check(image, text.input_value())


def test_read_and_edit(page, model, tmp_path):
    press(page, "Read and edit", "tab")
    page.locator("#samples img").first.click()
    expect(page.locator("#found li")).to_have_count(2)
    press(page, "Check")
    expect(page.locator("#outcome li.fails")).to_have_count(1)
    page.get_by_label("What should hold").fill("a large brown metal cylinder")
    press(page, "Check")
    expect(page.locator("#outcome .reason")).to_contain_text("no large brown metal cylinder")

    def upload(name):
        page.locator("#picture").get_by_label("Clear").click()
        page.locator("#picture input[type=file]").set_input_files(tmp_path / name)

    (tmp_path / "cut.png").write_bytes(b"\x89PNG")
    upload("cut.png")
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"^cut\.png cannot be read[^/]*$"))

    Image.fromarray(np.random.default_rng(0).integers(256, size=(99, 99, 3), dtype=np.uint8)).save(
        tmp_path / "noise.png"
    )
    upload("noise.png")
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"^noise\.png is not like the pictures"))

    (result,) = model.generate("a red cube left of a blue sphere. a green can behind the cube")
    source = result.image.resize((300, 300)).convert("RGBA")
    source.paste((0, 0, 0, 0), (0, 0, 6, 6))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    source.save(tmp_path / "één foto.png", icc_profile=profile)
    upload("één foto.png")
    expect(page.locator("#found li")).to_have_count(3)
    expect(page.locator("#marked img")).to_be_visible()
    page.get_by_label("What should hold").fill("remove the yellow cube")
    press(page, "Edit")
    expect(page.get_by_role("alert")).to_contain_text("yellow cube")

    wish = "the cube right of the sphere"
    page.get_by_label("What should hold").fill(wish)
    press(page, "Edit")
    expect(page.locator("#outcome li.holds")).to_have_count(1)
    expect(page.locator("#outcome").get_by_role("status")).to_contain_text("Moved the")
    edited = Image.open(saved(page, page.locator("#edited a[download]")))
    assert (edited.info["icc_profile"], edited.getpixel((0, 0))) == (profile, (0, 0, 0, 0))
    assert edited.size == (300, 300) and model.check(edited, wish)


def test_steer(page):
    press(page, "Steer", "tab")
    press(page, "a plum above a pear")
    expect(page.locator("#steer figure")).to_have_count(8)
    expect(page.get_by_alt_text("each noun's attention")).to_be_visible()
    expect(page.locator("#steer").get_by_role("status")).to_contain_text(re.compile("Read as.*plum above"))


def test_learn_a_rule(page, photos, tmp_path):
    press(page, "Learn a rule", "tab")
    press(page, "Example: fruit hangs by its stalk")
    expect(page.get_by_label("What the photos show")).to_have_value("fruits on the tree")
    steps = page.get_by_label("number input for Steps")
    steps.fill("4000")
    press(page, "Learn")
    expect(page.locator("#status")).to_contain_text(re.compile(r"\d+/4k steps"))
    press(page, "Cancel")
    expect(page.get_by_role("status").filter(has_text="Cancelled.")).to_be_visible()

    (tmp_path / "notes.txt").write_text("not a photo")
    page.locator("#photos").get_by_label("Clear").click()
    page.locator("#photos input[type=file]").set_input_files(
        [*photos.glob("apple/*"), tmp_path / "notes.txt"]
    )
    expect(page.locator("#photos")).to_contain_text("notes")
    steps.fill("6")
    press(page, "Learn")
    expect(page.locator("#status")).to_contain_text("Skipped, as not photos: notes.txt")
    expect(page.locator("#compared figure")).to_have_count(10)
    settings = Rule.load(saved(page, page.locator("#rule a[download]"))).settings
    assert (settings["photos"], settings["kept_step"]) == (3, 6)

    page.locator("#photos").get_by_label("Clear").click()
    press(page, "Learn")
    expect(page.get_by_role("alert")).to_contain_text("Drop in 1 to 100 photos")
    expect(page.locator("#rule a[download]")).to_be_visible()  # the earlier rule is not lost


def test_eight_visitors_each_get_their_own(server, model, tmp_path):
    colors = [*model.vocabulary.attributes["color"]]

    def visit(seed):
        client = connect(server)
        text = f"a {colors[seed]} cube left of a sphere"
        shown = client.predict(text, 1, seed, api_name="/generate")
        image = Image.open(io.BytesIO(b64decode(re.search(r"base64,([^\"]+)", shown)[1])))
        path = tmp_path / f"{seed}.png"
        image.save(path)
        edited, _ = client.predict(handle_file(path), "the cube right of the sphere", seed, api_name="/edit")
        lesson = [handle_file(path)], "fruit", f"rule {seed}", 1
        rule, _ = client.predict(*lesson, api_name="/learn")
        client.close()
        return text, image, Image.open(edited), Rule.load(rule)

    with ThreadPoolExecutor(8) as pool:
        visits = list(pool.map(visit, range(8)))
    for seed, (text, image, edited, rule) in enumerate(visits):
        assert np.array_equal(image, model.generate(text, seed=seed)[0].image)
        assert np.array_equal(edited, model.edit(image, "the cube right of the sphere", seed=seed).image)
        assert rule.settings["description"] == f"rule {seed}"
    stranger = connect(server)
    assert "Learn a rule first" in stranger.predict("", "fruit", 1, 0, api_name="/compare")
    stranger.close()


def test_it_gives_nothing_but_its_own_outputs(server):
    def call(path):
        file = {"path": str(path), "meta": {"_type": "gradio.FileData"}}
        return web.post("gradio_api/queue/join", json={"data": [file], "fn_index": read, "session_hash": "a"})

    with httpx.Client(base_url=server.address) as web, socket.create_server(("127.0.0.1", 0)) as other:
        config = web.get("config").json()
        elsewhere = f"http://127.0.0.1:{other.getsockname()[1]}"
        read = next(event["id"] for event in config["dependencies"] if event["api_name"] == "read")
        assert config["analytics_enabled"] is False
        for path in (
            f"file={server.secret}",
            "file=secret.png",
            f"file={elsewhere}/a",
            f"proxy={elsewhere}/a",
        ):
            assert web.get(f"gradio_api/{path}").status_code == 403
        assert call(f"{elsewhere}/a.png").status_code == 403
        assert call(server.secret).status_code == 200
        assert '"success":false' in web.get("gradio_api/queue/data?session_hash=a").text
        assert web.get("config", headers={"Host": "elsewhere.invalid"}).status_code == 403
        assert web.post("gradio_api/upload", headers={"Origin": elsewhere}).status_code == 403
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_bad_options(run, server):
    for options, message in [
        ("--model clevr --model rooms", "one relation"),
        (f"--port {server.port}", "taken"),
    ]:
        status, _, errors = run("serve", *options.split())
        assert status == 2 and message in errors
