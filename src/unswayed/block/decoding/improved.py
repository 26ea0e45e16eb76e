"""Improved PCID: the same level-by-level policy cover, with sizes that the data choose.

It keeps whole episodes, so a level starts with what earlier batches left there and orders only
the (label, action) pairs that are short of visits. `splitting` finds clusters, and `joining` the
states that they make up.
"""

import itertools
import math
from collections.abc import Generator

import numpy as np

from unswayed.block.decoding.base import Decoding, Exploration, Explorer, Game, Order
from unswayed.block.decoding.cover import Cover, count_steps, find_cover, order_episodes
from unswayed.block.decoding.joining import count_outcomes, join_alike
from unswayed.block.decoding.labels import ENDED, UNKNOWN, Labels, decode
from unswayed.block.decoding.logbook import Episodes, Logbook, Visits
from unswayed.block.decoding.mixture import Discriminant, Sample, one_label
from unswayed.block.decoding.splitting import SUGGESTIVE, Clue, sort_states
from unswayed.core.arrays import Floats, Ints
from unswayed.core.validation import Count

_TOLERANCE = 0.005  # for the part of a level's decoding error that more samples would remove
_LEAST_REACH = 0.25  # a label that is harder to reach than this gets fewer visits
_ATTEMPTS = 3  # to meet a quota
_FITTED = 4  # a fit takes at most this many quotas from each pair
_BATCH_FEATURES = 2**23

Orders = Generator[Order, Episodes]


class ImprovedPCID(Explorer):
    """PCID that finds the number of states, and the episodes that each level needs, by itself.

    Args:
        max_states: The most clusters, and so labels, to give one level.
        visits: The least number of times to try each action from each label. The learner's
            `budget` adds 4/3 of itself, so that an attacker cannot hide where an action leads.
    """

    max_states: Labels = 64
    visits: Count = 16

    def explore(self, game: Game, rng: np.random.Generator) -> Exploration:
        survey = _Survey(game, self.max_states, rng)
        level = 0
        while survey.frontier < game.horizon and survey.is_reached(survey.frontier):
            level = survey.frontier
            yield from survey.advance(self.visits)
        yield from survey.polish(level, 4 * self.visits)
        return Decoding(list(survey.decoders), survey.log)


