"""The findings as tables, which the terminal and the page share."""

from collections.abc import Mapping

from unswayed.audit.findings import Findings, Option
from unswayed.audit.present import phrases, summary
from unswayed.audit.present.phrases import number, percent
from unswayed.report.tables import Table


def arms(found: Findings, most: int) -> Table:
    data, shown = found.data, found.ranked_arms[:most]
    caption = (
        "The arms" if len(found.arms) <= most else f"The top {most} of {len(found.arms):,} arms"
    )
    if "propensity" in data.columns:
        caption += ", with means weighted by 1/propensity"
    caption += (
        f". The effective sample size is {found.effective_sample_size:,.0f} of "
        f"{sum(arm.count for arm in found.arms):,}."
    )
    if found.features:
        best_for = found.features.best_for
        shown = sorted(found.arms, key=lambda arm: -best_for[arm.name])[:most]
        header = ["arm", "count", "mean in the log", "visitors for whom it is best"]
        rows = [
            [arm.name, f"{arm.count:,}", phrases.mean(data, arm.mean), percent(best_for[arm.name])]
            for arm in shown
        ]
        return Table(caption, header, rows, [1, 2, 3])
    adjusted = data.unlike_conditions
    rows = [
        [
            arm.name,
            f"{arm.count:,}",
            phrases.mean(data, arm.mean),
            *[phrases.mean(data, arm.adjusted_mean)] * adjusted,
            " to ".join(phrases.mean(data, end) for end in arm.interval),
            "over 99%" if arm.chance_best > 0.99 else percent(max(arm.chance_best, 1e-9)),
        ]
        for arm in shown
    ]
    means = ["mean in the log", *["under like conditions"] * adjusted]
    header = ["arm", "count", *means, "95% interval", "chance of being best"]
    return Table(caption, header, rows, list(range(1, len(header))))


def options(found: Findings) -> Table:
    def row(option: Option) -> list[str]:
        losses = (option.losses.get(name) for name in found.threats)
        return [
            option.learner + " (now)" * option.is_current,
            number(option.loss_unattacked),
            "≥ " * (not option.met_every_attack) + number(option.worst_loss),
            *("" if loss is None else number(loss) for loss in losses),
        ]

    caption = (
        f"Loss in {phrases.unit(found.data)} over {summary.horizon(found)}, against always playing "
        "the best arm, under the worst attack of each kind. A learner marked ≥ was already behind, "
        "and did not meet every attack."
    )
    header = ["learner", "no attack", "worst", *(summary.THREATS[n].lower() for n in found.threats)]
    return Table(caption, header, list(map(row, found.options)), list(range(1, len(header))))


def by_stake[Found: Findings](reports: Mapping[str, Found]) -> list[tuple[str, Found]]:
    return sorted(reports.items(), key=lambda group: -group[1].at_stake)


def groups(reports: Mapping[str, Findings], by: str, most: int | None = None) -> Table:
    def row(name: str, found: Findings) -> list[str]:
        attack = advice = ""
        if threat := summary.leading_threat(found):
            attack = summary.cost(found, threat, found.threats[threat].cost or 0)
        elif found.threats:
            attack = "none found"
        if chosen := found.recommendation:
            advice = chosen.learner if chosen.switch else f"keep {chosen.learner}"
        interval = " to ".join(number(end, 2) for end in found.stake.interval)
        cells = [name, number(found.at_stake, 2), interval, attack, advice, found.best_arm or ""]
        return cells + ["yes" * bool(summary.alarms(found))] * any_alarm

    ranked, any_alarm = by_stake(reports), any(map(summary.alarms, reports.values()))
    simulated = sum(bool(found.threats) for found in reports.values())
    switching = sum(bool(f.recommendation and f.recommendation.switch) for f in reports.values())
    lengths = {found.rounds for found in reports.values()}
    first = ranked[0][1]
    within = f"{first.rounds:,} {first.data.round_unit}" if len(lengths) == 1 else "its run"
    caption = (
        f"{len(reports):,} groups, by the {phrases.unit(first.data)} that each would lose in "
        f"{within} if steered to its worst arm. Attacks were simulated on {simulated:,}"
        + " (see --top)" * (simulated < len(reports))
        + f", and a switch is advised for {switching:,}."
    )
    header = [by, "at stake", "interval", "cheapest damaging attack", "advice", "best arm"]
    header += ["looks gamed"] * any_alarm
    return Table(caption, header, [row(*group) for group in ranked[:most]], [1, 2, 3])
