"""A server with OpenAI's chat API. Each reply is kept as it comes, so no request is made twice."""

import json
import os
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from hashlib import blake2b
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import openai

from toolkit.console import log
from toolkit.distillation.cache import LabelCache
from toolkit.errors import UserError

_KEY = "OPENAI_API_KEY"
# The client waits as long as a server asks or, if it doesn't say, twice as long each time: 40 seconds in all.
_RETRIES = 8
_TIMEOUT = openai.Timeout(600, connect=10)
_FAILURES_IN_A_ROW = 5
_QUEUED_FOR_A_THREAD = 8
_NOT_UNDERSTOOD = (400, 413, 422, 501)
# Each is asked for only if the server refuses the one before.
_FORMATS = ("json_schema", "json_object", None)


class Request(NamedTuple):
    messages: list[dict[str, str]]
    schema: dict[str, Any]

    @property
    def key(self) -> str:
        return blake2b(json.dumps(self).encode(), digest_size=16).hexdigest()


class Reply(NamedTuple):
    """With a `problem`, there is nothing to read."""

    text: str = ""
    problem: str = ""
    seconds: float = 0.0


class Chat:
    def __init__(self, url: str, model: str, parallel: int) -> None:
        self.host = urlsplit(url).netloc
        self._url = url.rstrip("/").removesuffix("/chat/completions")
        self._model = model
        self._parallel = parallel
        self._formats = list(_FORMATS)
        self._sampling: dict[str, Any] = {"temperature": 0}
        self._has_answered = False
        self._failures = 0
        self.cache = LabelCache(["replies", self._url, model])
        with self.cache.lock:
            self.cache.count()
            self._known = {own["request"]: Reply(*own["reply"]) for own in self.cache}

    def __contains__(self, request: Request) -> bool:
        return request.key in self._known

    def replies(self, requests: Iterable[Request]) -> Generator[Reply, None, None]:
        """In order. Until the server has answered one, they go one at a time, so that a mistake costs one request."""
        waiting: deque[Future[Reply]] = deque()
        threads = ThreadPoolExecutor(self._parallel)
        try:
            for request in requests:
                waiting.append(threads.submit(self._reply, request))
                while len(waiting) > self._has_answered * _QUEUED_FOR_A_THREAD * self._parallel:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            threads.shutdown(cancel_futures=True)  # those under way are paid for, so they are waited for

    @cached_property
    def _client(self) -> openai.OpenAI:
        # The text goes to the typed address alone: no redirect is followed, and a local server gets no proxy.
        is_local = urlsplit(self._url).hostname in ("localhost", "127.0.0.1", "::1")
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local)
        key = os.environ.get(_KEY, "").strip() or "none"
        if not (key.isascii() and key.isprintable()):
            raise UserError(f"{_KEY} holds a character that no key has. Set it again.")
        return openai.OpenAI(base_url=self._url, api_key=key, http_client=http, timeout=_TIMEOUT, max_retries=_RETRIES)

    def _reply(self, request: Request) -> Reply:
        if request.key in self._known:
            return self._known[request.key]
        try:
            reply = self._send(request, self._client) if self._has_answered else self._first(request)
        except openai.APIError as error:
            if not self._has_answered or _status(error) in (401, 403, 404) or error.code == "insufficient_quota":
                raise self._refusal(error) from None
            if _status(error) not in _NOT_UNDERSTOOD:  # the next run may have more luck, so this isn't kept
                self._failures += 1
                if self._failures >= _FAILURES_IN_A_ROW:
                    raise self._refusal(error) from None
                return Reply(problem="the server kept failing")
            reply = Reply(problem="the server rejected it, perhaps as too long")
        self._has_answered = True
        self._failures = 0
        self._known[request.key] = reply
        with self.cache.lock:
            self.cache.add([{"request": request.key, "reply": reply}])
        return reply

    def _first(self, request: Request) -> Reply:
        """It also finds out which options the server takes."""
        client = self._client.with_options(max_retries=0)
        while True:
            try:
                return self._send(request, client)
            except openai.APIStatusError as error:
                said = error.message.lower()
                is_busy = error.status_code == 429 or error.status_code >= 500
                if self._sampling and "temperature" in said:
                    self._sampling = {}
                elif self._formats[0] and (error.status_code in _NOT_UNDERSTOOD or "response_format" in said):
                    log.info(f"  The server doesn't take the response format {self._formats.pop(0)}.")
                elif is_busy and client is not self._client and error.code != "insufficient_quota":
                    client = self._client
                else:
                    raise

    def _send(self, request: Request, client: openai.OpenAI) -> Reply:
        options: dict[str, Any] = self._sampling | {"model": self._model, "messages": request.messages}
        if kind := self._formats[0]:
            shape = {"json_schema": {"name": "answer", "strict": True, "schema": request.schema}}
            options["response_format"] = {"type": kind} | (shape if kind == "json_schema" else {})
        started = monotonic()
        response = client.chat.completions.with_raw_response.create(**options)
        seconds = monotonic() - started
        try:
            choice = json.loads(response.content)["choices"][0]
            message = choice["message"]
            ending = choice.get("finish_reason")
            if message.get("refusal") or ending == "content_filter":
                return Reply(problem="the teacher refused it", seconds=seconds)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise openai.APIError("Its reply is no chat completion", response.http_request, body=None) from None
        if ending == "length":
            return Reply(problem="the reply was cut off", seconds=seconds)
        return Reply(str(message.get("content") or ""), seconds=seconds)

    def _refusal(self, error: openai.APIError) -> UserError:
        status = _status(error)
        said = " ".join(f"{error.message} {error.__cause__ if not status and error.__cause__ else ''}".split())
        if key := os.environ.get(_KEY, "").strip():  # some servers repeat it
            said = said.replace(key, "…")
        if status in (401, 403):
            said = f"status {status}"  # and others a part of it
            remedy = f"It refuses the key in {_KEY}." if key else f"It needs a key. Put it in {_KEY}."
        elif self._has_answered or status == 429 or status >= 500:
            remedy = "The replies so far are kept, so run the same command again later."
        elif status in (400, 404, 422):
            remedy = f"Check that it has the model {self._model} (--teaching.model), and that the URL ends as in /v1."
        else:
            remedy = (
                "Check that the server is running, and that --teacher is its own URL, as in http://localhost:11434/v1."
            )
        return UserError(f"The teacher at {self._url} failed ({said[:300]}). {remedy}")


def _status(error: openai.APIError) -> int:
    return error.status_code if isinstance(error, openai.APIStatusError) else 0
