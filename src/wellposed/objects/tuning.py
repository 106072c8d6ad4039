"""The thresholds of one `objects` model. They are saved in its config.json, under "tuning"."""

import math
from dataclasses import dataclass, field, fields

type Direction = tuple[int, int]
"""A step across and down the screen, such as (-1, 0) for leftwards."""


@dataclass(frozen=True)
class Tuning:
    """The defaults are those of a model that was saved without any."""

    least_mass: float = 0.12  # of a peak that counts as an object; a typical object has about 1
    own_camera_limit: float = 0.012  # how far a typical pixel may be from the model's background
    weight: float = 1.4  # of the relations' energies against the prior's
    margin: float = 1.5  # in log-odds; it keeps samples clear of the line between true and false
    leeway: float = 0.04  # in quarters of the picture: the error that a place, near or between must survive
    further_margin: float = 1.5  # in log-odds, that those need beyond the margin
    most_strain: float = 0.5  # of a generated scene; about the median of true ones
    edit_margin: float = 2.5  # wider, since the shortest move always lands at the margin
    edit_most_strain: float = 0.8
    edit_most_overlap: float = 0.3  # of the smaller object's width
    edit_leash: float = 0.9  # how far a moved object tends to go, in quarters of the picture
    screen_gap: float = 0.06  # of the picture's width, by which a relation with a direction must show
    # For the relations that have one: where the subject lies on the screen, seen from the other object.
    directions: dict[str, Direction] = field(default_factory=dict)
    # For the relations whose two objects meet: how many pixels they share in a drawing, at least.
    contacts: dict[str, float] = field(default_factory=dict)
    unlike_objects: bool = False  # whether training never showed two alike, so that none should be chosen
    unlearned: list[str] = field(default_factory=list)  # relations, nouns and adjectives that it refuses

    def __post_init__(self) -> None:
        for item in fields(self):
            if item.type is float and not 0 <= getattr(self, item.name) < math.inf:
                raise ValueError(f'"{item.name}" must be a number of 0 or more')
        if not all(0 < area < math.inf for area in dict(self.contacts).values()):
            raise ValueError('each of "contacts" must be a number above 0')
        for name, step in dict(self.directions).items():
            if sorted(map(abs, step)) != [0, 1]:
                raise ValueError(f"the direction of {name!r} must be one step across or down")
