"""Vowpal Wabbit's text format for contextual bandits, with or without a line for each action."""

import itertools
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from unswayed.logs.raw import Malformed, RawTable, from_arrow

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LABEL = re.compile(rf"(?<!\S)([^\s:|]+):({_NUMBER}):({_NUMBER})(?!\S)")
_EXPECTED = "one label action:cost:probability in each example"

type Line = tuple[int, str]


def is_vowpal(head: list[str]) -> bool:
    """Whether lines have features after a bar, and some have a label before it."""
    first = next(line for line in head if line.strip())
    starts_well = re.match(rf"\s*(shared\b.*|[\d ]*(\S+:{_NUMBER}:{_NUMBER}( [^|]*)?)?)\|", first)
    return bool(starts_well) and any(map(_labels, head))


def open_vowpal(name: str, path: Path) -> RawTable:
    """A table of action, cost and probability. The features are not read.

    Where each action has a line, the arm is named by that line's features, or by its position
    from 0 if they hardly ever repeat.
    """
    with path.open(encoding="utf-8") as file:
        # No two lines in a row have a label where each action has a line.
        neighbours = itertools.pairwise(bool(_labels(line)) for line in file)
        is_multiline = not any(map(all, neighbours))
        file.seek(0)
        is_multiline = is_multiline and any(len(lines) > 1 for lines in _examples(file, True))
    actions: dict[str, int] = {}
    codes, positions, lines, costs, chances = (
        array("i"),
        array("i"),
        array("q"),
        array("d"),
        array("d"),
    )
    malformed = []
    with path.open(encoding="utf-8") as file:
        for example in _examples(file, is_multiline):
            offered = [line for line in example if not line[1].startswith("shared")]
            labels = [
                (position, label)
                for position, (_, line) in enumerate(offered)
                for label in _labels(line)
            ]
            if len(labels) != 1:
                malformed.append(Malformed(*example[0], _EXPECTED))
                continue
            ((position, (action, cost, chance)),) = labels
            number, line = offered[position]
            if is_multiline:
                action = " ".join(re.sub(r"\|\S*", " ", line[line.index("|") :]).split())
            codes.append(actions.setdefault(action or str(position), len(actions)))
            positions.append(position)
            lines.append(number)
            costs.append(float(cost))
            chances.append(float(chance))
    arms = pa.array(list(actions), pa.string()).take(np.asarray(codes))
    if is_multiline and len(actions) > max(len(codes) / 2, max(positions, default=0) + 1):
        arms = pa.array(np.asarray(positions))
    columns = [arms, pa.array(np.asarray(costs)), pa.array(np.asarray(chances))]
    table = from_arrow(name, ["action", "cost", "probability"], columns)
    table.place, table.find_malformed = lambda row: f"line {lines[row]:,}", lambda: malformed
    table.notes.append("Read as Vowpal Wabbit's text format, without its features.")
    return table


def _labels(line: str) -> list[tuple[str, str, str]]:
    return _LABEL.findall(line.partition("|")[0]) if "|" in line else []


def _examples(lines: Iterator[str], is_multiline: bool) -> Iterator[list[Line]]:
    example: list[Line] = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if example and not (is_multiline and line):
            yield example
            example = []
        example += [(number, line)] * bool(line)
    if example:
        yield example
