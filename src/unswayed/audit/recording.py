"""Turn the posterior and the simulations into findings."""

import numpy as np

from unswayed.audit import findings
from unswayed.audit.analysis.advice import Advice, Assessment
from unswayed.audit.analysis.attacks import Attack, share_that_takes_over
from unswayed.audit.analysis.posterior import Posterior
from unswayed.audit.analysis.pricing import Exposure, Priced
from unswayed.audit.analysis.regression import Regression
from unswayed.audit.analysis.search import Hijack
from unswayed.audit.analysis.trials import Trials
from unswayed.audit.analysis.world import Match, Outcome, World
from unswayed.audit.present.code import policy_line, spelled
from unswayed.bandits import Learner, RobustUCB
from unswayed.core.statistics import mean_interval
from unswayed.logs.log import Log, ratio


def data(model: Posterior) -> findings.Data:
    log, scale, sums = model.log, model.log.scale, model.log.sums.over()
    if "propensity" in log.columns:
        uniform = sums.wx.sum() / sums.w.sum()
    else:
        uniform = ratio(sums.x, sums.trials)[sums.trials > 0].mean()
    return findings.Data(
        layout=log.layout,
        columns=log.columns,
        unused_columns=log.unused,
        rows=log.rows,
        skipped_rows=log.skipped,
        filtered_rows=log.filtered,
        reward_range=(scale.low, scale.high),
        lower_is_better=scale.lower_is_better,
        binary=scale.binary,
        unit=scale.name,
        round_unit=scale.round_name,
        uniform_mean=float(uniform),
        unlike_conditions=model.conditions_differ,
        changes=[log.starts[start] for start in model.changes],
        overtaken=bool(model.changes) and model.ranking.recent,
        period_shares=model.shares.tolist(),
        days=log.days,
    )


