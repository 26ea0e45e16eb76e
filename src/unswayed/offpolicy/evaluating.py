"""From a user's log to estimates for the policies that they have in mind."""

import dataclasses
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pydantic

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError, unknown
from unswayed.core.validation import explain
from unswayed.logs import names
from unswayed.logs.log import describe_columns
from unswayed.logs.options import ReadOptions
from unswayed.logs.reading import read_rows
from unswayed.logs.rows import Rows
from unswayed.offpolicy.estimators import Estimate, Estimates, estimate
from unswayed.offpolicy.reward_model import RewardModel
from unswayed.report.text import printable

type Target = str | int | Mapping[Any, float]

FORMAT = 1

_MOST_ARMS = 10  # that are evaluated unasked


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. Printing it gives a summary.

    Attributes:
        columns: The column that was used for each role.
        logged_mean: The mean reward that the logged decisions earned.
        targets: The estimates for each target policy, under its name.
        warnings: What to know about how the log was read.
    """

    source: str
    rows: int
    skipped_rows: int
    columns: dict[str, str]
    unused_columns: list[str]
    lower_is_better: bool
    confidence: float
    logged_mean: float
    targets: dict[str, Estimates]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for NaN."""
        plain: dict[str, Any] = dataclasses.asdict(
            self, dict_factory=lambda items: {k: _plain(v) for k, v in items}
        )
        for name, found in self.targets.items():
            plain["targets"][name]["supported"] = found.supported
        return {"format": FORMAT, **plain}

    def __str__(self) -> str:
        lines = [
            f"The {self.rows:,} decisions in {self.source} had a mean reward of "
            f"{self.logged_mean:.4g}; {'lower' if self.lower_is_better else 'higher'} is better.",
            describe_columns(self.columns, self.unused_columns),
            *(f"Note: {note}" for note in self.warnings),
        ]
        for name, found in self.targets.items():
            if found.supported:
                lines += ["", f"{name}: effective sample size {found.effective_sample_size:,.0f}"]
                lines += _table(found, self.confidence)
            else:
                lines += ["", f"{name}: this log cannot support an estimate."]
                lines += [f"  {problem}" for problem in found.problems]
        return "\n".join(map(printable, lines))


def evaluate(
    log: object,
    target: Target | Sequence[Target] = (),
    *,
    target_arm: str | None = None,
    target_probability: str | None = None,
    randomised: bool = False,
    budget: float | None = None,
    confidence: float = 0.95,
    **options: Any,
) -> Evaluation:
    """Estimate what other policies would have earned on the visits in a log.

    Args:
        log: A path, a durable policy's file, or a pandas or Polars frame.
        target: "uniform", an arm, shares such as {"a": 0.7, "b": 0.3} or "a=0.7,b=0.3", or a list
            of those. With no target of any kind: uniform, and each of the ten arms shown most.
        target_arm: A column with the arm that a new policy would have chosen in each row.
        target_probability: A column with the chance that a new policy gives to the logged arm.
        randomised: The log has no propensities, since its arms were drawn in fixed shares.
        budget: Corruption in reward units, for each estimate's `reach`.
        confidence: Of the intervals.
        options: How to read the log, such as `reward="revenue"`; `features=["age", "country"]`
            gives the doubly robust estimate's model its inputs.
    """
    rows, checked = _read(log, options, target_arm, target_probability)
    propensities = _propensities(rows, randomised)
    if checked.reward_range:
        rows = dataclasses.replace(rows, reward=np.clip(rows.reward, *checked.reward_range))
    model, warnings = RewardModel(rows), list(rows.notes)
    targets = [target] if isinstance(target, str | int | Mapping) else list(target)
    if not (targets or target_arm or target_probability):
        shown = np.argsort(-np.bincount(rows.arm), kind="stable")[:_MOST_ARMS]
        targets = ["uniform", *({rows.arms[arm]: 1.0} for arm in sorted(shown))]
        if len(rows.arms) > _MOST_ARMS:
            warnings.append(f"Of {len(rows.arms):,} arms, the {_MOST_ARMS} shown most are listed.")
    found = {
        name: estimate(
            rows.reward,
            propensities,
            chances,
            None if predicted is None else (model.logged, predicted),
            reward_range=checked.reward_range,
            budget=budget,
            confidence=confidence,
        )
        for name, chances, predicted in _policies(rows, targets, model)
    }
    is_cost = checked.lower_is_better
    return Evaluation(
        source=rows.name,
        rows=len(rows),
        skipped_rows=rows.skipped,
        columns=rows.columns,
        unused_columns=rows.unused,
        lower_is_better=names.mentions(rows.reward_name, names.COSTS)
        if is_cost is None
        else is_cost,
        confidence=confidence,
        logged_mean=float(rows.reward.mean()),
        targets=found,
        warnings=warnings,
    )


