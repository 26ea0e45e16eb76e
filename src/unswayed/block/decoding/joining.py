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


def count_outcomes(clusters: Ints, count: int, clue: Clue) -> Ints:
    """(clusters, strata, outcomes), given the cluster of each of the clue's rows."""
    return tally((count, *clue.shape), clusters, clue.strata, clue.outcomes)


def join_alike(outcomes: Tables) -> Ints:
    """Each cluster's label, from each clue's `count_outcomes`. The first clue gives the sizes."""
    owners = np.arange(len(outcomes[0]))
    while (labels := int(owners.max()) + 1) > 1:
        tables = [np.stack([t[owners == z].sum(axis=0) for z in range(labels)]) for t in outcomes]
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
        blend = [_blended(table, shares) for table in tables]
        if _evidence([table[suspect] for table in tables], blend) < SUGGESTIVE:
            return suspect, int(shares.argmax())
    return None


def _blended(table: Ints, shares: Floats) -> Floats:
    """The outcomes of a blend of labels, scaled in each stratum to their worth as a sample."""
    weights = shares[:, None] / np.maximum(table.sum(axis=2), 1)
    weights /= shares @ weights
    return np.asarray(np.einsum("ls,lso->so", weights, table))
