"""The compile cache: damage, read-only copies, other processors, other users, size and forks."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core import event

from unswayed._jit import cache, compiling
from unswayed._jit.routine import Routine

posix = pytest.mark.skipif(os.name != "posix", reason="needs owners, modes and fork")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def kernel(t, out):
    out[0] = t + 0.5


def compiles():
    """Whether a process that has not met `kernel` has to compile it."""
    out = np.zeros(1)
    with pytest.MonkeyPatch.context() as patch, event.install_recorder("numba:compile") as record:
        patch.setattr(compiling, "_COMPILED", {})
        Routine(kernel, out).run(1)
    assert out[0] == 1.5
    return bool(record.buffer)


DAMAGE = {
    "zeroed": lambda content: content[:1024] + bytes(4096) + content[5120:],
    "truncated": lambda content: content[:100],
    "empty": lambda content: b"",
    "one bit": lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_not_loaded_and_is_repaired(folder, damage):
    assert compiles()
    [entry] = entries(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiles()
    assert not compiles()


def test_a_read_only_copy_with_other_file_times_is_read(folder, tmp_path, monkeypatch):
    assert compiles()
    image = shutil.copytree(folder, tmp_path / "image")
    for path in [*image.rglob("*"), image]:
        os.utime(path, (0, 0))
        path.chmod(0o555)

    def refuse(*args, **kwargs):  # modes do not stop root
        raise PermissionError

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(image))
    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr(os, "mkdir", refuse)
    assert not compiles()


def test_nowhere_to_write_is_no_error(folder):
    folder.write_text("a file, where the folder should be")
    assert compiles()


def test_an_entry_is_worthless_under_another_name(folder):
    cache.save("a", b"code")
    [entry] = entries(folder)
    shutil.copy(entry, entry.with_stem("b"))
    assert (cache.load("a"), cache.load("b")) == (b"code", None)


@posix
@pytest.mark.parametrize("part", ["entry", "folder"])
def test_what_everyone_can_write_is_not_loaded(folder, part):
    cache.save("a", b"code")
    [entry] = entries(folder)
    (entry if part == "entry" else entry.parent).chmod(0o757)
    assert cache.load("a") is None


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give files away")
def test_roots_entries_serve_everyone_and_a_strangers_nobody(folder, monkeypatch):
    cache.save("roots", b"code")
    cache.save("strangers", b"code")
    os.chown(entries(folder)[1], 54321, 54321)
    monkeypatch.setattr(os, "geteuid", lambda: 12345)
    assert (cache.load("roots"), cache.load("strangers")) == (b"code", None)


def test_the_entries_unused_for_longest_are_evicted(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    for key in "abc":
        cache.save(key, bytes(1000))
    for age, entry in enumerate(entries(folder)):
        os.utime(entry, (age, age))
    cache.load("a")
    cache.save("d", bytes(1000))
    assert [entry.stem for entry in entries(folder)] == ["a", "c", "d"]


def test_readers_see_whole_entries_while_others_write(folder):
    contents = [bytes([value]) * 50_000 for value in range(4)]

    def write_and_read(content):
        for _ in range(25):
            cache.save("a", content)
            assert cache.load("a") in contents

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_and_read, contents))
    assert len(entries(folder)) == 1


@pytest.mark.parametrize("library", ["numba", "llvmlite", "numpy"])
def test_each_version_has_its_own_entries(library, monkeypatch):
    before = compiling._toolchain()
    monkeypatch.setattr(f"{library}.__version__", "0.0")
    assert compiling._toolchain.__wrapped__() != before


def python(script, **variables):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + script]
    return subprocess.check_output(command, env=os.environ | variables, text=True, timeout=120)


PRELUDE = """
import os, signal, threading, numpy as np
from numba.core import event
from unswayed._jit.routine import Routine
def kernel(t, out):
    out[0] = t + 0.5
out = np.zeros(1)
"""
ONCE = """
with event.install_recorder("numba:compile") as record:
    Routine(kernel, out).run(1)
print(out[0], "compiled" if record.buffer else "loaded", end="")
"""


def test_two_kinds_of_processor_share_a_folder(folder):
    assert python(ONCE) == "1.5 compiled"
    assert python(ONCE, NUMBA_CPU_NAME="generic") == "1.5 compiled"
    assert python(ONCE) == "1.5 loaded"
    assert len(entries(folder)) == 2


FORK = """
compiling = threading.Event()
class Listener(event.Listener):
    def on_start(self, _): compiling.set()
    def on_end(self, _): pass
event.register("numba:compile", Listener())
threading.Thread(target=Routine, args=(kernel, out)).start()
compiling.wait()
if os.fork() == 0:
    signal.alarm(60)
    out = np.zeros(1, np.float32)
    thread = threading.Thread(target=lambda: Routine(kernel, out).run(1))
    thread.start()
    thread.join()
    os._exit(int(2 * out[0]))
print(os.waitstatus_to_exitcode(os.wait()[1]), end="")
"""


@posix
def test_a_child_forked_during_a_compile_can_compile(folder):
    assert python(FORK) == "3"
