"""One policy as the service holds it."""

import contextlib
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from unswayed.core.errors import InputError
from unswayed.online import Decision, DurablePolicy, HeavySource, Policy
from unswayed.online.durable.address import is_url
from unswayed.service import messages
from unswayed.service.batching import Batcher
from unswayed.service.config import PolicyConfig
from unswayed.service.trend import Trend

_COMMON = tuple(messages.Offer.model_fields)


class Served:
    """Only the coroutines may be called on the event loop; the rest can wait for the database."""

    def __init__(self, policy: DurablePolicy) -> None:
        self.policy, self.trend = policy, Trend()
        self._is_host = policy.status().host is not None
        self._is_shared = policy.settings.shared
        self._decisions = Batcher(self._decide_each, min(policy.settings.max_pending, 1000))
        self._rewards = Batcher(self.reward_batch)

    def _check(self, offer: messages.Offer) -> None:
        """A policy's first `actions` would reconfigure it for good, which a client may not do."""
        if offer.actions is not None and not self._is_shared:
            raise InputError("actions are for a policy with features and `shared = true`")

    async def decide(self, request: messages.Decide) -> Decision:
        self._check(request)
        if self._is_host:  # which never waits
            return self.policy.choose(**vars(request))
        offer = repr([getattr(request, name) for name in _COMMON])
        likeness = offer, request.source is None, request.context is None
        return await self._decisions.submit(likeness, request)

    def _decide_each(self, requests: list[messages.Decide]) -> list[Decision]:
        first = requests[0]
        sources = None if first.source is None else [one.source for one in requests]
        contexts = None if first.context is None else [one.context for one in requests]
        return self._choose_many(len(requests), first, sources=sources, contexts=contexts)

    def decide_batch(self, request: messages.DecideBatch) -> list[Decision]:
        self._check(request)
        if not (count := request.count or len(request.sources or request.contexts or ())):
            raise InputError("give a count, sources or contexts")
        return self._choose_many(count, request, sources=request.sources, contexts=request.contexts)

    def _choose_many(self, count: int, offer: messages.Offer, **each: Any) -> list[Decision]:
        common = {name: getattr(offer, name) for name in _COMMON}
        return list(self.policy.choose_many(count, **common, **each))

    async def reward(self, request: messages.Reward) -> bool:
        return await self._rewards.submit(request.time is None, request)

    def reward_batch(self, rewards: list[messages.Reward]) -> list[bool]:
        times: Any = None
        if any(one.time is not None for one in rewards):
            times = [time.time() if one.time is None else one.time for one in rewards]
        ids, values = [one.id for one in rewards], [one.reward for one in rewards]
        counted: list[bool] = self.policy.update_many(ids, values, time=times).tolist()
        return counted

    def retract(self, request: messages.Retract) -> int:
        now = datetime.now(UTC)
        heavy = [HeavySource(messages.key_from(key), 0, now) for key in request.keys]
        if bool(request.ids) == bool(sources := [*request.sources, *heavy]):
            raise InputError("give either ids, or sources and keys")
        return self.policy.retract(source=sources) if sources else self.policy.retract(request.ids)


def open_policy(database: str, name: str, config: PolicyConfig, reconfigure: bool) -> DurablePolicy:
    """In PostgreSQL, or else in the file NAME.sqlite in the folder `database`."""
    if is_url(database):
        opening = partial(Policy.open, database, name=name)
    else:
        opening = partial(Policy.open, Path(database, f"{name}.sqlite"))
    try:
        return opening(config.learner, config.arms, reconfigure=reconfigure, **config.settings)
    except InputError as error:
        raise InputError(str(error).replace("reconfigure=True", "--reconfigure")) from None


def compile_for(policy: Policy) -> None:
    """Make each kind of call on a policy like this one, so that no request waits for a compiler."""
    arms = policy.arms
    twin = Policy(policy.learner, arms, **dict(policy.settings))
    row = [categories[0] if categories else 0.0 for _, categories in twin.settings.features]
    features = {"actions": [row] * len(arms)} if twin.settings.shared else {"context": row or None}
    choose: Callable[..., Decision] = partial(twin.choose, **features)
    calls: list[Callable[[], object]] = [
        lambda: twin.update(choose(source="a"), twin.settings.worst),
        lambda: choose(arms[:1]),
        lambda: twin.retract(source="a"),
        twin.status,
        lambda: twin.change_arms(add=arms[:1], retire=arms[:1]),
        choose,
    ]
    for call in calls:
        with contextlib.suppress(InputError):  # this learner cannot do that
            call()
