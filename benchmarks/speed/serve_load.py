"""Load taggers' servers over loopback with one client and with 32, and check every answer."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
from itertools import count
from pathlib import Path
from time import perf_counter

import numpy as np
import psutil

from benchmarks.common import records_of
from toolkit.console import table
from toolkit.io.rows import Record

CLIENTS = (1, 32)


def marked(record: Record) -> list[tuple[int, int, str]]:
    return [(span["start"], span["end"], span["label"]) for span in record["spans"]]


async def load(port: int, expected: list[Record], clients: int, seconds: float, server: psutil.Process) -> list[object]:
    numbers = count()
    waits = []
    right = []
    memory = []
    started = perf_counter()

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
    return [clients, round(len(waits) / seconds), faults, p50, p99, memory[len(memory) // 4], memory[-1]]


def measure(model: Path, texts: list[str], seconds: float) -> list[list[object]]:
    """The server's answers must be those of `predict`."""
    toolkit = [sys.executable, "-m", "toolkit"]
    predicted = subprocess.check_output([*toolkit, "predict", model], input="\n".join(texts), encoding="utf-8")
    expected = [json.loads(line) for line in predicted.splitlines()]
    with subprocess.Popen(
        [*toolkit, "serve", model, "--port", "0"], stderr=subprocess.PIPE, encoding="utf-8"
    ) as server:
        try:
            address = next(line for line in server.stderr if line.startswith("Serving"))
            port = int(address.rpartition(":")[2].strip("/\n"))
            process = psutil.Process(server.pid)
            loads = [
                load(port, expected, clients, seconds if clients > 1 else seconds / 4, process) for clients in CLIENTS
            ]
            return [[model.name, *asyncio.run(one)] for one in loads]
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="models trained on conll2003, exported or not")
    parser.add_argument("--seconds", type=float, default=16, help="of the load with many clients")
    arguments = parser.parse_args()
    texts = [record["text"] for record in records_of("ner", "conll2003", "test")]
    rows = [["", "clients", "requests/s", "wrong or lost", "p50, ms", "p99, ms", "MB at a quarter", "at the end"]]
    for model in arguments.models:
        rows += measure(model, texts, arguments.seconds)
    print(table(rows))


if __name__ == "__main__":
    main()
