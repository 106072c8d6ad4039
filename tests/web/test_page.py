"""Whole workflows in Chromium. Set SCREENSHOTS to a folder to keep a picture of how each ends."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms
from playwright.sync_api import expect, sync_playwright

from wellposed import Rule
from wellposed.core.model import working

PROGRAMS = ("chromium-headless-shell", "chromium", "google-chrome")  # the first takes the least time
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update".split()
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
PAIR = "a red cube left of a blue sphere"
MARKUP = "<img src=x onerror=alert(1)> ${7*7} {{8}} now"
DROP = """name => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File(["PNG"], name));
  dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, address, request):
    page = browser.new_page(**getattr(request, "param", DESKTOP), reduced_motion="reduce")
    page.set_default_timeout(90_000)
    asked = []
    errors = []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    page.close()
    assert not errors and all(url.startswith(address) for url in asked)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def say(page, action, text):
    page.get_by_role("radio", name=action).check()
    page.locator("#wish").fill(text)
    page.locator("#wish").press("Enter")


def set_options(page, **values):
    page.get_by_text("Options").click()
    for name, value in values.items():
        page.locator(f"#{name}").fill(str(value))


def arrive(page, action, text):
    say(page, action, text)
    expect(page.locator("#step-text")).to_have_text(text)


def saved(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value


def current(page):
    return Image.open(saved(page, page.locator("#save")).path())


def test_a_drawing_is_edited_again_and_again_checked_undone_and_saved(page, model):
    set_options(page, count=3, seed=5)
    page.locator("#wish").fill("a red block to the left of a blue ball")
    expect(page.locator("#wish-reading")).to_have_text("Read as: a red cube to the left of a blue sphere")
    arrive(page, "Draw", PAIR)
    expect(page.locator("#variants .holds")).to_have_count(3)
    expect(page.locator("#verdict")).to_contain_text("✓ means that the model sees it")
    page.get_by_alt_text("Seed 6").click()
    expect(page.locator("#file-facts")).to_have_text("512 × 512, seed 6")  # noqa: RUF001
    drawn = current(page)
    assert drawn.text == {"description": PAIR, "seed": "6"}
    assert np.array_equal(drawn, model.generate(PAIR, seed=6, size=512)[0].image)

    arrive(page, "Edit", "make the cube green")
    button(page, re.compile("^swap the")).click()
    expect(page.locator("#steps button")).to_have_count(3)
    download = saved(page, page.locator("#save"))
    assert download.suggested_filename == "seed-6-edit-2.png"
    assert model.check(download.path(), "a green cube right of a blue sphere")

    say(page, "Edit", f"remove the {MARKUP}")  # a typo costs nothing, and stays text
    expect(page.get_by_role("alert")).to_contain_text(MARKUP)
    expect(page.locator("#wish")).to_have_value(f"remove the {MARKUP}")
    say(page, "Check", "a green cube. a red cube")  # of the edited picture
    expect(page.locator("#verdicts li")).to_have_text([re.compile("✓a green"), re.compile("✕a red.*no red")])
    expect(page.locator(".box")).to_have_text([re.compile("green .* cube")])

    button(page, "Undo").click()
    page.keyboard.press("Control+z")
    expect(page.locator("#verdicts li")).to_have_text([re.compile("✓a red cube to the left")])
    assert np.array_equal(current(page), drawn)
    button(page, "Redo").click()
    button(page, "Redo").press("Enter")
    page.reload()
    expect(page.locator("#verdict-summary")).to_have_text("1 of 2 statements holds")
    expect(page.locator("#wish")).to_have_value("a green cube. a red cube")


def test_an_upload_keeps_its_profile_and_a_bad_one_costs_nothing(page, model, tmp_path):
    (result,) = model.generate(f"{PAIR}. a green can behind the cube")
    source = result.image.resize((300, 300)).convert("RGBA")
    source.paste((0, 0, 0, 0), (0, 0, 6, 6))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    source.save(tmp_path / "één &amp; foto.png", icc_profile=profile)

    page.locator("#picture-file").set_input_files(tmp_path / "één &amp; foto.png")
    expect(page.locator("#objects li")).to_have_count(3)
    page.evaluate(DROP, "cut.png")
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"^cut\.png cannot be read[^/]*$"))
    expect(page.locator("#step-text")).to_have_text("één &amp; foto.png")
    say(page, "Edit", "remove the yellow cube")
    expect(page.get_by_role("alert")).to_contain_text("yellow cube")

    arrive(page, "Edit", "remove the can")
    arrive(page, "Edit", "the cube right of the sphere")
    expect(page.locator("#step-notes")).to_contain_text("Moved the")
    edited = current(page)
    assert (edited.info["icc_profile"], edited.getpixel((0, 0))) == (profile, (0, 0, 0, 0))
    assert edited.size == (300, 300) and model.check(edited, "a cube right of a sphere. no cylinder")


