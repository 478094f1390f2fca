"""The order of work, with no clock: the model is a stand-in that holds a job until the test lets it go."""

import asyncio
import threading

import pytest
import torch

from toolkit.serving import lanes
from toolkit.serving.jobs import Job
from toolkit.serving.lanes import MEDIUM, SHORT, Full, Lanes
from toolkit.serving.schema import Reply


class Held:
    def __init__(self, capacity=10**9):
        self.lanes = Lanes(self.answer, self.answer, capacity)
        self.turns = []
        self.holding = threading.Semaphore(0)
        self.released = threading.Event()

    def answer(self, jobs):
        names = [job.inputs[0] for job in jobs]
        self.turns.append(names)
        if "held" in names:
            self.holding.release()
            assert self.released.wait(60)
        return [Reply(200, name.encode()) for name in names]

    def submit(self, name, cost=1, **options):
        job = Job("ner", [name], options, False, cost)
        return job, self.lanes.of(job).submit(job)

    async def hold(self, cost=1):
        submitted = self.submit("held", cost)
        assert await asyncio.to_thread(self.holding.acquire, timeout=60)
        return submitted


@pytest.mark.parametrize(("busy", "cost"), [([MEDIUM + 1], MEDIUM), ([MEDIUM + 1, SHORT + 1], SHORT)])
def test_a_cheap_job_is_answered_while_larger_ones_run_and_fill_their_queues(busy, cost):
    async def scenario():
        model = Held(capacity=1)
        larger = [(await model.hold(size))[1] for size in busy]
        assert (await model.submit("cheap", cost)[1]).body == b"cheap"
        assert not any(reply.done() for reply in larger)
        model.released.set()
        assert {reply.body for reply in await asyncio.gather(*larger)} == {b"held"}

    asyncio.run(scenario())


def test_waiting_jobs_share_a_turn_where_their_options_agree_and_the_turn_has_room():
    async def scenario():
        model = Held()
        third = MEDIUM // 3
        await model.hold(third)
        waiting = [model.submit("a", third), model.submit("b", third, beam=2)]
        waiting += [model.submit(name, third) for name in "cde"]
        model.released.set()
        assert [(await reply).body for _, reply in waiting] == [b"a", b"b", b"c", b"d", b"e"]
        assert model.turns == [["held"], ["a", "c", "d"], ["b"], ["e"]]

    asyncio.run(scenario())


def test_an_abandoned_job_is_never_run_and_frees_its_room():
    async def scenario():
        model = Held(capacity=2)
        await model.hold()
        gone, _ = model.submit("gone")
        with pytest.raises(Full):
            model.submit("refused")
        model.lanes.of(gone).abandon(gone)
        _, reply = model.submit("next")
        assert model.lanes.busy
        model.released.set()
        await reply
        assert model.turns == [["held"], ["next"]]
        assert not model.lanes.busy

    asyncio.run(scenario())


def test_short_jobs_compute_on_one_core_and_the_others_on_the_rest(monkeypatch):
    def answer(jobs):
        return [Reply(200, torch.get_num_threads())]

    async def scenario():
        both = Lanes(answer, answer)
        jobs = [Job("ner", [], {}, False, cost) for cost in (SHORT, MEDIUM, SHORT, MEDIUM)]
        return [(await both.of(job).submit(job)).body for job in jobs]

    monkeypatch.setattr(lanes, "thread_limit", lambda: 4)
    earlier = torch.get_num_threads()
    try:
        assert asyncio.run(scenario()) == [1, 3, 1, 3]
    finally:
        torch.set_num_threads(earlier)
