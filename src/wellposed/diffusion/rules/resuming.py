"""A run goes on as it began, even if an earlier release began it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from wellposed.diffusion.loading import load_diffusion
from wellposed.diffusion.model import DiffusionModel
from wellposed.diffusion.rules.settings import RuleSettings
from wellposed.io.files import read_versioned

FORMAT_VERSION = 2  # of the run.json of a learning or an ablation
FIXED_IN_VERSION_1: dict[str, Any] = {"uniform": True, "momentum": 0.9}
FIRST_ORCHARD = (48,)  # the width of its text


class Begun:
    """What a run's folder holds. Version 1 lacked two settings, and its "orchard" is now `orchard-1`."""

    def __init__(self, folder: Path) -> None:
        path = folder / "run.json"
        self.saved = read_versioned(path, FORMAT_VERSION) if path.is_file() else {}
        self.version: int = self.saved.get("format_version", FORMAT_VERSION)

    def settings(self, asked: RuleSettings) -> RuleSettings:
        return replace(asked, **FIXED_IN_VERSION_1) if self.version == 1 else asked

    def model(self, asked: DiffusionModel) -> DiffusionModel:
        if self._was_on_the_first_orchard and asked.name == "orchard" and asked.text.widths != FIRST_ORCHARD:
            return load_diffusion(
                "orchard-1", device=str(asked.device), precision=self.saved.get("precision")
            )
        return asked

    def record(self, record: dict[str, Any]) -> dict[str, Any]:
        """In the terms of the folder's own version."""
        if self.version > 1:
            return record
        older = {key: value for key, value in record.items() if key not in FIXED_IN_VERSION_1}
        if self._was_on_the_first_orchard and record["model"] == "orchard-1":
            del older["model"]
        return older

    @property
    def _was_on_the_first_orchard(self) -> bool:
        return self.version == 1 and self.saved.get("model") == "orchard"
