"""Draw fairly among the arms whose index, mean + allowance · slope² + x · slope, is largest.

Few arms are swept. Many play a kinetic tournament: each node keeps its winner, how many arms tie
with it, and the x at which a loser below could catch up. As x grows, only the changed arm's path
and expired nodes are played again, so a round takes O(log K).
"""

import math
from typing import NamedTuple

import numpy as np

from unswayed._jit.intrinsics import fma
from unswayed.bandits.game import Offer, is_offered
from unswayed.bandits.learners.parts.per_arm import FEW_ARMS, PerArm, get, per_arm, put
from unswayed.bandits.learners.parts.sweeps import extent, padded, read
from unswayed.core.arrays import Floats, Ints, full, position

UNPLAYED = 1e100  # a slope that puts an arm first; infinity would give NaN at x = 0
_CENTRE, _SLOPE, _EXPIRY = range(3)
_TIES, _COUNTED = range(2)


class Tournament(NamedTuple):
    """Node n has children 2n and 2n + 1."""

    lines: Floats  # (runs, nodes, 3) the winner's index, centre + x · slope, and when it expires
    ties: Ints  # (runs, nodes, 2) how many arms share it, and how many of those count above
    changed: Ints  # (runs,) an arm whose leaf is out of date, or −1
    first_leaf: int


class Ranking(NamedTuple):
    allowance: Floats  # (runs,)
    shuffle: bool  # if not, a tie goes to the first arm
    mean: PerArm
    slope: PerArm
    tournament: Tournament
    many: tuple[int, ...]  # empty for few arms; a tuple, so that the compiler knows


def all_first(runs: int, arms: int, allowance: float, shuffle: bool) -> Ranking:
    """No arm has been played."""
    first_leaf = 1 << (arms - 1).bit_length() if arms > FEW_ARMS else 0
    one_run = np.tile([-math.inf, 0.0, -math.inf], (2 * first_leaf, 1))
    one_run[first_leaf:, _EXPIRY] = math.inf
    centre = 1.0 + allowance * UNPLAYED * UNPLAYED
    one_run[first_leaf : first_leaf + arms] = centre, UNPLAYED, math.inf
    lines = full((runs, *one_run.shape), one_run)
    ties = full((runs, 2 * first_leaf, 2), 1, int)
    tournament = Tournament(lines, ties, full(runs, -1, int), first_leaf)
    mean, slope = padded(runs, arms, 1.0, -math.inf), per_arm(runs, arms, UNPLAYED)
    return Ranking(full(runs, allowance), shuffle, mean, slope, tournament, (0,) * bool(first_leaf))


def _centre(ranking: Ranking, run: int, mean: float, slope: float) -> float:
    return float(fma(ranking.allowance[run] * slope, slope, mean))


def _index(ranking: Ranking, run: int, arm: int, x: float, offer: Offer) -> float:
    mean, slope = read(ranking.mean, run, arm), read(ranking.slope, run, arm)
    return (
        fma(x, slope, _centre(ranking, run, mean, slope)) if is_offered(offer, arm) else -math.inf
    )


def top(ranking: Ranking, run: int, x: float, offer: Offer) -> tuple[float, int, int]:
    """The largest index among the arms on offer, the first arm that has it, and how many do."""
    best, first, ties = -math.inf, 0, 0
    for arm in range(extent(ranking.mean)):
        index = _index(ranking, run, arm, x, offer)
        ties = 1 if index > best else ties + (index == best)
        first = arm if index > best else first
        best = index if index > best else best
    return best, position(first), ties


def _sweep(ranking: Ranking, run: int, x: float, share: float, offer: Offer) -> tuple[int, int]:
    """`draw`, by a sweep over the arms."""
    best, first, ties = top(ranking, run, x, offer)
    if len(ranking.mean.swept) == 0 and ties == 1:
        return first, ties
    wanted, passed, chosen = int(share * ties), 0, 0
    for arm in range(extent(ranking.mean) - 1):
        passed += _index(ranking, run, arm, x, offer) == best
        chosen += passed <= wanted
    return position(chosen), ties


def chances(ranking: Ranking, run: int, x: float, offer: Offer, out: Floats) -> None:
    """Each arm's chance of being drawn."""
    best, first, ties = top(ranking, run, x, offer)
    for arm in range(len(out)):
        is_best = _index(ranking, run, arm, x, offer) == best
        out[arm] = is_best / ties if ranking.shuffle else arm == first


