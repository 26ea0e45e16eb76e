"""Each learner as its source states it, slow and plain, sharing nothing with the package.

`p(t)` gives every arm's probability in round t, and `update` takes that round's outcome.
"""

import math

import numpy as np


def evenly_among(mask):
    return mask / mask.sum()


def near_the_top(values):
    return values >= values.max() - 1e-13


class UCB:
    def __init__(self, K, C=0.0, c=2.0, growth=0.0, shuffle=True):
        self.C, self.c, self.n, self.S = C, c, np.zeros(K), np.zeros(K)
        self.growth, self.shuffle = growth, shuffle

    def among(self, tied):
        return evenly_among(tied) if self.shuffle else np.eye(len(tied))[tied.argmax()]

    def p(self, t):
        n = self.n
        if not n.all():
            return self.among(n == 0)
        step = 2 ** max((t - 1).bit_length() - 5, 0)
        C = self.C + self.growth * math.sqrt(math.ceil(t / step) * step)
        return self.among(near_the_top(self.S / n + np.sqrt(self.c * np.log(t) / n) + C / n))

    def update(self, t, ticket, y):
        self.n[ticket.arm] += 1
        self.S[ticket.arm] += y


class EpsilonGreedy(UCB):
    def __init__(self, K, c=5, epsilon=None, shuffle=True):
        super().__init__(K, c=c, shuffle=shuffle)
        self.epsilon = epsilon

    def p(self, t):
        if not self.n.all():
            return self.among(self.n == 0)
        K = len(self.n)
        epsilon = min(1, self.c * K / t) if self.epsilon is None else self.epsilon
        return epsilon / K + (1 - epsilon) * self.among(near_the_top(self.S / self.n))


class Exp3P:
    def __init__(self, K, T, delta=0.05):
        self.K, self.T, self.w = K, T, np.ones(K)
        self.alpha = 2 * math.sqrt(math.log(K * T / delta))
        self.gamma = min(3 / 5, 2 * math.sqrt(3 * K * math.log(K) / (5 * T)))

    def p(self, t):
        return (1 - self.gamma) * self.w / self.w.sum() + self.gamma / self.K

    def update(self, t, ticket, y):
        p, played = self.p(t), np.arange(self.K) == ticket.arm
        gain = played * y / p + self.alpha / (p * math.sqrt(self.K * self.T))
        self.w *= np.exp(self.gamma / (3 * self.K) * gain)


class Exp3IX:
    def __init__(self, K, T):
        self.L, self.eta = np.zeros(K), math.sqrt(2 * math.log(K + 1) / (K * T))

    def p(self, t):
        return evenly_among(np.exp(-self.eta * self.L))

    def update(self, t, ticket, y):
        self.L[ticket.arm] += (1 - y) / (self.p(t)[ticket.arm] + self.eta / 2)


def tsallis(L, eta):
    """pᵢ = 4/(η(Lᵢ − z))², by the paper's Newton steps from a point above the root."""
    L, z = L - L.min(), -2 / eta
    while (p := 4 / (eta * (L - z)) ** 2).sum() - 1 > 1e-14:
        z -= (p.sum() - 1) / (eta * (p**1.5).sum())
    return p / p.sum()


class TsallisINF:
    def __init__(self, K, reduced_variance=False):
        self.L, self.reduced_variance = np.zeros(K), reduced_variance

    def eta(self, t):
        return (4 if self.reduced_variance else 2) / math.sqrt(t)

    def p(self, t):
        self.last = tsallis(self.L, self.eta(t))
        return self.last

    def update(self, t, ticket, y):
        p, a = self.last, ticket.arm
        B = 0.5 * (p >= self.eta(t) ** 2) * self.reduced_variance
        self.L += B
        self.L[a] += (1 - y - B[a]) / ticket.probability


def rungs_around(weight):
    """The neighbours of `weight` among 1, 9/8, 10/8, ..., 2, 9/4, ..."""
    step = 2.0 ** math.floor(math.log2(weight)) / 8
    return weight // step * step, (weight // step + 1) * step


