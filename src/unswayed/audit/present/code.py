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
