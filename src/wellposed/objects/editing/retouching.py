"""Carries out a planned edit on the picture's own pixels."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wellposed.objects import painter
from wellposed.objects.editing.brushes import Brush
from wellposed.objects.editing.cutouts import Cutout
from wellposed.objects.editing.filters import grow, ramp, shrink, soften
from wellposed.objects.editing.layers import FAINTEST_SHADE, separate
from wellposed.objects.editing.lighting import Lighting, mean_color
from wellposed.objects.editing.planning import Plan
from wellposed.objects.editing.recoloring import has_hue, recolored, respilled
from wellposed.objects.editing.stage import Stage
from wellposed.objects.engine import Objects

SPILL = 3.0  # how far an object's colour reaches over the floor, in radii


class Retoucher:
    """Takes a picture (3, H, W) apart once, for any number of tries at an edit."""

    def __init__(self, stage: Stage, picture: Tensor, brush: Brush) -> None:
        self.stage = stage
        self.layers = separate(stage, picture, brush)

    @cached_property
    def lighting(self) -> Lighting:
        return Lighting(self.layers)

    def apply(self, plan: Plan, attempt: int, rng: np.random.Generator) -> Tensor:
        """Every other attempt paints what the one before made by recolouring or borrowing pixels."""
        layers = self.layers
        repaint = attempt % 2 == 1
        kept = self._kept(plan, repaint)
        gone = self._gone(kept)
        spoilt = layers.spoilt(gone)
        # An object brings its own pixels, if those that it would take over were partly hidden.
        taken = [place for slot, place in kept.items() if place != plan.task.origins[slot]]
        spoilt[taken] |= (layers.overshadowed & gone).any(1)[taken]
        kept = {slot: place for slot, place in kept.items() if not spoilt[place]}
        gone = gone | spoilt
        share = painter.visibility(layers.alpha * ~gone[:, None, None], layers.ahead)
        picture = self._erased(gone, share) if gone.any() else layers.picture
        after = self._objects(plan, attempt < 2, rng)
        tinted = [slot for slot, place in kept.items() if plan.task.kinds[slot] != self.stage.kinds[place]]
        edited = picture
        for slot, sprite in zip(tinted, layers.painted(after, tinted)[0]):
            edited = edited + self._tint(picture, share, kept[slot], self._color(plan, slot, sprite))
        return self._with_objects(edited, 1 - share.sum(0), plan, after, kept, repaint)

    def _kept(self, plan: Plan, repaint: bool) -> dict[int, int]:
        """The objects that take over the outline of one in the picture, most often their own."""
        kept = {}
        for slot, place in enumerate(plan.sketch.places):
            if place is not None:
                kinds = (plan.task.kinds[slot], self.stage.kinds[place])
                if kinds[0] == kinds[1] or not (repaint or self.stage.differences(*kinds)):
                    kept[slot] = place
        return kept

    def _gone(self, kept: dict[int, int]) -> Tensor:
        gone = [index not in kept.values() for index in range(len(self.stage.kinds))]
        return torch.tensor(gone, dtype=torch.bool, device=self.stage.engine.device)

    def _objects(self, plan: Plan, keep_turns: bool, rng: np.random.Generator) -> Objects:
        """An object that keeps its shape may keep its turn, unless that has been misread twice."""
        stage = self.stage
        noun = stage.engine.vocabulary.noun_index
        attributes = torch.tensor(plan.task.kinds, dtype=torch.long, device=plan.boxes.device)
        after = Objects(attributes, plan.boxes, stage.examples.codes[: len(attributes)].clone())
        for slot, (kind, origin) in enumerate(zip(plan.task.kinds, plan.task.origins)):
            own = after.take([slot])
            if keep_turns and origin is not None and kind[noun] == stage.kinds[origin][noun]:
                code = stage.examples.nearest_codes(own.attributes, stage.reading.objects.codes[[origin]])
            else:
                code = stage.examples.codes_for(own.attributes, self.layers.views(own), rng)
            after.codes[slot] = code[0]
        return after

    def _erased(self, gone: Tensor, share: Tensor) -> Tensor:
        """The picture without the objects `gone` and their shadows. The others have their `share` of it."""
        layers = self.layers
        scale = layers.scale
        seen = layers.spread([layers.visible(index) for index in range(len(gone))])
        hole = soften(grow((seen[gone].sum(0) > 0.1).float(), 1.6 * scale), 0.7 * scale)
        # An object that stays is left alone wherever nothing that is gone came before it.
        bared = grow(
            torch.einsum("mn,nhw->mhw", layers.ahead[~gone] * gone, layers.alpha).clamp(max=1), scale
        )
        untouched = shrink((share[~gone] * (1 - bared)).sum(0), 0.4 * scale)
        covered = share.sum(0)
        weight = torch.maximum(hole * (1 - untouched), layers.traces(gone) * (1 - grow(covered, 0.4 * scale)))
        beneath = layers.ground(gone, weight) * (1 - covered)
        for index in (~gone).nonzero()[:, 0].tolist():
            window = layers.windows[index]
            color = layers.whole(index) if window.of(hole * share[index]).any() else window.of(layers.picture)
            window.of(beneath).addcmul_(color, window.of(share[index]))
        return layers.picture.lerp(beneath, weight.clamp(0, 1))

    def _color(self, plan: Plan, slot: int, sprite: Cutout) -> Tensor:
        """The mean colour (3,) that an object is to have."""
        kind = plan.task.kinds[slot]
        origin = plan.task.origins[slot]
        if origin is not None and not self._is_recolored(plan, slot, origin):
            return self.lighting.seen[origin]
        return self.lighting.lit(mean_color(sprite)[:, None, None], kind)[:, 0, 0]

    def _is_recolored(self, plan: Plan, slot: int, source: int) -> bool:
        """Whether the object's paint differs from that of the picture's object `source`."""
        names = self.stage.engine.vocabulary.attributes
        return any(
            a != b and name != "size"
            for name, a, b in zip(names, plan.task.kinds[slot], self.stage.kinds[source])
        )

    def _tint(self, picture: Tensor, share: Tensor, index: int, new: Tensor) -> Tensor:
        """What to add to the picture to give an object, and the light that it throws, another colour."""
        layers = self.layers
        window = layers.windows[index]
        old = self.lighting.seen[index]
        wide = window.widened(SPILL, layers.shape)
        near = ramp(wide.offsets(picture.device).norm(dim=2), SPILL, 1)
        others = wide.of(share).sum(0) - wide.of(share[index])
        seen = wide.of(picture)
        # Outlines err by a pixel, so the spill is followed that far into the neighbours.
        near = near * (1 - others * (1 - grow(wide.of(share[index]), layers.scale)))
        around = seen.lerp(respilled(seen, wide.of(layers.floor), old, new), near)
        # A sliver that the outline missed is still known by its hue.
        sliver = grow(wide.of(share[index]), 2 * layers.scale) * has_hue(seen, wide.of(layers.floor), old)
        own = ramp(wide.of(share[index]), 0.3, 1).maximum(sliver * (1 - others).relu())
        change = torch.zeros_like(picture)
        wide.of(change).copy_(around.lerp(recolored(seen, old, new), own) - seen)
        return change

    def _with_objects(
        self, picture: Tensor, bare: Tensor, plan: Plan, after: Objects, kept: dict[int, int], repaint: bool
    ) -> Tensor:
        """The picture, with the objects that are not `kept` in it. Their shadows fall where it is `bare`."""
        layers = self.layers
        task = plan.task
        slots = [slot for slot in range(len(task.kinds)) if slot not in kept]
        if not slots:
            return picture
        windows = [layers.window(after.boxes[slot]) for slot in slots]
        drawn = []
        shade = torch.zeros_like(bare)
        for slot, window, sprite, painted in zip(slots, windows, *layers.painted(after, slots)):
            drawn.append(self._cutout(plan, slot, sprite, repaint).drawn(window, layers.edge))
            grounded = any(stack[0] == slot for stack in plan.sketch.stacks)
            shadow = layers.shadow(task.kinds[slot], task.origins[slot], painted, grounded)
            shade += layers.placed(shadow, after.boxes[slot])
        alpha = picture.new_zeros(len(task.kinds), *layers.shape)
        alpha[slots] = layers.spread([mask for _, mask in drawn], windows)
        alpha[list(kept)] = layers.alpha[list(kept.values())]
        share = painter.visibility(alpha, painter.in_front(layers.nearness(after, plan.sketch.stacks)))
        picture = picture * (-(shade - FAINTEST_SHADE).relu() * bare).exp() * (1 - share[slots].sum(0))
        for slot, window, (color, _) in zip(slots, windows, drawn):
            window.of(picture).addcmul_(color, window.of(share[slot]))
        return picture

    def _cutout(self, plan: Plan, slot: int, sprite: Cutout, repaint: bool) -> Cutout:
        """The pixels of one of the picture's objects, if any will do, or else the painter's."""
        layers = self.layers
        kind = plan.task.kinds[slot]
        origin = plan.task.origins[slot]
        for lender in layers.lenders(kind, plan.boxes[slot], origin):
            if repaint and (lender != origin or kind != self.stage.kinds[lender]):
                continue
            window = layers.windows[lender]
            cutout = Cutout.from_window(
                layers.whole(lender), window.of(layers.alpha[lender]), window, layers.edge
            )
            shift = float(plan.boxes[slot, 0]) - self.stage.boxes[lender, 0]
            cutout = cutout._replace(lean=self.stage.lean(shift))
            if not self._is_recolored(plan, slot, lender):
                return cutout
            new = self._color(plan, slot, sprite)
            return cutout._replace(color=recolored(cutout.color, self.lighting.seen[lender], new))
        return self.lighting.relit(sprite, kind)
