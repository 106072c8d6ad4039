import socket

import pytest
import safetensors.numpy
import tiny
import torch
import transformers
from PIL import Image

import wellposed
from wellposed.core.matching import Matcher
from wellposed.core.model import things_in
from wellposed.errors import InputError
from wellposed.io.images import read_image
from wellposed.photos.fetching import NETWORK_FILES, SECOND_OPINION, fetch

HORSE = "photos/test/images/000000054931.jpg"  # a white horse, left of a woman
BOAT = "photos/test/images/000000190140.jpg"  # a man and a brown dog on a boat
BLANK = Image.new("RGB", (64, 48), "gray")


@pytest.fixture(scope="module")
def reading():
    return wellposed.load("photos", device="cpu")


def verdicts(model, image, texts):
    return {item.description: item.holds for item in model.rank(image, texts)}


def test_sides_colours_kinds_counts_and_denials(reading, shared):
    truth = {
        "a white horse left of a woman": True,
        "a white horse right of a woman": False,
        "a horse that is not brown": True,
        "a black horse": False,
        "a horse left of a man": False,
        "a horse and no dog": True,
        "an animal on the left": True,
        "two horses": False,
        "a woman and a person": False,  # one thing does not count twice
        "a horse and an animal": False,
        "a piano": False,
    }
    assert verdicts(reading, shared / HORSE, truth) == truth


def test_a_check_gives_boxes_and_reasons(reading, shared):
    check = reading.check(shared / BOAT, "a dog on a boat. the dog is left of a man. a cat")
    assert [verdict.reason for verdict in check.verdicts] == [
        "",
        "the dog is to the right of the man",
        "no cat found",
    ]
    dog = check.scene.objects[check.verdicts[0].objects[0]]
    assert dog.box == pytest.approx((358, 152, 432, 298), abs=15)


def test_kept_features_give_the_same_energies_whatever_else_is_asked(reading, shared):
    image = read_image(shared / BOAT)
    description = reading.parse("a brown dog right of a person")
    check = reading.check(image, description)
    stored = [safetensors.numpy.save(own) for own in reading.reader.features([BLANK, image])]
    assert len(stored[1]) < 60_000
    things = things_in([reading.parse("an animal near a man. a boat. a life jacket"), description])
    _, scene = reading.reader.scenes(list(map(safetensors.numpy.load, stored)), things)
    again = Matcher(scene, reading.vocabulary).check(description)
    assert check.holds and again.holds
    assert again.energy == pytest.approx(check.energy, abs=1e-4)


def test_describe_lists_what_is_there_in_the_pictures_own_pixels(reading, shared):
    large = read_image(shared / HORSE).resize((1708, 2560))
    horse, person = reading.describe(large, ["Person", "horse", "giraffe"]).objects
    assert horse.attributes == {"noun": "horse", "color": "white"}
    assert person.attributes == {"noun": "person"}
    assert (person.x, person.y) == pytest.approx((1130, 1550), abs=100)


def test_a_blank_picture_holds_nothing_and_no_network_is_asked(reading, monkeypatch):
    fetch(SECOND_OPINION, NETWORK_FILES)
    fresh = wellposed.load("photos", device="cpu")
    fresh.reader.detector = reading.reader.detector
    assert reading.reader.detector.folder.is_dir()
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the network was asked"))
    assert fresh.describe(BLANK).objects == ()
    assert verdicts(fresh, BLANK, ["no dog", "a dog"]) == {"no dog": True, "a dog": False}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a cat facing a dog", "facing"),
        ("only a dog", "by name"),
        ("an object left of a dog", "by name"),
        ("a black man", "colour of a person"),
        ("a wooden dog", 'judge "wooden" in "wooden dog". Ask for "dog"'),
        ("a cat and no sleeping dog", "sleeping"),
    ],
)
def test_what_cannot_be_judged_is_refused(reading, text, cause):
    with pytest.raises(InputError, match=cause):
        reading.check(BLANK, text)


@pytest.mark.parametrize("nouns", ["dog", [], [" "], ["thing"], ["x y " * 10]])
def test_bad_nouns_are_refused(reading, nouns):
    with pytest.raises(InputError):
        reading.describe(BLANK, nouns)


@pytest.mark.parametrize("family", ["OwlViT", "Owlv2"])
def test_another_detector_gets_no_calibration(family, reading, tmp_path, caplog):
    layers = {key: value for key, value in tiny.LAYERS.items() if key != "projection_dim"}
    text = {"vocab_size": 514, "hidden_size": 8, "max_position_embeddings": 40, **layers}
    vision = {"hidden_size": 8, "image_size": 32, "patch_size": 8, **layers}
    config = getattr(transformers, f"{family}Config")(
        text_config=text, vision_config=vision, projection_dim=8
    )
    torch.manual_seed(0)
    getattr(transformers, f"{family}ForObjectDetection")(config).save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    other = wellposed.load("photos", device="cpu", detector=tmp_path)
    assert "calibrated for another detector" in caplog.text
    assert not other.weights.calibration.alone.correction.weight.any()
    assert other.weights.calibration.alone.lift == 0
    assert other.reader.second is None
    assert other.fingerprint != reading.fingerprint
    assert other.reader.identity != reading.reader.identity
    assert len(other.check(BLANK, "a cat left of a dog").verdicts) == 1


def test_a_folder_that_is_no_detector_is_refused(tmp_path):
    tiny.save_clip(tmp_path)
    with pytest.raises(InputError, match="not OWL-ViT"):
        wellposed.load("photos", detector=tmp_path)
