"""Serve a bandit learner: late rewards, changing arms, and state that survives a crash."""

from unswayed.online.decisions import Counts, Decision, Decisions, Estimate
from unswayed.online.durable.log import read_log
from unswayed.online.durable.sqlite import is_database
from unswayed.online.policy import DurablePolicy, Policy
from unswayed.online.status import ArmStatus, DetectedChange, HeavySource, HostStatus, Rate, Status

__all__ = [
    "ArmStatus",
    "Counts",
    "Decision",
    "Decisions",
    "DetectedChange",
    "DurablePolicy",
    "Estimate",
    "HeavySource",
    "HostStatus",
    "Policy",
    "Rate",
    "Status",
    "is_database",
    "read_log",
]
