"""The rendered worlds. Each is one file here, which sets `WORLD`. Nothing heavy is imported by this one."""

import pkgutil
from importlib import import_module

from wellposed.errors import InputError
lazy from wellposed.worlds.world import World


def world_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def load_world(name: str) -> World:
    if name not in world_names():
        raise InputError(f"There is no world {name!r}. Choose from: {', '.join(world_names())}.")
    return import_module(f"{__name__}.{name}").WORLD
