"""The help and the docstrings are whole, and the reference is made of them."""

import ast
import re

import pytest

import wellposed
from docs import make_reference as source
from wellposed.cli.parser import build_parser


def test_the_reference_is_current():
    assert source.PAGE.read_text() == source.reference(), "run `make reference`"


@pytest.mark.parametrize("parser", source.commands(build_parser()), ids=lambda parser: parser.prog)
def test_help_has_an_example_and_then_the_common_options(parser):
    text = parser.format_help()
    assert f"\nExample: {parser.prog} " in text
    common, rare = text.split("less common options:")
    assert "--help" in rare and not re.search(r"^  --(device|precision)", common, re.MULTILINE)


def test_every_public_name_has_an_example_and_explains_its_arguments():
    definitions = {name: node for name, node, _ in source.public_definitions()}
    assert definitions.keys() == {*wellposed.__all__}
    faults = []
    for outer in definitions.values():
        for node in (outer, *source.methods_of(outer)):
            text = ast.get_docstring(node) or ""
            if "Example:" not in text:
                faults.append(f"{node.name} has no example")
            if isinstance(node, ast.FunctionDef):
                names = (a.arg for a in ast.walk(source.parameters_of(node)) if isinstance(a, ast.arg))
                faults += [f"{node.name}: {n}" for n in names if f"{n}:" not in text and f"`{n}`" not in text]
    assert not faults
