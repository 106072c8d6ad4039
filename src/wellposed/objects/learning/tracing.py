"""The losses that teach finding, locating and painting from cut-outs."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from wellposed.fitting.modes import mixed_precision
from wellposed.nn.layers import jitter_colors, to_float
from wellposed.objects.crops import CROP, LOCATOR_REACH
from wellposed.objects.engine import Engine, Objects
from wellposed.objects.finder import OctaveFinder
from wellposed.objects.learning.corpus import Corpus, Sightings, around
from wellposed.objects.learning.cutting import Collages, Cutouts
from wellposed.objects.learning.reading import jitter_boxes

# Crops in a batch. Convolutions on a CPU are compiled anew for each size of batch, so it must not vary.
SORTED = 64
TRACED = 36
SURE = 0.2  # the doubt, as minus the log of a probability, up to which a cut-out is always kept


def _names(engine: Engine, cutouts: Cutouts, index: Tensor) -> Tensor:
    """Attribute log-probabilities (K, values) of cut-outs, each seen alone."""
    color, alpha = (cutouts.sprites[index].to(engine.device) / 255).split([3, 1], 1)
    crops = color + (1 - alpha) * engine.background.mean((1, 2), keepdim=True)
    crops = F.interpolate(crops, CROP, mode="bilinear")
    if engine.namer.training:
        crops = jitter_colors(crops, 0.5)
    # Only its size may help. Its place would serve to memorise it.
    latents = engine.to_latents(cutouts.boxes[index].to(engine.device)) * crops.new_tensor([0, 0, 1])
    with mixed_precision(engine.device):
        return engine.namer(crops, latents, latents[:, None])


def sorting_loss(engine: Engine, corpus: Corpus, cutouts: Cutouts) -> Callable[[], Tensor]:
    """Teaches the namer that each object of a caption is one of its picture's cut-outs."""
    nothing = cutouts.boxes[:, :0]
    seen = Sightings(cutouts.owner, nothing, cutouts.boxes, nothing, nothing)
    pool = seen.owner.unique()

    def loss() -> Tensor:
        chosen = pool[torch.randint(len(pool), (SORTED,))]
        # The cut-outs of as many of those pictures as fill the batch. The last may lack some.
        own = torch.arange(SORTED).repeat_interleave(seen.counts[chosen])[:SORTED]
        slots = torch.arange(SORTED) - torch.searchsorted(own, own)
        names = _names(engine, cutouts, seen.starts[chosen[own]] + slots)
        wanted = engine.coder.one_hot(corpus.named[chosen[: max(1, int(own[-1]))]].to(engine.device))
        names = names[: int((own < len(wanted)).sum())]
        own = own[: len(names)].to(engine.device)
        fit = (wanted[own] * names[:, None]).sum(2).exp()
        total = fit.new_zeros(wanted.shape[:2]).index_add(0, own, fit)
        # The floor bounds the harm of an object that was not cut out.
        return -(total + 0.003).log()[wanted.any(2)].mean()

    return loss


def single_things(engine: Engine, cutouts: Cutouts) -> dict[str, Tensor]:
    """The indices of the cut-outs that are one thing each, and their attributes.

    Things that touch are cut out together, and captions call that by either name, so the namer is in doubt.
    """
    scores = torch.cat(
        [_names(engine, cutouts, part) for part in torch.arange(len(cutouts.owner)).split(128)]
    )
    attributes = engine.coder.best(scores)
    doubt = -(engine.coder.one_hot(attributes) * scores).sum(1)
    nouns = attributes[:, engine.vocabulary.noun_index]
    single = doubt < SURE
    # An attribute that captions seldom give leaves every cut-out in doubt.
    for noun in nouns.unique():
        single |= (nouns == noun) & (doubt <= doubt[nouns == noun].median())
    return {"index": single.nonzero()[:, 0], "attributes": attributes[single]}


def spotting_loss(engine: Engine, cutouts: Cutouts, attributes: Tensor) -> Callable[[], Tensor]:
    """Teaches the finder on collages."""
    finder = engine.finder
    assert isinstance(finder, OctaveFinder)

    def loss() -> Tensor:
        made = cutouts.collages(engine.background, 16)
        pictures = jitter_colors(to_float(made.pictures.to(engine.device)).contiguous(), 0.5)
        with mixed_precision(engine.device):
            cells = finder.cells(pictures.contiguous(memory_format=torch.channels_last))
        known = (made.owner, made.boxes, attributes[made.cutout])
        return finder.box_loss(cells, *(part.to(engine.device) for part in known))

    return loss


def tracing_loss(engine: Engine, cutouts: Cutouts, attributes: Tensor) -> Callable[[], Tensor]:
    """From a crop of a collage, the locator must give the cut-out's box, and the painter all of it."""
    device = engine.device

    def loss() -> Tensor:
        pictures, *objects = cutouts.collages(engine.background, 12)
        chosen = torch.randperm(len(objects[0])).repeat(TRACED)[:TRACED]
        made = Collages(pictures, *(part[chosen] for part in objects))
        roughness = torch.rand(len(made.boxes), 1)
        start = made.boxes.lerp(jitter_boxes(made.boxes, 0.15, 0.15), roughness)
        crops = engine.locator.crops(*around(made.pictures, made.owner, start, LOCATOR_REACH, device))
        crops = jitter_colors(crops, 0.5)
        with mixed_precision(device):
            boxes, codes = engine.locator(crops, start.to(device))
            codes = codes + 0.05 * torch.randn(codes.shape).to(device)
            true = made.boxes.to(device)
            sprites = engine.sprites(Objects(attributes[made.cutout].to(device), true, codes))
        color, alpha = sprites.rgba.float().split([3, 1], 1)
        true_color, true_alpha = (cutouts.sprites[made.cutout].to(device) / 255).split([3, 1], 1)
        outline = F.binary_cross_entropy(alpha, true_alpha.clamp(0.002, 0.998))
        paint = ((color * true_alpha - true_color).abs().sum((1, 2, 3)) / true_alpha.sum((1, 2, 3))).mean()
        return 10 * outline + paint + 5 * box_error(boxes, true)

    return loss


def box_error(boxes: Tensor, true: Tensor) -> Tensor:
    """Of boxes (K, 3), in proportion to the true ones' sizes."""
    miss = torch.cat([(boxes - true)[:, :2] / true[:, 2:].exp(), (boxes - true)[:, 2:]], 1)
    return F.smooth_l1_loss(miss, torch.zeros_like(miss), beta=0.02)
