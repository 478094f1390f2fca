"""One thread runs the model. Requests that arrive while it is busy are predicted together in its next turn."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from toolkit.data.rows import Record
from toolkit.model.model import Model

# The most that one turn takes on, so that a short request never waits for the whole queue.
_TURN_TOKENS = 20_000


class Full(Exception):
    pass


@dataclass
class _Job:
    records: list[Record]
    name: str
    settings: Mapping[str, Any]
    tokens: int
    result: "asyncio.Future[list[Record]]"


class Batcher:
    """All but the model's own work happens on the event loop, so nothing here needs a lock."""

    def __init__(self, model: Model, capacity: int) -> None:
        self._model, self._capacity = model, capacity
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[_Job] = []
        self._worker: asyncio.Task[None] | None = None
        self.tokens = 0

    async def predict(self, records: list[Record], name: str, settings: Mapping[str, Any], tokens: int) -> list[Record]:
        if self.tokens and self.tokens + tokens > self._capacity:
            raise Full
        job = _Job(records, name, settings, tokens, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self.tokens += tokens
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(job.result)

    async def _work(self) -> None:
        while self._waiting:
            first, turn, rest, tokens = self._waiting[0], [], [], 0
            for job in self._waiting:
                if job is first or (
                    (job.name, job.settings) == (first.name, first.settings) and tokens + job.tokens <= _TURN_TOKENS
                ):
                    turn.append(job)
                    tokens += job.tokens
                else:
                    rest.append(job)
            self._waiting = rest
            await self._serve(turn)
            self.tokens -= tokens

    async def _serve(self, jobs: list[_Job]) -> None:
        records, first = [record for job in jobs for record in job.records], jobs[0]
        try:
            predicted = await asyncio.wrap_future(
                self._thread.submit(list, self._model.stream(records, first.name, **first.settings))
            )
        except Exception as error:
            if len(jobs) == 1:
                first.result.set_exception(error)
            else:  # one at a time, so that only the request at fault fails
                for job in jobs:
                    await self._serve([job])
            return
        for job in jobs:
            job.result.set_result(predicted[: len(job.records)])
            del predicted[: len(job.records)]
