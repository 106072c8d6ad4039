"""Small folders in COCO's format, for tests."""

import json


def excerpt(source, folder, numbers):
    """The pictures of `source` with those numbers, and all that is said of them."""
    folder.mkdir()
    (folder / "images").symlink_to(source / "images")
    for name in ("instances.json", "captions.json"):
        data = json.loads((source / name).read_text())
        data["images"] = [item for item in data["images"] if item["id"] in numbers]
        data["annotations"] = [item for item in data["annotations"] if item["image_id"] in numbers]
        (folder / name).write_text(json.dumps(data))
    return folder


def invent(folder, scenes):
    """Each scene is a caption and a list of (noun, x, y, width, height), in a picture of 100 x 100."""
    folder.mkdir()
    nouns = sorted({noun for _, things in scenes for noun, *_ in things})
    instances = {
        "categories": [{"id": index, "name": noun} for index, noun in enumerate(nouns)],
        "images": [
            {"id": i, "file_name": f"{i}.jpg", "width": 100, "height": 100} for i in range(len(scenes))
        ],
        "annotations": [
            {"image_id": index, "category_id": nouns.index(noun), "bbox": box}
            for index, (_, things) in enumerate(scenes)
            for noun, *box in things
        ],
    }
    captions = [{"image_id": index, "caption": caption} for index, (caption, _) in enumerate(scenes)]
    (folder / "instances.json").write_text(json.dumps(instances))
    (folder / "captions.json").write_text(json.dumps({"annotations": captions}))
    return folder
