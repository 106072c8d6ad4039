"""The contextual prompts that a rule is learned in (LogicalDefender, section 3.2)."""

import re
from collections.abc import Sequence

from wellposed.diffusion.rules.rule import LEAD
from wellposed.errors import InputError
from wellposed.io.files import PathLike, read_text

FRAMES = (
    "a photo",
    "a picture",
    "an image",
    "a view",
    "a snapshot",
    "the picture",
    "one image",
    "a clear photo",
    "a sharp photo",
    "a plain photo",
    "a detailed photo",
    "a simple picture",
    "a bright picture",
    "a cropped picture",
    "a close-up view",
    "a good snapshot",
)
TEMPLATES = tuple(f"{frame} of {{scene}} {{rule}}." for frame in FRAMES)
PLACEHOLDER = re.compile(rf"(?:{LEAD}\s+)?(?:\{{rule\}}|\[V\])", re.IGNORECASE)
MOST_TEMPLATES = 1000


def read_templates(path: PathLike) -> tuple[str, ...]:
    """One template a line."""
    templates = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                split([line], "")
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            templates.append(line.strip())
    return tuple(templates)


def split(templates: Sequence[str], scene: str) -> list[tuple[str, str]]:
    """The text before and after each template's "with the rule of [V]"."""
    if not 0 < len(templates) <= MOST_TEMPLATES:
        raise InputError(f"There must be 1 to {MOST_TEMPLATES:,} templates, not {len(templates):,}.")
    halves = []
    for template in templates:
        parts = PLACEHOLDER.split(" ".join(template.split()))
        if len(parts) != 2 or re.search("[{}]", "".join(parts).replace("{scene}", "")):
            raise InputError(
                f"The template {template.strip()[:80]!r} must hold {{rule}} once, and may hold {{scene}}. "
                f"For example: {TEMPLATES[0]}"
            )
        before, after = (part.replace("{scene}", scene.strip().rstrip(".")) for part in parts)
        halves.append((before, after))
    return halves
