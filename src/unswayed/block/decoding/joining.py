"""Give one label to clusters that behave alike.

A state's real observations, such as the ways to write one digit, fall into several clusters. Those
of one state have the same pasts, futures and rewards, however far apart they lie. A cluster on the
border of two states behaves as a blend of both, and is no state either.
"""

from collections.abc import Sequence

import numpy as np

from unswayed.block.decoding.labels import tally
from unswayed.block.decoding.splitting import SUGGESTIVE, Clue, evidence_of_difference
from unswayed.core.arrays import Floats, Ints

_EM_STEPS = 10
_PSEUDO_COUNT = 0.01

Tables = list[Ints]  # for each clue: (labels, strata, outcomes)


def join_alike(clusters: Ints, count: int, clues: Sequence[Clue]) -> Ints:
    """The label of each of `count` clusters, given the cluster of each of the clues' rows."""
    owners = np.arange(count)
    while (labels := int(owners.max()) + 1) > 1:
        tables = [tally((labels, *c.shape), owners[clusters], c.strata, c.outcomes) for c in clues]
        pair = _most_alike(tables) or _blend(tables)
        if pair is None:
            break
        owners = np.unique(np.where(owners == max(pair), min(pair), owners), return_inverse=True)[1]
    return owners


def _evidence(first: Sequence[Floats | Ints], second: Sequence[Floats | Ints]) -> Floats:
    """The evidence, over all clues, that two labels differ."""
    each = np.array([evidence_of_difference(a, a + b) for a, b in zip(first, second, strict=True)])
    # Likeness in one clue only orders the joins; it must not outvote a difference in another.
    return np.where(each.max(axis=0) > 0, np.maximum(each, 0).sum(axis=0), each.sum(axis=0))


def _most_alike(tables: Tables) -> tuple[int, int] | None:
    """The two labels that are most alike, unless something suggests that they differ."""
    first, second = np.triu_indices(len(tables[0]), 1)
    evidence = _evidence([table[first] for table in tables], [table[second] for table in tables])
    pair = evidence.argmin()
    return (int(first[pair]), int(second[pair])) if evidence[pair] < SUGGESTIVE else None


def _blend(tables: Tables) -> tuple[int, int] | None:
    """A label that behaves as a blend of labels at least twice its size, and the chief of those."""
    sizes = tables[0].sum(axis=(1, 2))
    smoothed = [table + _PSEUDO_COUNT for table in tables]
    chances = np.hstack([(t / t.sum(axis=2, keepdims=True)).reshape(len(t), -1) for t in smoothed])
    for suspect in sizes.argsort().tolist():
        seen = np.concatenate([table[suspect].ravel() for table in tables])
        shares = 1.0 * (sizes > 2 * sizes[suspect])
        if not shares.any():
            break
        for _ in range(_EM_STEPS):
            shares *= chances @ (seen / (shares @ chances))
            shares /= shares.sum()
        # The blend's counts, scaled to what they are worth as a sample.
        weights = shares / np.maximum(sizes, 1)
        weights /= shares @ weights
        blend = [np.tensordot(weights, table, 1) for table in tables]
        if _evidence([table[suspect] for table in tables], blend) < SUGGESTIVE:
            return suspect, int(shares.argmax())
    return None
