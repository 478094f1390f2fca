"""The page and its routes. They run on one thread, so decisions are made one at a time."""

from typing import Any, Literal

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ValidationError

from toolkit.errors import UserError
from toolkit.serving.form import scripted_page
from toolkit.serving.guards import Guard, Refused, json_body
from toolkit.serving.labelling.desk import Desk
from toolkit.views.page import render

_NEVER_KEPT = {"Cache-Control": "no-store"}


class Span(BaseModel):
    start: int
    end: int
    label: str


class Decision(BaseModel):
    key: str
    version: str
    action: Literal["accept", "skip", "reopen"]
    spans: list[Span] = []
    labels: list[str] = []


class NewLabel(BaseModel):
    name: str


def create_app(desk: Desk, guard: Guard) -> FastAPI:
    async def check_site(request: Request) -> None:
        guard.check_site(dict(request.headers.raw))

    async def check_token(request: Request) -> None:
        guard.check_token(dict(request.headers.raw))

    async def body(request: Request) -> bytes:
        return await json_body(dict(request.headers.raw), request.receive) or b""

    app = FastAPI(dependencies=[Depends(check_site)], openapi_url=None)
    private: Any = {"dependencies": [Depends(check_token)]}
    for kind in (Refused, UserError, ValidationError, OSError):
        app.add_exception_handler(kind, _problem)

    @app.get("/")
    async def page() -> Response:
        html, policy = scripted_page("Label", render("label.html"), "labelling/page.js")
        return HTMLResponse(html, headers={"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"})

    @app.get("/text", **private)
    async def text(key: str | None = None) -> Response:
        return JSONResponse(desk.text(key), headers=_NEVER_KEPT)

    @app.get("/status", **private)
    async def status() -> Response:
        return JSONResponse(desk.status(), headers=_NEVER_KEPT)

    @app.post("/decisions", **private)
    async def decide(request: Request) -> Response:
        """It answers with the text to show, once the decision is on disk."""
        decision = Decision.model_validate_json(await body(request))
        desk.decide(**decision.model_dump())
        return await text(decision.key if decision.action == "reopen" else None)

    @app.post("/labels", **private)
    async def add_label(request: Request) -> Response:
        desk.add_label(NewLabel.model_validate_json(await body(request)).name)
        return await status()

    return app


async def _problem(_: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        return JSONResponse({"detail": f"This wasn't saved: {error.strerror}. Mend that, and try again."}, 507)
    return JSONResponse({"detail": str(error)}, error.status if isinstance(error, Refused) else 422)
