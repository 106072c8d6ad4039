"""The direction of imports, as docs/architecture.md gives it."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import wellposed

PACKAGE = Path(wellposed.__file__).parent
ROWS = [
    "__main__",
    "cli web",
    "__init__",
    "evaluation",
    "jobs",
    "worlds",
    "models",
    "objects pixels photos diffusion",
    "core",
    "language",
    "fitting",
    "nn",
    "io",
    "errors",
]
LEVELS = {name: level for level, row in enumerate(ROWS) for name in row.split()}


def module_at(name):
    """The file of a dotted name, if it is a module of ours."""
    if name.partition(".")[0] != "wellposed":
        return None
    path = PACKAGE.joinpath(*name.split(".")[1:])
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (module_at(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (
                module_at(f"{node.module}.{alias.name}") or module_at(node.module) for alias in node.names
            )


GRAPH = {path: {*imported_by(path)} - {None} for path in PACKAGE.rglob("*.py")}


def part(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_imports_go_down():
    pairs = {(part(path), part(other)) for path, others in GRAPH.items() for other in others}
    assert {("objects", "core"), ("cli", "__init__")} <= pairs
    # The public names include `serve`.
    upwards = {(a, b) for a, b in pairs if a != b and LEVELS[a] >= LEVELS[b]}
    assert upwards == {("__init__", "web")}


def test_no_import_is_circular():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(GRAPH)


def test_no_import_hides_in_a_function():
    hidden = [
        f"{path.name}:{node.lineno}"
        for path in GRAPH
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert not hidden


def test_every_public_name_is_listed_and_opens():
    assert set(wellposed.__all__) <= set(dir(wellposed))
    assert all(callable(getattr(wellposed, name)) for name in wellposed.__all__)
