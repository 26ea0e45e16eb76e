import subprocess
import sys

import pytest

from unswayed.core import memory
from unswayed.core.errors import InputError
from unswayed.core.validation import check_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")
MIB = 2**20


def version_1(limit):
    return {
        "memory.limit_in_bytes": limit or 2**63 - 4096,
        "memory.usage_in_bytes": 200 * MIB,
        "memory.stat": f"inactive_file 0\ntotal_inactive_file {50 * MIB}\n",
    }


def version_2(limit):
    return {
        "memory.max": limit or "max",
        "memory.current": 200 * MIB,
        "memory.stat": f"anon 5\ninactive_file {30 * MIB}\nactive_file {20 * MIB}\n",
    }


LAYOUTS = {
    "a container": ("0::/", {".": version_2(250 * MIB)}),
    "a Slurm job": ("0::/job/step", {"job": version_2(250 * MIB), "job/step": version_2(None)}),
    "an older container": ("5:cpu:/a\n4:memory:/docker/a\n0::/", {"memory": version_1(250 * MIB)}),
    "an older job": (
        "4:memory:/job",
        {"memory": version_1(None), "memory/job": version_1(250 * MIB)},
    ),
}


@pytest.mark.parametrize(("membership", "groups"), LAYOUTS.values(), ids=LAYOUTS)
def test_a_cgroups_limit_counts(membership, groups, tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text(membership)
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / group / name).write_text(str(content))
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    check_memory(99 * MIB, "the job", "ask for less")
    with pytest.raises(InputError, match=r"0\.1 GiB is free; ask for less"):
        check_memory(101 * MIB, "the job", "ask for less")


UNDER_A_ULIMIT = """
import psutil, resource
from unswayed.core.validation import check_memory
limit = psutil.Process().memory_info().{} + 200 * 2**20
resource.setrlimit(resource.{}, (limit, limit))
check_memory(100 * 2**20, "a small job", "")
check_memory(300 * 2**20, "a large job", "")
"""


@pytest.mark.parametrize("limit", [("vms", "RLIMIT_AS"), ("data", "RLIMIT_DATA")])
def test_a_ulimit_counts(limit):
    command = [sys.executable, "-c", UNDER_A_ULIMIT.format(*limit)]
    assert (
        "a large job needs 0.3 GiB"
        in subprocess.run(command, capture_output=True, text=True).stderr
    )
