"""Time `unswayed audit` as a user runs it, with a warm compile cache. Needs a Unix system.

Arguments keep only the audits whose labels hold one of them.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import print_table

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/synthetic_clicks.csv"
DATA = Path(os.environ.get("UNSWAYED_DATA", "data"))  # real logs, which are not in the repository

ARMS = """SELECT 'item ' || i AS item_id, {rows} AS impressions,
    {rows} * if(i = 0, 80, 20 + hash(i) % 40) // 1000 AS clicks FROM range({arms}) AS arms(i)"""
GROUPS = """SELECT i // 4 AS test, 'headline ' || i % 4 AS variant, 3000 AS impressions,
    20 + hash(i) % 40 AS clicks FROM range(40000) AS rows(i)"""


def measure(label, path, *flags):
    command = [sys.executable, "-m", "unswayed", "audit", str(path), *flags]
    began = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    wall, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return label, f"{wall:.1f} s", f"{cpu:.1f} s", f"{megabytes:,.0f} MB"


def write(query, path):
    """In another process, since a child's peak memory starts from its parent's."""
    script = "import sys, duckdb; duckdb.sql(sys.argv[1])"
    command = [sys.executable, "-c", script, f"COPY ({query}) TO '{path}'"]
    subprocess.run(command, check=True, capture_output=True)
    return path


def rows(folder, wanted):
    def arms(count, rows):
        return write(ARMS.format(arms=count, rows=rows), folder / f"{count}.csv")

    audits = {
        "Upworthy's 4 headlines": lambda: [DATA / "upworthy_one_test.csv"],
        "The same, 10⁷ rounds": lambda: [DATA / "upworthy_one_test.csv", "--rounds", "10000000"],
        "The same, with a delay of 1,000": lambda: [
            DATA / "upworthy_one_test.csv",
            "--delay",
            "1000",
        ],
        "The example log, with the page": lambda: [EXAMPLE, "--out", folder],
        "37 arms": lambda: [arms(37, 3000)],
        "1,000 arms": lambda: [arms(1000, 1000)],
        "Seattle's 98 latencies": lambda: [DATA / "seattle_rtt.csv"],
        "10,000 groups, none simulated": lambda: [
            write(GROUPS, folder / "groups.csv"),
            "--by",
            "test",
            "--top",
            "0",
        ],
    }
    measure("to compile", EXAMPLE, "--rounds", "5000")
    for label, prepare in audits.items():
        if not wanted or any(part in label for part in wanted):
            path, *flags = prepare()
            if path.exists():
                yield measure(label, path, *map(str, flags))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["Audit", "Wall time", "CPU time", "Peak memory"], rows(Path(scratch), sys.argv[1:])
        )
