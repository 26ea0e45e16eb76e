"""Arms are paths through a network, and a path's delay is the sum of its links' delays.

In round t, a link of length d delays a packet by

    scale · d · (1 + congestion · (1 + sin(2πt/period + φ))/2 + jitter · U),

with a phase φ of the link's own, and U uniform in [0, 1]. Paths that share a link share its U.
"""

import cmath
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from unswayed.bandits.environments.base import Environment
from unswayed.bandits.game import Game
from unswayed.bandits.routing.network import Network, network_of, read_graph, with_routes
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream, seek, uniform
from unswayed.core.validation import Count, NonNegative, Positive, Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PATHS = 1000


class State(NamedTuple):
    """In scaled rewards. A path's waves have one period, so they add up to one wave."""

    period: int
    level: Floats  # (arms,) the mean over a period
    wave: NDArray[np.complex128]  # (arms,) amplitude · e^(i · phase)
    first_hop: Ints  # (arms + 1,) where each path begins in the next two
    link: Ints  # (hops,)
    jitter: Floats  # (hops,)
    latest: Ints  # (1,) the round of the last pull
    turn: NDArray[np.complex128]  # (1,) e^(2πit/period) in that round, worked out once for all runs


def mean_reward(state: State, t: int, arm: int) -> float:
    if t != state.latest[0]:
        state.latest[0] = t
        state.turn[0] = cmath.exp(1j * math.tau * (t % state.period) / state.period)
    return float(state.level[arm] + (state.wave[arm] * state.turn[0]).imag)


def with_jitter(state: State, arm: int, mean: float, stream: Stream) -> float:
    reward, arms_draws = mean, stream.counters[stream.run]
    for hop in range(position(state.first_hop[arm]), position(state.first_hop[arm + 1])):
        seek(stream, arms_draws, 0, state.link[hop] - arm)  # from the arm's slot to the link's
        reward -= state.jitter[hop] * (uniform(stream) - 0.5)
    return min(max(reward, 0.0), 1.0)  # the clip only absorbs rounding


@dataclass(frozen=True)
class Paths:
    """The settings and the delays of `Routing`, here and in the contextual package."""

    graph: Any = field(default=None, repr=False)
    source: Hashable = None
    destination: Hashable = None
    paths: Annotated[Count, Field(ge=2, le=MAX_PATHS)] = 8
    length: str | None = None
    scale: Positive = 1.0
    congestion: NonNegative = 0.3
    period: Annotated[Count, Field(ge=2)] = 10_000
    jitter: NonNegative = 0.1
    timeout: Positive | None = None
    traffic_seed: Seed = 0
    path: Path | None = None
    network: Any = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        if (self.graph is None) == (self.path is None):
            raise ValueError("give either graph or path")
        if self.source is None or self.destination is None:
            raise ValueError("source and destination are required")
        network = network_of(read_graph(self.path or self.graph), self.length)
        network = with_routes(network, self.source, self.destination, self.paths)
        object.__setattr__(self, "network", network)
        if self.timeout is not None and self.timeout < self._slowest:
            raise ValueError(f"timeout should be at least {self._slowest:.6g}, the worst delay")
        if not 0 < self.span < math.inf:
            raise ValueError("the paths' delays should be finite, and not all the same")

    @property
    def arms(self) -> int:
        return len(self.network.routes)

    @property
    def routes(self) -> list[tuple[str, ...]]:
        """The names of the nodes along each arm's path, the shortest path first."""
        return [tuple(self.network.names[node] for node in route) for route in self.network.routes]

    @property
    def delay_range(self) -> tuple[float, float]:
        """The delays that a learner sees as rewards of 1 and 0."""
        return float(self._idle.min()), self.timeout or self._slowest

    @property
    def span(self) -> float:
        fastest, slowest = self.delay_range
        return slowest - fastest

    @property
    def _idle(self) -> Floats:
        lengths = self.network.lengths
        return np.array([self.scale * lengths[list(hops)].sum() for hops in self.network.hops])

    @property
    def _slowest(self) -> float:
        return float(self._idle.max() * (1 + self.congestion + self.jitter))

    def delays(self) -> State:
        """What `mean_reward` and `with_jitter` read."""
        network: Network = self.network
        links, span = np.concatenate(network.hops), self.span
        first_hop = np.cumsum([0, *map(len, network.hops)])
        idle = self.scale * network.lengths[links] / span
        phases = np.random.default_rng(self.traffic_seed).uniform(0, math.tau, len(network.links))
        waves = -self.congestion / 2 * idle * np.exp(1j * phases[links])
        wave = np.add.reduceat(waves, first_hop[:-1])
        mean_delay = self._idle * (1 + self.congestion / 2 + self.jitter / 2)
        level = (self.delay_range[1] - mean_delay) / span
        latest, turn = full(1, 0, int), full(1, 1.0, complex)
        return State(self.period, level, wave, first_hop, links, self.jitter * idle, latest, turn)

    def draw(
        self,
        pulls: ArrayLike,
        ax: Axes | None = None,
        flooded: tuple[Hashable, Hashable] | None = None,
    ) -> Axes:
        """Draw the network, each link as wide as its share of `pulls`: (arms,) or (runs, arms)."""
        from unswayed.bandits.routing.drawing import draw_traffic

        return draw_traffic(self.network, pulls, ax, flooded)


class Routing(Paths, Environment):
    """Chooses among the k shortest paths between two nodes, whose links' delays rise and fall.

    Regret and budgets are delays: the links' lengths times `scale`.

    Args:
        graph: A NetworkX graph, node-link data such as `topohub.get` returns, or a file of it.
        source: A node's id, or its attribute `name`.
        destination: Likewise.
        paths: k. If there are fewer paths without loops, all of them are arms.
        length: The links' attribute that holds their delay when idle: by default "dist", or else
            "weight". Links that have no numbers at all count 1 each.
        scale: The delay of one unit of length; 0.005 turns kilometres of fibre into milliseconds.
        congestion: How much of its idle delay a link adds at its busiest.
        period: The rounds from one of a link's peaks to the next.
        jitter: The most that a link adds at random, likewise as a share of its idle delay.
        timeout: The worst delay, which a flood can reach; by default the slowest path's worst.
        traffic_seed: Draws the links' phases, which are the same in every run.
        path: A node-link JSON file, in place of `graph`.
    """

    def start(self, game: Game) -> State:
        return self.delays()

    @staticmethod
    def pull(state: State, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        mean = mean_reward(state, t, arm)
        return with_jitter(state, arm, mean, stream), mean

    def totals(self, game: Game, rounds: Ints) -> Floats:
        state, half = self.start(game), math.pi / self.period
        rest = rounds[:, None] % self.period  # a whole period's sines add up to 0
        turns = np.exp(1j * (rest + 1) * half) * np.sin(rest * half) / math.sin(half)
        totals: Floats = np.outer(rounds, state.level) + (state.wave * turns).imag
        return totals
