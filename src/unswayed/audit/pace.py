"""How long the simulated runs are, and how late their rewards come."""

from typing import NamedTuple

from unswayed.audit.settings import MAX_ARM_ROUNDS, MAX_ROUNDS, SECONDS, USUAL_ROUNDS, Settings
from unswayed.core.errors import InputError
from unswayed.logs.log import Log

_DELAYS_IN_A_RUN = 20


class Pace(NamedTuple):
    rounds: int
    delay: int  # visits
    per_day: float | None  # real visits
    notes: list[str]


def pace_of(log: Log, settings: Settings) -> Pace:
    """What the user states, or else what the log shows."""
    per_day, most = log.per_day, min(MAX_ROUNDS, MAX_ARM_ROUNDS // len(log.arms))
    if settings.traffic:
        per_day = settings.traffic.amount * SECONDS["day"] / SECONDS[settings.traffic.per]
    amount, unit = settings.delay or (
        (log.delay, "second") if log.delay and per_day else (0, "round")
    )
    if amount and unit != "round":
        if per_day is None:
            raise InputError(
                f"{log.name} has no dates, so a delay in time needs the traffic, such as "
                "--traffic 50000/day; or give --delay as a number of visits"
            )
        amount *= SECONDS[unit] * per_day / SECONDS["day"]
    rounds = settings.rounds or round(min(max(USUAL_ROUNDS, _DELAYS_IN_A_RUN * amount), most))
    if rounds > most:
        raise InputError(
            f"with {len(log.arms):,} arms, --rounds can be at most {most:,}, not {rounds:,}"
        )
    if amount <= rounds / 2:
        return Pace(rounds, round(amount), per_day, [])
    problem = f"a delay of {amount:,.0f} visits is more than half of a run of {rounds:,}"
    if settings.delay:
        raise InputError(f"{problem}; give a shorter --delay, or more --rounds (up to {most:,})")
    return Pace(
        rounds,
        rounds // 2,
        per_day,
        [f"The log's rewards are late: {problem}, so half was simulated."],
    )
