"""Components and policies as the Python that builds them."""

import dataclasses
import math
from typing import Any

from unswayed.audit.findings import Features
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


def _declaration(features: dict[str, list[str]]) -> str:
    if not any(features.values()):
        return repr(list(features))
    kinds = (f"{name!r}: {list(values) or 'float'}" for name, values in features.items())
    return f"{{{', '.join(kinds)}}}"


def imports(line: str) -> str:
    """What a `policy_line` needs."""
    module = "contextual as cx" if line.startswith("Policy(cx.") else "bandits"
    return f"from unswayed import Policy, {module}"


def policy_line(learner: Learner, log: Log, fitted: Features | None = None) -> str:
    """It keeps a durable policy's arms and settings, so that the calling code still works."""
    scale, (arms, kept) = log.scale, log.service or Service({}, {})
    declared: Any = kept.get("features") or (fitted.names if fitted else {})
    features = dict(declared)
    settings = kept | {
        "reward_range": (scale.low, scale.high),
        "lower_is_better": scale.lower_is_better,
    }
    settings.pop("features", None)
    usual = dict(PolicySettings.checked(features=tuple(features.items())))
    if window := kept.get("window"):  # an endless one has no usual limit
        usual["max_pending"] = window != math.inf and (
            PolicySettings.checked(window, features=tuple(features.items())).max_pending
        )
    arguments = [
        ("cx." if learner.contextual else "bandits.") * learner.is_built_in() + spelled(learner),
        f"arms={[arms.get(arm, arm) for arm in log.arms]!r}",
        *[f"features={_declaration(features)}"] * bool(features),
        *(f"{key}={_literal(value)}" for key, value in settings.items() if value != usual[key]),
    ]
    takes_raw = learner.contextual and not getattr(learner, "takes_standardised", False)
    if takes_raw and fitted and fitted.scaling and not kept.get("features"):
        centres = {name: float(f"{pair[0]:.8g}") for name, pair in fitted.scaling.items()}
        scales = {name: float(f"{pair[1]:.2g}") for name, pair in fitted.scaling.items()}
        arguments += [f"centre={centres!r}", f"scale={scales!r}"]  # as it was simulated
    return f"Policy({', '.join(arguments)})"