class _Survey:
    """The episodes so far, and each level's decoder. Levels past `frontier` have none yet."""

    def __init__(self, game: Game, max_states: int, rng: np.random.Generator) -> None:
        self.game, self.max_states, self.rng = game, max_states, rng
        self.log = Logbook(game.horizon)
        self.frontier = 0
        # So that the rows which a fit takes from an attacked pair still hold a quota of clean ones.
        self.spare_visits = game.budget * _FITTED / (_FITTED - 1)
        self.decoders: list[Discriminant] = [one_label(game.features)] * (game.horizon + 1)
        self.counts: dict[int, Ints] = {}
        self.counted = 0  # the episodes in the log when `counts` was last emptied
        self.excess_error = np.zeros(game.horizon + 1)
        self.doubt = np.zeros(game.horizon + 1)

    def advance(self, quota: float) -> Orders:
        """Decode one more level, raising the quota of visits until the data leave no doubt."""
        level, began = self.frontier, self.log.episodes
        self.frontier += 1
        patience = 4 * math.sqrt(self.game.episodes)
        for attempt in itertools.count(1):
            pairs = self.pairs(level)
            quota = max(quota, 4 * self.game.features / pairs)
            yield from self.top_up(level, quota)
            self.refit(level + 1, quota)
            self.refit(level, quota)  # the next labels may show that one of these is two states
            if self.pairs(level) != pairs:
                self.refit(level + 1, quota)
            if attempt < _ATTEMPTS and self.shortfall(level, quota).max() > quota / 3:
                continue
            spent = max(quota * pairs, self.log.episodes - began - self.spare_visits * pairs)
            if self.is_settled(level) or spent > patience:
                break
            quota *= 1.5
        if level > 0 and self.arrivals(level).min() < 0.75:
            self.refit(level - 1, quota)  # a missed split there would explain a poor cover

    def polish(self, last: int, quota: float) -> Orders:
        """Refit every level on all episodes, and order more while they would pay for themselves.

        This is the slides' trade: n more episodes against an error of about 1/n in each of K.
        """
        while True:
            for level in range(last, -1, -1):
                self.refit(level, quota)
            cost, left = quota * self.pairs(last), self.game.episodes - self.log.episodes
            if self.log.is_full or cost > left * min(self.excess_error[: last + 1].sum() / 2, 0.1):
                return
            yield from self.top_up(last, quota)
            quota *= 2

    def is_reached(self, level: int) -> bool:
        return level == 0 or bool((self.log.visits(level).labels != ENDED).any())

    def is_settled(self, level: int) -> bool:
        """Whether more samples are unlikely to change the decoders of this level and the next."""
        acted_on = slice(level, min(level + 2, self.game.horizon))
        is_last = level + 1 == self.game.horizon or not self.is_reached(level + 1)
        return bool(
            self.doubt[acted_on].max() < SUGGESTIVE
            and self.excess_error[acted_on].max() < _TOLERANCE
            and (is_last or self.decoders[level + 1].labels > 1)
        )

    def pairs(self, level: int) -> int:
        return self.decoders[level].labels * self.game.actions

    def steps(self, level: int) -> Ints:
        """`count_steps`, kept until the labels change or the log has grown by a quarter."""
        if level not in self.counts:
            visits, actions = self.log.visits(level), self.game.actions
            self.counts[level] = count_steps(visits, self.decoders, actions, level)
        return self.counts[level]

    def cover(self, level: int) -> Cover:
        start = np.bincount(self.log.visits(0).labels, minlength=self.decoders[0].labels) + 1e-9
        return find_cover([self.steps(earlier) for earlier in range(level)], start / start.sum())

    def arrivals(self, level: int) -> Floats:
        return np.asarray(self.cover(level).arrivals.sum(axis=0))

    def shortfall(self, level: int, quota: float) -> Floats:
        visits = self.steps(level).sum(axis=2)
        return np.asarray(np.maximum(quota + self.spare_visits - visits, 0.0))

    def top_up(self, level: int, quota: float) -> Orders:
        """Order the episodes that should bring each of the level's pairs up to `quota`."""
        shortfall = self.shortfall(level, quota)
        if not shortfall.any():
            return
        cover = self.cover(level)
        # Episodes that head for one label also arrive at the others.
        reach = np.clip(cover.arrivals[shortfall.any(axis=1)].sum(axis=0), _LEAST_REACH, 1.0)
        wanted = (shortfall / reach[:, None]).ravel()
        wanted *= min(1.0, (self.game.episodes + 1) / wanted.sum())  # more could never be played
        pairs = self.rng.permutation(np.arange(len(wanted)).repeat(np.ceil(wanted).astype(int)))
        batches = math.ceil(len(pairs) * self.game.horizon * self.game.features / _BATCH_FEATURES)
        for batch in np.array_split(pairs, min(batches, len(pairs))):
            targets, actions = np.divmod(batch, self.game.actions)
            order = order_episodes(self.game, self.decoders, cover, targets, actions, self.rng)
            self.log.add((yield order), order.level)
        self.counts.pop(level)
        if self.log.episodes > 1.25 * self.counted:
            self.counts, self.counted = {}, self.log.episodes

    def clues(self, level: int, visits: Visits) -> list[Clue]:
        """The pair before; then, for each action, the next label and the reward."""
        choices, action = self.game.actions, visits.actions
        pairs = visits.previous_labels * choices + visits.previous_actions
        clues = [Clue((1, self.pairs(level - 1) if level else 1), np.zeros_like(pairs), pairs)]
        if level < self.frontier:
            outcomes = self.decoders[level + 1].labels + 1
            clues.append(Clue((choices, outcomes), action, visits.next_labels % outcomes))
            clues.append(Clue((choices, 2), action, visits.paid_well()))
        return clues

    def refit(self, level: int, quota: float) -> None:
        """Sort the level's observations into states again, and relabel every episode."""
        visits = self.log.visits(level)
        in_context = (visits.previous_labels != UNKNOWN) & (visits.next_labels != UNKNOWN)
        live = self.rng.permutation(np.flatnonzero(in_context & (visits.labels != ENDED)))
        if len(live) == 0:
            return
        observations, clues = self.log.observations(level), self.clues(level, visits.of(live))
        # Most episodes fall into a few pairs, which would drown the others and waste time.
        contexts = clues[0].outcomes
        most = _FITTED * quota * (self.game.actions if level == 0 else 1)
        chosen = np.flatnonzero(
            _ranks(contexts) < max(most, 8 * self.game.features / clues[0].shape[1])
        )
        fitted, kept = live[chosen], [clue.of(chosen) for clue in clues]
        sample = Sample(observations[fitted])
        clusters = self.decoders[level].clusters(observations[fitted], visits.labels[fitted])
        mixture, self.doubt[level] = sort_states(sample, clusters, kept, self.max_states, self.rng)
        # By the observation alone: EM's own choice used the past, and so would seem to predict it.
        count = len(mixture.means)
        clusters = decode(mixture.decoder(sample, np.arange(count)), observations[live])
        # The chosen rows mostly take a state's best action; a comparison needs every action.
        varied = np.flatnonzero(_ranks(clusters * self.game.actions + visits.actions[live]) < most)
        futures = [count_outcomes(clusters[varied], count, clue.of(varied)) for clue in clues[1:]]
        owners = join_alike([count_outcomes(clusters[chosen], count, kept[0]), *futures])
        self.decoders[level] = decoder = mixture.decoder(sample, owners)
        self.excess_error[level] = mixture.excess_error(owners)
        # With the prior, a common state's rare misreadings do not swamp a rare state's counts.
        scores = decoder.scores(observations)
        scores[live] += np.log(np.exp(mixture.log_prior) @ np.eye(decoder.labels)[owners])[contexts]
        self.log.relabel(level, scores.argmax(axis=1))
        for stale in level - 1, level:
            self.counts.pop(stale, None)


def _ranks(groups: Ints) -> Ints:
    """For each item, how many earlier ones are in its group."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(groups)) - (sizes.cumsum() - sizes).repeat(sizes)
    return ranks
