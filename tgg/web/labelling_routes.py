"""The labelling page's routes, which answer this machine's own pages alone."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template
from pydantic import BaseModel

from tgg.web.current_round import CurrentRound
from tgg.web.guard import guarded_app

PAGE_FOLDER = Path(__file__).parent
THUMBNAIL_PIXELS, CLOSER_LOOK_PIXELS = 400, 1_600


class Answers(BaseModel):
    """By row key: the new answers, and those that the tab takes the rows to have now."""

    answers: dict[str, str | None]
    expected: dict[str, str | None]


class FinishedRound(BaseModel):
    """The number of the round that a tab is done with."""

    round: int


def labelling_app(current_round: CurrentRound) -> FastAPI:
    """The page, its scripts and photos, and the JSON routes that it calls."""
    app, labelling = guarded_app("label", openapi_url=None), current_round.labelling
    picture = lru_cache(256)(labelling.picture)
    app.mount("/static", StaticFiles(directory=PAGE_FOLDER / "static"))

    @app.get("/")
    def page() -> Response:
        template = Template((PAGE_FOLDER / "label.html").read_text("utf-8"), autoescape=True)
        text = template.render(model=labelling.model.resolve().name, labels=labelling.labels)
        return HTMLResponse(text.encode(errors="backslashreplace"))

    @app.get("/state")
    def state() -> dict[str, Any]:
        return current_round.state()

    @app.post("/answers")
    def answer(given: Answers) -> dict[str, Any]:
        return {
            "refused": current_round.answer(given.answers, given.expected)
        } | current_round.state()

    @app.post("/next")
    def advance(finished: FinishedRound) -> dict[str, Any]:
        current_round.advance(finished.round)
        return current_round.state()

    @app.get("/photo/{key}")
    def photo(key: str, large: bool = False) -> Response:
        """By a row's key, never by a path, and drawn anew: no file is sent as it is."""
        content = picture(key, CLOSER_LOOK_PIXELS if large else THUMBNAIL_PIXELS)
        return Response(content, 200 if content else 404, media_type="image/jpeg")

    return app
