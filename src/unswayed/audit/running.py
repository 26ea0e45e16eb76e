"""An audit from start to end: read, model, price the threats, advise."""

import dataclasses
import math
import threading
from collections.abc import Callable
from typing import Any

from unswayed.audit import recording
from unswayed.audit.analysis.advice import advise
from unswayed.audit.analysis.arms import ArmsWorld
from unswayed.audit.analysis.poisoning import Poisoning, inspect
from unswayed.audit.analysis.posterior import Posterior
from unswayed.audit.analysis.pricing import expose
from unswayed.audit.analysis.regression import Regression
from unswayed.audit.analysis.search import is_reliable
from unswayed.audit.analysis.trials import Trials
from unswayed.audit.analysis.world import World
from unswayed.audit.findings import Fraud, Verdict
from unswayed.audit.pace import Pace, pace_of
from unswayed.audit.present import details
from unswayed.audit.present.code import spelled
from unswayed.audit.reading import read_logs
from unswayed.audit.report import Report, Reports
from unswayed.audit.settings import Settings
from unswayed.bandits import Learner, Thompson
from unswayed.core.batches import thread_count
from unswayed.core.errors import InputError
from unswayed.logs.log import Log
from unswayed.logs.raw import quote_cell
lazy from unswayed import contextual
lazy from unswayed.audit.analysis.linear import LinearWorld

Progress = Callable[[float, float], None]

_USUAL_RUNS = 1_500
_DRAWS = 20_000  # from the posterior; shared among the groups once there are many
_MANY_GROUPS, _FEWEST_DRAWS = 200, 1_000


def run(log: object = None, /, *, progress: Progress | None = None, **settings: Any) -> Report:
    """Find what bots and tampering would cost a bandit on your arms, and what to serve.

    Args:
        log: A path, or a pandas or Polars frame: events, totals, or a rounds × arms table.
        progress: Called from any thread with the work done and the work in all.
        settings: See `Settings`.

    Examples:
        >>> import pandas as pd
        >>> from unswayed import audit
        >>> totals = pd.DataFrame({"arm": ["a", "b"], "views": 9000, "clicks": [900, 2700]})
        >>> report = audit.run(totals, rounds=2_000)
        >>> report.best_arm, round(report.at_stake, -1)
        ('b', 400.0)
    """
    log, checked = _request(log, settings)
    (found,) = read_logs(log, checked).values()
    if len(found.arms) < 2:
        raise InputError(
            f"{found.name} has only one arm, {quote_cell(found.arms[0])}, and an audit needs two; "
            "check the arm column (--arm)"
        )
    return _audit_all({"": found}, checked, 1, progress)[""]


def run_groups(
    log: object = None, /, by: str = "", *, progress: Progress | None = None, **settings: Any
) -> Reports:
    """`run` for each value of the column `by`, such as each test in a file of many.

    Every group gets its stake. The `top` groups by stake are also simulated.
    """
    if not by:
        raise InputError("run_groups needs `by`, the column that tells the groups apart")
    log, checked = _request(log, settings)
    return Reports(by, _audit_all(read_logs(log, checked, by), checked, checked.top, progress))


def _request(log: object, settings: dict[str, Any]) -> tuple[object, Settings]:
    if log is None:  # `source` names the log when it comes alone, and otherwise a column
        log = settings.pop("source", None)
    return log, Settings.checked(settings)