def _read(
    log: object, options: dict[str, Any], arm: str | None, probability: str | None
) -> tuple[Rows, ReadOptions]:
    name = "the data frame"
    if isinstance(log, str | os.PathLike):
        from unswayed.online.durable.log import find_policy, read_log  # which loads the compiler

        if policy := find_policy(log):
            name, log = policy.shown, (frame := read_log(policy.place))
            known = {key: frame.attrs[key] for key in ("reward_range", "lower_is_better")}
            options = known | {key: value for key, value in options.items() if value is not None}
            if not (options.get("features") or frame.attrs["shared"]):  # or they depend on the arm
                options["features"] = frame.attrs["feature_columns"]
    try:
        checked = ReadOptions.model_validate(options)
    except pydantic.ValidationError as error:
        raise explain(error, "evaluate", ReadOptions.model_fields) from None
    given = {"target_arm": arm, "target_probability": probability}
    targets = {role: column for role, column in given.items() if column}
    return read_rows(log, checked, targets=targets, name=name), checked


def _propensities(rows: Rows, randomised: bool) -> Floats:
    if rows.count is not None:
        raise InputError(
            f"{rows.name} holds totals, and an evaluation needs a row for each decision"
        )
    if rows.propensity is not None:
        return rows.propensity
    if not randomised:
        raise InputError(
            f"{rows.name} does not say what chance each arm had of being chosen; name that column "
            "with --propensity, or add --randomised if arms were drawn at random in fixed shares"
        )
    return np.bincount(rows.arm)[rows.arm] / len(rows)


def _policies(
    rows: Rows, targets: list[Target], model: RewardModel
) -> Iterator[tuple[str, Floats, Floats | None]]:
    """Each target's name, its chance of each logged arm, and the model's value of its choices."""
    for target in targets:
        name, shares = _shares(rows, target)
        yield name, shares[rows.arm], model.for_shares(shares)
    if rows.target_arm is not None:
        codes = {arm: code for code, arm in enumerate(rows.arms)}
        chosen, texts = rows.target_arm.sorted_names()
        if strangers := [text for text in texts if text not in codes]:
            raise InputError(f"--target-arm: the log never shows the arm {strangers[0]!r}")
        arms = np.array([codes[text] for text in texts])[chosen]
        yield rows.columns["target_arm"], (arms == rows.arm).astype(float), model.for_choices(arms)
    if rows.target_probability is not None:
        yield rows.columns["target_probability"], rows.target_probability, None


def _shares(rows: Rows, target: Target) -> tuple[str, Floats]:
    if target == "uniform":
        return "uniform", np.full(len(rows.arms), 1 / len(rows.arms))
    wanted: Mapping[Any, Any]
    if isinstance(target, Mapping):
        wanted = target
    elif str(target) in rows.arms or "=" not in str(target):
        wanted = {target: 1}
    else:
        wanted = {
            arm.strip(): share
            for arm, _, share in (part.rpartition("=") for part in str(target).split(","))
        }
    shares = np.zeros(len(rows.arms))
    for arm, share in wanted.items():
        if str(arm) not in rows.arms:
            raise InputError(f"--target: {unknown('arm', str(arm), rows.arms[:100])}")
        try:
            shares[rows.arms.index(str(arm))] = float(share)
        except TypeError, ValueError:
            raise InputError(
                f"--target: the share of {arm!r} should be a number, not {share!r}"
            ) from None
    if not ((shares >= 0).all() and abs(shares.sum() - 1) < 1e-6):
        raise InputError(
            f"--target: the shares should be from 0 up and sum to 1, not {shares.sum():g}"
        )
    played = {rows.arms[arm]: shares[arm] for arm in shares.nonzero()[0]}
    name = ", ".join(f"{arm} {100 * share:.4g}%" for arm, share in played.items())
    return (f"always {next(iter(played))}" if len(played) == 1 else name), shares


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _table(found: Estimates, confidence: float) -> list[str]:
    def line(label: str, value: str, interval: str, reach: str) -> str:
        return f"  {label:<15}{value:<12}{interval:<26}{reach}"

    def cells(one: Estimate) -> tuple[str, str, str]:
        return (
            f"{one.value:.4g}",
            "{:.4g} to {:.4g}".format(*one.interval),
            "{:.4g} to {:.4g}".format(*one.reach),
        )

    kinds = {"IPS": found.ips, "SNIPS": found.snips, "doubly robust": found.doubly_robust}
    header = line(
        "", "estimate", f"{100 * confidence:g}% interval", f"with a budget of {found.budget:g}"
    )
    return [header, *(line(label, *cells(one)) for label, one in kinds.items() if one)]
