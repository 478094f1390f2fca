"""The routes, and the process that serves them: uvicorn, tuned for short requests."""

import asyncio
import gc
import pickle
import signal
import socket
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from starlette.types import Receive, Scope, Send

from toolkit.console import log
from toolkit.model.model import Model
from toolkit.serving.answering import Answerer
from toolkit.serving.endpoint import PATHS, Endpoint
from toolkit.serving.form import form, scripted_page
from toolkit.serving.guards import Guard, Refused
from toolkit.serving.lanes import CAPACITY, Answer, Lanes
from toolkit.serving.schema import Drawing, Health, Outputs, Problem, Question, problem, send_reply
from toolkit.serving.worker import Worker

# Once the model has nothing left to do, an upload or a download has this long to finish.
GRACE_SECONDS = 3
_TICKS_PER_SECOND = 10
# A thread that wants Python's lock gets it after this long. The usual 5 ms, many times a request, would add up.
_SWITCH_SECONDS = 0.0005


class App(FastAPI):
    """Predictions go straight to `endpoint`. FastAPI serves the other routes, and specifies them all."""

    def __init__(self, guard: Guard, endpoint: Endpoint, lanes: Lanes) -> None:
        # The interactive docs pages load their scripts from the internet.
        super().__init__(title="gru-toolkit", version="1", docs_url=None, redoc_url=None)
        self.lanes = lanes
        self._guard = guard
        self._endpoint = endpoint

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._guard.check_site(dict(scope.get("headers", ())))
        except Refused as error:
            await send_reply(problem(error.status, str(error)), send)
            return
        if scope.get("method") == "POST" and scope["path"] in PATHS:
            await self._endpoint(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


def create_app(
    model: Model,
    guard: Guard | None = None,
    defaults: Mapping[str, Mapping[str, Any]] | None = None,
    capacity: int = CAPACITY,
) -> App:
    """`defaults` holds, by head, the options that stand where a request gives none."""
    guard = guard or Guard()
    options = {name: (defaults or {}).get(name, {}) for name in model.tasks}
    answerer = Answerer(model, options)
    lanes = Lanes(answerer, _in_another_process(answerer), capacity)
    app = App(guard, Endpoint(model, options, guard, lanes), lanes)
    _specify_predictions(app, guard.needs_token)
    cached_form = cache(lambda: form(model, options, guard.needs_token))

    @app.get("/health")
    async def health() -> Health:
        return Health(status="ok", tasks=list(model.tasks))

    @app.get("/", response_class=HTMLResponse)
    def home() -> Response:
        html, policy = scripted_page("Try the model", cached_form(), "form.js")
        return HTMLResponse(html, headers={"Content-Security-Policy": policy})

    return app


def _specify_predictions(app: App, needs_token: bool) -> None:
    """For /openapi.json. The endpoint answers in these functions' place."""
    guarded: dict[str, Any] = {
        "dependencies": [Depends(HTTPBearer())] if needs_token else [],
        "responses": {status: {"model": Problem} for status in (401, 403, 413, 422, 503)},
    }

    @app.post("/predict", response_model=Outputs, **guarded)
    def predict(question: Question) -> None:
        """One record for each input, in order. An uploaded image isn't sent back."""

    @app.post("/explain", response_model=Drawing, **guarded)
    def explain(question: Question) -> None:
        """The predictions and their attention, drawn as HTML."""


def _in_another_process(answerer: Answerer) -> Answer:
    try:
        return Worker(answerer)
    except (pickle.PicklingError, AttributeError, TypeError) as error:  # a user's own task may hold anything
        log.warning(f"The model can't be pickled ({error}), so long requests run in a thread, and slow short ones.")
        return answerer


class Server(uvicorn.Server):
    def __init__(self, app: App) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False, ws="none"))
        self._lanes = app.lanes

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        cutting = asyncio.create_task(self._cut_stalled())
        await super().shutdown(sockets)
        cutting.cancel()

    async def _cut_stalled(self) -> None:
        """uvicorn's own time limit would also end the predictions that are still being made."""
        idle = 0
        while idle < GRACE_SECONDS * _TICKS_PER_SECOND:
            await asyncio.sleep(1 / _TICKS_PER_SECOND)
            idle = 0 if self._lanes.busy else idle + 1
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def new_server(app: App) -> Server:
    """This changes settings of the whole process, so only a command calls it."""
    server = Server(app)
    # uvicorn finishes what is in flight and then raises the signal again, which should end the process quietly.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # or each full collection would stop all requests to look through the libraries' objects
    return server
