"""Which arm has the largest draw from its Beta posterior: the choice of every Thompson learner.

Only the largest draw matters, and it nearly always clears a bar set at the lowest of the recent
winning draws. So only contenders, whose posteriors reach the bar, are drawn in full. For every
other arm, the tail above the bar is sampled by thinning: a Poisson process picks the arm with the
mass of an envelope over that tail, and a rejection test keeps the tail's own share. In the rare
round where nothing clears the bar, those arms are drawn below it. The winner has exactly the law
of K independent draws, wherever the bar is; the bar decides only the cost, which is O(log² K).
"""

import math
from typing import Any, NamedTuple

from numpy.typing import NDArray

from unswayed._jit.distributions import gamma, gamma_spread
from unswayed._jit.linking import cold
from unswayed.bandits.game import Game, Offer, is_offered
from unswayed.bandits.learners.parts.per_arm import PerArm
from unswayed.bandits.learners.parts.posterior import density
from unswayed.bandits.learners.parts.sum_tree import SumTree, clear, equal_weights, find, reweigh
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream, uniform

_HIGH_BAR = 1e100
_CONTENDS_WITHIN = 1.2  # standard deviations; beyond 0.7, the envelope's mass is below 1


class Sampler(NamedTuple):
    """Draws are compared as odds, x/(1 − x)."""

    a: Floats  # (runs, arms) 1 + successes
    b: Floats  # (runs, arms) 1 + failures
    spread: Floats  # (runs, arms, 2) for gamma draws with the shapes a and b
    bar: Floats  # (runs,)
    lowest_win: Floats  # (runs,) since the bar was set
    countdown: Ints  # (runs,) choices until it is set again
    contenders: Ints  # (runs, arms) a sorted list, of length `contending`
    contending: Ints  # (runs,)
    is_contender: Ints  # (runs, arms)
    rates: SumTree  # −ln(1 − the envelope's mass) for the other arms


def uniform_priors(game: Game) -> Sampler:
    runs, arms = shape = game.runs, game.arms
    # The runs are not vectorised, so one layout of the weights serves every batch.
    rates = equal_weights(runs, arms)._replace(weight=PerArm(full(runs * arms, 0.0), arms, ()))
    rates.total[:], rates.before[:] = 0.0, 0.0
    return Sampler(
        a=full(shape, 1.0),
        b=full(shape, 1.0),
        spread=full((*shape, 2), gamma_spread(1.0)),
        # No draw clears this bar, so the first choice draws every arm and sets one.
        bar=full(runs, _HIGH_BAR),
        lowest_win=full(runs, _HIGH_BAR),
        countdown=full(runs, 1, int),
        contenders=full(shape, 0, int),
        contending=full(runs, 0, int),
        is_contender=full(shape, 0, int),
        rates=rates,
    )


def _draw_odds(state: Sampler, run: int, arm: int, stream: Stream) -> float:
    successes = gamma(stream, state.a[run, arm], state.spread[run, arm, 0])
    return successes / gamma(stream, state.b[run, arm], state.spread[run, arm, 1])


def _decay(a: float, b: float, bar: float) -> float:
    """The envelope is the tangent at the bar to the concave log-density of y = −ln(1 − x)."""
    return b - (a - 1.0) / bar


def _list_contender(state: Sampler, run: int, arm: int) -> None:
    place = state.contending[run]
    while place and state.contenders[run, place - 1] > arm:
        state.contenders[run, place] = state.contenders[run, place - 1]
        place -= 1
    state.contenders[run, place] = arm
    state.contending[run] += 1


def _unlist_contender(state: Sampler, run: int, arm: int) -> None:
    state.contending[run] -= 1
    for place in range(state.contending[run]):
        if state.contenders[run, place] >= arm:
            state.contenders[run, place] = state.contenders[run, place + 1]


def classify(state: Sampler, run: int, arm: int) -> None:
    """Enter an arm whose posterior has changed among the contenders, or give it its rate."""
    a, b, bar = state.a[run, arm], state.b[run, arm], state.bar[run]
    state.spread[run, arm, 0], state.spread[run, arm, 1] = gamma_spread(a), gamma_spread(b)
    excess = (b * bar - a) / (1.0 + bar)  # of the bar over the mean, times a + b
    contends = excess * abs(excess) * (a + b + 1.0) < _CONTENDS_WITHIN**2 * a * b
    contends &= b * bar < 6.0 * a  # for an arm that has never failed, that reach is beyond 1
    if contends and not state.is_contender[run, arm]:
        _list_contender(state, run, arm)
        reweigh(state.rates, run, arm, 0.0)
    elif not contends:
        if state.is_contender[run, arm]:
            _unlist_contender(state, run, arm)
        mass = density(a, b, bar) * (1.0 + bar) / (bar * _decay(a, b, bar))
        reweigh(state.rates, run, arm, -math.log1p(-mass))
    state.is_contender[run, arm] = contends


