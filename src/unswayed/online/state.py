"""A policy's whole state, with no thought of threads or files. Only events change it."""

import logging
import secrets
from functools import cached_property
from typing import Any, Self

import numpy as np

from unswayed.bandits import sources
from unswayed.bandits.learners.base import Learner
from unswayed.core.streams import Role, stream_keys
from unswayed.core.validation import check_memory
from unswayed.online import events, ids
from unswayed.online.arms import Arm, ArmNames
from unswayed.online.bound_features import ContextBuffer
from unswayed.online.bound_learner import BoundLearner
from unswayed.online.history import Checkpoint, History
from unswayed.online.kernels import buffers as ask
from unswayed.online.kernels import ring
from unswayed.online.kernels.buffers import CHUNK, START
from unswayed.online.kernels.closing import RELEASE
from unswayed.online.kernels.rules import NEVER, Signals, rules_of, source_rule
from unswayed.online.kernels.silence import EVIDENCE, Silence, blank_silence
from unswayed.online.kernels.wiring import Parts, wire
from unswayed.online.settings import Settings

_LOG = logging.getLogger("unswayed")
_WARNINGS = {
    "late": "%d reward(s) came after their decisions had closed, and did not count; if that is "
    "common, raise the policy's window or max_pending, or give each reward its time",
    "clipped": "%d reward(s) lay outside reward_range, and counted as its nearer end",
    "no_room": "%d decision(s) were served but not learned from, because max_pending were open",
    "unsampled": "%d decision(s) were served but not learned from, because there were too many "
    "sources to remember; a random share of the sources still counts",
    "timeouts": "%d decision(s), which is most of them, got no cost and counted as the greatest; "
    "if silence means no cost, set default_reward to the least",
}
NO_ID = object()  # in place of the latest single decision's
_LEAST_REMEMBERED = 16_384  # decisions
_SOURCES_AT_ONCE = 8000  # the least that their table grows by, since binding it takes milliseconds
# Replaying for delayed rewards is paid for in steps, which are earned by making decisions.
_MOST_CREDIT, _CREDIT_A_DECISION, _STEPS_TO_START = 5_000_000, 4, 5000


