"""The adapter that lifts a plain learner's kernels, which take no offer and no memo."""

import inspect
from collections.abc import Callable
from typing import Any

from unswayed.bandits.game import Offer, Ticket
from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream

Kernel = Callable[..., Any]

_FULL_LENGTH = {"choose": 6, "update": 6, "forget": 6, "probabilities": 5}


def is_short(learner: object, name: str) -> bool:
    """Whether a kernel has fewer required parameters than its full form."""
    parameters = inspect.signature(getattr(learner, name)).parameters.values()
    return sum(one.default is one.empty for one in parameters) < _FULL_LENGTH[name]


def in_full(learner: object, name: str) -> Kernel:
    """The kernel `name` with the parameters of its full form."""
    kernel: Kernel = getattr(learner, name)

    def choose(state: Any, run: int, t: int, offer: Offer, memo: Floats, stream: Stream) -> Any:
        return kernel(state, run, t, stream)

    def learn(
        state: Any, run: int, ticket: Ticket, memo: Floats, reward: float, stream: Stream
    ) -> None:
        kernel(state, run, ticket, reward, stream)

    def probabilities(state: Any, run: int, t: int, offer: Offer, out: Floats) -> None:
        kernel(state, run, t, out)

    lifted: dict[str, Kernel] = {
        "choose": choose,
        "update": learn,
        "forget": learn,
        "probabilities": probabilities,
    }
    return lifted[name] if is_short(learner, name) else kernel
