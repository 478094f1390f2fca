"""Time one-sentence requests to a server, alone and while a request of 100,000 words is in flight."""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import cycle, islice
from time import perf_counter, sleep

import numpy as np

from benchmarks.common import records_of
from toolkit.console import table

WORDS = 100_000
USUAL_REQUESTS = 300
# Each long request comes this often. The first also starts the second process, and is part of the figures.
ROUNDS = 3
PAUSE_SECONDS = 0.005
PROMISED_RATIO = 20


def timed(connection: HTTPConnection, body: bytes) -> float:
    """Milliseconds. The response isn't parsed, since that would hold up the thread that times the others."""
    started = perf_counter()
    connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    content = response.read()
    elapsed = 1000 * (perf_counter() - started)
    if response.status != 200:
        raise SystemExit(f"The server answered {response.status}: {content[:200]!r}")
    return elapsed


def body_of(inputs: list[str]) -> bytes:
    return json.dumps({"inputs": inputs}).encode()


def measure(port: int, sentences: list[str]) -> list[list[object]]:
    connection = HTTPConnection("127.0.0.1", port)
    short_bodies = cycle([body_of([sentence]) for sentence in sentences])

    def short() -> float:
        sleep(PAUSE_SECONDS)
        return timed(connection, next(short_bodies))

    def row(name: str, long_ms: object, waits: list[float]) -> list[object]:
        median, p99 = np.percentile(waits, (50, 99)).tolist()
        return [name, long_ms, len(waits), median, p99, max(waits), max(waits) / usual]

    for _ in range(20):  # the model's first calls are slower
        short()
    alone = [short() for _ in range(USUAL_REQUESTS)]
    usual = float(np.median(alone))
    rows = [row("nothing", "", alone)]

    words = list(islice(cycle(" ".join(sentences).split()), WORDS))
    shapes = {
        "one text": [" ".join(words)],
        "1,000 texts": [" ".join(words[start : start + 100]) for start in range(0, WORDS, 100)],
    }
    for name, inputs in shapes.items():
        body = body_of(inputs)
        waits = []
        long_times = []
        for _ in range(ROUNDS):
            with ThreadPoolExecutor(1) as pool:
                long = pool.submit(timed, HTTPConnection("127.0.0.1", port), body)
                waits.append(short())
                while not long.done():
                    waits.append(short())
                long_times.append(long.result())
        rows.append(row(name, " ".join(f"{time:.0f}" for time in long_times), waits))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a tagger, exported or not")
    models = parser.parse_args().models
    sentences = [record["text"] for record in records_of("ner", "conll2003", "test")]
    header = ["in flight", "its ms", "short requests", "p50, ms", "p99, ms", "worst, ms", "worst / usual"]
    for model in models:
        command = [sys.executable, "-m", "toolkit", "serve", model, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                port = int(server.stderr.readline().rpartition(":")[2].strip("/\n"))
                rows = measure(port, sentences)
            finally:
                server.terminate()
        print(f"{model}: the worst should be within {PROMISED_RATIO} times the usual, which is the first row's p50")
        print(table([header, *rows]), flush=True)


if __name__ == "__main__":
    main()