class PolicyState:
    """Whatever raises `InputError` does so before anything has changed.

    Attributes:
        outbox: Where the events that this copy causes are collected, if a store wants them.
        detached: `DETACHED` for a host, which draws now and records later; otherwise 0.
        skew: What to add to this machine's clock.
        parts: The arrays, as the kernels see them.
    """

    # What a single call reads. Python looks attributes up slowly once there are thirty of them.
    __slots__ = (
        *("arms", "chosen_arm", "chosen_probability", "deciding", "detached", "given_reward"),
        *("given_source", "has_window", "latest_id", "now", "outbox", "outcome", "reward"),
        *("rewarding", "skew", "source_flags", "text", "buffers", "decision", "first_decision"),
        *("parts", "writer", "__dict__"),
    )

    def __init__(
        self,
        arms: ArmNames,
        bound: BoundLearner,
        history: History,
        recent: ring.Ring,
        silence: Silence,
        table: sources.SourceTable,
        writers: ids.Writers,
        signer: ids.Signer,
    ) -> None:
        self.arms, self.bound, self.history = arms, bound, history
        self.outbox: list[events.Event] | None = None
        self.detached, self.skew = 0, 0.0
        self.counters = recent.counters
        self.signals = Signals(*np.array([[0], [NEVER], [history.marks[0].oldest]]), np.zeros(1))  # type: ignore[call-arg]
        self.urgent = False  # a replay is due whatever it costs
        self.solvent_at = -_MOST_CREDIT  # credit is `_CREDIT_A_DECISION` × decisions − this
        self._warn_at = dict.fromkeys(_WARNINGS, 1)
        self.text = bytearray(ids.LONGEST_ID)
        self.buffers = ask.blank_buffers(bound.input.memo.shape[1], self.text)
        self.context = ContextBuffer(self.buffers.memo, bound.settings)
        # Python reads and writes these views several times faster than it does the arrays.
        self.now: Any = self.buffers.now.data
        self.outcome: Any = self.buffers.outcome.data
        self.decision: Any = ask.DecisionRows._make(c.data for c in self.buffers.decisions)
        self.reward: Any = ask.RewardRows._make(c.data for c in self.buffers.rewards)
        self.writer: Any = ask.Writer._make(c.data for c in self.buffers.writer)
        self.first_decision = self.buffers.decision_words[:, 0]
        self.chosen_arm, self.chosen_probability = self.decision.arm, self.decision.probability
        self.given_reward, self.given_source = self.reward.reward, self.decision.source
        parts = (
            recent,
            bound.input,
            rules_of(bound.settings),
            silence,
            table,
            writers,
            signer,
            self.signals,
        )
        self.parts = Parts(*parts)
        self.bind()
        self.diverge(draws=False)

    @classmethod
    def fresh(cls, learner: Learner, names: list[Arm], settings: Settings) -> Self:
        seed = secrets.randbits(128) if settings.seed is None else settings.seed
        stream, own_stream = stream_keys(seed, Role.LEARNER, range(2))[:, None]
        bound = BoundLearner(learner, settings, np.arange(len(names)), len(names), own_stream)
        bound.input.stream[:] = stream
        kept = max(settings.max_retractable, _LEAST_REMEMBERED)
        what = f"remembering {kept:,} decisions"
        check_memory(2 * kept * bound.input.memo.nbytes, what, "lower max_retractable")
        rows = ring.blank_rows(0, bound.input.memo.shape[1])
        recent, history = ring.filled(rows, np.zeros(0, int), ring.blank_counters()), History()
        history.mark(recent, None, Checkpoint.of(bound))
        secret = np.frombuffer(bytearray(secrets.token_bytes(16)), np.uint64)
        state = cls(
            ArmNames(names, range(len(names))),
            bound,
            history,
            recent,
            blank_silence(),
            sources.source_table(1, *source_rule(settings)),
            ids.writer_table(np.zeros((0, 3), int)),
            ids.Signer(secret, -1, 0, np.zeros(0, np.uint64)),
        )
        state._set_default()
        return state

    @property
    def settings(self) -> Settings:
        return self.bound.settings

    @property
    def default(self) -> float:
        """The scaled reward of an unanswered decision."""
        return float(self.parts.silence.default[0])

    @cached_property
    def source_key(self) -> Any:
        """The function from a source to its keyed hash."""
        return sources.keyed_hash(self.parts.signer.secret.astype("<u8").tobytes())

    def bind(self, bound: BoundLearner | None = None, **parts: Any) -> None:
        """Point the kernels at another learner, or at other `parts`."""
        bound = bound or self.bound
        if bound.features and self.bound.features:  # a replay can come in the middle of a choice
            bound.features.keep_actions(self.bound.features)
        new = self.parts._replace(learner=bound.input, **parts)
        entries = wire(new, self.buffers)
        self.bound, self.parts, self._entries = bound, new, entries
        self.has_window = new.rules.holds
        self.source_flags = ask.SOURCES | ask.STICKY * bound.settings.sticky
        self.deciding, self.rewarding = entries.decide.direct, entries.reward.direct

    def diverge(self, draws: bool = True) -> None:
        """Stop sharing future ids, and unless seeded future `draws`, with any other copy."""
        self.buffers.writer.own[0] = ids.new_writer()
        self.latest_id: object = NO_ID
        if draws and self.settings.seed is None:
            self.bound.input.own_stream[0] = secrets.randbits(64)
            if self.bound.input.lockstep and self.outbox is None:
                self.bound.input.stream[0] = secrets.randbits(64)

    def decide(self, request: int) -> None:
        """Run `deciding` on the buffers to the end."""
        self.deciding(request)
        if self.outcome[0] <= 0:
            self.resume(request)

    def resume(self, request: int) -> None:
        while (outcome := self.outcome[0]) <= 0:
            offered = self.bound.input.availability.offered.copy() if request & ask.SUBSET else None
            self._maintain()
            if offered is not None:  # a replay loads other offers
                self.bound.offer(offered)
            self.deciding(request - outcome * START)

    def offer(self, packed: bytes, is_recorded: bool = False) -> int:
        """Load the arms that the next decisions are among, and return the flag for them."""
        if not packed:
            return 0
        self.bound.offer(events.unpack_offer(packed, len(self.arms.live)))
        if is_recorded or not self.detached:
            self.buffers.offer[0] = self.history.offer_key(packed, self.counters.made.item())
        return ask.SUBSET

    def record(self, event: events.Event) -> None:
        """Apply an event of this copy's own, and write the outcomes into its rows."""
        self.apply(event, is_own=True)
        if self.outbox is not None:
            self.outbox.append(event)

    def apply(self, event: events.Event, is_own: bool = False) -> None:
        """Apply an event from any copy. The outcomes in its rows are worked out again."""
        self.now[0] = event.time
        match event:
            case events.Decided():
                self._apply_decisions(event, is_own)
            case events.Rewarded():
                self._apply_rewards(event, is_own)
            case events.Retracted():
                self._retract(np.array(event.numbers, np.int64))
            case _:
                self._change(event)

    def _apply_decisions(self, event: events.Decided, is_own: bool) -> None:
        flags = ask.RECORDED | ask.STICKY * event.sticky | self.offer(event.offer, True)
        self.buffers.writer.current[0], words = event.writer, ask.as_words(event.rows)
        for start in range(0, len(event.rows), CHUNK):
            chunk = words[:, start : start + CHUNK]
            count = chunk.shape[1]
            self.buffers.decision_words[:-1, :count] = chunk
            self.buffers.memo[:count] = event.memo[start : start + count]
            self.decide(flags + count)
            if is_own:
                chunk[:] = self.buffers.decision_words[:-1, :count]

    def _apply_rewards(self, event: events.Rewarded, is_own: bool) -> None:
        words = ask.as_words(event.rows)
        for start in range(0, len(event.rows) or 1, CHUNK):
            chunk = words[:, start : start + CHUNK]
            self.buffers.reward_words[:-1, : chunk.shape[1]] = chunk
            self.rewarding(ask.RECORDED + chunk.shape[1])
            if self.outcome[0] < 0:
                raise ValueError("a recorded reward has no decision")
            if is_own:
                chunk[:] = self.buffers.reward_words[:-1, : chunk.shape[1]]
        self.urgent |= not len(event.rows) and self.signals.stale[0] != NEVER

    def _retract(self, numbers: np.ndarray) -> None:
        status, counters = self.parts.ring.rows.status, self.counters
        slots = numbers % len(status)
        were = np.bincount(status[slots], minlength=ring.RETRACTED)
        status[slots] = ring.RETRACTED
        counters.decisions[0] -= len(numbers)
        counters.retracted[0] += len(numbers)
        counters.pending[0] -= were[ring.WAITING] + were[ring.HELD]
        counters.held[0] -= were[ring.HELD]
        counters.updates[0] -= were[ring.REWARDED]
        counters.expired[0] -= were[ring.EXPIRED] + were[ring.REWARDED_LATE]
        counters.late[0] -= were[ring.REWARDED_LATE]
        counters.retired[0] -= were[ring.DROPPED]
        self._replay_from(numbers.min())

    def _replay_from(self, number: int) -> None:
        self.signals.stale[0], self.urgent = min(self.signals.stale[0], number), True
        self.signals.pause_at[0] = 0

    def _change(self, change: events.Change) -> None:
        bound = self.bound.after(change, self.default, self.counters.made.item())
        width = bound.input.memo.shape[1]
        if width != self.buffers.memo.shape[1]:  # nothing is made yet
            self.buffers = self.buffers._replace(memo=np.zeros((CHUNK, width)))
            self.context = ContextBuffer(self.buffers.memo, bound.settings)
            empty = ring.filled(ring.blank_rows(0, width), np.zeros(0, int), self.counters)
            self.bind(bound, ring=empty)
        is_of_arms = isinstance(change, events.ArmsChanged)
        self.history.mark(self.parts.ring, change, None if is_of_arms else Checkpoint.of(bound))
        self.bind(bound, rules=rules_of(bound.settings))
        self.signals.pause_at[0] = 0
        if isinstance(change, events.ArmsChanged):
            self.arms.change(change.added, change.retired)
        elif isinstance(change, events.Reconfigured):
            recorded = sources.saved(self.parts.sources)
            self.bind(sources=sources.restored(recorded, *source_rule(change.settings)))
            self._set_default()
            self.parts.silence.presuming[0] &= not self.parts.rules.holds
            if not self.parts.rules.holds and self.counters.held[0]:
                self._entries.presume.run(RELEASE)

    def _set_default(self) -> None:
        settings, before = self.settings, self.default
        if not self.parts.rules.infers_default:
            given = settings.worst if settings.default_reward is None else settings.default_reward
            self.parts.silence.default[0] = abs(given - settings.worst) / settings.span
        if self.default != before and self.counters.expired[0]:
            self._replay_from(0)

    def refresh(self) -> int:
        """Rebuild the learner if its past has changed, unless that has lately taken too long.

        Returns:
            The number of decisions made at which to try again.
        """
        if (stale := int(self.signals.stale[0])) == NEVER:
            return NEVER
        recent, earned = self.parts.ring, _CREDIT_A_DECISION * int(self.counters.made[0])
        if not self.urgent:
            steps = self.history.steps_to_replay(recent, stale) + 10 * len(self.arms.live)
            cost = min(steps + _STEPS_TO_START, _MOST_CREDIT)
            solvent_at = max(self.solvent_at, earned - _MOST_CREDIT) + cost
            if solvent_at > earned:
                return solvent_at // _CREDIT_A_DECISION + 1
            self.solvent_at = solvent_at
        self.urgent = True  # an interrupt would leave the learner half rebuilt
        if (bound := self.history.replayed(self.parts, stale, self.bound)) is not self.bound:
            self.bind(bound)
        self.signals.stale[0], self.urgent = NEVER, False
        return NEVER

    def _maintain(self) -> None:
        """Do what the kernels cannot, and tell them when next to pause."""
        counters, history = self.counters, self.history
        made = int(counters.made[0])
        if made >= history.checkpoint_due(self.bound):
            self.urgent = self.signals.stale[0] != NEVER
            self.refresh()
            history.mark(self.parts.ring, None, Checkpoint.of(self.bound))
            awaited = self.settings.max_pending * int(self.parts.silence.presuming[0])
            history.trim(self.parts.ring, max(self.settings.max_retractable, awaited))
            self._forget_before(min(history.marks[0].oldest, made + 1 - _LEAST_REMEMBERED))
        retry_at = self.refresh()
        self._make_room()
        full_at = int(counters.first[0]) + len(self.parts.ring.latest) - 1
        self.signals.amendable[0] = history.marks[0].oldest
        self.signals.pause_at[0] = min(retry_at, full_at, history.checkpoint_due(self.bound))
        self.warn()

    def _forget_before(self, number: int) -> None:
        rows, writers, first = self.parts.ring.rows, self.parts.writers, self.counters.first
        if number > first[0]:
            gone = (
                ring.between(c, first.item(), number)[::-1] for c in (rows.writer, rows.sequence)
            )
            (who, last), sequences = np.unique(next(gone), return_index=True), next(gone)
            for writer, sequence in zip(who, sequences[last], strict=True):
                writers.forgotten[ids.writer_slot(writers, writer)] = sequence
            first[0] = number

    def _make_room(self) -> None:
        recent, writers, counters = self.parts.ring, self.parts.writers, self.counters
        if counters.made[0] + 1 - counters.first[0] >= len(recent.latest):
            contents = ring.contents(recent, self.history.marks[0].steps)
            self.bind(ring=ring.filled(*contents, counters, self.settings.max_retractable))
        if 2 * writers.size[0] >= len(writers.writer):
            self.bind(writers=ids.writer_table(ids.writer_rows(writers)))
        if sources.spare_room(self.parts.sources) < 1:
            self.bind(sources=sources.with_room(self.parts.sources, _SOURCES_AT_ONCE))

    def warn(self) -> None:
        """Report what went amiss, at its 1st, 10th, 100th... time."""
        counts = self.counters._asdict() | {"unsampled": self.parts.sources.unsampled}
        expired, updates = self.counters.expired, self.counters.updates
        is_guess = self.parts.rules.infers_default and not self.default
        counts["timeouts"] = expired * (is_guess and expired[0] > updates[0] >= EVIDENCE)
        for name, message in _WARNINGS.items():
            if (count := int(counts[name][0])) >= self._warn_at[name]:
                self._warn_at[name] = 10 ** len(str(count))
                _LOG.warning(message, count)

    def progress(self) -> events.Progress:
        holding = self.parts.rules.holds or bool(self.parts.silence.presuming[0])
        default = self.settings.worst + self.settings.reach * self.default
        made, oldest = self.counters.made.item(), self.counters.oldest.item()
        return events.Progress(made, oldest, holding, default)
