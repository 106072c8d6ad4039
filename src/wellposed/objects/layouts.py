"""What was learned about arrangements: one prior over scenes, and an energy for each relation.

Each network takes `Scenes`. A relation's energy is softplus(-odds): minus the log of the factor by which it
multiplies the prior, as in the product of experts of Liu et al. (2021), Eq. 3.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.nn.layers import AttributeCoder, mlp

LEAST_NOISE = 0.01
MOST_NOISE = 2.0
NEVER = -20.0  # the log-odds of what cannot hold
BENEFIT = 0.35  # of the doubt: the higher, the more readily a relation is taken to hold


class Scenes(NamedTuple):
    """B scenes of N objects each."""

    attributes: Tensor  # (B, N, A)
    latents: Tensor  # (B, N, 3): across, down and log radius
    noise: Tensor  # (B, N): the standard deviation of each object's latent
    own_camera: Tensor  # (B,): 1 if seen by the camera of the pictures that the model draws, else 0

    @classmethod
    def at(cls, attributes: Tensor, latents: Tensor, own_camera: bool, noise: float = LEAST_NOISE) -> Scenes:
        """All under one camera, and with one noise level."""
        levels = latents.new_full(latents.shape[:2], noise)
        return cls(attributes, latents, levels, latents.new_full((len(latents),), float(own_camera)))


class Exchange(nn.Module):
    """One round of messages between all pairs. Taking their maximum suits any number of objects."""

    def __init__(self, width: int, pair_width: int) -> None:
        super().__init__()
        self.ends = nn.Linear(width, 2 * pair_width)
        self.offset = nn.Linear(5, pair_width, bias=False)
        self.message = nn.Linear(pair_width, pair_width)

    def forward(self, nodes: Tensor, offsets: Tensor) -> Tensor:
        own, other = self.ends(nodes).chunk(2, -1)
        return self.message(F.silu(own[:, :, None] + other[:, None] + self.offset(offsets)))


class SceneNetwork(nn.Module):
    def __init__(self, counts: Sequence[int], width: int, pair_width: int, rounds: int) -> None:
        super().__init__()
        self.coder = AttributeCoder(counts)
        # Few attributes bear on geometry; a narrow embedding stops the rest from serving to memorise scenes.
        self.kind = nn.Linear(self.coder.width, 4, bias=False)
        self.start = mlp(4 + 3 + 3, width, width)
        self.exchanges = nn.ModuleList(Exchange(width, pair_width) for _ in range(rounds))
        self.updates = nn.ModuleList(mlp(width + pair_width, width, width) for _ in range(rounds))

    def encode(self, scenes: Scenes) -> tuple[Tensor, Tensor]:
        """Features of the objects (B, N, width) and of their offsets (B, N, N, 5)."""
        noise = scenes.noise[..., None]
        z = scenes.latents * (1 + noise.amax(1, keepdim=True).square()).rsqrt()
        camera = scenes.own_camera[:, None, None].expand_as(noise)
        kinds = self.kind(self.coder.one_hot(scenes.attributes))
        nodes = self.start(
            torch.cat([kinds, 2 * z, 0.5 * noise.log() + 1, 0.05 / (noise + 0.03), camera], -1)
        )
        offsets = 3 * (z[:, None] - z[:, :, None])
        offsets = torch.cat([offsets, 2 * (2 * offsets[..., :2]).tanh()], -1)
        itself = -1e4 * torch.eye(z.shape[1], device=z.device)[..., None]
        for exchange, update in zip(self.exchanges, self.updates):
            heard = (exchange(nodes, offsets) + itself).amax(2).relu()
            nodes = nodes + update(torch.cat([nodes, heard], -1))
        return nodes, offsets


class Prior(SceneNetwork):
    """Spacing, support and perspective. It is learned as a denoiser, which gives its energy's gradient."""

    def __init__(self, counts: Sequence[int]) -> None:
        super().__init__(counts, 80, 64, 3)
        self.out = nn.Linear(80, 3)

    def forward(self, scenes: Scenes) -> Tensor:
        """The expected noiseless latents."""
        change = self.out(self.encode(scenes)[0])
        noise = scenes.noise[..., None]
        shrink = 1 / (1 + noise.square())
        return scenes.latents * shrink + change * noise * shrink.sqrt()


