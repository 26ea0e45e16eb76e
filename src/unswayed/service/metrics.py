"""Prometheus metrics: this server's requests, and its policies as they stand at each scrape."""

from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from unswayed.online import Status
from unswayed.service.served import Served
from unswayed.service.trend import busiest

_MOST_ARMS = 200
_BUCKETS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0
# All are gauges, since a retraction lowers the counts.
_HELP = {
    "decisions": "Decisions made, by all hosts.",
    "updates": "Rewards applied.",
    "pending": "Decisions that are open.",
    "expired": "Decisions that closed unanswered.",
    "retired": "Rewards for retired arms.",
    "late": "Rewards that came too late.",
    "repeats": "Further rewards for a decision that had one.",
    "held": "Rewards that wait for their decisions to close.",
    "clipped": "Rewards outside the range.",
    "retracted": "Decisions taken back.",
    "unlearned": "Decisions served and not learned from.",
    "over_limit": "Decisions past their source's limit.",
    "changes": "Changes that the learner has detected.",
    "arm_share": "An arm's share of the recent decisions.",
    "arm_recent_mean": "An arm's mean reward in the recent decisions.",
    "arm_lifetime_mean": "An arm's mean reward.",
    "database_up": "Whether this host can reach the database.",
    "lag_seconds": "The time since this host last caught up.",
    "unwritten": "Decisions that this host has yet to write.",
    "unrecorded": "Decisions that this host served while its buffer was full.",
}


class Metrics:
    def __init__(self, policies: dict[str, Served]) -> None:
        self._policies, self.registry = policies, CollectorRegistry()
        requests = Histogram(
            "unswayed_request_seconds",
            "The time taken to answer.",
            ["action", "code"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.requests = cache(requests.labels)
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {name: GaugeMetricFamily(f"unswayed_{name}", _HELP[name]) for name in _HELP}
        for policy, served in self._policies.items():
            for name, labels, value in _readings(served.policy.status()):
                if value is not None:
                    family = families[name]
                    family.add_sample(family.name, {"policy": policy} | labels, value)
        return (family for family in families.values() if family.samples)


def _readings(status: Status) -> Iterator[tuple[str, dict[str, str], float | None]]:
    whole = vars(status) | status.counts._asdict() | {"changes": len(status.changes)}
    if host := status.host:
        whole |= host._asdict() | {"database_up": host.error is None, "lag_seconds": host.lag}
    yield from ((name, {}, value) for name, value in whole.items() if name in _HELP)
    for arm, (lifetime, recent, share) in busiest(status, _MOST_ARMS).items():
        labels = {"arm": str(arm)}
        yield "arm_share", labels, share
        yield "arm_recent_mean", labels, recent.mean
        yield "arm_lifetime_mean", labels, lifetime.mean
