"""How much more memory this process can take: the machine's, its container's and its ulimit's."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves unnamed: the limit, the usage, and the statistics' prefix.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_memory() -> int:
    """In bytes, under the tightest limit that applies."""
    limits = [*_left_by_cgroups(), *_left_by_ulimits()] if sys.platform == "linux" else []
    return max(0, min([psutil.virtual_memory().available, *limits]))


def _left_by_ulimits() -> Iterator[int]:
    process = psutil.Process()
    used = process.memory_info()
    for kind, usage in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
        limit, _ = process.rlimit(kind)
        if limit != psutil.RLIM_INFINITY:
            yield limit - usage


def _left_by_cgroups() -> Iterator[int]:
    for line in _MEMBERSHIP.read_text("utf-8").splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller in _CGROUP_FILES:
            # Slurm limits an ancestor, and a container sees its own group as the root.
            group = PurePosixPath(name.lstrip("/"))
            for level in group, *group.parents:
                with contextlib.suppress(OSError, ValueError):  # not mounted, or "max"
                    yield _left_in(_CGROUPS / controller / level, *_CGROUP_FILES[controller])


def _left_in(folder: Path, limit: str, usage: str, prefix: str) -> int:
    left = int((folder / limit).read_bytes()) - int((folder / usage).read_bytes())
    statistics = dict(map(str.split, (folder / "memory.stat").read_text("utf-8").splitlines()))
    # Cached files count as usage, but give way.
    return left + sum(
        int(statistics.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive")
    )