def _climb(tournament: Tournament, run: int, node: int, x: float) -> None:
    """Play every match from `node` up to the root."""
    lines, counts = tournament.lines, tournament.ties
    centre, slope = lines[run, node, _CENTRE], lines[run, node, _SLOPE]
    index, expiry, ties = fma(x, slope, centre), lines[run, node, _EXPIRY], counts[run, node, _TIES]
    while node > 1:
        rival = position(node ^ 1)
        its_centre, its_slope = lines[run, rival, _CENTRE], lines[run, rival, _SLOPE]
        its_index = fma(x, its_slope, its_centre)
        ours, theirs = ties * (index >= its_index), counts[run, rival, _TIES] * (its_index >= index)
        counts[run, node, _COUNTED], counts[run, rival, _COUNTED] = ours, theirs
        # A little early, so that rounding never hides a change of winner.
        crossing = (centre - its_centre) / (its_slope - slope) * (1.0 - 1e-9)
        beaten = its_index > index
        gains = (slope > its_slope) & (its_index >= index) | (its_slope > slope) & (not beaten)
        crossing = (crossing if crossing > x else x) if gains else math.inf
        below = lines[run, rival, _EXPIRY]
        below = below if below < crossing else crossing
        expiry, ties = expiry if expiry < below else below, ours + theirs
        centre, slope = its_centre if beaten else centre, its_slope if beaten else slope
        index, node = its_index if beaten else index, position(node >> 1)
        lines[run, node, _CENTRE], lines[run, node, _SLOPE] = centre, slope
        lines[run, node, _EXPIRY], counts[run, node, _TIES] = expiry, ties


def _refresh_leaf(ranking: Ranking, run: int) -> int:
    """Enter the changed arm's new index, and return its leaf."""
    tournament, arm = ranking.tournament, position(ranking.tournament.changed[run])
    leaf, slope = position(tournament.first_leaf + arm), get(ranking.slope, run, arm)
    tournament.lines[run, leaf, _CENTRE] = _centre(ranking, run, get(ranking.mean, run, arm), slope)
    tournament.lines[run, leaf, _SLOPE] = slope
    tournament.changed[run] = -1
    return leaf


def revise(ranking: Ranking, table: PerArm, run: int, arm: int, value: float) -> None:
    """Set an arm's entry in `ranking.mean` or `ranking.slope`."""
    put(table, run, arm, value)
    if len(ranking.many):
        lines, changed = ranking.tournament.lines, ranking.tournament.changed
        if changed[run] >= 0 and changed[run] != arm:
            node = _refresh_leaf(ranking, run) >> 1
            while node:
                lines[run, position(node), _EXPIRY] = -math.inf
                node >>= 1
        changed[run] = arm


def set_allowance(ranking: Ranking, run: int, allowance: float) -> None:
    ranking.allowance[run] = allowance
    if len(ranking.many):
        for arm in range(ranking.mean.arms):
            ranking.tournament.changed[run] = arm
            _refresh_leaf(ranking, run)
        for node in range(1, ranking.tournament.first_leaf):
            ranking.tournament.lines[run, node, _EXPIRY] = -math.inf


def _lowest_expired(lines: Floats, run: int, x: float) -> int:
    """A child of an expired node whose children have not expired, or 0 if there is none."""
    if not lines[run, 1, _EXPIRY] < x:
        return 0
    left = 2
    while min(lines[run, left, _EXPIRY], lines[run, left + 1, _EXPIRY]) < x:
        left = position(2 * (left + (lines[run, left, _EXPIRY] >= x)))
    return left


def draw(ranking: Ranking, run: int, x: float, share: float, offer: Offer) -> tuple[int, int]:
    """The tied arm that lies `share` of the way through them, and how many could have won.

    From call to call, `x` must not fall, unless every played arm has been revised since.
    """
    share = share if ranking.shuffle else 0.0
    if len(ranking.many) == 0 or len(offer.restricted):
        arm, ties = _sweep(ranking, run, x, share, offer)
    else:
        arm, ties = _play_off(ranking, run, x, share)
    return arm, ties if ranking.shuffle else 1


def _play_off(ranking: Ranking, run: int, x: float, share: float) -> tuple[int, int]:
    """`draw`, by the tournament."""
    tournament = ranking.tournament
    node = _refresh_leaf(ranking, run) if tournament.changed[run] >= 0 else tournament.first_leaf
    while node:
        _climb(tournament, run, position(node), x)
        node = _lowest_expired(tournament.lines, run, x)
    ties = tournament.ties[run, 1, _TIES]
    wanted, node = int(share * ties), 1
    while node < tournament.first_leaf:
        on_left = tournament.ties[run, position(2 * node), _COUNTED]
        node = 2 * node + (wanted >= on_left)
        wanted -= (wanted >= on_left) * on_left
    return position(node - tournament.first_leaf), ties
