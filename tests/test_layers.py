"""Imports point one way."""

import ast
import graphlib
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import unswayed

PACKAGE = Path(unswayed.__file__).parent
GROUND = {"core", "_jit", "storage", "logs"}
BENEATH = {
    "core": set(),
    "_jit": {"core"},
    "storage": {"core"},
    "logs": {"core"},
    "bandits": GROUND,
    "contextual": GROUND | {"bandits"},
    "episodic": GROUND,
    "block": GROUND | {"episodic"},
    "online": GROUND | {"bandits", "contextual"},
    "experiments": GROUND | {"bandits", "episodic", "block"},
    "report": GROUND | {"experiments"},
    "audit": GROUND | {"bandits", "contextual", "online", "report"},
    "offpolicy": GROUND | {"online", "report"},
    "service": GROUND | {"bandits", "online", "report"},
    "cli": GROUND | {"service", "offpolicy", "experiments", "report", "audit"},
}


def imported_packages(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                module = getattr(node, "module", None)
                parts = (f"{module}.{alias.name}" if module else alias.name).split(".")
                if parts[0] == "unswayed" and parts[1:] and parts[1] in BENEATH:
                    yield parts[1]


@pytest.mark.parametrize("package", [path.parent.name for path in PACKAGE.glob("*/__init__.py")])
def test_a_package_imports_only_those_beneath_it(package):
    files = (PACKAGE / package).rglob("*.py")
    used = {name for file in files for name in imported_packages(file)}
    assert used - {package} <= BENEATH[package]


def test_only_jit_imports_the_compiler():
    compiler = re.compile(r"^\s*(lazy )?(import|from) (numba|llvmlite)\b", re.MULTILINE)
    files = [file for file in PACKAGE.rglob("*.py") if compiler.search(file.read_text("utf-8"))]
    assert {file.relative_to(PACKAGE).parts[0] for file in files} == {"_jit"}


def import_graph(package):
    """What each module imports anywhere: in a function, for a type checker, or at the top."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for file in package.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__") for name in files}
    graph = {}
    for name, file in files.items():
        imported = graph[name.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names} & modules
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name(
                    "." * node.level + (node.module or ""), name.rpartition(".")[0]
                )
                members = {f"{source}.{alias.name}" for alias in node.names}
                imported |= {m if m in modules else source for m in members} & modules
    return graph


def test_no_import_cycles_even_deferred_ones():
    graphlib.TopologicalSorter(import_graph(PACKAGE)).prepare()


def test_a_deferred_cycle_would_be_found(tmp_path):
    (package := tmp_path / "pair").mkdir()
    (package / "first.py").write_text("from pair import second")
    (package / "second.py").write_text("def later():\n    from .first import something")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(package)).prepare()
