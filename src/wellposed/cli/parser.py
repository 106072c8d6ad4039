"""Builds the argument parser from the files in `commands`. They import nothing heavy until they run.

A command is a module with `add_arguments(parser)` and `run(options)`, which returns the exit status or
None for 0. A package is a command with subcommands. The first line of either's docstring is its help.
"""

import pkgutil
from argparse import ArgumentParser
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from wellposed import __version__
from wellposed.cli import commands
from wellposed.errors import InputError


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> ArgumentParser:
    parser = Parser(
        prog="wellposed",
        description="Generate, edit and read pictures whose arrangements are right.",
        epilog="Exit status: 0 done, 1 a check does not hold, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"wellposed {__version__}")
    _add_commands(parser, commands)
    return parser


def _add_commands(parent: ArgumentParser, package: ModuleType) -> None:
    choices = parent.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(package.__path__):
        module = import_module(f"{package.__name__}.{found.name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        parser = choices.add_parser(found.name.replace("_", "-"), help=summary, description=module.__doc__)
        if found.ispkg:
            _add_commands(parser, module)
        else:
            module.add_arguments(parser)
            parser.set_defaults(run=module.run)