def test_requests_wait_their_turn_and_outlast_a_lost_connection(page, model, address):
    set_options(page, count=1, seed=0)
    page.locator("#size").select_option("128")
    tasks = page.locator("#tasks .task")
    with working(model.device):  # as if someone else were using the model
        say(page, "Draw", PAIR)
        say(page, "Edit", "make the cube green")
        page.locator("#wish").press("Enter")
        expect(page.locator("#picture-messages")).to_contain_text("asked for already")
        say(page, "Edit", "remove the cube")
        say(page, "Edit", "make the sphere yellow")
        expect(tasks).to_have_count(4)
        expect(tasks.nth(2)).to_contain_text("waits for your earlier request")
        page.reload()
        tasks.nth(2).get_by_role("button", name="Cancel").click()
        expect(tasks).to_have_count(3)

        page.context.set_offline(True)
        expect(page.locator("#offline")).to_be_visible()
        say(page, "Check", "a cube")
        expect(page.locator("#picture-messages")).to_contain_text("That was not sent")
    page.context.set_offline(False)
    expect(page.locator("#steps button")).to_have_count(3)
    expect(page.locator("#offline")).to_be_hidden()
    assert model.check(current(page), "a green cube left of a yellow sphere")

    saved_address = page.locator("#save").evaluate("link => link.href")
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete it now").click()
    expect(page.locator("#welcome")).to_be_visible()
    assert page.request.get(saved_address).status == 410

    page.request.delete(f"{address}api/visits/{page.evaluate('sessionStorage.visit')}")  # as a restart would
    say(page, "Draw", PAIR)
    expect(page.locator("#picture-messages")).to_contain_text("Your earlier work is gone")


def test_a_rule_is_learned_kept_and_followed(page, orchard, photos, tmp_path):
    (tmp_path / "notes.txt").write_text("not a photo")
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8")
    open_tab(page, "Rules")
    page.locator("#lesson-files").set_input_files(
        [tmp_path / "cut.jpg", *photos.glob("apple/*"), tmp_path / "notes.txt"]
    )
    expect(page.get_by_role("alert")).to_have_text([re.compile("cut.jpg cannot"), re.compile("notes.txt")])
    expect(page.locator("#lesson-photos img")).to_have_count(3)
    button(page, "Learn").click()
    expect(page.get_by_role("alert")).to_have_text(["Fill in “What the photos show” first."])
    expect(page.get_by_label("What the photos show")).to_be_focused()

    page.get_by_label("What the photos show").fill("fruits on the tree")
    page.get_by_label("The rule in words").fill("It hangs.")
    page.get_by_label("Steps").fill("3")
    button(page, "Learn").dblclick()
    expect(page.locator("#pairs img")).to_have_count(8)
    expect(page.locator("#tasks .task")).to_have_count(0)
    expect(page.locator("#rule-list li")).to_have_count(1)
    saved(page, page.get_by_role("link", name="Save my-rule")).save_as(tmp_path / "earlier.safetensors")
    rule = Rule.load(tmp_path / "earlier.safetensors")
    assert (rule.settings["photos"], rule.settings["kept_step"]) == (3, 3)

    page.locator("#lessons button").first.click()
    expect(page.locator("#lesson-photos img")).to_have_count(12)
    page.get_by_label("Steps").fill("0")
    button(page, "Learn").click()
    expect(page.get_by_role("alert")).to_contain_text("“Steps” must be a whole number from 1")
    page.get_by_label("Steps").fill("1000")
    button(page, "Learn").click()
    expect(page.locator("#tasks")).to_contain_text("of 1000")
    with working(orchard.device):  # it need not go on learning meanwhile
        page.reload()
        button(page, "Cancel").click()
        expect(page.locator("#tasks")).to_contain_text("stops after this step")
    expect(page.locator("#rules-messages")).to_have_text("Learning: cancelled.")
    expect(page.locator("#rule-list").get_by_role("checkbox", name="my-rule")).to_be_checked()

    page.get_by_role("link", name="Draw with them").click()
    set_options(page, count=1, seed=0)
    say(page, "Draw", "a cat under a table")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("cat.*table"))
    arrive(page, "Draw", "a plum above a pear")
    assert "<my-rule>" in current(page).text["prompt"]
    page.get_by_text("Where the model looked").click()
    expect(page.get_by_alt_text("Attention for")).to_have_count(2)
    expect(page.get_by_role("img", name="black, through red, to yellow")).to_be_visible()

    page.locator("#rule-file").set_input_files(tmp_path / "earlier.safetensors")
    expect(page.locator("#rule-ticks").get_by_role("checkbox", name="earlier")).to_be_checked()
    arrive(page, "Draw", "a lime")
    assert np.array_equal(current(page), orchard.generate("a lime", rules=rule)[0].image)
    say(page, "Check", "a lime. a plum")
    expect(page.locator("#verdicts li")).to_have_text([re.compile("a lime"), re.compile("a plum")])


