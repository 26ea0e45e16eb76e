"""Whatever a kernel can read is part of its digest: changing it changes the next result."""

import ctypes
import itertools
import linecache
import sys
from types import ModuleType

import numpy as np
import pytest

from unswayed._jit.compile_errors import KernelError, LocatingCompiler, OutOfBoundsError
from unswayed._jit.describing import describe
from unswayed._jit.linking import Reuse, checking_bounds, link
from unswayed._jit.routine import Routine
from unswayed.core.streams import uniform

PRELUDE = """
import collections, dataclasses, enum, functools, math, types, typing
import numba, numpy as np
from unswayed._jit.across_runs import lanewise
def kernel(t, out):
    out[0] = value()
"""
_numbers = itertools.count()


def cell(source, scope=None):
    """Run `source` as a notebook would: in `__main__`, with its text known only to linecache."""
    if scope is None:
        scope = cell(PRELUDE, {"__name__": "__main__"})
    name = f"<cell {next(_numbers)}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), scope)
    return scope


def answer(scope):
    out = np.zeros(1)
    Routine(scope["kernel"], out).run()
    return out[0]


# What `value` returns, a cell that makes it 1, and a later cell that makes it 2.
EDITS = {
    "constant": ("A", "A = 1", "A = 2"),
    "callee": ("f()", "f = lambda: 1", "f = lambda: 2"),
    "code swapped by autoreload": ("f()", "f = lambda: 1", "f.__code__ = (lambda: 2).__code__"),
    "array in place": ("A[1500]", "A = np.ones(3000)", "A[1500] = 2"),
    "large array": ("A[7]", "A = np.ones(200_000)", "A[7] = 2"),
    "array in a tuple": ("A[1][0][0]", "A = (0, (np.ones(1),))", "A[1][0][0] = 2"),
    "object": ("a.b.c", "a = types.SimpleNamespace(b=types.SimpleNamespace(c=1))", "a.b.c = 2"),
    "class attribute": ("B.x", "class A: x = 1\nclass B(A): pass", "A.x = 2"),
    "static method": ("A.f()", "class A: f = staticmethod(lambda: 1)", "A.f = lambda: 2"),
    "default": ("f()", "f = lambda x=1: x", "f.__defaults__ = (2,)"),
    "closure": ("f()", "f = (lambda x: lambda: x)(1)", "f.__closure__[0].cell_contents = 2"),
    "inner function": ("(lambda: A)()", "A = 1", "A = 2"),
    "shadowed builtin": ("abs(-1)", "", "abs = lambda x: 2"),
    "jitted callee": ("f()", "A = 1\nf = numba.njit(lambda: A)\nf()", "A = 2"),
    "jitted callee in a tuple": ("F[0]()", "A = 1\nF = (numba.njit(lambda: A),)\nF[0]()", "A = 2"),
    "library function": ("f(1.5)", "f = math.floor", "f = math.ceil"),
    "enum": ("E.A.value", "class E(enum.Enum): A = 1", "class E(enum.Enum): A = 2"),
    "fields": (
        "P(1, 2).a",
        "P = collections.namedtuple('P', 'a b')",
        "P = collections.namedtuple('P', 'b a')",
    ),
    "field default": (
        "P(0).a",
        "class P(typing.NamedTuple): b: int; a: int = 1",
        "class P(typing.NamedTuple): b: int; a: int = 2",
    ),
    "modules that import each other": (
        "a.b.a.X",
        "a, b = types.ModuleType('a'), types.ModuleType('b')\na.b, b.a, a.X = b, a, 1",
        "a.X = 2",
    ),
    "module with a standard name": (
        "m.X",
        "m = types.ModuleType('statistics')\nm.__file__, m.X = '/study/statistics.py', 1",
        "m.X = 2",
    ),
    "vectorize": (
        "f(0.0)",
        "make = lambda a: numba.vectorize(['f8(f8)'])(lambda x: x + a)\nf = make(1)",
        "f = make(2)",
    ),
}


