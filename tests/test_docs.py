"""The manual's examples run, and print what it shows. Building the site checks its links."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
SCRIPTS = sorted((ROOT / "examples").glob("*.py"))


def examples_of(page):
    """Each block marked `python`, and the `text` block right after it, which is what it prints.

    Blocks marked `py` need a cluster or a server, and are only shown.
    """
    pattern = r"^```python\n(.*?)^```(?:\s*^```text\n(.*?)^```)?"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.M | re.S)


def run_script(script, folder):
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def relative(path):
    return path.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=relative)
def test_a_pages_python_runs(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    code, shown = zip(*examples_of(page), strict=True)
    (tmp_path / "page.py").write_text("print(end='\\f')\n".join(code), encoding="utf-8")
    printed = run_script(tmp_path / "page.py", tmp_path).split("\f")
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for wanted, got in zip(shown, printed, strict=True):
        assert not wanted or doctest.OutputChecker().check_output(wanted, got, flags), got


@pytest.mark.parametrize("script", SCRIPTS, ids=relative)
def test_an_example_script_runs(script, tmp_path):
    run_script(script, tmp_path)