class Knapsack:
    """One arm's reserve as a list of (weight, mass), of which the lightest weights leave first."""

    def __init__(self, budget):
        self.budget, self.entries = budget, []

    def add(self, weight, mass):
        """Returns the mass × weight released."""
        self.entries = sorted([*self.entries, (weight, mass)], reverse=True)
        excess, released = math.fsum(mass for _, mass in self.entries) - self.budget, 0.0
        while excess > 0 and self.entries:
            weight, mass = self.entries.pop()
            released += weight * min(mass, excess)
            if mass > excess:
                self.entries.append((weight, mass - excess))
            excess -= mass
        return released


class TrimmedTsallis:
    def __init__(self, K, budget):
        self.L, self.clock, self.reserves = np.zeros(K), 4.0, [Knapsack(budget) for _ in range(K)]

    def p(self, t):
        self.last = tsallis(self.L, 2 / math.sqrt(self.clock))
        return self.last

    def update(self, t, ticket, y):
        p, a = self.last, ticket.arm
        low, high = rungs_around(1 / ticket.probability)
        share = (1 / ticket.probability - low) / (high - low)
        self.L[a] += self.reserves[a].add(low, (1 - y) * (1 - share))
        self.L[a] += self.reserves[a].add(high, (1 - y) * share)
        self.clock += 1 / 16 + 15 / 16 * (np.sqrt(p) * (1 - p)).sum() / math.sqrt(len(p))


class Race:
    """Layers of active arm elimination. A ticket's tag is the layer drawn, or −1 if empty."""

    def __init__(self, K, chances, width):
        self.chances, self.width, shape = chances, width, (len(chances), K)
        self.n, self.S, self.active = np.zeros(shape), np.zeros(shape), np.ones(shape, bool)

    def p_in(self, layer):
        n, active = self.n[layer], self.active[layer]
        if active.any():
            return evenly_among(active & (n == n[active].min()))
        return evenly_among(next(slower for slower in self.active[layer:] if slower.any()))

    def p(self, t):
        return sum(chance * self.p_in(layer) for layer, chance in enumerate(self.chances))

    def update(self, t, ticket, y):
        layer = ticket.tag
        if layer < 0:
            assert not self.active.any(axis=1).all()
            return
        assert self.active[layer].any()
        assert self.p_in(layer)[ticket.arm] > 0
        self.n[layer, ticket.arm] += 1
        self.S[layer, ticket.arm] += y
        arms = np.flatnonzero(self.active[layer] & (self.n[layer] > 0))
        m, w = self.S[layer, arms] / self.n[layer, arms], self.width(self.n[layer, arms])
        beaten = (m[None] - m[:, None] > w[None] + w[:, None]).any(axis=1)
        self.active[: layer + 1, arms[beaten]] = False


def elimination(K, T, C, delta=0.05):
    return Race(K, [1.0], lambda n: np.sqrt(np.log(2 * K * (T or n + 1) / delta) / n) + C / n)


def layered_elimination(K, T, delta=0.05):
    chances = [2.0**-layer for layer in range(1, math.ceil(math.log2(T)) + 1)]
    chances[0] += 1 - sum(chances)
    log_term = math.log(4 * K * T * math.log(T) / delta)
    return Race(K, chances, lambda n: np.sqrt(log_term / n) + log_term / n)


class BARBAR:
    def __init__(self, K, scale):
        self.scale, self.D, self.S, self.epoch, self.played = scale, np.ones(K), np.zeros(K), 1, 0

    def p(self, t):
        return evenly_among(self.scale / self.D**2)

    def update(self, t, ticket, y):
        self.S[ticket.arm] += y
        self.played += 1
        planned = self.scale / self.D**2
        if self.played == math.ceil(planned.sum()):
            r = self.S / planned
            self.D = np.maximum(2.0**-self.epoch, (r - self.D / 16).max() - r)
            self.S, self.epoch, self.played = 0 * self.S, self.epoch + 1, 0