def test_many_pictures_are_searched_and_scored(page, model, tmp_path):
    texts = [PAIR, "a green can behind a yellow cube"]
    for name, result in zip("ab", model.generate(texts)):
        result.save(tmp_path / f"{name}.png")
    result.image.save(tmp_path / "bare.png")
    open_tab(page, "Many photos")
    page.locator("#album-files").set_input_files(sorted(tmp_path.iterdir()))
    expect(page.locator("#album figure")).to_have_count(3)
    page.locator("#album-model").select_option("relations")
    page.get_by_label("Search for").fill("a green can")
    button(page, "Search").click()
    expect(page.locator("#outcome-summary")).to_have_text("It holds in 2 of 3 photos")
    expect(page.locator("#album .name").last).to_have_text("a.png")

    page.get_by_role("radio", name="Score").check()
    expect(page.get_by_label("Sentences for a.png")).to_have_value(PAIR)
    page.get_by_label("Sentences for bare.png").fill("a yellow cube\na purple ball")
    button(page, "Score").click()
    expect(page.locator("#outcome-summary")).to_have_text("3 of 4 sentences hold")
    rows = map(json.loads, saved(page, page.locator("#album-save")).path().read_text().splitlines())
    expected = [("b.png", True), ("bare.png", True), ("bare.png", False), ("a.png", True)]  # as searched
    assert [(row["image"], row["holds"]) for row in rows] == expected

    button(page, "b.png").click()
    expect(page.locator("#step-text")).to_have_text("b.png")
    expect(page.get_by_role("radio", name="Check")).to_be_checked()


def test_a_photograph_is_checked(page, shared):
    page.locator("#picture-file").set_input_files(shared / "photos/test/images/000000190140.jpg")
    expect(page.locator("#model")).to_have_value("photos")
    say(page, "Check", "a dog on a boat")
    expect(page.locator("#verdict-summary")).to_have_text("It holds")
    expect(page.locator(".box")).to_have_count(2)
    say(page, "Edit", "remove the cube")
    expect(page.get_by_role("alert")).to_contain_text("use the model “Photographs”.")


@pytest.mark.parametrize("page", [PHONE | {"color_scheme": "dark"}], indirect=True, ids=["phone"])
def test_results_and_errors_come_onto_a_phones_screen(page):
    set_options(page, count=2, seed=0)
    page.locator("#size").select_option("128")
    page.locator("#examples button").first.tap()
    expect(page.locator("#verdict-summary")).to_be_in_viewport(ratio=1)
    expect(page.locator("#shown")).to_be_in_viewport(ratio=0.99)
    say(page, "Edit", "remove the " + "long" * 40)
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    say(page, "Check", "a brown can")
    expect(page.locator("#verdicts .fails")).to_be_in_viewport(ratio=1)
    expect(page.locator("#variants .holds")).to_have_count(2)  # they were still drawn as asked

    open_tab(page, "Many photos")
    button(page, "or try drawn examples").tap()
    expect(page.locator("#album figure")).to_have_count(8)
    button(page, "Search").tap()
    expect(page.locator("#outcome-summary")).to_be_in_viewport(ratio=1)
    open_tab(page, "Rules")
    button(page, "Learn").tap()
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
