"""Requests that arrive during one commit share the next."""

import asyncio
from collections.abc import Callable, Hashable, Sequence

from unswayed.core.errors import InputError

_MOST_WAITING = 10_000


class Batcher[Request, Result]:
    """`run` takes like requests together on a thread. If it raises `InputError` it changes nothing.

    Args:
        most: The size of the largest batch.
    """

    def __init__(self, run: Callable[[list[Request]], Sequence[Result]], most: int = 1000) -> None:
        self._run, self._most = run, most
        self._waiting: list[tuple[Hashable, Request, asyncio.Future[Result]]] = []
        self._worker: asyncio.Task[None] | None = None

    def submit(self, likeness: Hashable, request: Request) -> asyncio.Future[Result]:
        if len(self._waiting) >= _MOST_WAITING:
            raise OSError(f"{_MOST_WAITING:,} requests are waiting for the database")
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((likeness, request, answer))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return answer

    async def _work(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting[: self._most], self._waiting[self._most :]
            groups: dict[Hashable, list[tuple[Request, asyncio.Future[Result]]]] = {}
            for likeness, request, answer in taken:
                groups.setdefault(likeness, []).append((request, answer))
            for group in groups.values():
                outcomes = await asyncio.to_thread(self._attempt, [pair[0] for pair in group])
                for (_, answer), outcome in zip(group, outcomes, strict=True):
                    if answer.cancelled():
                        continue
                    if isinstance(outcome, Exception):
                        answer.set_exception(outcome)
                    else:
                        answer.set_result(outcome)

    def _attempt(self, requests: list[Request]) -> Sequence[Result | Exception]:
        try:
            return self._run(requests)
        except Exception as error:
            if isinstance(error, InputError) and (half := len(requests) // 2):  # find whose it is
                return [*self._attempt(requests[:half]), *self._attempt(requests[half:])]
            return [error] * len(requests)
