"""Load a tagger's server over loopback with one client and with 32, and check every answer."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
from itertools import count
from time import perf_counter

import numpy as np
import psutil
from common import records_of

import toolkit
from toolkit.console import table
from toolkit.data.rows import Record

LOADS = ((1, 10), (32, 60))  # clients, seconds


def marked(record: Record) -> list[tuple[int, int, str]]:
    return [(span["start"], span["end"], span["label"]) for span in record["spans"]]


async def load(port: int, expected: list[Record], clients: int, seconds: float, server: psutil.Process) -> list[object]:
    numbers, waits, right, memory, started = count(), [], [], [], perf_counter()

    async def client() -> None:
        # Bare sockets, because an HTTP library would take more of the two cores than the server does.
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (sent := perf_counter()) < started + seconds:
            number = next(numbers)
            wanted = expected[number % len(expected)]
            body = json.dumps({"inputs": [{"id": number, "text": wanted["text"]}]})
            headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(f"POST /predict HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
            length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            outputs = json.loads(await reader.readexactly(int(length[1]))).get("outputs", [])
            waits.append(1000 * (perf_counter() - sent))
            right.append([(output["id"], marked(output)) for output in outputs] == [(number, marked(wanted))])
            if number % 100 == 0:
                memory.append(server.memory_info().rss // 10**6)
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    faults = next(numbers) - sum(right)
    p50, p99 = np.percentile(waits, (50, 99)).tolist()
    return [str(clients), len(waits), faults, len(waits) / seconds, p50, p99, memory[len(memory) // 4], memory[-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on conll2003, exported or not")
    model = parser.parse_args().model
    expected = toolkit.load(model).predict([record["text"] for record in records_of("ner", "conll2003", "test")])
    command = [sys.executable, "-m", "toolkit", "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stderr.readline().rpartition(":")[2].strip("/\n"))
            rows = [asyncio.run(load(port, expected, *size, psutil.Process(server.pid))) for size in LOADS]
        finally:
            server.terminate()
    header = ["clients", "requests", "wrong or lost", "a second", "p50, ms", "p99, ms", "MB at a quarter", "at the end"]
    print(table([header, *rows]))


if __name__ == "__main__":
    main()
