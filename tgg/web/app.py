"""The labelling page's routes, which answer this machine's own pages alone."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template
from pydantic import BaseModel

from tgg.web.desk import Desk
from tgg.web.guard import guarded_app

HERE = Path(__file__).parent
SMALL_SIDE, LARGE_SIDE = 400, 1_600


class Answers(BaseModel):
    answers: dict[str, str | None]
    expected: dict[str, str | None]


class Finished(BaseModel):
    round: int


def labelling_app(desk: Desk) -> FastAPI:
    app, labelling = guarded_app("label", openapi_url=None), desk.labelling
    picture = lru_cache(256)(labelling.picture)
    app.mount("/static", StaticFiles(directory=HERE / "static"))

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
