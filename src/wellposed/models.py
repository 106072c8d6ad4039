"""The kinds of model, and `load`: from a name, folder or hub id to a model."""

from collections.abc import Callable
from functools import cache, partial
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, Literal, NamedTuple, overload

from wellposed.core.model import Model
from wellposed.core.relation_model import RelationModel
from wellposed.errors import InputError
from wellposed.io import storage
from wellposed.io.files import PathLike
from wellposed.io.locating import is_pipeline, locate
from wellposed.io.storage import CHECKER
from wellposed.language.labels import directed_only
from wellposed.language.vocabulary import Vocabulary
lazy from wellposed.diffusion.checking import OwnChecker
lazy from wellposed.diffusion.loading import load_diffusion
lazy from wellposed.diffusion.model import DiffusionModel
lazy from wellposed.diffusion.small.checker import load_checker
lazy from wellposed.diffusion.small.training import train_small_pipeline
lazy from wellposed.objects.model import ObjectModel
lazy from wellposed.objects.training import train_objects
lazy from wellposed.photos.model import PhotoModel
lazy from wellposed.photos.training import train_photos
lazy from wellposed.pixels.abilities import same_words
lazy from wellposed.pixels.model import PixelModel
lazy from wellposed.pixels.training import train_pixels

WORLD_MODELS = ("clevr", "rooms", "blocks")


class Kind(NamedTuple):
    """Each field gives its function when called, so that only the kind in use is imported."""

    loader: Callable[[], Callable[..., Any]]  # takes a folder, `device` and the kind's own options
    trainer: Callable[[], Callable[..., None]]  # takes the data, a Training and the kind's own options


KINDS = {
    "objects": Kind(lambda: ObjectModel.from_pretrained, lambda: train_objects),
    "pixels": Kind(lambda: load_pixels, lambda: partial(train_pixels, bundled_checker)),
    "photos": Kind(lambda: PhotoModel.from_pretrained, lambda: train_photos),
    "diffusion": Kind(lambda: load_pipeline, lambda: train_small_pipeline),
}


def kind_of(path: Path) -> str:
    return "diffusion" if is_pipeline(path) else storage.read_config(path, *KINDS)["kind"]


def options_for(function: Callable[..., object], options: dict[str, Any], what: str) -> dict[str, Any]:
    """The options that were given. One that `function` does not take is refused, as the flag that it is."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    parameters = signature(function).parameters
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in given:
            if name not in parameters:
                raise InputError(f"--{name.replace('_', '-')} is not for {what}.")
    return given


@overload
def load(
    model: Literal["clevr", "rooms", "blocks", "clevr-pixels", "blocks-pixels"] = "clevr",
    *,
    device: str | None = None,
) -> RelationModel: ...
@overload
def load(
    model: Literal["orchard", "orchard-1"], *, device: str | None = None, **options: Any
) -> DiffusionModel: ...
@overload
def load(model: Literal["photos"], *, device: str | None = None, **options: Any) -> PhotoModel: ...
@overload
def load(model: Model | PathLike, *, device: str | None = None, **options: Any) -> Model: ...
def load(model: Model | PathLike = "clevr", *, device: str | None = None, **options: Any) -> Any:
    """Open a model.

    Args:
        model: A bundled name, a folder, a hub id or a single-file checkpoint.
        device: "cpu", "cuda" or "mps". By default it is the best that is present.
        **options: A photo model takes `detector`, another OWL-ViT or OWLv2 as a hub id or a folder.
            Stable Diffusion takes `precision`, `prediction` and, for a single file, `config`.

    Example:
        model = wellposed.load("rooms", device="cpu")
    """
    if isinstance(model, Model):
        return model
    path, _ = locate(model)
    kind = kind_of(path)
    loader = KINDS[kind].loader()
    given = options_for(loader, options, f"{model}, a model of the {kind} engine")
    # diffusers fetches a pipeline's parts by its hub id.
    return loader(model if kind == "diffusion" else path, device=device, **given)


def load_pipeline(
    model: DiffusionModel | PathLike,
    *,
    device: str | None = None,
    precision: str | None = None,
    prediction: str | None = None,
    config: PathLike | None = None,
) -> DiffusionModel:
    """`load`, for work that needs Stable Diffusion. It is checked by its own checker, or by `photos`."""
    if isinstance(model, DiffusionModel):
        return model
    options: dict[str, Any] = {"device": device, "precision": precision, "prediction": prediction}
    loaded = load_diffusion(model, config=config, **options)
    own = locate(model)[0] / CHECKER
    if not own.is_dir() and loaded.preset.world == "orchard":
        own = storage.BUNDLED / "orchard" / CHECKER
    if own.is_dir():
        finder = load_checker(own, loaded.device)
        loaded.checker = OwnChecker(finder, finder.nouns, loaded.size, loaded.device)
    elif loaded.preset.world is None:
        loaded.checker = load("photos", device=str(loaded.device))
    if model == "orchard":
        loaded.earlier = cache(lambda: load_pipeline("orchard-1", **options))
    return loaded


def load_pixels(folder: Path, *, device: str | None = None) -> PixelModel:
    """With its checker: the objects model in its folder, or else the bundled one that has its words."""
    model = PixelModel.from_pretrained(folder, device)
    own = folder / CHECKER
    if not (own / "config.json").is_file():
        model.checker = bundled_checker(model.vocabulary, str(model.device))
        return model
    model.checker = ObjectModel.from_pretrained(own, str(model.device))
    model.owns_checker = True
    if not same_words(directed_only(model.checker.vocabulary), directed_only(model.vocabulary)):
        raise InputError(f"{own} and {folder} do not have the same attributes and relations.")
    return model


def bundled_checker(words: Vocabulary, device: str) -> RelationModel | None:
    for name in WORLD_MODELS:
        config = storage.read_config(storage.BUNDLED / name, "objects")
        if same_words(directed_only(Vocabulary.from_json(config["vocabulary"])), directed_only(words)):
            return ObjectModel.from_pretrained(storage.BUNDLED / name, device)
    return None


def load_relations(model: Model | PathLike, device: str | None = None) -> RelationModel:
    """`load`, for work that needs a model with a world of its own."""
    # A large pipeline is refused by its files, before it is loaded.
    is_other = not isinstance(model, Model) and is_pipeline(locate(model)[0])
    if is_other or not isinstance(loaded := load(model, device=device), RelationModel):
        raise InputError(f"This needs a relation model such as clevr, and {model} is another kind.")
    return loaded
