"""Turn the model and the simulations into findings."""

import dataclasses
import math

import numpy as np

from unswayed.audit import findings
from unswayed.audit.analysis.advice import Advice, Assessment, is_fitted
from unswayed.audit.analysis.arms import CHECKPOINTS
from unswayed.audit.analysis.attacks import Attack
from unswayed.audit.analysis.posterior import Posterior
from unswayed.audit.analysis.search import Found
from unswayed.audit.analysis.trials import Trials
from unswayed.audit.analysis.world import Outcome
from unswayed.bandits import Learner
from unswayed.core.result import place_checkpoints
from unswayed.core.statistics import mean_interval
from unswayed.logs.log import Log, Service, ratio
from unswayed.online.settings import Settings as PolicySettings


def spelled(learner: Learner) -> str:
    """The call that builds a learner, without the arguments that are left at their defaults."""
    defaults = {field.name: field.default for field in dataclasses.fields(learner)}
    given = {key: value for key, value in learner.settings().items() if value != defaults[key]}
    return f"{learner.name}({', '.join(f'{key}={_literal(given[key])}' for key in given)})"


def _literal(value: object) -> str:
    return repr(value).removesuffix(".0")


def policy_line(learner: Learner, log: Log) -> str:
    scale, prefix = log.scale, "bandits." if learner.is_built_in() else ""
    names = [log.service.arms.get(arm, arm) if log.service else arm for arm in log.arms]
    arguments = [prefix + spelled(learner), f"arms={names!r}"]
    if (scale.low, scale.high) != (0, 1):
        arguments.append(f"reward_range=({_literal(scale.low)}, {_literal(scale.high)})")
    if scale.lower_is_better:
        arguments.append("lower_is_better=True")
    if log.service:
        arguments += _closing_rules(log.service)
    return f"Policy({', '.join(arguments)})"


def _closing_rules(service: Service) -> list[str]:
    """Without its window, a service that reports only clicks would hardly learn."""
    window, limit = service.window, f"max_pending={service.max_pending}"
    if window == math.inf:
        return ["window=float('inf')", limit]
    rules = [f"window={_literal(window)}"] if window else []
    is_usual = service.max_pending == PolicySettings.checked(window).max_pending
    return rules if is_usual else [*rules, limit]


def data(model: Posterior) -> findings.Data:
    log, scale, sums = model.log, model.log.scale, model.log.sums.over()
    if "propensity" in log.columns:
        uniform = sums.wx.sum() / sums.w.sum()
    else:
        uniform = ratio(sums.x, sums.trials)[sums.trials > 0].mean()
    return findings.Data(
        layout=log.layout,
        columns=log.columns,
        rows=log.rows,
        skipped_rows=log.skipped,
        filtered_rows=log.filtered,
        reward_range=(scale.low, scale.high),
        lower_is_better=scale.lower_is_better,
        binary=scale.binary,
        unit=scale.name,
        round_unit=scale.round_name,
        uniform_mean=float(uniform),
        changes=[log.starts[start] for start in model.changes],
        overtaken=bool(model.changes) and model.ranking.recent,
        period_shares=model.shares.tolist(),
        days=log.days,
    )


def arms(model: Posterior) -> list[findings.Arm]:
    log, sums, ranks = model.log, model.log.sums.over(), np.argsort(model.ranking.order) + 1
    ends = np.quantile(model.overall.draws, (0.025, 0.975), axis=0)
    low, high = np.sort(log.scale.from_unit(ends), axis=0)
    periods = log.scale.from_unit(model.expected)
    return [
        findings.Arm(
            name=name,
            count=int(count),
            mean=float(sums.wx[arm] / sums.w[arm]) if count else None,
            plain_mean=float(sums.x[arm] / count) if count else None,
            interval=(float(low[arm]), float(high[arm])),
            chance_best=float(model.ranking.chance[arm]),
            rank=int(ranks[arm]),
            period_means=periods[:, arm].tolist(),
        )
        for arm, (name, count) in enumerate(zip(log.arms, sums.trials, strict=True))
    ]


