"""Reads a folder in COCO's format: instances.json, and optionally captions.json, vsr.jsonl and pictures."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from wellposed.errors import InputError
from wellposed.io.files import PathLike, read_json, read_text
from wellposed.io.images import read_image


@dataclass
class Photo:
    path: Path  # which need not exist
    size: tuple[int, int]
    boxes: dict[str, Tensor] = field(default_factory=dict)  # noun -> (N, 4), in shares of the picture
    unsure: set[str] = field(default_factory=set)  # nouns of which some are not boxed, as in a crowd
    captions: list[str] = field(default_factory=list)
    claims: list[tuple[str, bool]] = field(default_factory=list)  # sentences, and whether each is true

    def open(self) -> Image.Image:
        image = read_image(self.path)
        width, height = self.size
        if abs(image.width / image.height * height / width - 1) > 0.02:
            raise InputError(
                f"{self.path} is {image.width} x {image.height} when upright, "
                f"but its boxes were drawn on {width} x {height}."
            )
        return image

    def lacks(self, noun: str) -> bool:
        return noun not in self.boxes and noun not in self.unsure


@dataclass
class Album:
    nouns: list[str]  # every one of them is boxed wherever it is seen
    photos: list[Photo]


def read_album(folder: PathLike) -> Album:
    folder = Path(folder)
    path = folder / "instances.json"
    if not path.is_file():
        raise InputError(f"{folder} has no instances.json, which should hold its boxes in COCO's format.")
    pictures = folder / "images" if (folder / "images").is_dir() else folder
    data = read_json(path)
    with _reading(path):
        nouns = {item["id"]: item["name"].casefold().replace("_", " ") for item in data["categories"]}
        photos = {
            item["id"]: Photo(pictures / item["file_name"], (item["width"], item["height"]))
            for item in data["images"]
        }
        _add_boxes(data["annotations"], photos, nouns)
    if (path := folder / "captions.json").is_file():
        data = read_json(path)
        with _reading(path):
            for item in data["annotations"]:
                photos[item["image_id"]].captions.append(item["caption"].strip())
    if (path := folder / "vsr.jsonl").is_file():
        by_name = {photo.path.name: photo for photo in photos.values()}
        lines = read_text(path).split("\n")
        with _reading(path):
            for item in map(json.loads, filter(str.strip, lines)):
                by_name[item["image"]].claims.append((item["caption"].strip(), bool(item["label"])))
    if not photos or not nouns:
        raise InputError(f"{folder / 'instances.json'} lists no pictures, or no categories.")
    return Album(list(dict.fromkeys(nouns.values())), list(photos.values()))


def _add_boxes(annotations: list[dict], photos: dict[int, Photo], nouns: dict[int, str]) -> None:
    boxes: dict[tuple[int, str], list[list[float]]] = {}
    for item in annotations:
        photo = photos[item["image_id"]]
        noun = nouns[item["category_id"]]
        x, y, width, height = item["bbox"]
        if item.get("iscrowd") or not (width > 0 and height > 0):
            photo.unsure.add(noun)
        else:
            box = [edge / side for edge, side in zip((x, y, x + width, y + height), photo.size * 2)]
            boxes.setdefault((item["image_id"], noun), []).append(box)
    for (key, noun), rows in boxes.items():
        photos[key].boxes[noun] = torch.tensor(rows).clamp(0, 1)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(
            f"{path} is not in the expected format: it lacks {error}, or names it unlisted."
        ) from None
    except (TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise InputError(f"{path} is not in the expected format: {error}") from None
