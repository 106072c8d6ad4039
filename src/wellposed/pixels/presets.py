"""The sizes and rates of a pixel model. They are saved with it."""

from dataclasses import dataclass

from wellposed.errors import InputError


@dataclass(frozen=True)
class Preset:
    """The sizes and settings of the paper's pixel model. The defaults are the authors'.

    Example:
        preset = wellposed.Preset(side=64, filters=64)  # give this to `train` as `preset`
    """

    side: int = 128  # pictures are scaled to the area of a square with this side
    filters: int = 128
    # One word a tower, for the picture at full, half and quarter size. Each letter is a layer: "b" a block,
    # "h" one that then halves the map, "w" one that halves it and doubles the filters, and "a" attention.
    towers: str = "bhbwabwbw bhbwabw bhabw"
    stem: int = 0  # how often plain convolutions halve the map before those layers
    normalised: bool = True  # whether blocks have group norm and spectral norm
    embedding: int = 512  # numbers for each of subject, object and relation

    steps: int = 500_000  # 100 passes over 50,000 pictures
    batch: int = 10
    rate: float = 1e-4
    muon: bool = False  # the project's optimizer and falling rate, in place of Adam at a constant one
    average: float = 0.999  # the decay of the weights' running average
    review_every: int = 1000  # steps between held-out scores
    review_size: int = 32  # pictures sampled for one

    chain: int = 60  # Langevin steps in a training step
    step_size: float = 300.0
    noise: float = 0.005
    # Chains start from the mean picture with this share of each pixel's spread, or with 0 from uniform noise.
    start_grain: float = 0.0
    replay: int = 10_000
    fresh: float = 0.001  # the share of chains that start from noise
    augment: bool = False  # crop and tint replayed pictures
    kl: float = 1.0  # the weight of the loss through the last Langevin step
    mismatch: float = 0.0  # the weight of the loss that prefers a picture's caption to a false twin
    denoising: float = 0.0  # the weight of the loss that teaches single steps to lead towards true pictures

    sampling_steps: int = 280
    editing_steps: int = 80
    sampling_size: float = 150.0  # divided by the number of relations
    sampling_noise: float = 0.001


@dataclass(frozen=True)
class AnnealedPreset:
    """Energies that know the noise level. Levels are standard deviations, for pixels in [0, 1]."""

    side: int = 64
    filters: int = 32  # of the denoiser's first layers
    relation_filters: int = 32
    dropout: float = 0.1  # in the relations' network

    steps: int = 50_000
    batch: int = 16
    relation_batch: int = 16  # of those pictures, how many also teach the relations
    rate: float = 3e-3
    review_size: int = 32  # a quarter of the held-out pictures that the finished model is scored on

    sampling_steps: int = 80
    highest: float = 4.0  # the level at which generation starts
    editing_level: float = 0.6  # and the first try at an edit
    lowest: float = 0.05  # below this level nothing is left to decide, so the steps are few
    pull: float = 0.3  # the share of the noise that a step removes
    weight: float = 4.0  # of the relations' energies, against the shared one
    limit: float = 10.0  # on the norm of their gradient, in units of 1 / level
    enough: float = 1.0  # a relation's energy levels off below minus this
    crowding: float = 0.5  # the cost of more objects
    mirror: bool = True


PRESETS: dict[str, Preset | AnnealedPreset] = {
    "annealed": AnnealedPreset(),
    "paper": Preset(),
    "small": Preset(
        side=32,
        filters=32,
        towers="hbb",
        stem=2,
        normalised=False,
        embedding=32,
        steps=4500,
        batch=16,
        rate=2e-3,
        muon=True,
        average=0.99,
        review_every=500,
        review_size=120,
        chain=16,
        step_size=10.0,
        noise=0.002,
        start_grain=0.7,
        replay=1000,
        fresh=0.3,
        kl=0.3,
        mismatch=8.0,
        denoising=2.0,
        sampling_steps=64,
        editing_steps=64,
        sampling_size=10.0,
        sampling_noise=0.002,
    ),
}


def choose_preset(preset: str | Preset | AnnealedPreset) -> Preset | AnnealedPreset:
    if not isinstance(preset, str):
        return preset
    if preset not in PRESETS:
        raise InputError(f"The preset must be one of {', '.join(PRESETS)}, not {preset!r}.")
    return PRESETS[preset]
