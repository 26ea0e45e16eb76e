"""An audit from start to end: read, model, search, advise."""

import dataclasses
import math
import threading
from collections.abc import Callable
from typing import Any

from unswayed.audit import recording
from unswayed.audit.analysis.advice import advise
from unswayed.audit.analysis.arms import ArmsWorld
from unswayed.audit.analysis.attacks import assemble
from unswayed.audit.analysis.posterior import Posterior
from unswayed.audit.analysis.search import Search, is_reliable, measure
from unswayed.audit.analysis.trials import Trials
from unswayed.audit.findings import Fraud, Verdict
from unswayed.audit.present import sentences
from unswayed.audit.reading import read_logs
from unswayed.audit.report import Report, Reports
from unswayed.audit.settings import MAX_ARM_ROUNDS, Settings
from unswayed.bandits import Learner, Thompson
from unswayed.core.batches import thread_count
from unswayed.core.errors import InputError
from unswayed.logs.log import Log
from unswayed.logs.raw import quote_cell

Progress = Callable[[float, float], None]

_USUAL_RUNS = 2_000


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
    if (arms := max(len(log.arms) for log in logs.values())) * settings.rounds > MAX_ARM_ROUNDS:
        raise InputError(
            f"with {arms:,} arms, --rounds can be at most "
            f"{MAX_ARM_ROUNDS // arms:,}, not {settings.rounds:,}"
        )
    models = {name: Posterior(log, settings.seed) for name, log in logs.items()}
    reports = {name: _describe(model, settings) for name, model in models.items()}
    ranked = [name for name, report in reports.items() if report.best_arm is not None]
    for index, name in enumerate(ranked):
        meter = _meter(progress, len(ranked), index)
        reports[name] = _attack(reports[name], models[name], settings, meter)
    if progress and ranked:
        progress(len(ranked), len(ranked))
    return {
        name: dataclasses.replace(report, warnings=sentences.warnings(report))
        for name, report in reports.items()
    }


def _meter(progress: Progress | None, logs: int, index: int) -> Callable[[int], None]:
    """Progress through one log's runs, whose number is known only roughly."""
    lock, played = threading.Lock(), 0

    def add(runs: int) -> None:
        nonlocal played
        with lock:
            played += runs
            if progress:
                progress(index + 1 - math.exp(-played / _USUAL_RUNS), logs)

    return add


def _policy(log: Log, settings: Settings) -> Learner:
    return settings.policy or Learner.expect(log.served_by or Thompson())


def _describe(model: Posterior, settings: Settings) -> Report:
    """What the log says by itself, before anything is simulated."""
    log, ranking, several = model.log, model.ranking, len(model.log.arms) > 1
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


def _attack(
    report: Report, model: Posterior, settings: Settings, meter: Callable[[int], None]
) -> Report:
    log, world = model.log, ArmsWorld(model, settings.rounds, settings.seed)
    trials, policy = (
        Trials(world, thread_count(settings.threads), meter),
        _policy(log, settings),
    )
    attacks = assemble(world)
    calm = measure(trials, (policy, None))
    verdict: Verdict = "misses_unattacked"
    found = None
    if is_reliable(calm):
        found = Search(trials, policy).run(attacks.full)
        verdict = "hijacked" if found else "withstood"
    advice = advise(trials, policy, attacks, found, settings.threat)

    fraud = None
    if settings.fraud_rate:
        (rate, per), threat = settings.fraud_rate, advice.current.budget
        fraud = Fraud(rate, per, found.budget / rate if found else None, threat / rate)
    return dataclasses.replace(
        report,
        verdict=verdict,
        unattacked=recording.unattacked(model, settings.rounds, calm),
        breakdown_budget=found.budget if found else None,
        breakdown=recording.breakdown(log, trials, policy, found) if found else None,
        attacks_tried=len(attacks.full),
        options=[recording.option(log, trial, policy) for trial in advice.assessments],
        recommendation=recording.recommendation(log, advice),
        fraud=fraud,
        left_out=attacks.left_out + advice.left_out,
        curves=recording.curves(settings.rounds, advice),
    )
