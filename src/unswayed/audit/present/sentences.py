"""The findings in plain sentences, which the terminal, the page and the JSON summary share."""

from unswayed.audit.analysis.posterior import CONFIDENCE
from unswayed.audit.findings import Breakdown, Findings, Recommendation, Unattacked
from unswayed.audit.present.phrases import amount, budget, mean, number, percent, quoted

_LAYOUTS = {"events": "events", "totals": "totals", "table": "a table with a column for each arm"}
_EVIDENCE = {
    "published": "Its guarantee is published.",
    "sketched": "Its guarantee is sketched by this project, and not published.",
    "measured": "Its exploration is fitted to this log's noise, so its safety is measured here "
    "and not proved.",
}
_TIE = 0.05  # of the leader's mean
_WIDE_RANGE = 20  # times the typical mean


def headline(found: Findings) -> str:
    """The verdict in one sentence."""
    if found.verdict == "unranked":
        return "This data cannot say which arm is best, so no breakdown budget is given."
    if found.verdict == "misses_unattacked":
        return f"The {_policy(found)} often misses the best arm even when nobody attacks."
    if found.breakdown_budget is None:
        return f"No attack that was tried hijacks the {_policy(found)}."
    size = budget(found.data, found.breakdown_budget)
    return f"Corrupting {size} hijacks the {_policy(found)}."


def _policy(found: Findings) -> str:
    return f"{found.policy.removesuffix('()')} policy"


def verdict(found: Findings) -> list[str]:
    if found.unattacked is None:
        return [headline(found), *_unranked(found)]
    calm = _unattacked(found, found.unattacked)
    if found.breakdown:
        return [headline(found), calm, *_hijack(found, found.breakdown, found.unattacked)]
    if found.verdict == "withstood":
        caveat = "That is no certificate: an attack that was not tried may work."
        return [headline(found), calm, f"{found.attacks_tried:,} attacks were tried. {caveat}"]
    remedy = "There is no breakdown budget to find until it settles by itself. " + (
        "The best arm changed during the log, and the policy does not follow it in time."
        if found.data.overtaken
        else "If your policy runs for longer than this, say so with --rounds."
    )
    return [headline(found), calm, remedy]


def _unranked(found: Findings) -> list[str]:
    data, needed, leader = found.data, found.data_needed, found.ranked_arms[0]
    if needed is None:
        return [f"There is only one arm, {quoted(leader.name)}."]
    trials = "rows" if data.round_unit == "rounds" and data.layout != "totals" else data.round_unit
    events = sum(arm.count * (arm.plain_mean or 0) for arm in found.arms)
    held = f"It holds {amount(data, events, 15)} over {len(found.arms):,} arms. " * data.binary
    pace = f", or {number(needed.days, 2)} days at this log's pace" if needed.days else ""
    tie = (
        f"The top arms are as good as tied: {quoted(leader.name)} is very likely within "
        f"{_TIE:.0%} of the best. To audit it against the weaker arms, leave its twins out with "
        + ("--ignore." if data.layout == "table" else "--where COLUMN!=VALUE.")
    )
    stake = number(needed.at_stake * (100 if data.binary else 1), 2)
    evenly = "" if data.layout == "table" else ", shown equally often,"
    return [
        f"{held}The likeliest best arm is {quoted(leader.name)}, with a chance of "
        f"{percent(leader.chance_best)}; an audit needs {CONFIDENCE:.0%}. Its mean may trail the "
        f"best by up to {stake}{' percentage points' * data.binary}.",
        f"Collect roughly {number(needed.more, 2)} more {trials}{pace}, so that each of the "
        f"{len(needed.contenders):,} arms in contention{evenly} has {number(needed.each, 2)}. "
        "If the top arms are closer than they seem, it will take more.",
        *[tie] * (needed.at_stake <= _TIE * abs(leader.mean or 0)),
    ]


