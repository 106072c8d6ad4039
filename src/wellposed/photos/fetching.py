"""Finds a detector's files. Once they are on this machine, the network is never asked again."""

import logging
from pathlib import Path

lazy from huggingface_hub import try_to_load_from_cache

from wellposed.errors import InputError, first_line
from wellposed.io.locating import DETECTOR, snapshot

SECOND_OPINION = "facebook/detr-resnet-50"
# The revision that the bundled calibration was learned for, and its size in MB.
PINNED = {
    DETECTOR: ("cbc355fb364588351c5d51c7f74465e8e7ec6f72", 615),
    SECOND_OPINION: ("1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", 167),
}
# Of its weights. A copy of them in a folder has the same, and so keeps the calibration.
DETECTOR_SHA256 = "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b"
NETWORK_FILES = ["config.json", "model.safetensors"]
TOKENIZER_FILES = ["vocab.json", "merges.txt", "tokenizer_config.json", "special_tokens_map.json"]
log = logging.getLogger("wellposed")


def fetch(name: str, files: list[str]) -> Path:
    """The folder of a detector, given as a folder or a hub id."""
    if name not in PINNED and Path(name).is_dir():
        return Path(name)
    revision, megabytes = PINNED.get(name, (None, None))
    try:
        cached = [try_to_load_from_cache(name, file, revision=revision) for file in files]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        size = f" ({megabytes} MB)" if megabytes else ""
        log.warning("Downloading the detector %s%s from huggingface.co. This happens once.", name, size)
        return snapshot(name, files, revision)
    except (OSError, ValueError) as error:
        reason = first_line(error)
        raise InputError(
            f"The detector {name} is not a folder, and the hub did not give it: {reason}"
        ) from None
