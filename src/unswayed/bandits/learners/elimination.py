"""Active arm elimination, and a race between layers of it (Lykouris, Mirrokni, Paes Leme 2018).

Elimination is the race with one layer. Layers count from 0, the fastest. With no horizon, an arm
with n rewards takes T = n + 1 in its width, which still sums to δ over all n.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.linking import cold
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee, Learner, Statistics
from unswayed.bandits.learners.parts.horizon import LONGEST, Delta
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Count, NonNegative, check_memory

_REMOVED, _PULLED, _WAITING = range(3)  # a waiting arm has the fewest pulls in its layer
_BORROWED = -1


class Width(NamedTuple):
    """√(Λ/n) + (allowance + padding · Λ)/n, where Λ = ln(tests · T)."""

    tests: float
    log_term: float  # Λ, or 0 if T is unknown
    allowance: float
    padding: float


def _width(tests: float, horizon: int | None, allowance: float, padding: float) -> Width:
    return Width(tests, math.log(tests * horizon) if horizon else 0.0, allowance, padding)


class State(NamedTuple):
    width: Width
    chance: Floats  # (layers,)
    answers: Floats  # (runs, layers, arms)
    total: Floats  # (runs, layers, arms)
    status: NDArray[np.uint8]  # (runs, arms, layers)
    share: Floats  # (runs, layers, 3) what a layer adds to the probability of an arm, by status
    order: Ints  # (runs, layers, arms) lists the waiting arms, then the other active ones
    drawn: Ints  # (runs,) the latest choice's place in that list, which spares a search
    waiting: Ints  # (runs, layers)
    active: Ints  # (runs, layers)
    # The extremes since the last review: until they cross, no arm can be due for removal.
    highest_lower: Floats  # (runs, layers)
    lowest_upper: Floats  # (runs, layers)


def interval(state: State, run: int, layer: int, arm: int) -> tuple[float, float]:
    n, width = state.answers[run, layer, arm], state.width
    if n == 0.0:
        return -math.inf, math.inf
    log_term, each = width.log_term or math.log(width.tests * (n + 1.0)), 1.0 / n
    half = math.sqrt(log_term * each) + (width.allowance + width.padding * log_term) * each
    mean = state.total[run, layer, arm] * each
    return mean - half, mean + half


def probability(state: State, run: int, arm: int) -> float:
    total = 0.0
    for layer in range(len(state.chance)):
        total += state.share[run, layer, state.status[run, arm, layer]]
    return total


def _prepare(state: State, run: int, layer: int) -> None:
    """Start a new pass if no arm is waiting, and share the layer's chance among those that are."""
    if state.waiting[run, layer] == 0:
        state.waiting[run, layer] = state.active[run, layer]
        for place in range(state.active[run, layer]):
            state.status[run, position(state.order[run, layer, place]), layer] = _WAITING
    own = state.chance[layer] / state.waiting[run, layer]
    state.share[run, layer, _WAITING] = state.share[run, layer, _PULLED] + own


def _relist(state: State, run: int, layer: int) -> None:
    count = 0
    for status in _WAITING, _PULLED:
        state.waiting[run, layer] = count
        for arm in range(state.order.shape[2]):
            if state.status[run, arm, layer] == status:
                state.order[run, layer, count] = arm
                count += 1
    state.active[run, layer] = count


def _lend(state: State, run: int) -> None:
    """Hand each empty layer's chance to the active arms of the nearest slower one."""
    lent = 0.0
    for layer in range(len(state.chance)):
        if state.active[run, layer]:
            state.share[run, layer, _PULLED], lent = lent / state.active[run, layer], 0.0
            _prepare(state, run, layer)
        else:
            lent += state.chance[layer]


@cold
def review(state: State, run: int, layer: int) -> None:
    """Remove, here and in all faster layers, each arm whose interval lies below another's."""
    order, highest, lowest, removed = state.order, -math.inf, math.inf, False
    for place in range(state.active[run, layer]):
        highest = max(highest, interval(state, run, layer, order[run, layer, place])[0])
    for place in range(state.active[run, layer]):
        upper = interval(state, run, layer, order[run, layer, place])[1]
        if upper < highest:
            removed = True
            for faster in range(layer + 1):
                state.status[run, order[run, layer, place], faster] = _REMOVED
        else:
            lowest = min(lowest, upper)
    state.highest_lower[run, layer], state.lowest_upper[run, layer] = highest, lowest
    if removed:
        for faster in range(layer + 1):
            _relist(state, run, faster)
        _lend(state, run)


@cold
def _place_of(state: State, run: int, layer: int, arm: int) -> int:
    place = 0
    while state.order[run, layer, place] != arm:
        place += 1
    return place


def _draw_layer(state: State, stream: Stream) -> int:
    """A uniform draw lies in [2^−(ℓ+1), 2^−ℓ) with layer ℓ's chance, and its exponent names ℓ."""
    layer = 1022 - int(np.float64(uniform(stream)).view(np.int64) >> 52)
    return position(layer if layer < len(state.chance) else 0)


