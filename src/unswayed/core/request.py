"""What every `simulate` is asked for, checked once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from unswayed.core.arrays import Words
from unswayed.core.batches import Progress, run_batches, split_runs, thread_count
from unswayed.core.components import Component
from unswayed.core.result import place_checkpoints
from unswayed.core.streams import Role, stream_keys
from unswayed.core.validation import check_count, check_first_run, check_memory, check_seed


class Request:
    """The arguments that all problems share.

    Args:
        kinds: The problem's `Environment`, `Learner` and `Attacker` classes.
        players: What the user gave for each; the attacker may be None.
        length: Either `rounds=` or `episodes=`.
    """

    def __init__(
        self,
        kinds: tuple[type[Component], type[Component], type[Component]],
        players: tuple[Component, Component, Component | None],
        runs: int,
        seed: int,
        threads: int | None,
        checkpoints: int | Sequence[int],
        first_run: int,
        **length: int,
    ) -> None:
        environment, learner, attacker = players
        kinds[0].expect(environment)
        self._learner = kinds[1].expect(learner).name
        self._attacker = "none" if attacker is None else kinds[2].expect(attacker).name
        self.length, self.runs = check_count(*length.popitem()), check_count("runs", runs)
        self.seed, self.threads = check_seed(seed), thread_count(threads)
        self.checkpoints = place_checkpoints(self.length, checkpoints)  # (checkpoints,)
        self.first_run = check_first_run(first_run)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of a curve: (runs, checkpoints)."""
        return self.runs, len(self.checkpoints)

    @property
    def labels(self) -> dict[str, Any]:
        """The fields of a `Result` that say what was asked for."""
        names = {"learner": self._learner, "attacker": self._attacker}
        return names | {"checkpoints": self.checkpoints, "first_run": self.first_run}

    def check_memory(self, curves: int, other_bytes: float, remedy: str = "") -> None:
        """Refuse a result too large to keep. Each run has `curves` curves and `other_bytes`."""
        needed = self.runs * (8 * curves * len(self.checkpoints) + other_bytes)
        remedy = "ask for fewer runs or checkpoints" + f", or {remedy}" * bool(remedy)
        check_memory(needed, f"keeping {self.runs:,} runs", remedy)

    def keys(self, spare: int = 0) -> list[Words]:
        """For each `Role`, the key of each run's stream, and of `spare` runs after them."""
        numbers = range(self.first_run, self.first_run + self.runs + spare)
        return [stream_keys(self.seed, role, numbers) for role in Role]

    def play(self, batch: Callable[[slice], Iterator[int]], progress: Progress | None) -> None:
        """Share the runs evenly between the threads. `batch(rows)` yields the work done."""
        shares = split_runs(self.runs, self.runs, self.threads)
        run_batches([batch(rows) for rows in shares], self.threads, progress)
