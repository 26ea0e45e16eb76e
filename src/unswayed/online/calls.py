"""`choose` and `update` on a state: check the input, run the kernel, and note the event.

A single call and a batch run the same kernel on the same buffers.
"""

import reprlib
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unswayed.bandits.sources import Source
from unswayed.core.arrays import Floats, Ints
from unswayed.core.errors import InputError
from unswayed.online import events, ids
from unswayed.online.arms import Arm
from unswayed.online.decisions import Decision, Decisions, Ids, as_times
from unswayed.online.events import CLIPPED, DECISION, REWARD, Decided, Rewarded
from unswayed.online.kernels import buffers as ask
from unswayed.online.kernels.buffers import CHUNK, LATEST, copy_rows
from unswayed.online.kernels.rules import FAR_OUTSIDE
from unswayed.online.state import NO_ID, PolicyState

_THE_LATEST, _DRAW, _RECORD = 1 + LATEST, 1 + ask.DETACHED, 1 + ask.RECORDED
_new_tuple: Callable[..., Decision] = tuple.__new__  # half the cost of `Decision(...)`


# The arms on offer, the (fields,) of `DecisionRows`, and the memo if the learner has one.
type Drawn = tuple[list[Arm] | None, Ints, Floats | None]


def packed_offer(state: PolicyState, available: list[Arm] | None) -> bytes:
    if available is None:
        return b""
    if not available:
        raise InputError("available is empty; there must be an arm to choose")
    offered = np.zeros(len(state.arms.live), bool)
    offered[state.bound.input.positions[state.arms.keys(available)]] = True
    return b"" if offered.all() else events.pack_offer(offered)


def _flags(state: PolicyState, has_source: bool, learn: bool, sticky: bool | None) -> int:
    if learn not in (True, False) or sticky not in (True, False, None):
        raise InputError(f"learn and sticky are True or False, not {learn!r} and {sticky!r}")
    if sticky and not has_source:
        raise InputError("sticky=True keeps a source's arm, so it needs a source")
    sticks = has_source and (state.bound.settings.sticky if sticky is None else sticky)
    return ask.SOURCES * has_source | ask.UNTAUGHT * (not learn) | ask.STICKY * bool(sticks)


def _decided(
    state: PolicyState, flags: int, offer: bytes, rows: NDArray[Any], memo: Floats
) -> Decided:
    writer = state.buffers.writer.own.item()
    return Decided(state.now[0], writer, flags & ask.STICKY != 0, offer, rows, memo)


def choose(
    state: PolicyState,
    available: list[Arm] | None,
    source: Source | None,
    learn: bool,
    sticky: bool | None,
) -> Decision:
    request, offer = 1 + state.detached, b""
    if learn is not True or sticky is not None:
        request += _flags(state, source is not None, learn, sticky)
    elif source is not None:
        request += state.source_flags
    if source is not None:
        state.given_source[0] = state.source_key(source)
    if available is not None:
        request += state.offer(offer := packed_offer(state, available))
    state.now[0] = time.time() + state.skew
    state.deciding(request)
    if (length := state.outcome[0]) <= 0:
        state.resume(request)
        length = state.outcome[0]
    if state.outbox is not None:
        rows, memo = copy_rows(state.buffers.decision_words, 1, DECISION), state.buffers.memo[:1]
        state.outbox.append(_decided(state, request, offer, rows, memo.copy()))
    state.latest_id = text = state.text[:length].decode()
    p = state.chosen_probability[0]
    return _new_tuple(
        Decision, (text, state.arms.names[state.chosen_arm[0]], p if p == p else None)
    )


def offer_features(
    state: PolicyState, available: list[Arm] | None, has_context: bool, actions: Any
) -> list[Arm] | None:
    """Check that the call brings what the policy takes, and return the arms to choose among."""
    features = state.bound.features
    if features is None:
        if has_context or actions is not None:
            raise InputError("this policy takes no features; build one with features=")
    elif features.shared:
        if has_context or actions is None:
            raise InputError(
                "this policy has one model for all arms, so it takes actions={arm: features} and "
                "no context; put what you know of the visit in each arm's features"
            )
        return features.read_actions(actions, state.arms, state.bound.input.positions, available)
    elif actions is not None or not has_context:
        raise InputError(
            "this policy has a model for each arm, so it takes a context, and no actions: "
            f"the features {reprlib.repr(features.reader.names)}"
        )
    return available