class Relations(SceneNetwork):
    """Log-odds (B, N, N, R) that each directed relation holds from each object to each other."""

    def __init__(self, counts: Sequence[int], relations: int) -> None:
        super().__init__(counts, 48, 32, 1)
        self.pair = Exchange(48, 48)
        self.out = nn.Linear(48, 2 * relations)
        self.popularity = nn.Parameter(torch.zeros(relations))  # how readily captions mention each

    def forward(self, scenes: Scenes) -> Tensor:
        forth, back = self.out(F.silu(self.pair(*self.encode(scenes)))).chunk(2, -1)
        return forth + back.transpose(1, 2)

    @torch.no_grad()
    def silence(self, relation: int) -> None:
        """Make a relation false everywhere."""
        self.out.weight[relation :: len(self.popularity)] = 0
        self.out.bias[relation :: len(self.popularity)] = NEVER / 2

    def loss(self, odds: Tensor, facts: Tensor) -> Tensor:
        """`facts` (B, 3) gives one subject, object and relation a scene.

        A caption is taken to pick one of all the facts that hold, so no false statement is ever needed.
        That fixes truth only up to a factor; the extra weight on the stated fact drives it up to 1.
        """
        truth = F.logsigmoid(odds) - 1e4 * torch.eye(odds.shape[1], device=odds.device)[..., None]
        chosen = (truth + self.popularity).flatten(1).log_softmax(1).view_as(truth)
        return -(chosen + BENEFIT * truth)[torch.arange(len(odds)), *facts.T].mean()


class Predicates(SceneNetwork):
    """Log-odds of the relations of one arity that `Relations` leaves out, such as places, near or between.

    It is asked about chosen objects only, since a scene has very many triples.
    """

    symmetric: Tensor

    def __init__(self, counts: Sequence[int], arity: int, symmetric: Sequence[bool]) -> None:
        """`symmetric` says, for each relation, whether its last two objects may trade places."""
        super().__init__(counts, 40, 24, 1)
        self.arity = arity
        self.pairs = list(combinations(range(arity), 2))
        self.summary = nn.Linear(40, 16)
        self.out = mlp(16 * arity + 6 * len(self.pairs), 64, 64, 64, len(symmetric))
        # The log of how readily a caption passes over each relation, and how that grows with the scene.
        self.reticence = nn.Parameter(torch.zeros(2, len(symmetric)))
        self.register_buffer("symmetric", torch.tensor(symmetric), persistent=False)
        self.reordered = arity > 1 and any(symmetric)

    def _ordered(self, scenes: Scenes, scene: Tensor, arguments: Tensor) -> Tensor:
        nodes, offsets = self.encode(scenes)
        parts = [self.summary(nodes)[scene[:, None], arguments].flatten(1)]
        for first, second in self.pairs:
            offset = offsets[scene, arguments[:, first], arguments[:, second]]
            length = (offset[:, :2].square().sum(1, keepdim=True) + 1e-4).sqrt()
            parts += [offset, length - 3]
        return 3 * self.out(torch.cat(parts, 1))

    def forward(self, scenes: Scenes, scene: Tensor, arguments: Tensor) -> Tensor:
        """Log-odds (K, R), for the objects `arguments` (K, arity) of the scenes `scene` (K,)."""
        if not self.reordered:
            return self._ordered(scenes, scene, arguments)
        traded = torch.cat([arguments[:, :-2], arguments[:, -2:].flip(1)], 1)
        odds, other = self._ordered(scenes, scene.repeat(2), torch.cat([arguments, traded])).chunk(2)
        return torch.where(self.symmetric, (odds + other) / 2, odds)

    def table(self, scenes: Scenes) -> Tensor:
        """Log-odds (B, N, ..., R), with an axis over the objects for each argument."""
        batch, count = scenes.noise.shape
        table = scenes.latents.new_full((batch, *[count] * self.arity, len(self.symmetric)), NEVER)
        if count < self.arity:
            return table
        choices = torch.tensor(_choices(count, self.arity), device=table.device)
        scene = torch.arange(batch, device=table.device).repeat_interleave(len(choices))
        arguments = choices.repeat(batch, 1)
        table[scene, *arguments.T] = self._ordered(scenes, scene, arguments)
        if self.reordered:
            return torch.where(self.symmetric, (table + table.transpose(-2, -3)) / 2, table)
        return table

    def loss(self, table: Tensor, stated: Tensor) -> Tensor:
        """`stated` (B, R) gives the flat index of the objects of which each caption states each relation.

        The index one past the last means that it does not state it, and a negative one that it is unknown.
        A caption is taken to pick one case that holds, or to say nothing, so no false statement is needed.
        """
        truth = F.logsigmoid(table.flatten(1, -2))
        reticence = 5 * self.reticence[0] + self.reticence[1] * math.log(table.shape[1])
        chosen = torch.cat([truth, reticence.expand(len(truth), 1, -1)], 1).log_softmax(1)
        gain = chosen + BENEFIT * F.pad(truth, (0, 0, 0, 1))
        return -(gain.gather(1, stated.clamp(min=0)[:, None])[:, 0] * (stated >= 0)).sum(1).mean()


@cache
def _choices(count: int, arity: int) -> np.ndarray:
    """Every ordered choice of `arity` different objects."""
    return np.array(list(permutations(range(count), arity)))
