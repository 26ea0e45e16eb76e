"""The learners as the specification states them, in plain Python and in the papers' own units."""

import math
from collections import Counter, defaultdict

import numpy as np

END = -1


def crmvp_bonus(n, budget, variance, reward, delta=0.05, scale=1.0):
    iota, m = math.log(2 / delta), n - budget
    e = math.sqrt(budget * iota) / m
    return 2 * min(2 * budget / m, 1) + scale * (
        460 / 9 * min(math.sqrt(variance * iota / m) + e, 1)
        + 2 * math.sqrt(2) * min(math.sqrt(max(reward, 0) * iota / m) + e, 1)
        + 544 / 9 * min(iota / m, 1)
    )


def trimmed_value(values, counts, budget, cap, epsilon):
    """Steps 2 to 4, by bisection."""
    d, kept = np.maximum(cap - np.array(values, float), 0), np.array(counts, float)
    left = budget
    for index in np.argsort(-d):
        taken = min(left, kept[index])
        kept[index], left = kept[index] - taken, left - taken
    d, weight = np.append(d, 0), np.append(kept, budget) / np.sum(counts)
    d, weight = d[weight > 0], weight[weight > 0]
    if d.max() == 0:
        return cap
    low, high = 0.0, d.max() * (1 + 1 / math.sqrt(epsilon))
    for _ in range(55):
        x = (low + high) / 2
        if weight @ np.log(x + d) + math.log(weight @ (1 / (x + d))) > epsilon:
            low = x
        else:
            high = x
    return cap + high - math.exp(weight @ np.log(high + d) - epsilon)


class Reference:
    def __init__(self, learner, game):
        self.learner, self.game = learner, game
        self.records = defaultdict(Counter)

    def add(self, h, state, action, reward, next_state, times=1):
        self.records[self._key(h, state, action)][reward, next_state] += times

    def _key(self, h, state, action):
        return 0 if self.game.stationary else h, state, action

    def plan(self):
        """Q in the environment's units."""
        game, trimmed = self.game, self.learner.name == "TrimmedVI"
        lo, hi = min(game.lowest, 0), max(game.highest, 0)
        total = min(max(game.return_bound, 0) - game.horizon * lo, game.horizon * (hi - lo))
        lo, total = (0, 1) if trimmed else (lo, total)
        q = np.zeros((game.horizon, game.states, game.actions))
        later = np.zeros(game.states + 1)
        for h in reversed(range(game.horizon)):
            left = game.horizon - h
            later[END] = -lo / total * (left - 1)
            for state, action in np.ndindex(q.shape[1:]):
                seen = self.records[self._key(h, state, action)]
                rewards = np.array([(reward - lo) / total for reward, _ in seen])
                values = np.array([later[next_state] for _, next_state in seen])
                counts = np.array(list(seen.values()))
                if trimmed:
                    q[h, state, action] = self._trimmed(rewards + values, counts, later)
                else:
                    step = (hi - lo) / total
                    q[h, state, action] = self._with_bonus(rewards, values, counts, step, left)
            later[:END] = q[h].max(axis=1)
            q[h] = q[h] * total + left * lo
        return q

    def best_if_trusted(self, q, tied, caps):
        """Of the `tied` actions, those with the best bound that trusts every record."""
        game, later = self.game, np.zeros(self.game.states + 1)
        bounds, values = np.zeros(q.shape), q.max(axis=-1)
        for h in reversed(range(game.horizon)):
            for state, action in np.ndindex(q.shape[1:]):
                seen = self.records[self._key(h, state, action)]
                d = np.repeat([caps[h] - r - later[s] for r, s in seen], list(seen.values()))
                n = len(d)
                short = d.sum() / (n + 2) - math.sqrt(4 * d.var() / n) if n else 0
                bounds[h, state, action] = caps[h] - max(short, 0)
            bounds[h][~tied[h]] = -np.inf
            doubt = np.maximum(values[h] - bounds[h].max(axis=1), 0)
            later[:END] = values[h] - (1 - 1 / game.horizon) * doubt
        return bounds >= bounds.max(axis=-1, keepdims=True) - 1e-9

    def _trimmed(self, values, counts, later):
        game, learner, n = self.game, self.learner, counts.sum()
        cap = min(game.return_bound, game.highest + max(0, later.max()))
        budget = learner.budget + learner.share * n
        if n <= budget:
            return cap
        triples = game.states * game.actions * game.horizon
        epsilon = math.log(2 * triples * math.sqrt(n + 1) / learner.delta) / n
        return trimmed_value(values, counts, budget, cap, epsilon)

    def _with_bonus(self, rewards, values, counts, step, left):
        game, learner, n = self.game, self.learner, counts.sum()
        budget = getattr(learner, "budget", 0)
        cap = min(1, left * step) if learner.name == "UCBVI" else 1
        if n <= budget:
            return cap
        p = counts / n
        if learner.name != "UCBVI":
            variance = p @ (values - p @ values) ** 2
            bonus = crmvp_bonus(n, budget, variance, p @ rewards, learner.delta, learner.scale)
        elif learner.bonus == "simplified":
            bonus = step / math.sqrt(n) + cap / n
        else:
            events = 5 * game.states * game.actions * learner.episodes * game.horizon
            log, both = math.log(events / learner.delta), rewards + values
            variance = p @ (both - p @ both) ** 2
            bonus = math.sqrt(8 * log * variance / n) + 14 * log / (3 * n) + math.sqrt(8 / n)
        return min(p @ (rewards + values) + bonus, cap)
