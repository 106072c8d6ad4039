import numpy as np
import pytest
import torch
from PIL import Image

import wellposed
from wellposed.evaluation.judges.judge import load_judge
from wellposed.io import storage
from wellposed.nn.layers import to_image
from wellposed.objects.engine import Objects


@pytest.fixture(scope="session")
def judge():
    return load_judge(storage.BUNDLED / "clevr-judge", "cpu")


@pytest.fixture(scope="session")
def seen(judge):
    """What the judge finds in a picture: each object's words, with its pixel."""

    def seen(image):
        (estimate,) = judge.see([image])
        assert estimate.is_physical()
        names = [judge.vocabulary.noun_phrase(judge.vocabulary.thing(kind)) for kind in estimate.attributes]
        assert len(set(names)) == len(names)
        return {name.removeprefix("a "): pixel for name, pixel in zip(names, estimate.pixels)}

    return seen


@pytest.fixture(scope="session")
def paint(model):
    """A picture of objects at known boxes, so that no test depends on where the sampler puts them."""

    @torch.no_grad()
    def paint(objects):
        things = [model.parse(f"a {name}").objects[0] for name in objects]
        attributes = torch.tensor([model.vocabulary.indices(thing) for thing in things])
        boxes = torch.tensor([(x, y, np.log(radius)) for x, y, radius in objects.values()], dtype=torch.float)
        codes = model.examples.codes_for(attributes, boxes, np.random.default_rng(0))
        return to_image(model.engine.draw(Objects(attributes, boxes, codes)))

    return paint


@pytest.fixture(scope="session")
def blocks():
    return wellposed.load("blocks", device="cpu")


@pytest.fixture
def original(shared):
    return lambda number: Image.open(shared / "clevr" / f"CLEVR_train_{number:06}.png").convert("RGB")