def _start(game: Game, layers: int, width: Width) -> State:
    shape = game.runs, layers, game.arms
    check_memory(25 * math.prod(shape), f"racing {game.arms:,} arms", "use fewer arms")
    chance = np.ldexp(1.0, -np.arange(1, layers + 1))
    chance[0] += chance[-1]
    return State(
        width=width,
        chance=chance,
        answers=full(shape, 0.0),
        total=full(shape, 0.0),
        status=full((game.runs, game.arms, layers), _WAITING, np.uint8),
        share=full((game.runs, layers, 3), np.outer(chance / game.arms, np.arange(3) == _WAITING)),
        order=full(shape, range(game.arms), int),
        drawn=full(game.runs, 0, int),
        waiting=full(shape[:2], game.arms, int),
        active=full(shape[:2], game.arms, int),
        highest_lower=full(shape[:2], -math.inf),
        lowest_upper=full(shape[:2], math.inf),
    )


class _Race(Learner):
    @staticmethod
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        layer, order = _draw_layer(state, stream), state.order
        if state.active[run, layer] == 0:
            while state.active[run, layer] == 0:
                layer += 1
            arm = position(order[run, layer, int(uniform(stream) * state.active[run, layer])])
            return Ticket(arm, probability(state, run, arm), _BORROWED)
        place = state.drawn[run] = position(int(uniform(stream) * state.waiting[run, layer]))
        arm = position(order[run, layer, place])
        return Ticket(arm, probability(state, run, arm), layer)

    @staticmethod
    def commit(state: State, run: int, t: int, ticket: Ticket, memo: Floats) -> None:
        layer, arm, order = position(ticket.tag), ticket.arm, state.order
        if ticket.tag == _BORROWED:
            return
        place, waiting = position(state.drawn[run]), state.waiting[run, layer]
        if place >= waiting or order[run, layer, place] != arm:  # it was drawn elsewhere
            if state.status[run, arm, layer] != _WAITING:
                return
            place = position(_place_of(state, run, layer, arm))
        last = position(waiting - 1)
        order[run, layer, place], order[run, layer, last] = order[run, layer, last], arm
        state.status[run, arm, layer], state.waiting[run, layer] = _PULLED, last
        _prepare(state, run, layer)

    @staticmethod
    def update(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        if ticket.tag == _BORROWED:
            return
        layer, arm = position(ticket.tag), ticket.arm
        state.answers[run, layer, arm] += 1.0
        state.total[run, layer, arm] += reward
        if state.active[run, layer] > 1:
            lower, upper = interval(state, run, layer, arm)
            state.highest_lower[run, layer] = max(state.highest_lower[run, layer], lower)
            state.lowest_upper[run, layer] = min(state.lowest_upper[run, layer], upper)
            if state.lowest_upper[run, layer] < state.highest_lower[run, layer]:
                review(state, run, layer)

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = probability(state, run, arm)

    def is_sound(self, saved: Statistics, tags: Ints) -> bool:
        status = saved.per_arm["status"]
        in_layers = (tags >= _BORROWED) & (tags < status.shape[1])
        return bool(np.isin(status, (_REMOVED, _PULLED, _WAITING)).all() and in_layers.all())

    def statistics(self, state: State) -> Statistics:
        tables = {"answers": state.answers[0].T, "total": state.total[0].T}
        return Statistics(tables | {"status": state.status[0]}, {})

    @staticmethod
    def rebuild(state: State, run: int, t: int) -> None:
        for layer in range(len(state.chance)):
            _relist(state, run, layer)
        _lend(state, run)
        for layer in range(len(state.chance)):
            review(state, run, layer)


class Elimination(_Race):
    """Plays the active arms in turn, and drops those shown to be worse (Lykouris et al. 2018).

    Args:
        budget: The total corruption to allow for, in reward units; 0 is plain elimination.
        delta: δ, the chance of dropping the best arm.
        horizon: T.
    """

    guarantee = Guarantee("targeted", "stationary", "published")

    budget: NonNegative
    delta: Delta = 0.05
    horizon: Count | None = None

    def start(self, game: Game) -> State:
        tests, horizon = 2 * game.arms / self.delta, self.horizon or game.horizon
        return _start(game, 1, _width(tests, horizon, self.budget / game.span, 0.0))


class LayeredElimination(_Race):
    """Races eliminations that see ever fewer rounds, and so less corruption (Lykouris et al. 2018).

    Args:
        delta: δ, the chance that the bound fails.
        horizon: T, for ⌈log₂T⌉ layers. Without one there are 40.
    """

    guarantee = Guarantee("oblivious", "stationary", "published")

    delta: Delta = 0.05
    horizon: Count | None = None

    def start(self, game: Game) -> State:
        horizon = self.horizon or game.horizon
        longest = max(horizon or LONGEST, 2)
        tests = 4 * game.arms * math.log(longest) / self.delta
        return _start(game, math.ceil(math.log2(longest)), _width(tests, horizon, 0.0, 1.0))
