"""Imports point one way. docs/architecture.md has the same two lists."""

import ast
import re
from pathlib import Path

import pytest

import certify
from certify.questions import NAMES

PACKAGE = Path(certify.__file__).parent
LAYERS = "core case results simulation learn search questions report cluster sweep api cli"
CORE = "interval graph tape model witnesses engines evidence theorems certificate"


def imports(path):
    """Every name imported from the package, as its dotted parts, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1:] for name in names if name.startswith("certify."))


def modules(folder):
    return [p for p in folder.rglob("*.py") if p.parent != folder or not p.stem.startswith("__")]


def test_each_layer_imports_only_those_below_it():
    rank = LAYERS.split().index
    for path in modules(PACKAGE):
        own = path.relative_to(PACKAGE).with_suffix("").parts[0]
        for parts in imports(path):
            assert rank(parts[0]) <= rank(own), f"{path} imports {'.'.join(parts)}"


def test_the_core_imports_itself_only_and_in_order():
    ranks = {name: k for k, name in enumerate(CORE.split(), 1)}  # its plain modules come first
    for path in (PACKAGE / "core").rglob("*.py"):
        own = ranks.get(path.relative_to(PACKAGE).parts[1], 0)
        assert not re.search(r"import torch|import_module\(.certify", path.read_text()), path
        for parts in imports(path):
            assert parts[0] == "core" and ranks.get(parts[1], 0) <= own, f"{path}: {parts}"


@pytest.mark.parametrize("folder", ["results", "report", "sweep", "cli", "search"])
def test_only_its_own_package_names_a_question(folder):
    for path in (PACKAGE / folder).rglob("*.py"):
        tree = ast.parse(path.read_text())
        strings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
        packages = {parts[1] for parts in imports(path) if parts[0] == "questions"}
        assert not (strings | packages) & set(NAMES), path
