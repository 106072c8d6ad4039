"""Write docs/reference.md from the commands' help and the public docstrings: `make reference`."""

import ast
import re
import textwrap
from argparse import SUPPRESS, _SubParsersAction
from collections import Counter
from pathlib import Path

import wellposed
from wellposed.cli.parser import build_parser

PAGE = Path(__file__).with_name("reference.md")
SOURCE = Path(wellposed.__file__).parents[1]
SHARED_BY = 3  # an option of this many commands is explained once
OPENING = """\
# Reference

`make reference` writes this page from the source. `--help` and Python's `help` give the same words.

## Commands

Results go to standard output, and progress and messages go to standard error. The exit status is 0 when the
work is done, 1 when a check does not hold, and 2 for bad input. Options that several commands take are
explained under [shared options](#shared-options).
"""
PYTHON = """\
## Python

Each example needs `import wellposed`. Bad input raises `wellposed.InputError`.
"""


def subcommands(parser):
    found = [action for action in parser._actions if isinstance(action, _SubParsersAction)]
    return found[0].choices.values() if found else ()


def commands(parser):
    """Those that do something, in the order of the help."""
    for child in subcommands(parser):
        yield from commands(child) if subcommands(child) else [child]


def options_of(parser):
    """Each argument's name, its form and its help."""
    for action in (action for group in parser._action_groups for action in group._group_actions):
        if action.dest == "help" or action.help == SUPPRESS:
            continue
        value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
        value = " ".join(value) if isinstance(value, tuple) else value + "..." * (action.nargs == "+")
        flags = action.option_strings[:1]
        form = " ".join(flags if action.nargs == 0 else [*flags, value])
        if flags or action.help or action.choices:
            yield form.split()[0], form, action.help or ""


def bullets(options):
    return "\n".join(f"- `{form}` {text}".rstrip() for _, form, text in options)


def command_entries():
    parsers = list(commands(build_parser()))
    counts = Counter(option for parser in parsers for option in options_of(parser))
    # Of a flag that has several meanings, only the commonest is shared.
    shared = {option[0]: option for option, count in reversed(counts.most_common()) if count >= SHARED_BY}
    shared = {name: option for name, option in shared.items() if name.startswith("-") and name != "-o"}
    for parser in parsers:
        text, *examples = parser.description.split("Example: ")
        options = list(options_of(parser))
        common = [f"`{option[0]}`" for option in options if option in shared.values()]
        yield f"### {parser.prog.removeprefix('wellposed ')}"
        yield text.strip()
        yield "```sh\n" + "\n".join(example.strip() for example in examples) + "\n```"
        yield bullets(option for option in options if option not in shared.values())
        yield f"It {'also ' * (len(common) < len(options))}takes {', '.join(common)}." if common else ""
    yield "### Shared options"
    yield bullets(sorted(shared.values()))


def public_definitions():
    """Each public function and class with its file's lines. Nothing is imported, so this is quick."""
    for statement in ast.parse(Path(wellposed.__file__).read_text()).body:
        if isinstance(statement, ast.ImportFrom):
            text = (SOURCE / f"{statement.module.replace('.', '/')}.py").read_text()
            defined = {getattr(node, "name", None): node for node in ast.parse(text).body}
            for alias in statement.names:
                yield alias.name, defined[alias.name], text.splitlines()


def methods_of(node):
    """A method is part of the reference if it has an example."""
    functions = (child for child in node.body if isinstance(child, ast.FunctionDef))
    return [function for function in functions if "Example:" in (ast.get_docstring(function) or "")]


def parameters_of(function):
    """Without annotations, which mostly name private aliases."""
    arguments = ast.parse(ast.unparse(function)).body[0].args
    arguments.args = [argument for argument in arguments.args if argument.arg not in ("self", "cls")]
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return arguments


def fields_of(node, lines):
    for field in node.body:
        if isinstance(field, ast.AnnAssign) and "ClassVar" not in ast.unparse(field.annotation):
            _, _, comment = lines[field.lineno - 1].partition("  # ")
            default = f"={ast.unparse(field.value)}" if isinstance(field.value, ast.Constant) else ""
            yield f"- `{field.target.id}{default}` {comment}".rstrip()


def entry(title, node, fields=()):
    text, _, example = ast.get_docstring(node).partition("Example:\n")
    text, _, arguments = text.partition("Args:\n")
    yield f"### {title}"
    if isinstance(node, ast.FunctionDef):
        returned = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        yield f"`{node.name}({ast.unparse(parameters_of(node))}){returned}`"
    yield text.strip()
    yield re.sub(r"^([\w*]+):", r"- `\1`", textwrap.dedent(arguments).strip(), flags=re.MULTILINE)
    yield "\n".join(fields)
    yield f"```python\n{textwrap.dedent(example).strip()}\n```"


def python_entries():
    for name, node, lines in sorted(public_definitions(), key=lambda item: (item[0][0].isupper(), item[0])):
        is_record = isinstance(node, ast.ClassDef) and node.decorator_list
        yield from entry(f"wellposed.{name}", node, fields_of(node, lines) if is_record else ())
        for method in methods_of(node):
            yield from entry(f"{name}.{method.name}", method)


def reference():
    parts = [OPENING.strip(), *command_entries(), PYTHON.strip(), *python_entries()]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