@pytest.mark.filterwarnings("ignore::numba.NumbaExperimentalFeatureWarning")
@pytest.mark.parametrize(("expression", "before", "after"), EDITS.values(), ids=EDITS)
def test_an_edit_changes_the_next_result(expression, before, after):
    scope = cell(f"{before}\ndef value(): return {expression}")
    assert answer(scope) == 1
    assert answer(cell(after, scope)) == 2


def test_keyword_defaults_are_digested():
    scope = cell("def value(*, x=1): return x")
    before = link(scope["kernel"]).digest
    assert link(scope["kernel"]).digest == before
    scope["value"].__kwdefaults__ = {"x": 2}
    assert link(scope["kernel"]).digest != before


def test_an_array_changed_later_does_not_reach_the_earlier_code():
    scope = cell("A = np.ones(200_000)\nold = A\ndef value(): return A[len(np.zeros(0))]")
    assert answer(scope) == 1
    assert answer(cell("A = A.copy()\nold[0] = 2", scope)) == 1


def test_patching_the_library_itself_takes_effect(monkeypatch):
    from unswayed.core import streams

    before = link(streams.normal).digest
    monkeypatch.setattr(streams, "_STEP", np.uint64(3))
    assert link(streams.normal).digest != before


def test_what_cannot_be_looked_into_stays_off_the_disk():
    scope = cell("def value(): return f()")
    signature = ctypes.CFUNCTYPE(ctypes.c_double)
    for number in 1.0, 2.0:
        scope["f"] = signature(lambda number=number: number)
        assert link(scope["kernel"]).reuse == Reuse.PROCESS
        assert answer(scope) == number


def test_a_class_defined_again_meets_functions_that_were_not():
    define = "class P(typing.NamedTuple): a: float; b: int"
    scope = cell(f"{define}\ndef value(): return make().a\ndef make(): return P(1.0, 0)")
    assert answer(scope) == 1
    cell(f"{define}\ndef value(): return (make() if np.ones(1)[0] > 2 else P(2.0, 0)).a", scope)
    assert answer(scope) == 2


def test_an_exception_defined_again_is_the_one_raised():
    scope = cell("def value():\n if np.ones(1)[0] < 2: raise Stop()\n return 1")
    for _ in range(2):
        with pytest.raises(cell("class Stop(Exception): pass", scope)["Stop"]):
            answer(scope)


def test_an_attribute_with_the_name_of_a_function_is_not_a_call():
    source = "P = collections.namedtuple('P', 'value')\ndef value(): return P(1).value"
    assert answer(cell(source)) == 1


def test_a_module_that_cannot_be_imported_is_never_needed():
    module = ModuleType("loaded_by_path")
    cell(PRELUDE + "def value(): return np.arange(3).sum()", vars(module))
    assert "loaded_by_path" not in sys.modules
    assert answer(vars(module)) == 3


TICKET = "from unswayed.bandits.game import Ticket"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("Ticket(3, 0.5).tag", 0),
        ("Ticket(tag=4, probability=0.5, arm=3).tag", 4),
        ("(Ticket(3, 1) if np.ones(1)[0] else Ticket(np.int32(1), 0.5, 2)).probability", 1),
        ("np.full(1, 3.0)[0] ** len(np.zeros(2))", 9),  # Numba's own helpers, which can raise
        ("np.arange(5.0).mean()", 2),
    ],
)
def test_ordinary_expressions_compile(expression, expected):
    assert answer(cell(f"{TICKET}\ndef value(): return {expression}")) == expected


def test_a_forgotten_return_is_named():
    with pytest.raises(KernelError, match=r"nothing on others\n.* line 1, in value"):
        answer(cell("def value():\n if np.ones(1)[0]: return 1.0"))


