import os
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from serving.stand_ins import obey

from toolkit.serving.jobs import Job
from toolkit.serving.schema import GONE
from toolkit.serving.worker import Worker


def job(order="answer", abandoned=False):
    return Job("ner", [order], {}, False, 1, abandoned=abandoned)


@pytest.fixture(scope="module")
def worker():
    worker = Worker(obey)
    yield worker
    worker.stop()


def process_of(worker):
    (reply,) = worker([job()])
    assert reply.status == 200
    return int(reply.body)


def test_one_other_process_answers_job_after_job(worker):
    assert process_of(worker) == process_of(worker) != os.getpid()


def test_a_job_abandoned_before_it_starts_is_not_run(worker):
    before = process_of(worker)
    assert worker([job("exit", abandoned=True)]) == [GONE]
    assert process_of(worker) == before


def test_a_job_abandoned_while_it_runs_is_stopped(worker, tmp_path):
    before = process_of(worker)
    endless = job(tmp_path / "begun")
    with ThreadPoolExecutor(1) as pool:
        replies = pool.submit(worker, [endless])
        while not (tmp_path / "begun").exists() and not replies.done():
            time.sleep(0.01)
        endless.abandoned = True
        assert replies.result(60) == [GONE]
    assert not psutil.pid_exists(before)
    assert process_of(worker) != before


def test_a_process_that_dies_fails_only_its_job(worker):
    assert worker([job("exit")])[0].status == 500
    assert process_of(worker)
