"""Paints an orchard scene. Shapes are signed distances, which gives smooth edges."""

from dataclasses import replace

import numpy as np

from wellposed.worlds.orchard.scenes import KINDS, SIZE, Branch, Color, Fruit, Scene

Y, X = np.mgrid[:SIZE, :SIZE].astype(np.float32) + 0.5
BARK = (96, 72, 54)
STALK = (62, 48, 36)
LEAF = (42, 116, 76)
HILL = (168, 210, 204)
HORIZON = (218, 238, 250)
ZENITH = (120, 182, 240)
SUN = (255, 250, 214)
WALL = (226, 226, 220)
SHADOW = (136, 144, 160)
GLOW = (27, 22, 6)  # by which the wall is brighter at the light's side than in the middle
SUN_RADIUS = 10
WALL_TOP = 19
SHADOW_SHIFT = (4, 2)  # sideways and down
STUB = 2.5  # what a loose fruit keeps of its stalk


def render(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """(64, 64, 3) uint8. `rng` varies the sky and the leaves."""
    canvas = _sky(rng)
    for x in np.linspace(7, SIZE - 7, 4) + rng.uniform(-5, 5):
        _leaf(canvas, x, float(scene.branch.y(x)), rng.choice([-1, 1]) * rng.uniform(0.7, 1.0))
    if scene.sun:
        _sunshine(canvas, scene)
    for fruit in scene.fruits:
        _stalk(canvas, fruit, scene.branch)
    below = Y - scene.branch.y(X)
    _paint(canvas, abs(below) - 2.3, _shaded(BARK, 1 - 0.1 * below.clip(-3, 3)))
    for fruit in scene.fruits:
        _fruit(canvas, fruit)
    return canvas.clip(0, 255).round().astype(np.uint8).transpose(1, 2, 0)


def _shaded(color: Color, light: np.ndarray | float = 1.0) -> np.ndarray:
    return np.array(color, np.float32)[:, None, None] * light


def _paint(canvas: np.ndarray, distance: np.ndarray, color: np.ndarray) -> None:
    canvas += (color - canvas) * (0.5 - distance).clip(0, 1)


def _sky(rng: np.random.Generator) -> np.ndarray:
    zenith = _shaded(ZENITH) + _shaded((36, 22, 6), rng.random())
    canvas = zenith + (_shaded(HORIZON) - zenith) * (Y / SIZE)
    wave = np.sin(X / 11 + rng.uniform(0, 2 * np.pi))
    hill = SIZE - 6 + 2.5 * wave
    _paint(canvas, (hill - Y) / 2.5, _shaded(HILL))
    return canvas


def _sunshine(canvas: np.ndarray, scene: Scene) -> None:
    """The sun, a wall, and the fruit's shadows on the wall."""
    from_sun = np.hypot(X - SIZE / 2 - scene.sun * (SIZE / 2 - 9), Y - 5)
    _paint(canvas, from_sun - SUN_RADIUS, _shaded(SUN))
    # The wall is lit as the fruit is, wherever the sun stands. A small model misses so faint a sign as
    # the shadows alone.
    light = -scene.fruits[0].shadow if scene.fruits else scene.sun
    lightward = light * (X / (SIZE / 2) - 1)
    _paint(canvas, WALL_TOP - Y, _shaded(WALL) + _shaded(GLOW, lightward))
    sideways, down = SHADOW_SHIFT
    for fruit in scene.fruits:
        cast = replace(fruit, x=fruit.x + fruit.shadow * sideways, y=fruit.y + down)
        _paint(canvas, _outline(cast)[2], _shaded(SHADOW))


def _leaf(canvas: np.ndarray, x: float, y: float, turn: float) -> None:
    along = (X - x) * np.sin(turn) - (Y - y) * np.cos(turn) - 6.5
    across = (X - x) * np.cos(turn) + (Y - y) * np.sin(turn)
    from_centre = np.hypot(along, abs(across) + 6)
    _paint(canvas, from_centre - 8.8, _shaded(LEAF, 1 + 0.06 * across))


def _stalk(canvas: np.ndarray, fruit: Fruit, branch: Branch) -> None:
    end = branch.y(X) if fruit.attached else fruit.top - STUB
    sideways = abs(X - fruit.x - fruit.lean * (fruit.y - Y)) - 1.2
    lengthways = np.maximum(end - Y, Y - fruit.y)
    distance = np.maximum(sideways, lengthways)
    _paint(canvas, distance, _shaded(STALK))


def _outline(fruit: Fruit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fruit's own axes, on which its outline is near the unit circle, and the distance from that."""
    kind = KINDS[fruit.kind]
    u = (X - fruit.x) / (fruit.scale * kind.half_width)
    v = (Y - fruit.y) / (fruit.scale * kind.half_height)
    if fruit.kind == "pear":
        swelling = np.tanh(3 * v)
        u = u / (0.8 + 0.27 * swelling)
    radius = np.hypot(u, v)
    if fruit.kind in ("apple", "cherry", "peach"):  # a dimple at the stalk
        dimple = np.exp(-9 * u**2)
        radius += 0.2 * dimple * (-v).clip(0, 1)
    if fruit.kind in ("lemon", "lime"):  # pointed ends
        tip = np.exp(-25 * u**2)
        radius += 0.13 * v**2 * (1 - tip)
    return u, v, (radius - 1) * kind.half_width


def _fruit(canvas: np.ndarray, fruit: Fruit) -> None:
    u, v, distance = _outline(fruit)
    if fruit.shadow < 0:  # it is lit from the right
        u = -u
    from_light = np.hypot(u + 0.35, v + 0.4)
    light = 1.06 - 0.13 * from_light**1.5
    color = _shaded(KINDS[fruit.kind].color, light.clip(0, 1))
    from_highlight = (u + 0.38) ** 2 + (v + 0.3) ** 2
    highlight = np.exp(-14 * from_highlight)
    color += (255 - color) * 0.6 * highlight
    _paint(canvas, distance, color)
