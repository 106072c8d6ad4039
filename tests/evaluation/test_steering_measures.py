import json

import pytest
import tiny
import torch
from PIL import ImageOps
from transformers import OwlViTConfig, OwlViTForObjectDetection

import wellposed
from wellposed import DiffusionModel, InputError
from wellposed.evaluation.rules.judge import seen_fruit
from wellposed.evaluation.steering import cases, visor
from wellposed.evaluation.steering import orchard as protocol
from wellposed.io.locating import DETECTOR
from wellposed.language.description import Description, Fact


def left_of(subject, other):
    return Description((cases.named(subject), cases.named(other)), (Fact("left", (0, 1)),))


def test_requests_are_worded_as_visors():
    assert [cases.prompt_for(request) for request in protocol.requests(2, 2, 5)] == [
        "a peach above an orange. a pear above the orange",
        "a cherry below an orange. an apple to the left of the cherry",
    ]


@pytest.mark.parametrize(
    ("fruits", "present", "right", "exact"),
    [
        ([("plum", 10), ("lime", 15)], 1, 1, 1),
        ([("plum", 10), ("lime", 14)], 1, 0, 0),
        ([("plum", 10), ("lime", 30), (None, 50)], 1, 1, 0),
        ([("plum", 10), ("plum", 20), ("lime", 30)], 1, 1, 0),
        ([("plum", 10), ("lime", 30), ("plum", 50)], 1, 0, 0),
        ([("plum", 10), ("pear", 30)], 0, 0, 0),
        ([], 0, 0, 0),
    ],
)
def test_on_the_orchard_a_relation_must_hold_between_all_of_two_kinds(fruits, present, right, exact):
    scene = cases.arranged([seen_fruit(kind, x, 30, False) for kind, x in fruits], protocol.MARGIN)
    scores = protocol.scores([left_of("plum", "lime")], [scene])
    assert (scores["present"], scores["right"], scores["exact"]) == (present, right, exact)


def test_steering_places_fruit(orchard):
    asked = protocol.requests(2, 32, 5)
    unsteered = protocol.generated(orchard, asked, 0, steering=0, wording="listed")
    assert unsteered["right"] < 0.35 and protocol.generated(orchard, asked, 0)["right"] >= 0.6
    assert protocol.edited(orchard, protocol.requests(1, 8, 5), 0)["right"] >= 0.6


def boxes(*found):
    return visor.scene_of([visor.seen_box(name, score, (x - 1, 0, x + 1, 2)) for name, score, x in found])


def test_visor_from_known_findings():
    right = boxes(("cat", 0.5, 1), ("dog", 0.5, 2))
    wrong = boxes(("cat", 0.5, 3), ("dog", 0.5, 2))
    lone = boxes(("cat", 0.5, 1))
    scores = visor.visor([left_of("cat", "dog")] * 8, [right, right, right, wrong, right, wrong, lone, lone])
    assert [*scores.values()] == [0.5, 0.75, 4 / 6, 1, 0.5, 0.5, 0, 8]
    assert len({*visor.COCO}) == 80


def test_visor_takes_any_pair_of_boxes_and_not_only_the_surest():
    assert cases.holds(left_of("cat", "dog"), boxes(("cat", 0.9, 9), ("dog", 0.9, 5), ("cat", 0.11, 1)))


def test_a_detector_that_lacks_weights_is_refused(tmp_path):
    text = {"vocab_size": 514, "hidden_size": 8, **tiny.LAYERS}
    config = OwlViTConfig(text_config=text, vision_config=tiny.VISION, projection_dim=8)
    OwlViTForObjectDetection(config).save_pretrained(tmp_path)
    tiny.drop_weight(tmp_path / "model.safetensors", "box_head")
    with pytest.raises(InputError, match="lacks 1 of its weights, such as box_head"):
        visor.Detector(tmp_path, torch.device("cpu"))


def test_a_real_detector_judges_places(run, model, families, monkeypatch):
    try:
        detector = visor.Detector(DETECTOR, torch.device("cpu"))
    except InputError as error:
        if isinstance(error.__context__, OSError):
            pytest.skip("the hub is out of reach")
        raise
    (result,) = model.generate("a large red rubber cube left of a large blue rubber sphere")
    request = left_of("red cube", "blue ball")
    things = [*request.objects, cases.named("giraffe")]
    found, mirrored = detector.read([result.image, ImageOps.mirror(result.image)], [things] * 2)
    assert {item.attributes["noun"] for item in found.objects} == {"red cube", "blue ball"}
    assert cases.holds(request, found)
    assert cases.all_present(request, mirrored) and not cases.holds(request, mirrored)

    monkeypatch.setattr(visor, "DETR_PIXELS", 64 * 64)
    monkeypatch.setattr(visor, "PICTURES", 1)
    line = "eval", "steering", "--model", families["sd1"], "-n", 1, "--steps", 2, "--retries", 1, "--json"
    rows = json.loads(run(*line)[1])["1"]
    assert {name: (row["tries"], row["right"], row["judge"]["right"]) for name, row in rows.items()} == {
        "plain": (1, 0, 0),
        "steered": (2, 0, 0),
    }


def test_the_checker_does_without_the_judge():
    model = DiffusionModel(tiny.pipeline("sd1"), checker=wellposed.load("photos"))
    assert model.checker.reader.second is not None
    assert visor.without_detr(model).checker.reader.second is None
