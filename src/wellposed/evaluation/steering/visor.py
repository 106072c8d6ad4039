"""VISOR (Gokhale et al., 2022): two of COCO's objects in one relation, found by a detector."""

from typing import Unpack

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

from wellposed.diffusion.model import DiffusionModel, Options
from wellposed.evaluation.rules.counting import Scores
from wellposed.evaluation.shares import share
from wellposed.evaluation.steering.cases import Places, Request, findings
from wellposed.io.files import PathLike
from wellposed.io.locating import opening

THRESHOLD = 0.1
PICTURES = 4  # of each request
OBJECTS = [
    name.replace("_", " ")
    for name in """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign
    parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella handbag tie
    suitcase frisbee skis snowboard sports_ball kite baseball_bat baseball_glove skateboard surfboard
    tennis_racket bottle wine_glass cup fork knife spoon bowl banana apple sandwich orange broccoli carrot
    hot_dog pizza donut cake chair couch potted_plant bed dining_table toilet tv laptop mouse remote keyboard
    cell_phone microwave oven toaster sink refrigerator book clock vase scissors teddy_bear hair_drier
    toothbrush
    """.split()
]


class Detector:
    """OWL-ViT or OWLv2, which are asked for each thing by its name."""

    def __init__(self, name: PathLike, device: torch.device) -> None:
        with opening("The detector", name):
            self.network = AutoModelForZeroShotObjectDetection.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False
            )
            self.processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
            if not self.network.config.model_type.startswith("owl"):
                raise ValueError("it is not OWL-ViT or OWLv2.")
        self.network.to(device)

    @torch.no_grad()
    def __call__(self, request: Request, image: Image.Image) -> Places:
        """The centre of each thing's surest box. A box counts for the one name that fits it best."""
        names = [[f"a photo of a {thing}" for thing in request.things]]
        inputs = self.processor(text=names, images=image, return_tensors="pt").to(self.network.device)
        output = self.network(**inputs)
        scores, labels = output.logits[0].sigmoid().max(1)
        places = {}
        for label, thing in enumerate(request.things):
            score, box = (scores * (labels == label)).max(0)
            places[thing] = [tuple(output.pred_boxes[0, box, :2].tolist())] if score > THRESHOLD else []
        return places


def requests(n: int, seed: int) -> list[Request]:
    """At least `n`, in runs of four alike."""
    rng = np.random.default_rng(seed)
    return [
        request for _ in range(0, n, PICTURES) for request in [Request.sample(rng, OBJECTS, 1)] * PICTURES
    ]


def visor(asked: list[Request], found: list[Places]) -> Scores:
    present = [request.is_present(places) for request, places in zip(asked, found)]
    right = [request.is_right(places) for request, places in zip(asked, found)]
    counts = [sum(right[start : start + PICTURES]) for start in range(0, len(right), PICTURES)]
    return {
        "right": share(right),  # VISOR, unconditional
        "present": share(present),  # object accuracy
        "right_if_present": share(ok for ok, there in zip(right, present) if there),
        **{f"visor_{least}": share(count >= least for count in counts) for least in range(1, PICTURES + 1)},
        "pictures": len(found),
    }


def generated(
    detector: Detector, model: DiffusionModel, asked: list[Request], seed: int, **options: Unpack[Options]
) -> Scores:
    return visor(asked, findings(model, asked, seed, detector, **options))
