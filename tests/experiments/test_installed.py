"""Libraries on PYTHONPATH are libraries, and a user's file beside them is not."""

import importlib
import sys

import pytest

from unswayed._jit.describing import describe
from unswayed.experiments.fingerprints import users_modules

FILES = {
    "some_library/__init__.py": "from some_library.inner import rate\n__version__ = '1'",
    "some_library/inner.py": "RATE = 1\ndef rate(): return RATE",
}
STUDY = "import some_library\nclass Mine:\n    def start(self): return some_library.rate()"


@pytest.fixture(params=["pip --target", "an environment module"])
def study(request, tmp_path, monkeypatch):
    if request.param == "pip --target":
        folder = tmp_path
        record = {"some_library-1.dist-info/RECORD": "".join(f"{name},,\n" for name in FILES)}
    else:
        folder, record = tmp_path / "software/lib/site-packages", {}
    for name, text in (FILES | record).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (tmp_path / "some_study.py").write_text(STUDY)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("some_study")
    for name in "some_study", "some_library", "some_library.inner":
        del sys.modules[name]


def test_only_the_users_file_travels_by_value(study):
    assert users_modules(study.Mine) == [study]


def test_a_library_is_known_by_its_version(study):
    before = describe(study.Mine.start)
    study.some_library.inner.RATE = 2
    assert describe(study.Mine.start) == before
    study.some_library.__version__ = "2"
    assert describe(study.Mine.start) != before
