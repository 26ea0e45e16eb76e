"""The findings as tables, which the terminal and the page share."""

from collections.abc import Mapping

from unswayed.audit.findings import Findings, Option
from unswayed.audit.present import phrases
from unswayed.audit.present.phrases import number, percent
from unswayed.report.tables import Table

_VERDICTS = {
    "hijacked": "hijacked",
    "misses_unattacked": "misses the best arm unattacked",
    "withstood": "no attack found",
    "unranked": "cannot rank the arms",
}


def arms(found: Findings, most: int) -> Table:
    data, shown = found.data, found.ranked_arms[:most]
    caption = (
        "The arms" if len(found.arms) <= most else f"The top {most} of {len(found.arms):,} arms"
    )
    if "propensity" in data.columns:
        caption += ", with means weighted by 1/propensity"
    caption += ". Where an arm has little data, its interval leans towards the average arm."
    rows = [
        [
            arm.name,
            f"{arm.count:,}",
            phrases.mean(data, arm.mean),
            " to ".join(phrases.mean(data, end) for end in arm.interval),
            "over 99%" if arm.chance_best > 0.99 else percent(max(arm.chance_best, 1e-9)),
        ]
        for arm in shown
    ]
    header = ["arm", "count", "mean in the log", "model's 95% interval", "chance of being best"]
    return Table(caption, header, rows, [1, 2, 3, 4])


def options(found: Findings, *, detailed: bool) -> Table:
    """A robust learner's own budget is the attacker's, so its name is shown without it."""

    def row(option: Option) -> list[str]:
        name = option.learner + " (now)"
        if not option.is_current:
            name = option.learner.partition("(")[0] + " (fitted)" * (option.evidence == "measured")
        aim = f" for {option.target}" if option.target is not None else ""
        return [
            number(option.budget, 6),
            name,
            *(number(loss) for loss in (option.loss_unattacked, option.loss_attacked)),
            "yes" if option.holds else "no",
            *([option.attacker + aim, option.evidence] if detailed else []),
        ]

    unit = found.data.unit if found.data.binary else f"units of {found.data.unit}"
    caption = (
        f"Loss in {unit} over {found.rounds:,} {found.data.round_unit}, against always playing "
        "the best arm. Each robust learner is given the attacker's budget. It holds if it "
        "settles on the best arm in at least three runs in four. A fitted one explores only as "
        "much as this log's noise calls for."
    )
    header = ["budget", "learner", "no attack", "worst attack", "holds"]
    header += ["which attack", "guarantee"] if detailed else []
    return Table(caption, header, [row(option) for option in found.options], [0, 2, 3])


def groups(reports: Mapping[str, Findings], by: str) -> Table:
    def row(name: str, found: Findings) -> list[str]:
        answer, advice = _VERDICTS[found.verdict], ""
        if found.breakdown_budget:
            answer += f" by {phrases.budget(found.data, found.breakdown_budget)}"
        if chosen := found.recommendation:
            advice = chosen.learner if chosen.switch else f"keep {chosen.learner}"
        elif found.data_needed:
            advice = f"collect {number(found.data_needed.more, 2)} more {found.data.round_unit}"
        return [name, f"{len(found.arms):,}", found.best_arm or "", answer, advice]

    unranked = sum(found.verdict == "unranked" for found in reports.values())
    hijacked = sum(found.verdict == "hijacked" for found in reports.values())
    caption = (
        f"Of {len(reports):,} groups, {unranked:,} have too little data to rank their arms, and "
        f"in {hijacked:,} an attack was found that hijacks the policy. No budget here is a "
        "certificate: a cleverer attack may need less."
    )
    rows = [row(name, found) for name, found in reports.items()]
    return Table(caption, [by, "arms", "best arm", "verdict", "advice"], rows, [1])