def choose_with_features(
    state: PolicyState,
    available: list[Arm] | None,
    source: Source | None,
    learn: bool,
    sticky: bool | None,
    context: Any = None,
    actions: Any = None,
) -> Decision:
    if context is None or actions is not None or not state.context.is_wanted:
        available = offer_features(state, available, context is not None, actions)
        state.buffers.memo[0] = np.nan  # which stays for a sticky repeat
    else:
        state.context.load(context)
    return choose(state, available, source, learn, sticky)


def choose_many(
    state: PolicyState,
    count: int,
    available: list[Arm] | None,
    sources: Sequence[Source | None] | None,
    learn: bool,
    sticky: bool | None,
    contexts: Any = None,
    actions: Any = None,
) -> Decisions:
    if count > (limit := state.settings.max_pending):
        raise InputError(
            f"{count:,} decisions cannot all be open: max_pending is {limit:,}; "
            "raise that, or make smaller batches"
        )
    flags, buffers, keys = _flags(state, sources is not None, learn, sticky), state.buffers, []
    if sources is not None:
        if len(sources) != count:
            raise InputError(f"expected {count:,} sources, one a decision, not {len(sources):,}")
        keys = [0 if source is None else state.source_key(source) for source in sources]
    available, raw = offer_features(state, available, contexts is not None, actions), None
    if features := state.bound.features:
        unknown = np.broadcast_to(np.nan, (count, len(features.reader.names)))
        raw = unknown if features.shared else features.reader.matrix(contexts, count, "decision")
    flags |= state.detached | state.offer(offer := packed_offer(state, available))
    words = np.empty((len(buffers.decision_words), count), np.int64)
    memo = np.empty((count, buffers.memo.shape[1]))
    state.now[0], state.latest_id = time.time() + state.skew, NO_ID
    for start in range(0, count, CHUNK):
        size = min(CHUNK, count - start)
        if keys:
            buffers.decisions.source[:size] = keys[start : start + size]
        if raw is not None:
            buffers.memo[:size, -raw.shape[1] :] = raw[start : start + size]
        state.decide(flags + size)
        words[:, start : start + size] = buffers.decision_words[:, :size]
        memo[start : start + size] = buffers.memo[:size]
    if state.outbox is not None:
        state.outbox.append(_decided(state, flags, offer, copy_rows(words, count, DECISION), memo))
    made = ask.DecisionRows._make(words)
    chosen = state.arms.labels[made.arm], made.probability.view(float).copy()
    tokens = made.token.view(np.uint64).copy()
    return Decisions(*chosen, buffers.writer.own.item(), tokens, made.sequence.copy())


def update(state: PolicyState, decision: Decision | str, reward: float, when: Any) -> bool:
    text, request = decision[0] if type(decision) is Decision else decision, _THE_LATEST
    if text is not state.latest_id:
        row, request = state.reward, 1
        row.writer[0], row.sequence[0], row.token[0] = ids.parse(text)
    try:
        state.given_reward[0] = reward
    except TypeError, ValueError:
        raise _bad_reward(state, reward) from None
    if when is not None:
        state.now[0] = time.time() + state.skew
        state.reward.time[0], request = as_times(when, 1, state.now[0])[0], request + ask.TIMED
    elif state.has_window or state.outbox is not None:  # or the time changes nothing
        state.now[0] = time.time() + state.skew
    state.rewarding(request + state.detached)
    if verdict := state.outcome[0]:
        _review(state)
    if state.outbox is not None:
        rows = copy_rows(state.buffers.reward_words, 1, REWARD)
        state.outbox.append(Rewarded(state.now[0], rows))
    counts: bool = verdict <= CLIPPED
    return counts


