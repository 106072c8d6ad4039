"""What was learned about arrangements: one prior over scenes, and an energy per relation.

Both take each object's attributes (B, N, A), latent (B, N, 3) and noise level (B, N), and whether the scene
has the `own_camera` (B,): that of the pictures that the model draws.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wellposed.nn.layers import AttributeCoder, mlp

LEAST_NOISE, MOST_NOISE = 0.01, 2.0
BENEFIT = 0.35  # of the doubt: the higher, the more readily a relation is taken to hold


class Exchange(nn.Module):
    """One round of messages between all pairs. Taking their maximum suits any number of objects."""

    def __init__(self, width: int, pair_width: int) -> None:
        super().__init__()
        self.ends, self.offset = nn.Linear(width, 2 * pair_width), nn.Linear(5, pair_width, bias=False)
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

    def encode(
        self, attributes: Tensor, z: Tensor, noise: Tensor, own_camera: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Features of the objects (B, N, width) and of their offsets (B, N, N, 5)."""
        noise = noise[..., None]
        z = z * (1 + noise.amax(1, keepdim=True).square()).rsqrt()
        levels = [0.5 * noise.log() + 1, 0.05 / (noise + 0.03), own_camera[:, None, None].expand_as(noise)]
        nodes = self.start(torch.cat([self.kind(self.coder.one_hot(attributes)), 2 * z, *levels], -1))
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

    def forward(self, attributes: Tensor, z: Tensor, noise: Tensor, own_camera: Tensor) -> Tensor:
        """The expected noiseless latents."""
        change = self.out(self.encode(attributes, z, noise, own_camera)[0])
        noise = noise[..., None]
        shrink = 1 / (1 + noise.square())
        return z * shrink + change * noise * shrink.sqrt()


class Relations(SceneNetwork):
    """Log-odds (B, N, N, R) that each relation holds from each object to each other.

    A relation's energy is softplus(-odds): minus the log of the factor by which it multiplies the prior.
    """

    def __init__(self, counts: Sequence[int], relations: int) -> None:
        super().__init__(counts, 48, 32, 1)
        self.pair, self.out = Exchange(48, 48), nn.Linear(48, 2 * relations)
        self.popularity = nn.Parameter(torch.zeros(relations))  # how readily captions mention each

    def forward(self, attributes: Tensor, z: Tensor, noise: Tensor, own_camera: Tensor) -> Tensor:
        forth, back = self.out(F.silu(self.pair(*self.encode(attributes, z, noise, own_camera)))).chunk(2, -1)
        return forth + back.transpose(1, 2)

    @torch.no_grad()
    def silence(self, relation: int) -> None:
        """Make a relation false everywhere."""
        self.out.weight[relation :: len(self.popularity)] = 0
        self.out.bias[relation :: len(self.popularity)] = -10

    def loss(self, odds: Tensor, facts: Tensor) -> Tensor:
        """`facts` (B, 3) gives one subject, object and relation a scene.

        A caption is taken to pick one of all the facts that hold, so no false statement is ever needed.
        That fixes truth only up to a factor; the extra weight on the stated fact drives it up to 1.
        """
        truth = F.logsigmoid(odds) - 1e4 * torch.eye(odds.shape[1], device=odds.device)[..., None]
        chosen = (truth + self.popularity).flatten(1).log_softmax(1).view_as(truth)
        return -(chosen + BENEFIT * truth)[torch.arange(len(odds)), *facts.T].mean()
