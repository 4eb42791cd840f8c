"""Answering the requests that wait as one batch, since most of a lone row's time is fixed cost."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Answer = TypeVar("Answer")

_ENOUGH_ROWS = 32  # to share the fixed cost
_TURNS = 2  # of the event loop, in which a request gets from its socket to its route

_Waiting = list[tuple[object, asyncio.Future]]


class Batcher(Generic[Key, Answer]):
    """Gathers the rows that wait under the same key, and has them answered in one call.

    There is no timer: a row that finds no batch of its key at work starts one, and others wait for the next.
    """

    def __init__(self, answer_all: Callable[[Key, list[object]], Awaitable[list[Answer]]]) -> None:
        self._answer_all = answer_all
        self._waiting: dict[Key, _Waiting] = defaultdict(list)
        self._working: dict[Key, asyncio.Task] = {}

    async def answer(self, key: Key, row: object) -> Answer:
        """Queue a row under a key, and wait for its answer."""
        future = asyncio.get_running_loop().create_future()
        self._waiting[key].append((row, future))
        if key not in self._working:
            self._working[key] = asyncio.create_task(self._drain(key))
        return await future

    async def _drain(self, key: Key) -> None:
        """Answer batch after batch of a key, until no row waits."""
        try:
            while key in self._waiting:
                await self._let_rows_arrive(key)
                await self._settle(key, self._waiting.pop(key))
        finally:
            del self._working[key]

    async def _let_rows_arrive(self, key: Key) -> None:
        """Give way to the requests that are being read, for as long as that brings more rows."""
        n_rows = 0
        while n_rows < len(self._waiting[key]) < _ENOUGH_ROWS:
            n_rows = len(self._waiting[key])
            for _ in range(_TURNS):
                await asyncio.sleep(0)

    async def _settle(self, key: Key, batch: _Waiting) -> None:
        """Answer a batch, and hand each row its result. A batch that fails is halved to find the bad row."""
        try:
            answers = await self._answer_all(key, [row for row, _ in batch])
        except Exception as error:
            if len(batch) > 1:  # a bad row must fail only its own request
                await self._settle(key, batch[: len(batch) // 2])
                await self._settle(key, batch[len(batch) // 2 :])
            elif not batch[0][1].cancelled():
                batch[0][1].set_exception(error)
        else:
            for (_, future), answer in zip(batch, answers, strict=True):
                if not future.cancelled():
                    future.set_result(answer)
