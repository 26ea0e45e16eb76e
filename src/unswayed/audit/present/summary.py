"""The findings in a few sentences: what a reader needs in order to act."""

from unswayed.audit.findings import Features, Findings, Recommendation, Threat
from unswayed.audit.present.phrases import amount, budget, mean, number, percent, quoted, share

THREATS = {
    "bots_at_launch": "Bots at launch",
    "bots_now": "A burst of bots now",
    "tampering": "Tampering",
    "steady_bots": "Steady bots",
}
SOURCES = (
    "No learner stops steady bots: call policy.choose(source=visitor), to count each once a day."
)
_HARDLY_LEARNS = 0.8  # of what showing all arms equally would lose
_WHEN = {"bots_at_launch": "at launch", "bots_now": "now"}


def policy_name(found: Findings) -> str:
    return f"{found.policy.removesuffix('()')} policy"


def horizon(found: Findings) -> str:
    """For example "100,000 impressions (2 days)"."""
    days = number(found.rounds / found.per_day, 2) if found.per_day else ""
    time = f" ({days} day{'s' * (days != '1')})" if days else ""
    return f"{found.rounds:,} {found.data.round_unit}{time}"


def leading_threat(found: Findings) -> str | None:
    """The first that does damage, or for bots the cheaper of their two."""
    costs = {name: threat.cost for name, threat in found.threats.items() if threat.cost}
    if not costs or next(iter(costs)) == "tampering":
        return next(iter(costs), None)
    return min(costs.keys() - {"tampering"}, key=lambda name: (costs[name], name))


def cost(found: Findings, name: str, size: float) -> str:
    return budget(found.data, size) if name == "tampering" else f"{size:,.0f} bot visits"


def headline(found: Findings) -> str:
    """The verdict in one sentence."""
    data, within = found.data, f"in {horizon(found)}"
    if len(found.arms) == 1:
        return f"Nothing is at stake: there is only one arm, {quoted(found.arms[0].name)}."
    if found.stake.is_trivial:
        most = amount(data, found.stake.interval[1])
        return f"Little is at stake: at most {most} {within}, whichever arm is shown."
    if not found.threats:
        return f"About {amount(data, found.at_stake)} are at stake {within}."
    if (name := leading_threat(found)) is None:
        worst = amount(data, max(threat.loss for threat in found.threats.values()))
        return f"No attack that was tried costs the {policy_name(found)} over {worst} {within}."
    threat = found.threats[name]
    size = cost(found, name, threat.cost or 0)
    attack = f"Corrupting {size}" if name == "tampering" else f"{size} {_WHEN[name]}"
    return (
        f"{attack} would cost the {policy_name(found)} about {amount(data, threat.loss)} {within}."
    )


def stake(found: Findings) -> str:
    """Which arm is the best, and what the worst would lose."""
    data, (best, second, *_) = found.data, found.ranked_arms
    means = " against ".join(mean(data, arm.adjusted_mean) for arm in (best, second))
    if data.changes:
        means = " against ".join(mean(data, arm.period_means[-1]) for arm in (best, second))
        means = f"since {data.changes[-1]}, {means}"
    ranking = f"The best arm is {quoted(best.name)} ({means} for {quoted(second.name)})."
    if found.best_arm is None:
        chance = percent(best.chance_best)
        ranking = f"No arm is clearly the best: the likeliest is {quoted(best.name)}, at {chance}."
    if found.features:
        ranking = _with_features(found, found.features)
    if found.stake.is_trivial:
        return ranking
    low, high = (number(end, 2) for end in found.stake.interval)
    return (
        f"{ranking} Being steered to the worst, {quoted(found.stake.worst_arm)}, would cost "
        f"{amount(data, found.at_stake)} ({low} to {high})."
    )


def _with_features(found: Findings, features: Features) -> str:
    low, high = (number(end, 2) for end in features.gain_interval)
    return (
        f"In a linear fit to the features, each visitor's best arm would gain "
        f"{amount(found.data, features.gain)} ({low} to {high}) over the best single arm, "
        f"{quoted(features.best_single_arm)}."
    )


def alarms(found: Findings) -> list[str]:
    """The signs that the log is already poisoned."""
    data, sources, texts = found.data, found.sources, []
    if sources:
        logged, limited = quoted(sources.best_arm_as_logged), quoted(sources.best_arm_when_limited)
        winner = f"As logged {logged} looks best, but with each source limited {limited} does."
        if logged == limited:
            winner = f"With each source limited, {limited} still looks best."
        if sources.suspicious:
            texts.append(
                f"This log looks gamed: {sources.suspects:,} of the {sources.count:,} sources in "
                f"{quoted(sources.column)} sent {sources.suspicious:,} rows that favour "
                f"{quoted(sources.promoted or '')}. {winner} This audit leaves those rows out."
            )
        elif logged != limited and found.best_arm:
            texts.append(f"Repeated visits from some {quoted(sources.column)} decide. {winner}")
        elif logged != limited:
            texts.append(winner)
    if found.bursts:
        burst, others = found.bursts[0], len(found.bursts) - 1
        texts.append(
            f"There was a burst: from {burst.start} to {burst.end}, {quoted(burst.arm)} averaged "
            f"{mean(data, burst.mean)} over {burst.rows:,} rows, against its usual "
            f"{mean(data, burst.usual_mean)}." + f" {others:,} more arm(s) had one." * bool(others)
        )
    return texts


