"""Requests queue by their size, so that a short one never waits for a long one.

Each lane answers one turn at a time, and jobs that arrive meanwhile share its next turn. All but the answering happens
on the event loop, so nothing here needs a lock.
"""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from toolkit.config.process import thread_limit
from toolkit.serving.jobs import Job
from toolkit.serving.schema import Reply

Answer = Callable[[list[Job]], list[Reply]]
# The largest cost of a short job, about 300 words to tag, and of a medium one, about 10,000.
SHORT = 2000
MEDIUM = 64_000
# The cost that may wait in one lane.
CAPACITY = 8_000_000


class Full(Exception):
    pass


def spare_cores() -> int:
    """For all but short jobs, which keep one core to themselves."""
    return max(1, thread_limit() - 1)


def _use_cores(cores: int) -> None:
    """For this thread. torch's threads wait for each other at every step, so one busy core stalls them all."""
    if torch := sys.modules.get("torch"):
        torch.get_num_threads()  # a thread's first use of torch would otherwise take the count that was set last
        torch.set_num_threads(cores)


class Lane:
    def __init__(self, answer: Answer, capacity: int, cores: int) -> None:
        self._answer = answer
        self._capacity = capacity
        self._thread = ThreadPoolExecutor(1, "lane", _use_cores, (cores,))
        self._waiting: dict[Job, asyncio.Future[Reply]] = {}
        self._turns: asyncio.Task[None] | None = None
        #: The cost of the jobs that wait or run.
        self._load = 0

    @property
    def busy(self) -> bool:
        return self._turns is not None and not self._turns.done()

    def submit(self, job: Job) -> "asyncio.Future[Reply]":
        if self._load and self._load + job.cost > self._capacity:
            raise Full
        self._load += job.cost
        self._waiting[job] = reply = asyncio.get_running_loop().create_future()
        if not self.busy:
            self._turns = asyncio.create_task(self._take_turns())
        return reply

    def abandon(self, job: Job) -> None:
        """A job that waits leaves the queue. One that runs is marked, for whatever runs it to see."""
        job.abandoned = True
        if self._waiting.pop(job, None):
            self._load -= job.cost

    async def _take_turns(self) -> None:
        while self._waiting:
            jobs = self._next_turn()
            futures = [self._waiting.pop(job) for job in jobs]
            try:
                replies = await asyncio.get_running_loop().run_in_executor(self._thread, self._answer, jobs)
            finally:
                self._load -= sum(job.cost for job in jobs)
            for future, reply in zip(futures, replies, strict=True):
                if not future.done():
                    future.set_result(reply)

    def _next_turn(self) -> list[Job]:
        """The oldest job, with those that go with it."""
        first, *others = self._waiting
        turn = [first]
        cost = first.cost
        for job in others:
            if cost + job.cost <= MEDIUM and job.goes_with(first):
                turn.append(job)
                cost += job.cost
        return turn


class Lanes:
    """`answer` and `answer_long` give a reply for each job, and raise nothing."""

    def __init__(self, answer: Answer, answer_long: Answer, capacity: int = CAPACITY) -> None:
        self._short = Lane(answer, capacity, cores=1)
        self._medium = Lane(answer, capacity, spare_cores())
        self._long = Lane(answer_long, capacity, spare_cores())

    @property
    def busy(self) -> bool:
        return self._short.busy or self._medium.busy or self._long.busy

    def of(self, job: Job) -> Lane:
        if job.cost <= SHORT:
            return self._short
        return self._medium if job.cost <= MEDIUM else self._long