def update_many(state: PolicyState, given: Ids, rewards: Floats, when: Any) -> NDArray[np.bool_]:
    count, now = len(rewards), time.time() + state.skew
    times = None if when is None else as_times(when, count, now)
    state.now[0], taken = now, []
    # A chunk checks itself, but no chunk may be taken until all of them have passed.
    if count > CHUNK:
        look_up(state, given, rewards, times)
    counted = np.empty(count, bool)
    for start in range(0, count, CHUNK):
        size = _run_chunk(state, 0, start, given, rewards, times)
        counted[start : start + size] = state.buffers.rewards.verdict[:size] <= CLIPPED
        if state.outbox is not None:
            taken.append(copy_rows(state.buffers.reward_words, size, REWARD).tobytes())
    if taken and state.outbox is not None:
        state.outbox.append(Rewarded(now, np.frombuffer(b"".join(taken), REWARD)))
    return counted


def look_up(state: PolicyState, given: Ids, rewards: Floats, times: Floats | None) -> NDArray[Any]:
    """Check rewards without taking them, and return their decisions' numbers."""
    numbers = np.empty(len(rewards), np.int64)
    for start in range(0, len(rewards), CHUNK):
        size = _run_chunk(state, ask.CHECK_ONLY, start, given, rewards, times)
        numbers[start : start + size] = state.buffers.rewards.number[:size]
    return numbers


def _run_chunk(
    state: PolicyState, flags: int, start: int, given: Ids, rewards: Floats, times: Floats | None
) -> int:
    rows, chunk = state.buffers.rewards, slice(start, start + CHUNK)
    size = len(rewards[chunk])
    rows.writer[:size], rows.sequence[:size], rows.token[:size] = (part[chunk] for part in given)
    rows.reward[:size] = rewards[chunk]
    if times is not None:
        rows.time[:size], flags = times[chunk], flags | ask.TIMED
    state.rewarding(flags + size + state.detached)
    _review(state)
    return size


def draw(state: PolicyState, available: list[Arm] | None) -> tuple[Arm, Drawn]:
    """An arm, and a decision that the state hears nothing of unless it is passed to `learn`."""
    state.now[0], state.latest_id = time.time(), NO_ID
    state.deciding(_DRAW if available is None else _DRAW + _offer(state, available))
    memo = state.buffers.memo
    drawn = available, state.first_decision.copy(), memo[0].copy() if memo.size else None
    return state.arms.names[state.chosen_arm[0]], drawn


def learn(state: PolicyState, drawn: Drawn, reward: float) -> None:
    """Open a decision from `draw` and give it its reward, in a state that has no store."""
    try:
        state.given_reward[0] = reward
    except TypeError, ValueError:
        raise _bad_reward(state, reward) from None
    rules, row, writer = state.parts.rules, state.reward, state.writer
    if not abs((state.given_reward[0] - rules.worst) / rules.reach) < FAR_OUTSIDE:
        raise _bad_reward(state, reward)
    available, state.first_decision[...], memo = drawn
    if memo is not None:
        state.buffers.memo[0] = memo
    row.writer[0] = writer.current[0] = writer.own[0]
    row.sequence[0], row.time[0] = state.decision.sequence[0], state.decision.time[0]
    state.decide(_RECORD if available is None else _RECORD + _offer(state, available))
    state.rewarding(_RECORD)
    if state.outcome[0]:
        _review(state)


def _offer(state: PolicyState, available: list[Arm]) -> int:
    return state.offer(packed_offer(state, available))


def settle(state: PolicyState) -> None:
    event = Rewarded(time.time() + state.skew, np.zeros(0, REWARD))
    state.apply(event)
    state.refresh()
    if state.outbox is not None:
        state.outbox.append(event)


def _review(state: PolicyState) -> None:
    """Raise if the rewards in the buffers were refused, and otherwise warn if that is due."""
    if state.outcome[0] >= 0:
        state.warn()
        return
    (place, reason), row = divmod(-state.outcome[0], 4), state.reward
    if reason == ask.BAD_REWARD:
        raise _bad_reward(state, row.reward[place])
    text = f"{row.writer[place]:08x}-{row.token[place]:016x}-{row.sequence[place]}"
    if reason == ask.BAD_TIME:
        raise InputError(f"the time {row.time[place]} is before the decision {text} was made")
    raise ids.unknown_id(text)


def _bad_reward(state: PolicyState, reward: object) -> InputError:
    limits = state.settings.reward_range
    return InputError(f"a reward is a number in the range {limits}, not {reprlib.repr(reward)}")
