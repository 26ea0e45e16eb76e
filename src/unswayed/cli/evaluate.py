"""`unswayed evaluate`."""

import json as json_text
from typing import Annotated, Any

import typer


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


def evaluate(
    log: Annotated[str, typer.Argument(help="A log with propensities; - for standard input.")],
    target: Annotated[
        list[str] | None, _option("POLICY", "uniform, an arm, or shares such as a=0.7,b=0.3.")
    ] = None,
    target_arm: Annotated[
        str | None, _option("COLUMN", "A new policy's choice in each row.")
    ] = None,
    target_probability: Annotated[
        str | None, _option("COLUMN", "A new policy's chance of the logged arm.")
    ] = None,
    features: Annotated[
        list[str] | None, _option("COLUMNS", "For the reward model, with commas between.")
    ] = None,
    randomised: Annotated[
        bool, typer.Option("--randomised", help="Arms were drawn at random in fixed shares.")
    ] = False,
    budget: Annotated[
        float | None, _option("AMOUNT", "Corruption to allow for; by default one whole reward.")
    ] = None,
    confidence: Annotated[float, _option("LEVEL", "Of the intervals.")] = 0.95,
    arm: Annotated[str | None, _option("COLUMN", "The arm. Usual names need no flag.")] = None,
    reward: Annotated[str | None, _option("COLUMN", "The reward or the cost.")] = None,
    propensity: Annotated[str | None, _option("COLUMN", "The logged arm's probability.")] = None,
    time: Annotated[str | None, _option("COLUMN", "When each row happened.")] = None,
    ignore: Annotated[list[str] | None, _option("COLUMN", "Treat a column as absent.")] = None,
    where: Annotated[
        list[str] | None, _option("COLUMN=VALUE", "Keep only these rows; != also works.")
    ] = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Count unusable rows, and carry on.")
    ] = False,
    missing: Annotated[str | None, _option("MARK", "What marks a failed measurement.")] = None,
    blank: Annotated[float | None, _option("NUMBER", "What an empty reward stands for.")] = None,
    reward_range: Annotated[
        tuple[float, float] | None, _option("LOW HIGH", "The rewards' range.", "--range")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Estimate what another policy would have earned on a log."""
    from unswayed import offpolicy

    found = offpolicy.evaluate(
        log,
        target or (),
        target_arm=target_arm,
        target_probability=target_probability,
        randomised=randomised,
        budget=budget,
        confidence=confidence,
        features=features or (),
        arm=arm,
        reward=reward,
        propensity=propensity,
        time=time,
        ignore=ignore or (),
        where=where or (),
        skip_bad_rows=skip_bad_rows,
        missing=missing,
        blank=blank,
        reward_range=reward_range,
    )
    print(json_text.dumps(found.to_dict(), indent=1, allow_nan=False) if json else found)
