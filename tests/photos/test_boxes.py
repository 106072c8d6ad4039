import pytest
import torch

import wellposed
from wellposed.core.boxes import between_odds, geometric_odds, overlap, place_odds

TABLE = torch.tensor([0.2, 0.5, 0.8, 0.95])
CUP = torch.tensor([0.45, 0.42, 0.55, 0.56])
CAT = torch.tensor([0.42, 0.72, 0.58, 0.94])
LAMP = torch.tensor([0.02, 0.1, 0.1, 0.3])
WHOLE = torch.tensor([0.0, 0.0, 1.0, 1.0])


@pytest.fixture(scope="module")
def relations():
    return wellposed.load("photos", device="cpu").weights.relations


@pytest.mark.parametrize(
    ("a", "b", "true", "false"),
    [
        (CUP, TABLE, "on above near smaller", "under below left right far bigger"),
        (TABLE, CUP, "under below bigger", "on in above"),
        (LAMP, CAT, "left above far behind", "right on in near front"),
        (CAT, WHOLE, "in below", "above"),  # a correction learned from a few captions once turned this over
    ],
)
def test_plain_arrangements(relations, a, b, true, false):
    holding = {name for name, odds in relations.odds(a, b).items() if odds > 0}
    assert set(true.split()) <= holding
    assert not set(false.split()) & holding


def test_opposites_never_hold_together_and_a_mirror_swaps_only_the_sides(relations):
    corners = torch.rand(2, 2000, 2, 2, generator=torch.Generator().manual_seed(0))
    a, b = corners.sort(2).values.flatten(2)
    odds = relations.odds(a, b)
    for first, second in [("left", "right"), ("above", "below"), ("front", "behind"), ("near", "far")]:
        assert not ((odds[first] > 0) & (odds[second] > 0)).any()
    swapped = relations.odds(b, a)
    for name in ("on", "under", "in"):
        assert not ((odds[name] > 0) & (swapped[name] > 0)).any()
    mirrored = relations.odds(*(torch.stack([1 - x[:, 2], x[:, 1], 1 - x[:, 0], x[:, 3]], 1) for x in (a, b)))
    for name, value in odds.items():
        twin = {"left": "right", "right": "left"}.get(name, name)
        assert torch.allclose(value, mirrored[twin], atol=0.02)


def test_places_between_and_overlap():
    assert {name for name, odds in place_odds(LAMP).items() if odds > 0} == {
        "on the left",
        "at the top",
        "at the back",
    }
    left, middle, right = (torch.tensor([x, 0.4, x + 0.2, 0.7]) for x in (0.05, 0.4, 0.75))
    assert between_odds(middle, left, right) == pytest.approx(between_odds(middle, right, left))
    assert between_odds(middle, left, right) > 0 > between_odds(left, middle, right)
    assert overlap(TABLE, WHOLE) == pytest.approx(0.27)


def test_an_energy_pulls_a_box_towards_its_side():
    box = torch.tensor([0.5, 0.4, 0.7, 0.6], requires_grad=True)
    torch.nn.functional.softplus(-geometric_odds("left", box, CUP)).backward()
    assert box.grad[0] + box.grad[2] > 0
