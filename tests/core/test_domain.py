"""A model reads the pictures of its own world, and refuses all others."""

import io
import json
import shutil

import flat
import numpy as np
import pytest
from PIL import Image, ImageDraw

import wellposed
from wellposed.core.domain import Domain
from wellposed.io.images import is_picture, read_image
from wellposed.io.storage import BUNDLED

MODELS = ("clevr", "rooms", "blocks", "blocks-pixels")


@pytest.fixture(scope="module")
def models():
    return {name: wellposed.load(name, device="cpu") for name in MODELS}


@pytest.fixture(scope="module")
def strangers():
    rng = np.random.default_rng(0)
    page = Image.new("RGB", (400, 300), "white")
    ImageDraw.Draw(page).text((20, 20), "The quick brown fox jumps over the lazy dog.\n" * 14, "black")
    chart = Image.new("RGB", (300, 200), "white")
    pen = ImageDraw.Draw(chart)
    pen.line([(20, 10), (20, 180), (290, 180)], "black")
    for index, color in enumerate(["red", "green", "blue", "orange", "purple"]):
        pen.rectangle((30 + 50 * index, 20 + 25 * index, 70 + 50 * index, 180), color)
    noises = [
        Image.fromarray(rng.integers(256, size=(side, side, 3), dtype=np.uint8)) for side in (128, 1200)
    ]
    return [page, chart, Image.effect_mandelbrot((200, 200), (-2, -1.5, 1, 1.5), 30).convert("RGB"), *noises]


def pictures_in(folder):
    return [read_image(path, at_least=128) for path in sorted(folder.rglob("*")) if is_picture(path)]


def copies(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=60)
    return [image, image.resize((2 * image.width, 2 * image.height)), Image.open(file).convert("RGB")]


def flat_pictures(count, seed):
    rng = np.random.default_rng(seed)
    return [flat.draw(rng, *flat.sample(rng)[:2]) for _ in range(count)]


@pytest.mark.parametrize("name", MODELS)
def test_other_pictures_are_refused(models, strangers, name):
    assert not any(map(models[name].domain.includes, [*strangers, *flat_pictures(5, 0)]))


@pytest.mark.parametrize("name", ["clevr", "blocks-pixels"])
def test_every_way_in_names_the_file(models, strangers, tmp_path, name):
    path = tmp_path / "page.png"
    strangers[0].save(path)
    model = models[name]
    for call in (model.check, model.edit, lambda image, text: model.rank(image, [text])):
        with pytest.raises(wellposed.InputError, match=r"page\.png is not like .* --model photos"):
            call(path, "a red cube")


def test_the_command_exits_with_2(run, strangers):
    strangers[1].save("chart.png")
    status, output, errors = run("describe", "chart.png")
    assert (status, output) == (2, "")
    assert "chart.png is not like" in errors


def test_each_world_takes_its_own_drawings_and_no_others(models):
    texts = {"clevr": "a cube left of a ball", "rooms": "a sofa behind a table"}
    for drawer in MODELS:
        results = models[drawer].generate(texts.get(drawer, "a red cube on a blue cube"), 3, retries=0)
        images = [copy for result in results for copy in copies(result.image)]
        for reader in MODELS:
            is_own = reader.removesuffix("-pixels") == drawer.removesuffix("-pixels")
            assert set(map(models[reader].domain.includes, images)) == {is_own}, (drawer, reader)


def test_renders_are_read(models, rendered, towers):
    for name, folder in (("clevr", rendered), ("blocks", towers), ("blocks-pixels", towers)):
        pictures = np.load(folder / "train.npz")["ims"]
        assert all(models[name].domain.includes(Image.fromarray(picture)) for picture in pictures)


@pytest.mark.parametrize("name", ["clevr", "rooms", "blocks"])
def test_a_plain_picture_and_an_empty_floor_have_no_objects(models, name):
    model = models[name]
    floor = (model.engine.background * 255).round().byte()
    plain = [Image.new("RGB", (90, 60), color) for color in ("white", "black", "red", "blue")]
    for image in (floor, *plain, Image.linear_gradient("L")):
        assert model.describe(image).objects == ()


def test_a_pixel_model_finds_nothing_true_of_an_empty_floor(models):
    floor = (models["blocks"].engine.background * 255).round().byte()
    texts = [
        "a cube",
        "a red cube",
        "a yellow cube",
        "a red cube on a blue cube",
        "a blue cube on a red cube",
    ]
    for image in (floor, Image.new("RGB", (32, 32), "red")):
        assert not any(item.holds for item in models["blocks-pixels"].rank(image, texts))


def test_a_new_world_needs_nothing_tuned(models, strangers):
    domain = Domain.of(flat_pictures(60, 1))
    assert all(domain.includes(copy) for image in flat_pictures(30, 2) for copy in copies(image))
    drawn = [result.image for result in models["clevr"].generate("a cube left of a ball", 3)]
    assert not any(map(domain.includes, [*strangers, *drawn]))


def test_a_world_on_a_busy_ground_takes_that_ground_empty(strangers):
    rng = np.random.default_rng(3)
    ground = Image.fromarray(rng.integers(256, size=(12, 12, 3), dtype=np.uint8)).resize((96, 96))
    images = []
    for shapes in flat_pictures(90, 4):
        is_shape = np.asarray(shapes).min(2) < 200
        images.append(Image.composite(shapes, ground, Image.fromarray(is_shape)))
    domain = Domain.of(images[:60])
    assert all(map(domain.includes, [ground, *images[60:]]))
    assert not any(map(domain.includes, strangers))


def test_a_domain_is_saved_with_its_model(tmp_path):
    model = wellposed.load("blocks", device="cpu")
    model.learn_domain(np.stack(flat_pictures(30, 5)))
    model.save_pretrained(tmp_path)
    again = wellposed.load(tmp_path, device="cpu")
    assert again.domain.centres == pytest.approx(model.domain.centres, abs=1e-4)
    assert again.domain.includes(flat_pictures(1, 6)[0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format_version": 1, "looks": [{"least": 0.5, "centre": "1 2"}]}, "is damaged"),
        ({"format_version": 1, "looks": 3}, "is damaged"),
        ({"format_version": 2}, "has format version 2"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    folder = shutil.copytree(BUNDLED / "blocks-pixels", tmp_path / "model")
    (folder / "domain.json").write_text(json.dumps(content))
    with pytest.raises(wellposed.InputError, match=f"domain.json {message}"):
        wellposed.load(folder)


def test_outside_pictures(models, shared):
    for name in ("clevr", "blocks"):
        assert all(map(models[name].domain.includes, pictures_in(shared / name)))
    photographs = pictures_in(shared / "fruit") + pictures_in(shared / "photos" / "test")[::3]
    for name in ("clevr", "rooms", "blocks"):
        assert not any(map(models[name].domain.includes, photographs))
