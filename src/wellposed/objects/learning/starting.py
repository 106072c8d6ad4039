"""Starts a training from a finished model, whose reading and painting are kept."""

from wellposed.errors import InputError
from wellposed.objects.engine import Engine
from wellposed.objects.learning.recipe import arrangement_networks

KEPT = ("finder", "locator", "namer", "painter")


def take_over(engine: Engine, start: Engine) -> list[str]:
    """Copy into `engine` all that it need not learn. Returns the stages that are left.

    Those are the stages of the networks whose relations are new, or if there are none, of all arrangements.
    """
    if _values(engine) != _values(start):
        raise InputError("The model in --start has other attributes than the vocabulary. Train without it.")
    for name in KEPT:
        engine.get_submodule(name).load_state_dict(start.get_submodule(name).state_dict())
    engine.load_state_dict(dict(start.named_buffers(recurse=False)), strict=False)
    engine.tuning = start.tuning
    networks = arrangement_networks(engine)
    earlier = arrangement_networks(start)
    same = [key for key in networks if key in earlier and _forms(engine, key) == _forms(start, key)]
    if len(same) == len(networks):
        return list(networks)
    for key in same:
        networks[key][0].load_state_dict(earlier[key][0].state_dict())
    return [key for key in networks if key not in same]


def _values(engine: Engine) -> list[list[str]]:
    return [list(values) for values in engine.vocabulary.attributes.values()]


def _forms(engine: Engine, key: str) -> list[tuple[str, bool]]:
    return [(name, name in engine.vocabulary.symmetric) for name in arrangement_networks(engine)[key][1]]
