"""Writes each bundled domain.json as `train` would: python benchmarks/recogniser/write_domains.py RUNS

RUNS holds the rendered sets that they were trained on.
"""

import sys
from pathlib import Path

import numpy as np

import wellposed
from wellposed.core.domain import STRICTNESS
from wellposed.io.storage import BUNDLED

TRAINED_ON = {
    "clevr": ["studio", "varied"],
    "rooms": ["furnished"],
    "blocks": ["towers", "towers-varied"],
    "blocks-pixels": ["towers"],
}
# Beaches come near the rooms' pale floor, and no other renderer's rooms need the leeway.
STRICTER = {"rooms": 0.8}

if __name__ == "__main__":
    for name, sets in TRAINED_ON.items():
        model = wellposed.load(name, device="cpu")
        pictures = [np.load(Path(sys.argv[1], folder, "train.npz"))["ims"] for folder in sets]
        model.learn_domain(np.concatenate(pictures), STRICTER.get(name, STRICTNESS))
        model.domain.save(BUNDLED / name)
