"""What the benchmarks share: CPU timing, the hand-written baselines, and a Markdown table."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

BASELINES = Path(__file__).with_name("baselines")


def cpu_seconds(work, repeats=3):
    """The median CPU time of `work()`, as the baselines measure their own."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return statistics.median(times)


def baseline(script, *arguments, python=sys.executable):
    """Run a baseline script and return the JSON object that it prints."""
    command = [python, str(BASELINES / script), *map(str, arguments)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return json.loads(output.splitlines()[-1])


def print_table(header, rows):
    """Print each row as soon as it has been measured."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
