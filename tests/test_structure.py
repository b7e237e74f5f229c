"""Rules that keep the source easy to find one's way in."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def modules():
    """Every syntax node of each module, by the module's name."""
    found = {}
    for path in sorted(ROOT.glob("wfkit/**/*.py")):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        found[name] = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    return found


@pytest.fixture(scope="module")
def classes(modules):
    return [
        (module, node)
        for module, nodes in modules.items()
        for node in nodes
        if isinstance(node, ast.ClassDef)
    ]


def imported(nodes, modules):
    """Imports for type checkers and imports inside functions count too."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in modules else node.module


def test_no_modules_import_each_other_in_a_circle(modules):
    imports = {name: sorted(imported(nodes, modules)) for name, nodes in modules.items()}
    del imports["wfkit"]  # It names every public object, but loads each only on first use.
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)


def test_no_two_classes_share_a_name(classes):
    homes = defaultdict(list)
    for module, node in classes:
        homes[node.name.lstrip("_")].append(module)
    shared = [f"{name}: {', '.join(found)}" for name, found in homes.items() if len(found) > 1]
    assert not shared, "\n".join(shared)


def test_every_class_has_a_docstring(classes):
    # A docstring would enter these models' schemas, and so change prompts and their cache keys.
    in_prompts = {"Line", "Order", "Reading", "Readings"}
    bare = [
        f"{module}.{node.name}"
        for module, node in classes
        if not ast.get_docstring(node) and node.name not in in_prompts
    ]
    assert not bare, "\n".join(bare)
