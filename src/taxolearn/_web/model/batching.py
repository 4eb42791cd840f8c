"""Answering the requests that wait as one batch, since most of a lone row's time is fixed cost."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Answer = TypeVar("Answer")

_Waiting = list[tuple[Any, asyncio.Future]]


class Batcher(Generic[Key, Answer]):
    """No timer: a row that finds no batch of its key at work starts one, and others wait for the next."""

    def __init__(self, answer_all: Callable[[Key, list[Any]], Awaitable[list[Answer]]]) -> None:
        self._answer_all = answer_all
        self._waiting: dict[Key, _Waiting] = defaultdict(list)
        self._working: dict[Key, asyncio.Task] = {}

    async def answer(self, key: Key, row: Any) -> Answer:
        future = asyncio.get_running_loop().create_future()
        self._waiting[key].append((row, future))
        if key not in self._working:
            self._working[key] = asyncio.create_task(self._drain(key))
        return await future

    async def _drain(self, key: Key) -> None:
        try:
            while batch := self._waiting.pop(key, None):
                await self._settle(key, batch)
        finally:
            del self._working[key]

    async def _settle(self, key: Key, batch: _Waiting) -> None:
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
