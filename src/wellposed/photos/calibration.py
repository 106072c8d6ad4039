"""Everything that a photo model has learned or was tuned to, as one module and its settings."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from wellposed.core.boxes import BoxRelations
from wellposed.io.locating import DETECTOR
from wellposed.photos.colors import CARRIERS, COLORS, ColorHead
from wellposed.photos.detectors import OpenDetector
from wellposed.photos.nouns import LANDMARKS
from wellposed.photos.presence import CLUES, OPEN_CLUES, PresenceHead


@dataclass(frozen=True)
class Settings:
    detector: str = DETECTOR
    area: float = 0.52  # the share of the detector's grid of patches that a picture is given
    detr_pixels: int = 640 * 480  # with 0, DETR is not asked
    false_alarms: float = 0.04  # the share of absent nouns that training lets through
    further_lift: float = 0.5  # added to the odds of a named noun's second and later things
    open_discount: float = 0.5  # taken from the odds without DETR, for a noun that DETR knows
    test_margin: float = 0.25  # by how much a kind's logit may trail its rivals', as "man" may trail "woman"
    color_margin: float = 0.7  # by how much a colour's log-probability may trail the best one's


class Calibration(nn.Module):
    """What belongs to one detector. Untaught, it is that detector's plain threshold."""

    landmarks: Tensor
    color_vectors: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.alone = PresenceHead(OPEN_CLUES)
        self.together = PresenceHead(CLUES)
        self.color = ColorHead()
        # Saving these vectors spares each run some seconds of the text encoder.
        self.landmarks = nn.Buffer(torch.zeros(len(LANDMARKS), width))
        self.color_vectors = nn.Buffer(torch.zeros(len(COLORS), width))

    def with_detr(self, clues: Tensor, open_discount: float) -> Tensor:
        """DETR knows only photographs, so its silence does not outweigh a sure open-vocabulary detector."""
        return self.together(clues).maximum(self.alone(clues) - open_discount)

    @classmethod
    def untaught(cls, detector: OpenDetector) -> Calibration:
        landmarks = detector.embed(LANDMARKS)
        colors = [detector.embed([f"{color} {noun}" for noun in CARRIERS]).mean(0) for color in COLORS]
        calibration = cls(landmarks.shape[1])
        # They are rounded as saving will round them.
        calibration.landmarks.copy_(landmarks.half())
        calibration.color_vectors.copy_(torch.stack(colors).half())
        return calibration


class Weights(nn.Module):
    def __init__(self, calibration: Calibration, relations: BoxRelations) -> None:
        super().__init__()
        self.calibration = calibration
        self.relations = relations
