"""What models return."""

from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from wellposed.core.scene import Scene
from wellposed.io.files import PathLike
from wellposed.io.images import write_gif, write_image


@dataclass(frozen=True)
class Verdict:
    """One statement of a description: a relation, a count, or an object that stands in no relation.

    Example:
        for verdict in wellposed.load("clevr").check("cube.png", "a cube. two cylinders").verdicts:
            print(verdict.statement, verdict.holds, verdict.reason)
    """

    statement: str
    holds: bool
    energy: float  # for a model that reads, minus the log-probability that it is true: near 0 when it holds
    missing: tuple[str, ...] = ()  # its objects that the picture lacks
    reason: str = ""  # why it fails, such as "no dog found"
    objects: tuple[int, ...] = ()  # those of the check's scene that it is about


@dataclass(frozen=True)
class Check:
    """The verdicts on one picture. `holds` says whether all of them hold, and `reason` says why.

    Example:
        print(wellposed.load("clevr").check("cube.png", "a cube on a ball").to_json())
    """

    verdicts: tuple[Verdict, ...]
    energy: float  # the sum over relations, counts and objects, each taken once
    scene: Scene | None = field(default=None, repr=False, compare=False)  # if the model reads one

    @property
    def holds(self) -> bool:
        return all(verdict.holds for verdict in self.verdicts)

    def __bool__(self) -> bool:
        return self.holds

    @property
    def reason(self) -> str:
        """Why it fails, or else what was found to hold."""
        failures = [v.reason or f"not {v.statement}" for v in self.verdicts if not v.holds]
        return "; ".join(dict.fromkeys(failures or (f"found {v.statement}" for v in self.verdicts)))

    def to_json(self) -> dict[str, Any]:
        verdicts = []
        for verdict in self.verdicts:
            record = dict(vars(verdict))
            indices = record.pop("objects")
            record["boxes"] = [self.scene.objects[index].box for index in indices] if self.scene else []
            verdicts.append(record)
        return {"holds": self.holds, "verdicts": verdicts, "energy": self.energy, "reason": self.reason}


@dataclass(frozen=True)
class Ranked:
    """One description in the order that `rank` gives.

    Example:
        print(wellposed.load("clevr").rank("cube.png", ["a can", "a box"])[0].description)
    """

    index: int  # among the candidates as given
    description: str
    energy: float
    holds: bool


@dataclass(frozen=True)
class Result:
    """A generated or edited picture. `ok` says whether it passed the model's own check.

    Example:
        (result,) = wellposed.load("clevr").generate("a ball on a cube", record=True)
        result.save("ball.png")
        result.save_gif("ball.gif")
    """

    image: Image.Image
    description: str  # as it was asked for
    seed: int
    check: Check
    tries: int = 1
    frames: tuple[Image.Image, ...] = ()  # the sampling, if it was asked for
    scene: Scene | None = None  # what was painted, if it was asked for
    changes: tuple[str, ...] = ()  # what an edit did, such as "moved the red cube"
    layout: Any = field(default=None, repr=False, compare=False)  # from which an objects model painted it

    @property
    def ok(self) -> bool:
        """Whether the picture passed every check that was made of it."""
        return self.check.holds

    @property
    def notes(self) -> dict[str, str]:
        return {"description": self.description, "seed": str(self.seed)}

    def save(self, path: PathLike) -> None:
        """Write the picture in the format that its name says. A PNG holds the description and the seed."""
        write_image(path, self.image, self.notes)

    def save_gif(self, path: PathLike) -> None:
        write_gif(path, [*self.frames, self.image])