def _audit_all(
    logs: dict[str, Log], settings: Settings, top: int, progress: Progress | None
) -> dict[str, Report]:
    draws = max(_DRAWS * _MANY_GROUPS // max(len(logs), _MANY_GROUPS), _FEWEST_DRAWS)
    models, reports = dict[str, Posterior](), dict[str, Report]()
    for name, log in logs.items():
        models[name], poisoning = _model(log, settings.seed, draws)
        reports[name] = _describe(models[name], poisoning, pace_of(log, settings), settings)
        if len(models) > top:  # a model's draws are large, so keep only those that will be played
            del models[min(reversed(models), key=lambda other: reports[other].at_stake)]
    attacked = [name for name, model in models.items() if len(model.log.arms) > 1]
    for index, name in enumerate(attacked):
        meter = _meter(progress, len(attacked), index)
        reports[name] = _attack(reports[name], models[name], settings, meter)
    if progress and attacked:
        progress(len(attacked), len(attacked))
    return {
        name: dataclasses.replace(report, warnings=details.warnings(report))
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
    usual = contextual.LinUCB(intercept=True) if _has_features(log) else Thompson()
    policy = Learner.expect(settings.policy or log.served_by or usual)
    if policy.contextual and not _has_features(log):
        raise InputError(f"{policy.name} needs features; name their columns with --features")
    return policy


def _has_features(log: Log) -> bool:
    return log.records is not None and log.records.features is not None


def _model(log: Log, seed: int, draws: int) -> tuple[Posterior, Poisoning]:
    """The model of the log without the rows of sources that game it."""
    models: dict[int, Posterior] = {}  # each holds its log, so no id is used twice

    def model_of(version: Log) -> Posterior:
        if id(version) not in models:
            models[id(version)] = Posterior(version, seed, draws)
        return models[id(version)]

    poisoning = inspect(log, lambda version: model_of(version).ranking.order.tolist())
    return model_of(poisoning.cleaned), poisoning


def _describe(model: Posterior, poisoning: Poisoning, pace: Pace, settings: Settings) -> Report:
    """What the log says by itself, before anything is simulated."""
    log, ranking = model.log, model.ranking
    is_open = len(log.arms) > 1 and not ranking.is_clear
    report = Report(
        source=log.name,
        verdict="not_simulated" if ranking.is_clear else "unranked",
        data=recording.data(model),
        arms=recording.arms(model),
        effective_sample_size=log.effective_sample_size,
        policy=spelled(_policy(log, settings)),
        rounds=pace.rounds,
        delay=pace.delay,
        per_day=pace.per_day,
        seed=settings.seed,
        at_stake=pace.rounds * log.scale.span * model.stake.mean,
        stake=recording.stake(model, pace.rounds),
        sources=poisoning.sources,
        bursts=poisoning.bursts,
        reversal=poisoning.reversal,
        best_arm=log.arms[ranking.order[0]] if ranking.is_clear else None,
        data_needed=recording.data_needed(model) if is_open else None,
        warnings=log.warnings + pace.notes,
    )
    if not _has_features(log):
        return report
    fitted = Regression(log, settings.seed)
    gap = float(fitted.gaps[:, fitted.order[-1]].mean())
    return dataclasses.replace(
        report,
        verdict="not_simulated",
        at_stake=pace.rounds * log.scale.span * gap,
        stake=recording.stake_with_features(fitted, pace.rounds),
        features=recording.features(fitted, pace.rounds),
        reversal=None,
        best_arm=None,
        data_needed=None,
    )


def _attack(
    report: Report, model: Posterior, settings: Settings, meter: Callable[[int], None]
) -> Report:
    log, policy = model.log, _policy(model.log, settings)
    pace = report.rounds, report.delay, settings.seed
    world: World = (
        LinearWorld(Regression(log, settings.seed), *pace)
        if report.features
        else ArmsWorld(model, *pace)
    )
    has_best_arm = not report.stake.is_trivial if report.features else report.best_arm is not None
    trials = Trials(world, thread_count(settings.threads), meter)
    exposure = expose(trials, policy, has_best_arm, report.stake.is_trivial)
    advice, hijack = advise(trials, exposure, settings.threat), exposure.hijack

    verdict: Verdict = "hijacked" if hijack else "withstood"
    if not (has_best_arm and is_reliable(exposure.calm)):
        verdict = "misses_unattacked" if has_best_arm else "unranked"
    fraud = None
    if settings.fraud_rate:
        rate, per = settings.fraud_rate
        fraud = Fraud(rate, per, hijack.found.size / rate if hijack else None, advice.budget / rate)
    assessments = [advice.current, *sorted(advice.candidates, key=lambda one: one.worst_loss)]
    return dataclasses.replace(
        report,
        verdict=verdict,
        threats={name: recording.threat(log, one) for name, one in exposure.threats.items()},
        steady_bots=recording.steady_bots(world, advice),
        unattacked=recording.unattacked(exposure.calm, report.stake.best_total),
        breakdown_budget=hijack.found.size if hijack else None,
        breakdown=recording.breakdown(log, trials, policy, hijack) if hijack else None,
        attacks_tried=len(exposure.tampering.attacks),
        options=[recording.option(log, advice, one) for one in assessments],
        recommendation=recording.recommendation(log, advice, report.features),
        fraud=fraud,
        left_out=[*exposure.tampering.left_out, *world.left_out(policy)],
        curves=recording.curves(report.rounds, exposure, advice),
    )
