"""`wellposed data`, apart from the other commands because it has no need of PyTorch."""

from argparse import Namespace

import wellposed
from wellposed.cli.options import given, refuse, require_alone


def data(options: Namespace) -> int:
    require_alone("`data`")
    if options.world == "orchard":
        refuse(options, "the orchard", "test_size", "varied")
        print(wellposed.make_orchard(options.out, options.n, **given(options, "seed", "kinds", "attached")))
        return 0
    refuse(options, options.world, "kinds", "attached")
    settings = given(options, "test_size", "seed", "varied")
    print(wellposed.make_data(options.world, options.out, options.n, **settings))
    return 0
