"""The routes."""

import pickle
from collections.abc import Mapping
from functools import cache
from typing import Any

from fastapi import Depends, FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from starlette.types import Receive, Scope, Send

from toolkit.console import log
from toolkit.model.model import Model
from toolkit.serving.answering import Answerer
from toolkit.serving.endpoint import PATHS, Endpoint
from toolkit.serving.form import form, form_page
from toolkit.serving.guards import Guard, Refused
from toolkit.serving.lanes import CAPACITY, Answer, Lanes
from toolkit.serving.replies import problem, send_reply
from toolkit.serving.schema import Drawing, Health, Outputs, Problem, Question
from toolkit.serving.worker import Worker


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
        html, policy = form_page(cached_form())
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
