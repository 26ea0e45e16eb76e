"""Imports point one way."""

import ast
import re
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
    "audit": GROUND | {"bandits", "online", "report"},
    "cli": GROUND | {"experiments", "report", "audit"},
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
