"""A local server with OpenAI's chat API, which stands in for a language model in the tests and the benchmarks."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, NamedTuple
from zlib import crc32

from toolkit.io.rows import Record


class Response(NamedTuple):
    status: int
    body: Any
    headers: tuple[tuple[str, str], ...] = (("Retry-After-Ms", "1"),)


def completion(content: Any, ending: str = "stop", refusal: str | None = None) -> Response:
    text = content if isinstance(content, str | None) else json.dumps(content)
    message = {"role": "assistant", "content": text, "refusal": refusal}
    return Response(200, {"choices": [{"index": 0, "message": message, "finish_reason": ending}]})


def failure(status: int, message: str, code: str | None = None) -> Response:
    return Response(status, {"error": {"message": message, "code": code}})


def asked_of(request: Record) -> Record:
    return dict(json.loads(request["messages"][-1]["content"]))


def replaying(records: list[Record], bad_share: float) -> Callable[[Record], Response]:
    """A tagger's gold spans. A share of the texts get a bad reply, and as many find the server busy at first."""
    gold = {own["text"]: [{"text": span["text"], "label": span["label"]} for span in own["spans"]] for own in records}
    seen = set()

    def respond(request: Record) -> Response:
        text = asked_of(request)["text"]
        spans = gold[text]
        lot, kind = divmod(crc32(text.encode()) % 5000, 5)
        if lot >= 1000 * (1 - bad_share) and text not in seen:
            seen.add(text)
            return failure(429 if kind % 2 else 503, "Busy.")
        if lot >= 1000 * bad_share:
            answer = json.dumps({"spans": spans})
            return completion(answer if kind else f"<think>{{}}</think>Here it is:\n```json\n{answer}\n```")
        label = next(span["label"] for own in gold.values() for span in own)
        return [
            completion({"spans": [*spans, {"text": "Zorblax", "label": label}]}),
            completion({"spans": [*spans, {"text": text.split()[0], "label": "UNHEARD_OF"}]}),
            completion(None, refusal="I can't help with that."),
            completion('{"spans": []}', ending="length"),
            completion("There is nothing here."),
        ][kind]

    return respond


@contextmanager
def chat_server(respond: Callable[[Record], Response]) -> Iterator[tuple[str, list[Record]]]:
    """Its URL, and the requests that it has had, each with its `key`."""
    requests: list[Record] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(request | {"key": self.headers["Authorization"].removeprefix("Bearer ")})
            response = respond(requests[-1]) if self.path == "/v1/chat/completions" else failure(404, "No such route.")
            body = json.dumps(response.body).encode()
            self.send_response(response.status)
            for name, value in (*response.headers, ("Content-Type", "application/json"), ("Content-Length", len(body))):
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
