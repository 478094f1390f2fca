"""Long jobs run in a second process.

A thread would hold Python's lock for tens of milliseconds at a time, while it splits a book into words or writes its
JSON, and every short request would wait for that. Nor can a thread be stopped when its client has gone.
"""

import atexit
import multiprocessing
import os
import pickle
import signal
import threading
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from toolkit.config.process import limit_threads
from toolkit.console import log
from toolkit.serving.jobs import Job
from toolkit.serving.lanes import Answer, spare_cores
from toolkit.serving.schema import GONE, Reply, problem

_POLL_SECONDS = 0.05
_NICENESS = 5


class Worker:
    """Answers as `answer` does, with a copy of it. The process starts with the first job that needs it."""

    def __init__(self, answer: Answer) -> None:
        # Copied now, because later it would hold up short requests, and the model's folder may have changed.
        self._copy = pickle.dumps(answer)
        self._process: BaseProcess | None = None
        atexit.register(self.stop)

    def __call__(self, jobs: list[Job]) -> list[Reply]:
        try:
            return self._answer(jobs)
        except RecursionError:
            failure = problem(422, "The body's JSON is nested too deeply.")
        except (EOFError, OSError) as error:
            self.stop()
            log.error(f"The process for long requests ended ({error!r}). It may have run out of memory.")
            failure = problem(500, "The server couldn't finish this request. Send less at a time.")
        return [failure] * len(jobs)

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.join()

    def _answer(self, jobs: list[Job]) -> list[Reply]:
        if not (self._process and self._process.is_alive()):
            self._start()
        # A process that has only just started is kept, so that a client that tries again finds it ready.
        if not _abandoned(jobs):
            self._connection.send(jobs)
            while not _abandoned(jobs):
                if self._connection.poll(_POLL_SECONDS):
                    return list(self._connection.recv())
            self.stop()
        return [GONE] * len(jobs)

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        process = context.Process(target=_work, args=(theirs, spare_cores()), daemon=True)
        with theirs:
            process.start()
        self._process = process
        self._connection.send_bytes(self._copy)
        self._connection.recv()


def _abandoned(jobs: list[Job]) -> bool:
    return all(job.abandoned for job in jobs)


def _work(connection: Connection, threads: int) -> None:
    # A terminal or a service manager signals both processes, and the server still wants this one's answers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    limit_threads(threads)
    try:
        answer = pickle.loads(connection.recv_bytes())
        connection.send("ready")
        while True:
            connection.send(answer(connection.recv()))
    except (EOFError, ConnectionError):
        pass


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
