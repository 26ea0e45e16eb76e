"""Each arm's share and rate since the service started, in bounded memory."""

import heapq
import time
from typing import NamedTuple

from unswayed.online import ArmStatus, Status
from unswayed.online.arms import Arm

_MOST_SAMPLES = 360
_MOST_ARMS = 50


class Sample(NamedTuple):
    time: float
    arms: dict[Arm, ArmStatus]

    @classmethod
    def of(cls, status: Status) -> Sample:
        return cls(time.time(), busiest(status, _MOST_ARMS))


class Trend:
    """When it is full it drops every other sample, and from then on takes half as many."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self._offered, self._stride = 0, 1

    def add(self, status: Status) -> None:
        if self._offered % self._stride == 0:
            samples = [*self.samples, Sample.of(status)]  # a new list, since others may be reading
            if len(samples) > _MOST_SAMPLES:
                samples, self._stride = samples[::2], 2 * self._stride
            self.samples = samples
        self._offered += 1


def busiest(status: Status, most: int) -> dict[Arm, ArmStatus]:
    """The arms with the largest recent shares, in the policy's order."""
    kept = set(heapq.nlargest(most, status.arms, key=lambda arm: status.arms[arm].share))
    return {arm: found for arm, found in status.arms.items() if arm in kept}
