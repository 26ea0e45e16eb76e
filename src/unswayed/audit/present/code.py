"""Components and policies as the Python that builds them."""

import dataclasses
import math

from unswayed.bandits import Learner
from unswayed.core.components import Component
from unswayed.logs.log import Log, Service
from unswayed.online.settings import Settings as PolicySettings


def spelled(component: Component) -> str:
    """The call that builds a component, without the arguments that are left at their defaults."""
    defaults = {field.name: field.default for field in dataclasses.fields(component)}
    given = {key: value for key, value in component.settings().items() if value != defaults[key]}
    return f"{component.name}({', '.join(f'{key}={_literal(given[key])}' for key in given)})"


def _literal(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float):
        return (
            repr(float(value)).removesuffix(".0") if math.isfinite(value) else f"float('{value}')"
        )
    return repr(value)


def policy_line(learner: Learner, log: Log) -> str:
    """It keeps a durable policy's arms and settings, so that the calling code still works."""
    scale, (arms, kept) = log.scale, log.service or Service({}, {})
    settings = kept | {
        "reward_range": (scale.low, scale.high),
        "lower_is_better": scale.lower_is_better,
    }
    usual = dict(PolicySettings.checked(window=None))
    if window := kept.get("window"):  # an endless one has no usual limit
        usual["max_pending"] = window != math.inf and PolicySettings.checked(window).max_pending
    arguments = [
        "bandits." * learner.is_built_in() + spelled(learner),
        f"arms={[arms.get(arm, arm) for arm in log.arms]!r}",
        *(f"{key}={_literal(value)}" for key, value in settings.items() if value != usual[key]),
    ]
    return f"Policy({', '.join(arguments)})"