MISTAKES = {
    "dict": ("D = {'a': 1}", "return D['a']", "'D'.*dict"),
    "list": ("L = [1.0]", "return L[0]", "list"),
    "misspelt name": ("", "return missing", "'missing' is not defined"),
    "misspelt attribute": ("a = types.SimpleNamespace(b=1)", "return a.c", "attribute 'c'"),
    "misspelt function": ("", "return np.zerso(1)[0]", "zerso"),
    "unsupported call": ("", "return math.fsum((1.0, 2.0))", "fsum"),
    "wrong types": ("", "return np.zeros(2)[0.5]", "getitem"),
    "unsupported syntax": ("", "import math", "IMPORT_NAME"),
    "misused helper": ("from unswayed.core.streams import uniform", "return uniform(3)", "int"),
    "missing field": (TICKET, "return Ticket(1).arm", "missing .* 'probability'"),
    "swapped fields": (TICKET, "return Ticket(0.5, 1).arm", "arm should be int, not float"),
    "assigned field": (TICKET, "Ticket(1, 0.5).arm = 2", r"assign to `arm\[run\]`"),
    "NumPy's generator": ("", "return np.random.beta(1, 2)", "ignores the seed"),
    "Python's generator": ("from random import random", "return random()", "ignores the seed"),
}


@pytest.mark.parametrize(("setup", "line", "cause"), MISTAKES.values(), ids=MISTAKES)
def test_a_compile_error_is_short_and_points_at_the_line(setup, line, cause):
    with pytest.raises(KernelError, match=cause) as caught:
        answer(cell(f"{setup}\ndef value():\n    unused = 0\n    {line}\n"))
    _, where, source = str(caught.value).splitlines()
    assert where.endswith("line 4, in value")
    assert source.strip() == line
    assert len(str(caught.value)) < 400


def test_recursion_and_methods_are_refused():
    with pytest.raises(KernelError, match="recursive"):
        answer(cell("def value(): return other()\ndef other(): return value()"))
    with pytest.raises(KernelError, match="@staticmethod"):
        answer(cell("class A:\n def f(self): return 1\nvalue = A().f"))


def test_users_indices_are_checked_and_the_line_is_current():
    for blank_lines in 0, 3:
        scope = cell("\n" * blank_lines + "def kernel(t, out):\n    out[0] = 1\n    out[1] = 1")
        with pytest.raises(OutOfBoundsError, match=rf"line {3 + blank_lines}, in kernel\n +out\[1"):
            answer(scope)


def test_lanewise_kernels_are_checked_only_on_request():
    scope = cell("@lanewise\ndef kernel(t, out): put(out)\ndef put(out): out[1] = 1")
    memory = np.zeros(2)
    Routine(scope["kernel"], memory[:1]).run()
    assert memory[1] == 1
    with checking_bounds(), pytest.raises(OutOfBoundsError, match="in put"):
        Routine(scope["kernel"], memory[:1]).run()


@pytest.mark.parametrize(
    ("statement", "expression"),
    [("import lazy_rates", "lazy_rates.rate()"), ("from lazy_rates import rate", "rate()")],
)
def test_a_lazy_import_is_followed(statement, expression, monkeypatch, tmp_path):
    (tmp_path / "lazy_rates.py").write_text("RATE = 1\ndef rate(): return RATE")
    monkeypatch.syspath_prepend(tmp_path)
    scope = cell(f"lazy {statement}\ndef value(): return {expression}")
    try:
        before = describe(scope["value"])
        assert answer(scope) == 1
        sys.modules["lazy_rates"].RATE = 2
        assert answer(scope) == 2
        assert describe(scope["value"]) != before
    finally:
        sys.modules.pop("lazy_rates", None)


def test_only_users_functions_get_the_compiler_that_locates_errors():
    mine = link(cell("def value(): return 1")["kernel"]).value
    assert mine._compiler.pipeline_class is LocatingCompiler
    assert not issubclass(link(uniform).value._compiler.pipeline_class, LocatingCompiler)
