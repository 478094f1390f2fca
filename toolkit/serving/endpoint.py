"""`POST /predict` and `/explain`, in plain ASGI: FastAPI's layers cost several times what tagging a sentence does."""

import asyncio
from collections.abc import Mapping
from typing import Any

from starlette.types import Receive, Scope, Send

from toolkit.errors import UserError
from toolkit.model.model import Model
from toolkit.serving.guards import Guard, Refused, json_body
from toolkit.serving.jobs import Job, new_job
from toolkit.serving.lanes import Full, Lanes
from toolkit.serving.schema import GONE, Reply, parse_question, problem, send_reply

PATHS = ("/predict", "/explain")


class Endpoint:
    def __init__(self, model: Model, defaults: Mapping[str, Mapping[str, Any]], guard: Guard, lanes: Lanes) -> None:
        self._model = model
        self._defaults = defaults
        self._guard = guard
        self._lanes = lanes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await self._reply(scope, receive)
        except UserError as error:
            reply = problem(422, str(error))
        except Refused as error:
            reply = problem(error.status, str(error))
        except Full:
            reply = problem(503, "The queue is full. Try again in a moment.")
        await send_reply(reply, send)

    async def _reply(self, scope: Scope, receive: Receive) -> Reply:
        headers = dict(scope["headers"])
        self._guard.check_token(headers)
        body = await json_body(headers, receive)
        if body is None:
            return GONE
        question = parse_question(body)
        name = self._model.head(question.task)
        drawn = scope["path"] == "/explain"
        job = new_job(question, len(body), name, self._model.tasks[name], self._defaults[name], drawn)
        return await self._unless_gone(job, receive)

    async def _unless_gone(self, job: Job, receive: Receive) -> Reply:
        lane = self._lanes.of(job)
        reply = lane.submit(job)

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            if not reply.done():
                reply.set_result(GONE)

        watching = asyncio.create_task(watch())
        try:
            return await reply
        finally:
            watching.cancel()
            lane.abandon(job)
