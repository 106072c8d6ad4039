"""Builds the argument parser from the files in `commands`. They import nothing heavy until they run.

A command is a module with `add_arguments(parser)` and `run(options)`, which returns the exit status or
None for 0. A package is a command with subcommands. The first line of either's docstring is its help,
and the lines from "Example:" on are shown as they are written.
"""

import pkgutil
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from wellposed import __version__
from wellposed.cli import commands
from wellposed.errors import InputError

# Help lists these commands first, and these options last.
COMMON = ("generate", "check", "edit", "describe", "score", "find", "rank", "parse", "serve", "rule")
RARE = ("help", "device", "detector", "cache", "precision", "prediction", "config", "wording", "micro_batch")


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> ArgumentParser:
    parser = Parser(
        prog="wellposed",
        description="Generate, edit and read pictures whose arrangements are right.\n\n"
        'Example: wellposed generate "a red cube left of a blue sphere" -o cube.png',
        epilog="Exit status: 0 done, 1 a check does not hold, 2 bad input.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"wellposed {__version__}")
    _add_commands(parser, commands)
    return parser


def _add_commands(parent: ArgumentParser, package: ModuleType) -> None:
    choices = parent.add_subparsers(required=True, metavar="COMMAND")
    order = {name: index for index, name in enumerate(COMMON)}
    for found in sorted(pkgutil.iter_modules(package.__path__), key=lambda m: order.get(m.name, len(order))):
        module = import_module(f"{package.__name__}.{found.name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        parser = choices.add_parser(
            found.name.replace("_", "-"),
            help=summary,
            description=module.__doc__,
            formatter_class=RawDescriptionHelpFormatter,
        )
        if found.ispkg:
            _add_commands(parser, module)
        else:
            module.add_arguments(parser)
            parser.set_defaults(run=module.run)
            _tidy_help(parser)


def _tidy_help(parser: ArgumentParser) -> None:
    """Shortens the usage to what must be given, and moves the rare options to the end.

    argparse has no public way to read a parser's arguments back.
    """
    words = ["%(prog)s"]
    for action in sorted(parser._actions, key=lambda action: bool(action.option_strings)):
        name = str(action.metavar or action.dest).upper()
        if not action.option_strings:
            words.append({"?": f"[{name}]", "+": f"{name}..."}.get(str(action.nargs), name))
        elif action.required:
            words.append(f"{action.option_strings[0]} {name}")
    parser.usage = " ".join([*words, "[options]"])
    groups = list(parser._action_groups)
    rare = parser.add_argument_group("less common options")
    for group in groups:
        rare._group_actions += [action for action in group._group_actions if action.dest in RARE]
        group._group_actions[:] = [action for action in group._group_actions if action.dest not in RARE]
