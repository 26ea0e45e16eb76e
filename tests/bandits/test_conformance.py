"""Every built-in component passes `check`, and each kind of fault fails it."""

import contextlib
import math

import networkx as nx
import numpy as np
import pytest

from unswayed import InputError, bandits
from unswayed.bandits import ConformanceError, Ticket, conformance, uniform

MEANS = [[0.2, 0.5, 0.8], [0.9, 0.5, 0.1]]
SETTINGS = {
    "Piecewise": {"means": MEANS, "changes": [70]},
    "Drifting": {"means": MEANS, "at": [20, 150]},
    "OneBest": {},
    "Table": {"values": np.random.default_rng(0).random((37, 3))},
    "Routing": {"graph": nx.petersen_graph(), "source": 0, "destination": 7, "period": 45},
}


def built_in(role):
    return [name for name, kind in role.registered().items() if kind.is_built_in()]


def environment(name):
    return bandits.Environment.named(name)(**SETTINGS.get(name, {"means": MEANS[0]}))


@pytest.mark.parametrize("name", built_in(bandits.Learner))
def test_a_built_in_learner_conforms(name, monkeypatch):
    # tests/_jit/test_built_in_kernels.py checks their indexes, with a cheaper compilation.
    for module in conformance, conformance.games:
        monkeypatch.setattr(module, "checking_bounds", contextlib.nullcontext)
    kind = bandits.Learner.named(name)
    bandits.check(kind(budget=20) if "budget" in kind.__dataclass_fields__ else kind())


@pytest.mark.parametrize("name", built_in(bandits.Attacker))
def test_a_built_in_attacker_conforms(name):
    attacker = bandits.Attacker.named(name)(200)
    bandits.check(attacker, environment("Routing") if name == "FloodLink" else None)


@pytest.mark.parametrize("name", built_in(bandits.Environment))
def test_a_built_in_environment_conforms(name):
    bandits.check(environment(name), rounds=200)


class _Sound(bandits.Learner):
    """Repeats an arm that paid, half the time. Each subclass breaks it in one way."""

    def start(self, game):
        return game.arms, np.zeros(game.runs)

    @staticmethod
    def choose(state, run, t, stream):
        arms, liked = state
        arm = int(liked[run]) if uniform(stream) < 0.5 else int(uniform(stream) * arms)
        return Ticket(arm, 0.5 / arms + 0.5 * (arm == liked[run]))

    @staticmethod
    def update(state, run, ticket, reward, stream):
        if reward > 0.7:
            state[1][run] = ticket.arm


class _Unseeded(_Sound):
    def start(self, game):
        return game.arms, np.random.default_rng().integers(game.arms, size=game.runs) * 1.0


class _SizedByArms(_Sound):
    def start(self, game):
        return game.arms, np.zeros(game.arms)


class _NeedsHorizon(_Sound):
    def start(self, game):
        return game.arms, np.zeros(game.runs) / math.sqrt(game.horizon)


class _Shares(_Sound):
    @staticmethod
    def update(state, run, ticket, reward, stream):
        state[1][:] = ticket.arm


class _GivesTheBranchsChance(_Sound):
    @staticmethod
    def choose(state, run, t, stream):
        if uniform(stream) < 0.5:
            return Ticket(int(state[1][run]), 0.5)
        return Ticket(int(uniform(stream) * state[0]), 0.5 / state[0])


class _ReportsUniform(_Sound):
    @staticmethod
    def probabilities(state, run, t, out):
        for arm in range(len(out)):
            out[arm] = 1 / len(out)


class _Overflows(_Sound):
    @staticmethod
    def choose(state, run, t, stream):
        return Ticket(int(uniform(stream) * state[0]), math.nan)

    @staticmethod
    def update(state, run, ticket, reward, stream):
        state[1][run] = 3 * state[1][run] + reward


class _SumsWholeNumbers(_Sound):
    @staticmethod
    def update(state, run, ticket, reward, stream):
        state[1][run] = int(reward)


class _StartsPastTheEnd(_Sound):
    def start(self, game):
        return game.arms, np.full(game.runs, float(game.arms))


class _Counts(bandits.Attacker):
    def start(self, game, means):
        return np.zeros(1)

    @staticmethod
    def corrupt(calls, run, pull, stream):
        calls[0] += 1
        return calls[0] % 2


class _WrongTotals(bandits.Bernoulli):
    def totals(self, game, rounds):
        return np.outer(rounds - 1, self.means)


class _Transposed(bandits.Bernoulli):
    def totals(self, game, rounds):
        return np.outer(self.means, rounds)


class _WrongMean(bandits.Bernoulli):
    @staticmethod
    def pull(means, run, t, arm, stream):
        return 1.0 * (uniform(stream) > means[arm]), means[arm]


class _Tires(bandits.Bernoulli):
    @staticmethod
    def pull(means, run, t, arm, stream):
        means[arm] *= 0.99
        return means[arm], means[arm]


def test_the_sound_learner_conforms():
    bandits.check(_Sound())


@pytest.mark.parametrize(
    ("component", "message"),
    [
        (_Unseeded(), "the same seed gave another result"),
        (_NeedsHorizon(), "start fails when game.horizon is None"),
        (_Shares(), "runs affect each other"),
        (_GivesTheBranchsChance(), r"probability near 0\.6., but its ticket says 0\.(17|50)"),
        (_ReportsUniform(), "but probabilities says 0.33"),
        (_Overflows(), r"state\.1 is not finite"),
        (_SumsWholeNumbers(), "takes a reward of 0.99 for 0"),
        (_StartsPastTheEnd(), "an arm that does not exist"),
        (_Counts(100), "runs affect each other"),
        (_WrongTotals(MEANS[0]), "totals gives 0 for arm 0 up to round 1, but .* 0.2"),
        (_Transposed(MEANS[0]), r"totals has the shape \(3, 1000\)"),
        (_WrongMean(MEANS[0]), "on average, but pull gives its mean as 0.2"),
        (_Tires(MEANS[0]), "pull gave two answers"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_fault_is_named(component, message):
    with pytest.raises(ConformanceError, match=f"{component.name}: .*{message}"):
        bandits.check(component)


def test_an_array_sized_by_arms_and_indexed_by_run_is_caught_at_its_line():
    with pytest.raises(InputError, match=r"out of bounds\n.*\n.*liked\[run\]"):
        bandits.check(_SizedByArms())


def test_only_components_can_be_checked():
    with pytest.raises(InputError, match="expected a learner, attacker or environment"):
        bandits.check("UCB1")
    with pytest.raises(InputError, match=r"call it: UCB1\("):
        bandits.check(bandits.UCB1)