@cold
def classify_all(state: Sampler, run: int) -> None:
    state.contending[run] = 0
    clear(state.rates, run)
    for arm in range(state.a.shape[1]):
        state.is_contender[run, arm] = False
        classify(state, run, arm)


def _is_kept(a: float, bar: float, rise: float, share: float) -> bool:
    """Whether a point of the envelope, `rise` above the bar in y, lies under the density."""
    steps = rise / bar
    if (1.0 - share) >= 0.5 * (a - 1.0) * (1.0 + bar) * steps * steps:  # by the curvature
        return True
    return share < math.exp((a - 1.0) * (math.log(1.0 + (1.0 - math.exp(-rise)) / bar) - steps))


def _best_challenger(state: Sampler, run: int, best: float, stream: Stream) -> tuple[int, float]:
    """Of the arms that do not contend, the one furthest above the bar and `best`; or odds of 0."""
    bar, total = state.bar[run], state.rates.total[run]
    chosen, highest, walked, previous = -1, -1.0, 0.0, -1
    while True:
        step = uniform(stream)
        if walked + step >= total:  # spares the logarithm, which is larger still
            break
        walked -= math.log(1.0 - step)
        if walked >= total:
            break
        if highest < 0.0:
            highest = math.log((1.0 + max(best, bar)) / (1.0 + bar))
        arm = find(state.rates, run, walked / total)
        a, b = state.a[run, arm], state.b[run, arm]
        rise = -math.log(1.0 - uniform(stream)) / _decay(a, b, bar)
        is_new = (arm != previous) & (not state.is_contender[run, arm])  # rounding can land on one
        if is_new & (rise > highest) and _is_kept(a, bar, rise, uniform(stream)):
            chosen, highest = arm, rise
        previous = arm
    return chosen, (1.0 + bar) * math.exp(highest) - 1.0 if chosen >= 0 else 0.0


@cold
def _best_below(state: Sampler, run: int, stream: Stream) -> tuple[int, float]:
    """The best of the arms that do not contend, given that none of them clears the bar."""
    chosen, best = 0, 0.0
    for arm in range(state.a.shape[1]):
        if not state.is_contender[run, arm]:
            odds = math.inf
            while odds > state.bar[run]:
                odds = _draw_odds(state, run, arm, stream)
            if odds > best:
                chosen, best = arm, odds
    return chosen, best


def _best_available(state: Sampler, run: int, offer: Offer, stream: Stream) -> int:
    chosen, best = 0, -1.0
    for arm in range(state.a.shape[1]):
        if is_offered(offer, arm):
            odds = _draw_odds(state, run, arm, stream)
            if odds > best:
                chosen, best = arm, odds
    return chosen


def draw(state: Sampler, run: int, offer: Offer, stream: Stream) -> int:
    if len(offer.restricted):
        return _best_available(state, run, offer, stream)
    chosen, best = 0, 0.0
    for place in range(state.contending[run]):
        arm = position(state.contenders[run, place])
        odds = _draw_odds(state, run, arm, stream)
        chosen, best = arm if odds > best else chosen, max(odds, best)
    arm, odds = _best_challenger(state, run, best, stream)
    chosen, best = arm if odds > best else chosen, max(odds, best)
    state.countdown[run] -= 1
    if best <= state.bar[run]:
        arm, odds = _best_below(state, run, stream)
        chosen, best = arm if odds > best else chosen, max(odds, best)
        state.countdown[run] = 0
    state.lowest_win[run] = min(state.lowest_win[run], best)
    return chosen


def is_bar_due(state: Sampler, run: int) -> bool:
    return bool(state.countdown[run] <= 0)


@cold
def move_bar(state: Sampler, run: int) -> None:
    state.bar[run], state.lowest_win[run] = state.lowest_win[run], _HIGH_BAR
    # The longer this is, the lower the next bar and the rarer a miss.
    state.countdown[run] = 4 * state.a.shape[1] + 100
    classify_all(state, run)


def bar_of(state: Sampler) -> dict[str, NDArray[Any]]:
    """To be saved: it does not change the law of the draws, only which a given stream yields."""
    return {"bar": state.bar, "lowest_win": state.lowest_win, "countdown": state.countdown}
