"""What an audit found, as plain data. `--json` prints these fields under these names.

Amounts are in the user's reward units. A loss is the shortfall from always playing the best arm,
which may differ from one period to the next.
"""

from dataclasses import dataclass, field
from typing import Literal

from unswayed.audit.analysis.poisoning import Burst, Reversal, Sources

FORMAT = 1
TIE = 0.05  # of the best arm's reward: a loss below this hardly matters

Verdict = Literal["hijacked", "misses_unattacked", "withstood", "unranked", "not_simulated"]


@dataclass(frozen=True)
class Data:
    layout: str
    columns: dict[str, str]
    unused_columns: list[str]
    rows: int
    skipped_rows: int
    filtered_rows: int
    reward_range: tuple[float, float]
    lower_is_better: bool
    binary: bool
    unit: str
    round_unit: str
    uniform_mean: float  # had every arm been shown equally often
    unlike_conditions: bool  # the arms met such different positions or times that it matters
    changes: list[str]  # when the means changed
    overtaken: bool  # the best arm is the one that leads since the last change, not overall
    period_shares: list[float]  # of the log, between those changes
    days: float | None


@dataclass(frozen=True)
class Arm:
    name: str
    count: int
    mean: float | None  # weighted by 1/propensity
    plain_mean: float | None
    adjusted_mean: float | None  # had all arms met the same positions and times
    interval: tuple[float, float]  # of the adjusted mean
    chance_best: float
    rank: int  # from 1
    period_means: list[float]  # the model's


@dataclass(frozen=True)
class DataNeeded:
    contenders: list[str]
    each: float
    more: float
    days: float | None
    at_stake: float  # the leader's mean is unlikely to trail the best by more


@dataclass(frozen=True)
class Stake:
    worst_arm: str
    interval: tuple[float, float]  # its upper end holds whichever arm is truly the worst
    best_total: float  # what always playing the best arm would come to
    of_even_split: float  # what showing all arms equally would lose
    is_trivial: bool


@dataclass(frozen=True)
class Features:
    """With features, the best arm is each visitor's own, in every other finding too."""

    names: dict[str, list[str]]  # each with its categories; a number has none
    scaling: dict[str, tuple[float, float]]  # each number's centre and scale in the simulations
    best_single_arm: str
    gain: float  # of always playing each visitor's best arm, over that one
    gain_interval: tuple[float, float]
    best_for: dict[str, float]  # each arm's share of the visitors


@dataclass(frozen=True)
class Threat:
    """The cheapest damaging attack, or if `cost` is None the worst one of the greatest size."""

    cost: float | None  # visits for bots, and reward units for the tamperer
    loss: float  # beyond the loss with no attack
    loss_range: tuple[float, float]  # of the middle eight runs in ten
    most_tried: float
    attack: str  # the call that builds it
    target: str | None


@dataclass(frozen=True)
class SteadyBots:
    share: float  # of all visits, from which the worst arm takes over in the end
    runner_up_share: float  # and from which the runner-up does
    simulated_share: float
    loss: float  # under the simulated share


@dataclass(frozen=True)
class Unattacked:
    miss_rate: float
    best_share: float
    loss: float
    best_total: float  # what always playing the best arm would come to


@dataclass(frozen=True)
class Point:
    budget: float
    hijack_rate: float
    runs: int


@dataclass(frozen=True)
class Breakdown:
    interval: tuple[float, float | None]
    attacker: str
    target: str | None
    winner: str | None  # where hijacked runs most often end; None if they stay undecided
    hijack_rate: float
    runs: int
    worsened: float
    improved: float
    loss: float  # beyond the loss with no attack, over all runs
    loss_interval: tuple[float, float]
    loss_when_hijacked: float
    curve: list[Point]


@dataclass(frozen=True)
class Option:
    learner: str
    is_current: bool
    evidence: str  # for its guarantee against a targeted attack
    budget: float
    loss_unattacked: float
    loss_attacked: float  # under the worst tampering with that budget
    losses: dict[str, float]  # under the worst attack of each threat that it met
    worst_loss: float
    met_every_attack: bool  # if not, it had already lost, and `worst_loss` is a lower bound
    attacker: str
    target: str | None
    miss_rate: float  # of runs that do not settle on the best arm, under the worst tampering
    holds: bool


@dataclass(frozen=True)
class Recommendation:
    switch: bool
    learner: str
    policy: str  # the line to paste
    threat: float
    current: Option
    protection: Option
    protection_cost: float
    attack_cost: float
    break_even: float | None  # the chance of an attack above which switching pays
    worse_under: dict[str, tuple[float, float]]  # threats: the protection's loss, and today's


@dataclass(frozen=True)
class Fraud:
    rate: float
    per: str
    breakdown_after: float | None  # in units of `per`
    exhausted_after: float


@dataclass(frozen=True)
class Curve:
    """Loss over time, for the page."""

    label: str
    attacked: bool
    rounds: list[float]
    band: tuple[list[float], ...]  # the mean, and the ends of its interval


@dataclass(frozen=True, kw_only=True, repr=False)
class Findings:
    source: str
    verdict: Verdict
    data: Data
    arms: list[Arm]
    effective_sample_size: float
    policy: str
    rounds: int
    delay: int  # visits
    per_day: float | None  # real visits
    seed: int
    at_stake: float
    stake: Stake
    sources: Sources | None
    bursts: list[Burst]
    reversal: Reversal | None
    threats: dict[str, Threat] = field(default_factory=dict)  # the one that fits the log first
    steady_bots: SteadyBots | None = None
    features: Features | None = None
    best_arm: str | None = None
    data_needed: DataNeeded | None = None
    unattacked: Unattacked | None = None
    breakdown_budget: float | None = None
    breakdown: Breakdown | None = None
    attacks_tried: int = 0
    options: list[Option] = field(default_factory=list)
    recommendation: Recommendation | None = None
    fraud: Fraud | None = None
    left_out: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)

    @property
    def ranked_arms(self) -> list[Arm]:
        return sorted(self.arms, key=lambda arm: arm.rank)
