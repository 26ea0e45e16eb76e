"""An audit from start to end: read, model, search, advise."""

import dataclasses
import threading
from collections.abc import Callable
from typing import Any

from unswayed.audit import recording, wording
from unswayed.audit.advice import advise
from unswayed.audit.arena import Arena
from unswayed.audit.attacks import assemble
from unswayed.audit.findings import Fraud, Verdict
from unswayed.audit.model import Model
from unswayed.audit.reading import read_logs
from unswayed.audit.report import Report, Reports
from unswayed.audit.search import GLANCE, Search, is_reliable, measure
from unswayed.audit.settings import MAX_ARM_ROUNDS, Settings
from unswayed.bandits import Learner, Thompson
from unswayed.core.errors import InputError
from unswayed.logs.log import Log
from unswayed.logs.raw import quote_cell

Progress = Callable[[float, float], None]

# About how many runs each phase plays, apart from the search's glance at each attack.
_SEARCH_RUNS, _ADVICE_RUNS = 400, 3_000


def run(source: object, *, progress: Progress | None = None, **settings: Any) -> Report:
    """Find how little corruption hijacks a bandit on your arms, and what protection costs.

    Args:
        source: A path, or a pandas or Polars frame: events, totals, or a rounds × arms table.
        progress: Called from any thread with the work done and the work in all.
        settings: See `Settings`.
    """
    checked = Settings.checked(settings)
    (log,) = read_logs(source, checked).values()
    if len(log.arms) < 2:
        raise InputError(
            f"{log.name} has only one arm, {quote_cell(log.arms[0])}, and an audit needs two; "
            "check the arm column (--arm)"
        )
    return _audit_all({"": log}, checked, progress)[""]


def run_groups(
    source: object, by: str, *, progress: Progress | None = None, **settings: Any
) -> Reports:
    """`run` for each value of the column `by`, such as each test in a file of many."""
    checked = Settings.checked(settings)
    return Reports(by, _audit_all(read_logs(source, checked, by), checked, progress))


def _audit_all(
    logs: dict[str, Log], settings: Settings, progress: Progress | None
) -> dict[str, Report]:
    """Describe every log first, so that progress counts only those that will be attacked."""
    for log in logs.values():
        _check_size(log, settings)
    reports = {name: _describe(log, settings) for name, log in logs.items()}
    ranked = [name for name, report in reports.items() if report.best_arm is not None]
    meter = _Meter(progress, len(ranked))
    for name in ranked:
        reports[name] = _attack(reports[name], logs[name], settings, meter)
    return {
        name: dataclasses.replace(report, warnings=wording.warnings(report))
        for name, report in reports.items()
    }


def _check_size(log: Log, settings: Settings) -> None:
    if len(log.arms) * settings.rounds > MAX_ARM_ROUNDS:
        raise InputError(
            f"with {len(log.arms):,} arms, --rounds can be at most "
            f"{MAX_ARM_ROUNDS // len(log.arms):,}, not {settings.rounds:,}"
        )


class _Meter:
    """Progress through two phases for each log, whose sizes are known only roughly."""

    def __init__(self, progress: Progress | None, logs: int) -> None:
        self._progress, self._phases, self._lock = progress, 2 * logs, threading.Lock()
        self._finished, self._done, self._expected = 0, 0, 1

    def expect(self, rounds: int) -> None:
        self._expected = rounds

    def add(self, rounds: int) -> None:
        with self._lock:
            self._done += rounds
            share = self._done / self._expected
            share = share if share < 0.8 else 1 - 0.16 / share  # slows down, and never arrives
            if self._progress:
                self._progress(self._finished + share, self._phases)

    def finish(self) -> None:
        self._finished, self._done = self._finished + 1, 0
        self.add(0)


def _policy(log: Log, settings: Settings) -> Learner:
    return settings.policy or Learner.expect(log.served_by or Thompson())


def _describe(log: Log, settings: Settings) -> Report:
    """What the log says by itself, before anything is simulated."""
    model = Model(log, settings.seed)
    ranking, several = model.ranking, len(log.arms) > 1
    return Report(
        source=log.name,
        verdict="unranked",
        data=recording.data(model),
        arms=recording.arms(model),
        effective_sample_size=log.effective_sample_size,
        policy=recording.spelled(_policy(log, settings)),
        rounds=settings.rounds,
        seed=settings.seed,
        best_arm=log.arms[ranking.order[0]] if ranking.is_clear else None,
        data_needed=recording.data_needed(model) if several and not ranking.is_clear else None,
        warnings=log.warnings,
    )


def _attack(report: Report, log: Log, settings: Settings, meter: _Meter) -> Report:
    arena, policy = Arena(Model(log, settings.seed), settings, meter.add), _policy(log, settings)
    arsenal = assemble(arena)
    meter.expect(arena.rounds * (_SEARCH_RUNS + GLANCE * len(arsenal.full)))
    calm = measure(arena, (policy, None))
    verdict: Verdict = "misses_unattacked"
    found = None
    if is_reliable(calm):
        found = Search(arena, policy).run(arsenal.full)
        verdict = "hijacked" if found else "withstood"
    meter.finish()

    meter.expect(arena.rounds * _ADVICE_RUNS)
    advice = advise(arena, policy, arsenal, found, settings.threat)
    meter.finish()

    fraud = None
    if settings.fraud_rate:
        (rate, per), threat = settings.fraud_rate, advice.current.budget
        fraud = Fraud(rate, per, found.budget / rate if found else None, threat / rate)
    return dataclasses.replace(
        report,
        verdict=verdict,
        unattacked=recording.unattacked(arena, calm),
        breakdown_budget=found.budget if found else None,
        breakdown=recording.breakdown(arena, policy, found) if found else None,
        attacks_tried=len(arsenal.full),
        options=[recording.option(log, trial, policy) for trial in advice.trials],
        recommendation=recording.recommendation(log, advice),
        fraud=fraud,
        left_out=arsenal.left_out + advice.left_out,
        curves=recording.curves(arena, advice),
    )