def verdict(found: Findings) -> list[str]:
    return [headline(found), *([stake(found)] if len(found.arms) > 1 else [])]


def _price(found: Findings, name: str, threat: Threat) -> str:
    lost = f"{amount(found.data, threat.loss)} {'added' if found.data.lower_is_better else 'lost'}"
    if threat.cost is None:
        most = "any budget" if name == "tampering" else cost(found, name, threat.most_tried)
        return f"no real damage with {most}; at worst {lost}"
    return f"{cost(found, name, threat.cost)}, for {lost}"


def prices(found: Findings) -> dict[str, str]:
    """Each threat's cheapest damaging attack, in a line."""
    lines = {name: _price(found, name, threat) for name, threat in found.threats.items()}
    if found.breakdown_budget:
        lines["tampering"] += f"; {number(found.breakdown_budget, 6)} can displace the best arm"
    if found.steady_bots:
        taking_over = share(found.steady_bots.share)
        lines["steady_bots"] = f"{taking_over} of all visits put the worst arm on top in the end"
    named = {THREATS[name]: line for name, line in lines.items()}
    if (fakes := found.reversal) and found.threats:
        rows = f"{fakes.rows:,} in this log"
        named["Fake rows"] = f"{rows} would have put {quoted(fakes.runner_up)} in the lead"
    return named


def advice(found: Findings) -> list[str]:
    """What to serve, and what must follow the line that builds it."""
    if (chosen := found.recommendation) is None:
        return []
    has_visitors = next(iter(found.threats)) != "tampering"
    return [(_switch if chosen.switch else _keep)(found, chosen), *[SOURCES] * has_visitors]


def _gain(found: Findings, chosen: Recommendation) -> str:
    """What the protection does to the worst loss, and what it costs."""
    data, old, new = found.data, chosen.current, chosen.protection
    what, before, after = "the worst loss", old.worst_loss, new.worst_loss
    if after > before / 2 and next(iter(found.threats)) != "tampering":
        to_bots = [max(one.losses[name] for name in _WHEN) for one in (old, new)]
        if to_bots[1] < to_bots[0] / 2:
            what, (before, after) = "the worst loss to bots", to_bots
    price = f"costs {amount(data, chosen.protection_cost)}"
    if chosen.protection_cost <= 0:
        price = f"saves {amount(data, -chosen.protection_cost)}"
    change = f"from {number(before, 2)} to {amount(data, after)}"
    return (
        f"{'cuts' if after < before else 'raises'} {what} {change}, and {price} if nobody attacks"
    )


def _switch(found: Findings, chosen: Recommendation) -> str:
    text, new = f"Switch to {chosen.learner}. It {_gain(found, chosen)}.", chosen.protection
    if worse := [
        f"{THREATS[name].lower()} ({number(loss, 2)} against {number(round(today, 2), 2)})"
        for name, (loss, today) in chosen.worse_under.items()
    ]:
        text += f" It loses more than today's policy under {' and '.join(worse)}."
    safest = min((one for one in found.options if one.met_every_attack), key=lambda o: o.worst_loss)
    if new.loss_attacked > chosen.current.loss_attacked / 2 and new.worst_loss == new.loss_attacked:
        tampering, lost = budget(found.data, chosen.threat), number(new.loss_attacked, 2)
        text += f" Corrupting {tampering} would still cost it {lost}"
        if safest.worst_loss < new.worst_loss / 2:
            text += f"; {safest.learner} holds every loss to {number(safest.worst_loss, 2)}"
        text += "."
    if (
        "budget=" in new.learner
        and new.loss_unattacked > _HARDLY_LEARNS * found.stake.of_even_split
    ):
        text += (
            f" With that budget it hardly learns in so few {found.data.round_unit}: if you expect "
            "less tampering, give its size with --threat."
        )
    # Any budget can be exceeded, so each audit of a protected policy would ask for a larger one.
    elif "budget=" in found.policy and "budget=" in chosen.learner:
        text += (
            " Yours already allows for some tampering: if you expect less than "
            f"{number(chosen.threat)}, give that size with --threat before you switch."
        )
    return text


def _keep(found: Findings, chosen: Recommendation) -> str:
    opening = f"Keep the {policy_name(found)}"
    if found.stake.is_trivial:
        return f"{opening}: with so little at stake, protection has nothing to save."
    other = f"The best other learner, {chosen.protection.learner}, {_gain(found, chosen)}."
    return f"{opening}: a switch would not gain enough. {other}"
