import ast
from pathlib import Path

import wellposed


def test_imports_go_one_way_and_no_engine_imports_the_worlds():
    """A package may import only those on later rows. Those not listed come last."""
    rows = ["__init__ __main__", "cli web", "evaluation loading", "worlds relations diffusion"]
    level = {name: index for index, row in enumerate(rows) for name in row.split()}
    package, pairs = Path(wellposed.__file__).parent, set()
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("wellposed."):
                pairs.add((path.relative_to(package).parts[0].removesuffix(".py"), node.module.split(".")[1]))
    assert ("relations", "sampling") in pairs
    assert not [(a, b) for a, b in pairs if a != b and b in level and level.get(a, len(rows)) >= level[b]]