def data_needed(model: Posterior) -> findings.DataNeeded:
    log, (contenders, each, more, stake) = model.log, model.shortfall()
    days = float(log.days * more / log.sums.trials.sum()) if log.days else None
    if log.layout == "table":  # one row measures every arm
        more = max(each - log.rows, 1)
    return findings.DataNeeded([log.arms[arm] for arm in contenders], each, more, days, stake)


def unattacked(model: Posterior, rounds: int, outcome: Outcome) -> findings.Unattacked:
    best = model.log.scale.from_unit(model.shares @ model.expected.max(axis=1))
    total = float(best * rounds)
    share = float(outcome.best_share.mean())
    return findings.Unattacked(outcome.unsettled, share, outcome.loss, total)


def breakdown(log: Log, trials: Trials, policy: Learner, found: Found) -> findings.Breakdown:
    outcome, hijacked = found.outcome, found.outcome.hijacked
    calm = trials.play((policy, None), len(hijacked), fresh=True)
    lost = outcome.regret[:, -1] - calm.regret[:, -1]
    winner = np.bincount(outcome.usurper[hijacked] + 1).argmax() - 1
    mean, low, high = map(float, mean_interval(lost))
    return findings.Breakdown(
        interval=(found.low, found.high),
        attacker=found.attack.kind.__name__,
        target=_target(log, found.attack),
        winner=log.arms[winner] if winner >= 0 else None,
        hijack_rate=outcome.rate,
        runs=len(lost),
        worsened=float(outcome.worsened.mean()),
        improved=float(outcome.improved.mean()),
        loss=mean,
        loss_interval=(low, high),
        loss_when_hijacked=float(lost[hijacked].mean()),
        curve=[findings.Point(b, seen.rate, len(seen.regret)) for b, seen in found.curve.items()],
    )


def _target(log: Log, attack: Attack) -> str | None:
    return None if attack.target is None else log.arms[attack.target]


def option(log: Log, trial: Assessment, policy: Learner) -> findings.Option:
    guarantee = trial.learner.guarantee
    evidence = "measured" if is_fitted(trial.learner) else guarantee.evidence
    return findings.Option(
        learner=spelled(trial.learner),
        is_current=trial.learner is policy,
        evidence=evidence if guarantee.corruption == "targeted" else "none",
        budget=trial.budget,
        loss_unattacked=trial.unattacked.loss,
        loss_attacked=trial.attacked.loss,
        attacker=trial.attack.kind.__name__,
        target=_target(log, trial.attack),
        miss_rate=trial.miss_rate,
        holds=trial.holds,
    )


def recommendation(log: Log, advice: Advice) -> findings.Recommendation:
    policy = advice.current.learner
    current, protection = (option(log, t, policy) for t in (advice.current, advice.protection))
    learner = advice.protection.learner if advice.switch else policy
    cost = protection.loss_unattacked - current.loss_unattacked
    saving = current.loss_attacked - protection.loss_attacked
    return findings.Recommendation(
        switch=advice.switch,
        learner=spelled(learner),
        policy=policy_line(learner, log),
        threat=current.budget,
        current=current,
        protection=protection,
        protection_cost=cost,
        attack_cost=current.loss_attacked - current.loss_unattacked,
        break_even=max(cost, 0) / (max(cost, 0) + saving) if advice.switch else None,
    )


def curves(rounds: int, advice: Advice) -> list[findings.Curve]:
    return [
        findings.Curve(
            label=spelled(trial.learner),
            attacked=attacked,
            rounds=place_checkpoints(rounds, CHECKPOINTS).tolist(),
            band=tuple(edge.tolist() for edge in mean_interval(outcome.regret)),
        )
        for trial in (advice.current, advice.protection)
        for attacked, outcome in ((False, trial.unattacked), (True, trial.attacked))
    ]
