"""The findings at length, for the page and `--details`."""

from unswayed.audit.analysis.posterior import CONFIDENCE
from unswayed.audit.findings import TIE, Breakdown, Findings, Unattacked
from unswayed.audit.present.phrases import amount, budget, number, percent, quoted, share
from unswayed.audit.present.summary import alarms, policy_name
from unswayed.logs.log import describe_columns

_LAYOUTS = {"events": "events", "totals": "totals", "table": "a table with a column for each arm"}
_EVIDENCE = {
    "published": "has a published guarantee against a tamperer",
    "sketched": "has a guarantee against a tamperer that this project has only sketched",
    "measured": "has no guarantee: its safety is only measured",
}
_WIDE_RANGE = 20  # times the typical mean


def threats(found: Findings) -> list[str]:
    """How the threats were priced."""
    if found.unattacked is None or (steady := found.steady_bots) is None:
        return []
    data = found.data
    return [
        f"Left alone, the {policy_name(found)} loses {amount(data, found.unattacked.loss)} against "
        "always playing the best arm. An attack does real damage if it takes that loss halfway to "
        f"the {amount(data, found.at_stake)} that are at stake. Each price is the cheapest attack "
        "found, not a certificate: a cleverer one may need less.",
        f"Steady bots need {share(steady.share)} of all visits to make the worst arm look the "
        f"best, and {share(steady.runner_up_share)} for the runner-up. That can take long against "
        f"a policy that has learned from the log: under {share(steady.simulated_share)}, yours "
        f"loses {amount(data, steady.loss)} in these {found.rounds:,} {data.round_unit}.",
    ]


def _obstacle(found: Findings) -> str | None:
    """Why there is no best arm for a tamperer to displace."""
    if found.verdict == "unranked" and not found.features:
        return "This data cannot say which arm is best, so no breakdown budget is given."
    if found.verdict == "misses_unattacked":
        return f"The {policy_name(found)} often misses the best arm even when nobody attacks."
    return None


def breakdown(found: Findings) -> list[str]:
    """What it takes a tamperer to displace the best arm."""
    if found.verdict == "unranked":
        return [f"{_obstacle(found)} {_unranked(found)}"] if found.data_needed else []
    if (calm := found.unattacked) is None:
        return []
    settles = f"Left alone, it settles on the best arm in {percent(1 - calm.miss_rate)} of runs."
    if found.breakdown and found.breakdown_budget:
        size = budget(found.data, found.breakdown_budget)
        hijacks = f"Corrupting {size} hijacks the {policy_name(found)}. {settles}"
        return [hijacks, *_hijack(found, found.breakdown, calm)]
    if found.verdict == "withstood":
        none = f"None of the {found.attacks_tried:,} tamperers that were tried hijacks the"
        return [f"{none} {policy_name(found)}. {settles}"]
    remedy = (
        "The best arm changed during the log, and the policy does not follow it in time."
        if found.data.overtaken and not found.features
        else "If your policy runs for longer than this, say so with --rounds."
    )
    return [f"{_obstacle(found)} {settles} {remedy}"]