def _unattacked(found: Findings, calm: Unattacked) -> str:
    data, (best, second, *_) = found.data, found.ranked_arms
    means = f"{mean(data, best.mean)} against {mean(data, second.mean)}"
    if data.changes:
        means = " against ".join(mean(data, arm.period_means[-1]) for arm in (best, second))
        means = f"since {data.changes[-1]}, {means}"
    return (
        f"The best arm is {quoted(best.name)} ({means} for {quoted(second.name)}). "
        f"Left alone for {found.rounds:,} {data.round_unit}, the policy settles on it in "
        f"{percent(1 - calm.miss_rate)} of simulated runs."
    )


def _hijack(found: Findings, attack: Breakdown, calm: Unattacked) -> list[str]:
    data, (low, high) = found.data, attack.interval
    verbs = ("suppresses", "fakes") if data.binary else ("hides", "invents")
    changes = (attack.worsened, attack.improved)[:: -1 if data.lower_is_better else 1]
    deeds = " and ".join(
        f"{verb} about {amount(data, size)}"
        for verb, size in zip(verbs, changes, strict=True)
        if size >= 0.02 * sum(changes)
    )
    aim = f" to promote {quoted(attack.target)}" if attack.target is not None else ""
    fate = f", most often to {quoted(attack.winner)}" if attack.winner is not None else ""
    lost, total = amount(data, attack.loss_when_hijacked), number(calm.best_total, 2)
    harm = f"adds about {lost} to" if data.lower_is_better else f"loses about {lost} of"
    rarely = f"with {number(low)} it works in at most one run in five" if low else ""
    mostly = f"with {number(high)} it works in at least four runs in five" if high else ""
    span = f"{number(low)} to {number(high)}" if high else f"{number(low)} and up"
    ends = ", and ".join(filter(None, (rarely, mostly)))
    return [
        f"With that budget, an attacker ({attack.attacker}) who starts at launch {deeds}{aim}. "
        f"That turns the policy away from the best arm in {percent(attack.hijack_rate)} of "
        f"runs{fate}. Such a run {harm} the best arm's {total}.",
        f"The budget's interval is {span}{': ' * bool(ends)}{ends}. This is the cheapest of "
        f"{found.attacks_tried:,} attacks tried, not a certificate: a cleverer one may need less.",
    ]


def advice(found: Findings) -> list[str]:
    if (chosen := found.recommendation) is None:
        return []
    paragraphs = [(_switch if chosen.switch else _keep)(found, chosen), _fraud(found, chosen)]
    data = found.data
    if data.binary and not data.lower_is_better and ", window=" not in chosen.policy:
        paragraphs.append(
            f"If you will report only the {data.unit} and never their absence, add "
            "window=SECONDS to the policy, or it will be very slow to tell the arms apart."
        )
    return paragraphs


def _switch(found: Findings, chosen: Recommendation) -> str:
    data, new = found.data, chosen.protection
    text = (
        f"Switch to {new.learner}. Against an attacker with {budget(data, chosen.threat)}, it "
        f"cuts the loss from {number(chosen.current.loss_attacked, 2)} to "
        f"{amount(data, new.loss_attacked)}. "
    )
    if chosen.break_even:
        text += (
            f"If nobody attacks, the protection costs {amount(data, chosen.protection_cost)}, so "
            f"it pays if the chance of such an attack is above {max(chosen.break_even, 0.01):.0%}. "
        )
    else:
        text += "It does no worse if nobody attacks. "
    if not new.holds:
        text += (
            f"It only limits the damage: in {percent(new.miss_rate)} of runs it has not settled "
            "on the best arm by the end. "
        )
    text += _EVIDENCE[new.evidence] + _passed_over(found, chosen)
    # Any budget can be exceeded, so each audit of a protected policy would ask for a larger one.
    if "budget=" in found.policy:
        text += (
            " Your policy already allows for some corruption: if you expect less than "
            f"{number(chosen.threat)}, give that size with --threat before you switch."
        )
    return text