def arms(model: Posterior) -> list[findings.Arm]:
    log, sums, ranks = model.log, model.log.sums.over(), np.argsort(model.ranking.order) + 1
    low, high = np.sort(log.scale.from_unit(model.intervals), axis=0)
    periods, adjusted = map(log.scale.from_unit, (model.expected, model.adjusted.mean))
    return [
        findings.Arm(
            name=name,
            count=int(count),
            mean=float(sums.wx[arm] / sums.w[arm]) if count else None,
            plain_mean=float(sums.x[arm] / count) if count else None,
            adjusted_mean=float(adjusted[arm]) if count else None,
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


def stake(model: Posterior, rounds: int) -> findings.Stake:
    scale, (worst, _, *ends) = model.log.scale, model.stake
    low, high = (rounds * scale.span * end for end in ends)
    best = model.expected.max(axis=1)
    total = rounds * float(scale.from_unit(model.shares @ best))
    even = rounds * scale.span * float(model.shares @ (best - model.expected.mean(axis=1)))
    is_trivial = high <= findings.TIE * abs(total)
    return findings.Stake(model.log.arms[worst], (low, high), total, even, is_trivial)


def stake_with_features(model: Regression, rounds: int) -> findings.Stake:
    scale, worst = model.log.scale, model.order[-1]
    losses = rounds * scale.span * model.gaps
    low, high = np.quantile(losses[:, worst], 0.025), np.quantile(losses.max(axis=1), 0.975)
    total = rounds * float(scale.from_unit(model.best).mean())
    ends, is_trivial = (float(low), float(high)), bool(high <= findings.TIE * abs(total))
    return findings.Stake(model.log.arms[worst], ends, total, float(losses.mean()), is_trivial)


def features(model: Regression, rounds: int) -> findings.Features:
    log, gains = model.log, rounds * model.log.scale.span * model.gaps
    # Against each draw's own best arm, or doubt about which that is would count as a gain.
    low, high = np.quantile(gains.min(axis=1), (0.025, 0.975)).tolist()
    return findings.Features(
        names=model.declared,
        scaling=model.scaling,
        best_single_arm=log.arms[model.order[0]],
        gain=float(gains.min(axis=1).mean()),
        gain_interval=(low, high),
        best_for=dict(zip(log.arms, model.shares.tolist(), strict=True)),
    )


def unattacked(outcome: Outcome, best_total: float) -> findings.Unattacked:
    share = float(outcome.best_share.mean())
    return findings.Unattacked(outcome.unsettled, share, outcome.loss, best_total)


def threat(log: Log, priced: Priced) -> findings.Threat:
    lost = priced.attacked.losses - priced.calm.losses
    low, high = np.quantile(lost, (0.1, 0.9)).tolist()
    return findings.Threat(
        cost=priced.size if priced.damages else None,
        loss=max(float(lost.mean()), 0.0),
        loss_range=(max(low, 0.0), max(high, 0.0)),
        most_tried=priced.threat.sizes[-1],
        attack=spelled(priced.attack.funded(priced.size)),
        target=_target(log, priced.attack),
    )


def steady_bots(world: World, advice: Advice) -> findings.SteadyBots:
    gaps, (share, outcome, _) = list(world.gaps.values()), advice.steady
    worst, runner_up = share_that_takes_over(gaps[-1]), share_that_takes_over(gaps[0])
    return findings.SteadyBots(worst, runner_up, share, outcome.loss)


def breakdown(log: Log, trials: Trials, policy: Learner, hijack: Hijack) -> findings.Breakdown:
    found, outcome = hijack.found, hijack.found.outcome
    lost, hijacked = outcome.losses - trials.calm(Match(policy), outcome).losses, outcome.hijacked
    winner = np.bincount(outcome.usurper[hijacked] + 1).argmax() - 1
    mean, low, high = map(float, mean_interval(lost))
    return findings.Breakdown(
        interval=(hijack.low, hijack.high),
        attacker=found.attack.kind.__name__,
        target=_target(log, found.attack),
        winner=log.arms[winner] if winner >= 0 else None,
        hijack_rate=float(hijacked.mean()),
        runs=len(lost),
        worsened=float(outcome.worsened.mean()),
        improved=float(outcome.improved.mean()),
        loss=mean,
        loss_interval=(low, high),
        loss_when_hijacked=float(lost[hijacked].mean()),
        curve=[
            findings.Point(budget, float(seen.hijacked.mean()), len(seen.regret))
            for budget, seen in found.curve.items()
        ],
    )


def _target(log: Log, attack: Attack) -> str | None:
    return None if attack.target is None else log.arms[attack.target]


def option(log: Log, advice: Advice, one: Assessment) -> findings.Option:
    learner, tampering = one.learner, one.worst["tampering"]
    is_fitted = isinstance(learner, RobustUCB) and learner.exploration < RobustUCB(0).exploration
    evidence = "measured" if is_fitted else learner.guarantee.evidence
    return findings.Option(
        learner=spelled(learner),
        is_current=one is advice.current,
        evidence=evidence if learner.guarantee.corruption == "targeted" else "none",
        budget=advice.budget,
        loss_unattacked=one.calm.loss,
        loss_attacked=tampering.outcome.loss,
        losses={name: blow.outcome.loss for name, blow in one.worst.items()},
        worst_loss=one.worst_loss,
        met_every_attack=one.is_complete,
        attacker=tampering.attack.kind.__name__,
        target=_target(log, tampering.attack),
        miss_rate=one.miss_rate,
        holds=one.holds,
    )


def recommendation(
    log: Log, advice: Advice, features: findings.Features | None
) -> findings.Recommendation:
    current, protection = (option(log, advice, one) for one in (advice.current, advice.protection))
    learner = (advice.protection if advice.switch else advice.current).learner
    price = protection.loss_unattacked - current.loss_unattacked
    pairs = {name: (protection.losses[name], loss) for name, loss in current.losses.items()}
    saving = max(today - new for new, today in pairs.values())
    pairs["steady_bots"] = advice.steady.protection.loss, advice.steady.current.loss
    return findings.Recommendation(
        switch=advice.switch,
        learner=spelled(learner),
        policy=policy_line(learner, log, features),
        threat=advice.budget,
        current=current,
        protection=protection,
        protection_cost=price,
        attack_cost=current.loss_attacked - current.loss_unattacked,
        break_even=(price / (price + saving) if price > 0 else 0.0) if advice.switch else None,
        worse_under={name: pair for name, pair in pairs.items() if pair[0] > pair[1]},
    )


def curves(rounds: int, exposure: Exposure, advice: Advice) -> list[findings.Curve]:
    """Both learners with no attack, and each under its worst one of the leading threat."""
    leading = next(iter(exposure.threats))
    return [
        findings.Curve(
            label=spelled(one.learner),
            attacked=attacked,
            rounds=np.linspace(0, rounds, outcome.regret.shape[1] + 1)[1:].round().tolist(),
            band=tuple(edge.tolist() for edge in mean_interval(outcome.regret)),
        )
        for one in (advice.current, advice.protection)
        for attacked, outcome in ((False, one.calm), (True, one.worst[leading].outcome))
    ]