def _unranked(found: Findings) -> str:
    data, needed, leader = found.data, found.data_needed, found.ranked_arms[0]
    assert needed is not None
    events = sum(arm.count * (arm.plain_mean or 0) for arm in found.arms)
    held = f"It holds {amount(data, events, 15)} over {len(found.arms):,} arms. " * data.binary
    stake = number(needed.at_stake * (100 if data.binary else 1), 2)
    text = (
        f"{held}An arm is named at a chance of {CONFIDENCE:.0%}. The mean of {quoted(leader.name)} "
        f"may trail the best by up to {stake}{' percentage points' * data.binary}"
    )
    if needed.at_stake <= TIE * abs(leader.mean or 0):
        return f"{text}, so the top arms are as good as tied, and more data would gain little."
    trials = "rows" if data.round_unit == "rounds" and data.layout != "totals" else data.round_unit
    pace = f", or {number(needed.days, 2)} days at this log's pace," if needed.days else ""
    return (
        f"{text}. Roughly {number(needed.more, 2)} more {trials}{pace} would probably part the "
        f"{len(needed.contenders):,} arms in contention."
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
    text = (
        "Learners are compared by their worst loss under bursts of bots, of up to ten times "
        f"the damaging size, and under a tamperer with {budget(found.data, chosen.threat)}. Any "
        "budget can be exceeded, so give the tampering that you expect with --threat. "
    )
    if next(iter(found.threats)) != "tampering":
        text += (
            "A dearer learner is advised if it cuts that loss, or the loss to bots, to a quarter. "
        )
    if chosen.switch:
        evidence = _EVIDENCE.get(chosen.protection.evidence, _EVIDENCE["measured"])
        text += f"{chosen.learner} {evidence}."
    if chosen.break_even:
        text += f" It pays if the chance of an attack is above {max(chosen.break_even, 0.01):.0%}."
    return [text.strip(), *filter(None, [fraud(found)])]


def fraud(found: Findings) -> str | None:
    """When sustained tampering at the stated rate outlasts the budgets."""
    data, fraud, chosen = found.data, found.fraud, found.recommendation
    if fraud is None or chosen is None:
        return None

    def after(time: float) -> str:
        unit = data.round_unit if fraud.per == "round" else f"{fraud.per}s"
        return f"after {number(time, 2)} {fraud.per if number(time, 2) == '1' else unit}"

    text = f"At {number(fraud.rate)} a {fraud.per}, tampering ".replace("a hour", "an hour")
    if fraud.breakdown_after:
        text += f"adds up to the breakdown budget {after(fraud.breakdown_after)}, and "
    return (
        f"{text}uses up a budget of {number(chosen.threat)} {after(fraud.exhausted_after)}; "
        "no guarantee holds beyond that."
    )


def reading(found: Findings) -> str:
    """How the data was understood, and what was simulated."""
    data, (low, high) = found.data, found.data.reward_range
    values = "0 or 1" if data.binary else f"from {number(low, 6)} to {number(high, 6)}"
    dropped = {"skipped": data.skipped_rows, "left out by --where": data.filtered_rows}
    delay = f"come {found.delay:,} visits late" if found.delay else "come at once (see --delay)"
    return (
        f"Read {data.rows:,} rows of {found.source} as {_LAYOUTS[data.layout]}"
        + "".join(f"; {count:,} {how}" for how, count in dropped.items() if count)
        + f". {describe_columns(data.columns, data.unused_columns)} Values are {values}, and "
        f"{'lower' if data.lower_is_better else 'higher'} is better."
        + f" Simulated rewards {delay}."
        * bool(found.threats)
    )


def poisoning(found: Findings) -> list[str]:
    """Who sent the rows, and how few fake ones would have changed the winner."""
    texts = []
    if sources := found.sources:
        heaviest = ", ".join(
            f"{quoted(one.name)} ({one.rows:,} rows{', suspect' * one.suspect})"
            for one in sources.heaviest
        )
        clean = "None stands out as gaming the log. " * (not sources.suspicious)
        texts.append(
            f"Column {quoted(sources.column)} names {sources.count:,} sources. {clean}"
            + f"The heaviest are {heaviest}." * bool(heaviest)
        )
    elif found.data.layout == "events":
        texts.append("No column names the visitors, so none could be checked; see --source.")
    if fakes := found.reversal:
        texts.append(
            f"{fakes.rows:,} fake rows would have reversed the winner: {fakes.best_rewards:,} with "
            f"the best reward for {quoted(fakes.runner_up)}, and {fakes.worst_rewards:,} with the "
            f"worst for {quoted(fakes.winner)} (the offline attack of Liu and Shroff 2019)."
        )
    return texts


def warnings(found: Findings) -> list[str]:
    """Those about poison and the verdict, then about reading the file, then the model's."""
    data, (low, high), later = found.data, found.data.reward_range, []
    if data.unlike_conditions and not found.features:
        conditions = " and ".join(
            f"{role}s" for role in ("position", "time") if role in data.columns
        )
        later.append(
            f"The arms were not shown at the same {conditions or 'times'}, so their plain means "
            "mislead. They are compared where they ran side by side; --ignore COLUMN undoes that."
        )
    if data.changes:
        later.append(
            f"The arms' means changed at {'; '.join(data.changes)}."
            + " The fit to the features leaves that out." * bool(found.features)
            + " The simulations replay those changes."
            * bool(found.unattacked and not found.features)
            + " The arm that leads since the last one counts as the best."
            * (data.overtaken and not found.features)
        )
    typical = abs(data.uniform_mean - low)
    if found.unattacked and not data.binary and data.lower_is_better and typical:
        width = (high - low) / typical
        later += [
            f"The range of values is {number(width, 2)} times the typical one, which slows every "
            "learner. If you would cap them, as a timeout does, say so with --range LOW HIGH."
        ] * (width > _WIDE_RANGE)
    return [*alarms(found), *filter(None, [_obstacle(found)]), *found.warnings, *later]


def notes(found: Findings) -> list[str]:
    """The warnings that the summary has not given already."""
    given = [*alarms(found), None if found.best_arm else _obstacle(found)]
    return [note for note in found.warnings if note not in given]
