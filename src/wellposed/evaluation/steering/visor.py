"""VISOR (Gokhale et al., 2022): two of COCO's objects in one relation, found by a detector.

VISOR's detector is OWL-ViT, which the checker also uses. So DETR judges too, and the checker does without it.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

from wellposed.core.model import working
from wellposed.core.scene import Finding, Scene, SeenObject
from wellposed.diffusion.model import DiffusionModel
from wellposed.evaluation.rules.counting import Scores
from wellposed.evaluation.rules.judge import NOUN
from wellposed.evaluation.shares import share
from wellposed.evaluation.steering import cases
from wellposed.io.files import PathLike
from wellposed.io.locating import opening
from wellposed.io.pretrained import load_whole
from wellposed.language.description import Description, Thing
from wellposed.photos.detectors import CocoDetector
from wellposed.photos.model import PhotoModel
from wellposed.photos.nouns import COCO

THRESHOLD = 0.1
PICTURES = 4  # of each request
DETR_THRESHOLD = 0.7
DETR_PIXELS = 800 * 800


class Detector:
    """A Reader built on OWL-ViT or OWLv2, which are asked for each thing by its name."""

    def __init__(self, name: PathLike, device: torch.device) -> None:
        with opening("The detector", name):
            self.network = load_whole(AutoModelForZeroShotObjectDetection, name, trust_remote_code=False)
            self.processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
            if not self.network.config.model_type.startswith("owl"):
                raise ValueError("it is not OWL-ViT or OWLv2.")
        self.network.to(device)

    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]]) -> list[Scene]:
        with working(self.network.device):
            return [
                self._read(image, list(map(cases.name_of, asked))) for image, asked in zip(images, things)
            ]

    def _read(self, image: Image.Image, names: list[str]) -> Scene:
        """Every box above the threshold, under the one name that fits it best."""
        queries = [[f"a photo of a {name}" for name in names]]
        inputs = self.processor(text=queries, images=image, return_tensors="pt").to(self.network.device)
        (found,) = self.processor.post_process_grounded_object_detection(
            self.network(**inputs), threshold=THRESHOLD, target_sizes=[(image.height, image.width)]
        )
        boxes = zip(found["labels"].tolist(), found["scores"].tolist(), found["boxes"].tolist())
        return scene_of([seen_box(names[label], score, box) for label, score, box in boxes])


class Judge:
    """A Reader of COCO's things, by DETR. A relation must hold between all the boxes of its two kinds."""

    def __init__(self, device: torch.device) -> None:
        self.detector = CocoDetector(DETR_PIXELS, device)

    def read(self, images: Sequence[Image.Image], things: Sequence[Sequence[Thing]]) -> list[Scene]:
        return [self._read(image) for image in images]

    def _read(self, image: Image.Image) -> Scene:
        with working(self.detector.device):
            boxes, chances = self.detector.look(image)
        pixels = (boxes * (image.size * 2)).tolist()
        sure = np.argwhere(chances > DETR_THRESHOLD).tolist()
        found = [seen_box(COCO[noun], float(chances[box, noun]), pixels[box]) for box, noun in sure]
        return cases.arranged(sorted(found, key=lambda item: item.x), margin=0)


def without_detr(model: DiffusionModel) -> DiffusionModel:
    """The model, with a checker that does not ask the judge."""
    checker = model.checker
    twin = copy(model)
    if isinstance(checker, PhotoModel):
        settings = replace(checker.settings, detr_pixels=0)
        twin.checker = PhotoModel(checker.weights, settings, checker.vocabulary, checker.reader.detector)
    return twin


def seen_box(name: str, score: float, box: Sequence[float]) -> SeenObject:
    left, top, right, bottom = box
    findings = {(NOUN, name): Finding(True, -math.log(score))}
    return SeenObject(
        {NOUN: name}, (left + right) / 2, (top + bottom) / 2, (left, top, right, bottom), findings
    )


def scene_of(boxes: Sequence[SeenObject]) -> Scene:
    """VISOR wants no margin, and takes any pair of boxes whose centres are in the right order."""
    objects = tuple(sorted(boxes, key=lambda item: item.x))
    return Scene(objects, cases.leads(objects))


def requests(n: int, seed: int) -> list[Description]:
    """At least `n`, in runs of four alike."""
    rng = np.random.default_rng(seed)
    different = [cases.sample_request(rng, COCO, 1) for _ in range(0, n, PICTURES)]
    return [request for request in different for _ in range(PICTURES)]


def visor(asked: list[Description], scenes: list[Scene]) -> Scores:
    present = list(map(cases.all_present, asked, scenes, strict=True))
    right = list(map(cases.holds, asked, scenes, strict=True))
    counts = [sum(run) for run in batched(right, PICTURES)]
    return {
        "right": share(right),  # VISOR, unconditional
        "present": share(present),  # object accuracy
        "right_if_present": share(ok for ok, there in zip(right, present) if there),
        **{f"visor_{least}": share(count >= least for count in counts) for least in range(1, PICTURES + 1)},
        "pictures": len(scenes),
    }


def generated(
    judge: Judge,
    detector: Detector,
    model: DiffusionModel,
    asked: list[Description],
    seed: int,
    **options: Any,
) -> dict[str, Any]:
    """VISOR's scores, and under "judge" those of the judge."""
    trials = cases.generated(without_detr(model), asked, seed, [judge, detector], **options)

    def scores(reader: int) -> Scores:
        first = visor(asked, [trial.first[reader] for trial in trials])
        return visor(asked, [trial.final[reader] for trial in trials]) | {"first_right": first["right"]}

    right = [cases.holds(request, trial.final[0]) for request, trial in zip(asked, trials)]
    judged = {key: scores(0)[key] for key in ("right", "first_right", "present")}
    return {**scores(1), **cases.effort(trials, right), "judge": judged}
