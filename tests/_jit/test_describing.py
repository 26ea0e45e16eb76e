import os
import subprocess
import sys
from types import ModuleType

import pytest

from tests._jit.test_linking import cell
from unswayed._jit.describing import describe

SOURCE = """
import pandas as pd
from unswayed import bandits
OPTIONS = {"rates": [1, 2], "names": {"a", "b"}}
class Base:
    def scale(self): return 3
class Helper(Base):
    def __init__(self): self.owner, self.size = self, 4
helper = Helper()
def factorial(n): return 5 if n == 0 else n * factorial(n - 1)
class _Mine(bandits.Exp3):
    def start(self, game):
        print(pd.DataFrame(OPTIONS), factorial(3), helper.scale())
        return super().start(game)
"""


def description(source):
    return describe(cell(source)["_Mine"].start)


def test_the_same_code_elsewhere_has_the_same_description():
    assert description(SOURCE) == description("\n\n" + SOURCE)


@pytest.mark.parametrize("part", ["[1, 2]", '"b"', "return 3", "self, 4", "return 5"])
def test_every_part_counts(part):
    changed = part.translate(str.maketrans("2b345", "7c777"))
    assert description(SOURCE) != description(SOURCE.replace(part, changed))


FRAME = "import pandas as pd\nF = pd.DataFrame({'x': np.zeros(500), 'name': ['a'] * 500})"
CALLEE = "g = lambda: 1\ndef f(x): return g()\n"

# What `value` returns, a cell before it, and a later cell that changes what it returns.
EDITS = {
    "the middle of a frame": ("F['x'].sum()", FRAME, "F.loc[250, 'x'] = 1"),
    "text in a frame": ("F.loc[250]", FRAME, "F.loc[250, 'name'] = 'b'"),
    "an array of objects": ("A[0]", "A = np.array([{}])", "A[0]['x'] = 1"),
    "behind a cache": ("f(1)", CALLEE + "f = functools.cache(f)", "g = lambda: 2"),
    "behind a partial": ("f()", CALLEE + "f = functools.partial(f, 1)", "g = lambda: 2"),
    "in a frozendict": ("A['f']()", CALLEE + "A = frozendict(f=f)", "g = lambda: 2"),
    "in a class body": ("f()", "A = 1\ndef f():\n class K: x = A", "A = 2"),
    "passed on whole": ("a.x, print(a)", "class A: x = y = 1\na = A()", "a.y = 2"),
    "on one branch": (
        "a.x, (a if a.x else b).y",
        "class A: x = y = 1\na, b = A(), A()",
        "a.y = 2",
    ),
    "beside a lock": (
        "a.x",
        "import threading\na = types.SimpleNamespace(x=1, lock=threading.Lock())",
        "a.x = 2",
    ),
}


@pytest.mark.parametrize(("expression", "before", "after"), EDITS.values(), ids=EDITS)
def test_an_edit_inside_a_librarys_object_counts(expression, before, after):
    scope = cell(f"{before}\ndef value(): return {expression}")
    first = describe(scope["value"])
    assert describe(scope["value"]) == first
    assert describe(cell(after, scope)["value"]) != first


@pytest.mark.parametrize(
    "statement", ["import study.rates", "from study import rates", "from study.rates import rate"]
)
def test_a_module_imported_inside_a_function_counts(statement, monkeypatch):
    study, rates = ModuleType("study"), ModuleType("study.rates")
    study.rates = rates
    for module in study, rates:
        monkeypatch.setitem(sys.modules, module.__name__, module)
    cell("def rate():\n from study.rates import rate as itself\n return 1", vars(rates))
    function = cell(f"def value():\n import absent\n def inner():\n  {statement}")["value"]
    first = describe(function)
    assert describe(function) == first
    cell("def rate(): return 2", vars(rates))
    assert describe(function) != first


def test_a_description_is_the_same_in_another_process():
    script = f"""import functools, numpy as np
from unswayed._jit.describing import describe
{FRAME}
@functools.cache
def value(): return F, {{"a", "b"}}
print(describe(value))"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize(
    ("folder", "is_followed"),
    [("my-packages", True), ("site-packages", False), ("dist-packages", False)],
)
def test_the_walk_ends_only_at_what_is_installed(folder, is_followed, tmp_path):
    def described(rate):
        scope = {"__name__": "mine", "__file__": str(tmp_path / folder / "mine.py"), "RATE": rate}
        exec("def value(): return RATE", scope)
        return describe(scope["value"])

    assert (described(1) != described(2)) == is_followed