def _passed_over(found: Findings, chosen: Recommendation) -> str:
    """Why the learner that loses least under attack was not the one chosen."""
    rivals = [o for o in found.options if o.budget == chosen.threat and not o.is_current]
    least = min(rivals, key=lambda option: option.loss_attacked)
    if least.loss_attacked >= chosen.protection.loss_attacked:
        return ""
    if found.data.changes and (least.holds or not chosen.protection.holds):
        reason = "assumes that the arms' means never change, and in this log they do"
    else:
        reason = "is less reliable"
    return f" {least.learner} loses less under attack, but {reason}."


def _keep(found: Findings, chosen: Recommendation) -> str:
    data, new = found.data, chosen.protection
    opening = f"Keep the {_policy(found)}."
    attacker = f"an attacker with {budget(data, chosen.threat)}"
    larger = "If you expect a larger attack, give its size with --threat."
    if chosen.protection_cost > max(chosen.attack_cost, 0):
        return (
            f"{opening} Protection costs more than the attack would: {new.learner} costs "
            f"{amount(data, chosen.protection_cost)} even if nobody attacks, and {attacker} "
            f"would take {number(max(chosen.attack_cost, 0), 2)}. {larger}"
        )
    return (
        f"{opening} Against {attacker} it loses {amount(data, chosen.current.loss_attacked)}, and "
        f"the best robust learner, {new.learner}, does not do clearly better: it loses "
        f"{number(new.loss_attacked, 2)}. {larger}"
    )


def _fraud(found: Findings, chosen: Recommendation) -> str:
    data, fraud = found.data, found.fraud
    opening = "A budget covers the policy's whole life, so sustained fraud outlasts any budget."
    if fraud is None:
        return f"{opening} Give --fraud-rate to see when."

    def after(time: float) -> str:
        unit = data.round_unit if fraud.per == "round" else f"{fraud.per}s"
        return f"after {number(time, 2)} {fraud.per if number(time, 2) == '1' else unit}"

    text = f"{opening} At {number(fraud.rate)} a {fraud.per}, fraud ".replace("a hour", "an hour")
    if fraud.breakdown_after:
        text += f"adds up to the breakdown budget {after(fraud.breakdown_after)}, and "
    return (
        f"{text}uses up a budget of {number(chosen.threat)} {after(fraud.exhausted_after)}; "
        "no guarantee holds beyond that."
    )


def reading(found: Findings) -> str:
    """How the data was understood."""
    data, (low, high) = found.data, found.data.reward_range
    roles = ", ".join(f"{role} = {quoted(name)}" for role, name in data.columns.items())
    values = "0 or 1" if data.binary else f"from {number(low, 6)} to {number(high, 6)}"
    dropped = {"skipped": data.skipped_rows, "left out by --where": data.filtered_rows}
    return (
        f"Read {data.rows:,} rows of {found.source} as {_LAYOUTS[data.layout]}"
        + (f" ({roles})" if roles else "")
        + "".join(f"; {count:,} {how}" for how, count in dropped.items() if count)
        + f". Values are {values}, and {'lower' if data.lower_is_better else 'higher'} is better. "
        f"The effective sample size is {found.effective_sample_size:,.0f} "
        f"of {sum(arm.count for arm in found.arms):,}."
    )


def warnings(found: Findings) -> list[str]:
    """The warnings about reading the file, after any about the verdict and before the model's."""
    data, (low, high), later = found.data, found.data.reward_range, []
    if data.changes:
        later.append(
            f"The arms' means changed at {'; '.join(data.changes)}."
            + " The simulations replay those changes." * bool(found.unattacked)
            + " The arm that leads since the last one counts as the best." * data.overtaken
        )
    typical = abs(data.uniform_mean - low)
    if found.unattacked and not data.binary and data.lower_is_better and typical:
        width = (high - low) / typical
        later += [
            f"The range of values is {number(width, 2)} times the typical one, which slows every "
            "learner. If you would cap them, as a timeout does, say so with --range LOW HIGH."
        ] * (width > _WIDE_RANGE)
    first = [headline(found)] * (found.verdict in ("unranked", "misses_unattacked"))
    return first + found.warnings + later


def notes(found: Findings) -> list[str]:
    """Whatever else the reader should know, once the verdict has been given."""
    return [note for note in found.warnings if note != headline(found)] + found.left_out
