"""The labelling page's routes, which answer this machine's own pages alone."""

from collections.abc import Awaitable, Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template
from pydantic import BaseModel

from tgg.base.errors import TggError
from tgg.web.desk import Desk

HERE = Path(__file__).parent
LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
SMALL_SIDE, LARGE_SIDE = 400, 1_600
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Answers(BaseModel):
    answers: dict[str, str | None]
    expected: dict[str, str | None]


class Finished(BaseModel):
    round: int


def labelling_app(desk: Desk) -> FastAPI:
    app, labelling = FastAPI(openapi_url=None), desk.labelling
    picture = lru_cache(256)(labelling.picture)
    app.mount("/static", StaticFiles(directory=HERE / "static"))

    @app.middleware("http")
    async def guard(request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
        if not _is_our_own(request):
            return PlainTextResponse("Open the address that tgg label printed.", 403)
        response = await serve(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(TggError)
    @app.exception_handler(OSError)
    def refuse(_request: Request, error: Exception) -> Response:
        return JSONResponse({"error": str(error)}, 400)

    @app.get("/")
    def page() -> Response:
        template = Template((HERE / "label.html").read_text("utf-8"), autoescape=True)
        text = template.render(model=labelling.model.resolve().name, labels=labelling.labels)
        return HTMLResponse(text.encode(errors="backslashreplace"))

    @app.get("/state")
    def state() -> dict[str, Any]:
        return desk.state()

    @app.post("/answers")
    def answer(given: Answers) -> dict[str, Any]:
        return {"refused": desk.answer(given.answers, given.expected)} | desk.state()

    @app.post("/next")
    def advance(finished: Finished) -> dict[str, Any]:
        desk.advance(finished.round)
        return desk.state()

    @app.get("/photo/{key}")
    def photo(key: str, large: bool = False) -> Response:
        """By a row's key, never by a path, and drawn anew: no file is sent as it is."""
        content = picture(key, LARGE_SIDE if large else SMALL_SIDE)
        return Response(content, 200 if content else 404, media_type="image/jpeg")

    return app


def _is_our_own(request: Request) -> bool:
    """Another site's page shows in the origin or, if its name now points here, in the host."""
    host = request.headers.get("host", "")
    return (
        (host in LOOPBACK or host.rpartition(":")[0] in LOOPBACK)
        and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        and request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    )
