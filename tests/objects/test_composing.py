"""Where the sampler puts things on the screen."""

import numpy as np
import pytest
import torch

from wellposed.language.description import Description, Fact, Thing
from wellposed.objects import composing, generating


def centres(model, objects, *facts):
    description = Description((Thing(),) * objects, facts)
    rngs = [np.random.default_rng(seed) for seed in range(40)]
    layouts = generating.lay_out(model.engine, model.examples, [description] * len(rngs), rngs)
    return np.array([steps[-1].boxes[:, :2].numpy() for steps in layouts]) / 128


@pytest.mark.parametrize(("name", "step"), [("left", (-1, 0)), ("front", (0, 1))])
def test_a_relation_shows_on_the_screen(model, name, step):
    places = centres(model, 2, Fact(name, (0, 1)))
    assert ((places[:, 0] - places[:, 1]) @ step).min() >= 0.06


def test_a_row_is_in_line(model):
    places = centres(model, 4, *(Fact("left", (index, index + 1)) for index in range(3)))
    assert np.diff(places[..., 0]).min() >= 0.06
    assert np.ptp(places[..., 1], axis=1).mean() < 0.05


def test_a_place_is_a_share_of_a_picture_of_any_shape(model):
    engine = model.engine
    attributes = torch.zeros(2, 1, 4, dtype=torch.long)
    signs = composing.sign_tables(engine, [[Fact("on the left", (0,))]] * 2, 1)
    frame = (180, 90)
    boxes = torch.tensor([[[50.0, 50, 2.1]], [[66, 50, 2.1]]])
    problem = composing.Problem(attributes, signs, False, 0, frame=frame)
    assert (composing.shortfall(engine, problem, engine.to_latents(boxes, frame)) == 0).tolist() == [
        True,
        False,
    ]
