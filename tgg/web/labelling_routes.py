"""The labelling page's routes, which all lie under a secret token.

The token is in the path, and not in a cookie, which a browser would send to every port of the host.
The page's addresses are relative, so each of its requests carries the token.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Response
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


def labelling_app(current_round: CurrentRound, token: str, on_visit: Callable[[], None]) -> FastAPI:
    """The page, its scripts and photos, and the JSON routes that it calls.

    `on_visit` is called whenever the page itself is fetched.
    """
    app = guarded_app("label", token=token, openapi_url=None)
    routes, labelling = APIRouter(prefix=f"/{token}"), current_round.labelling
    picture = lru_cache(256)(labelling.picture)
    app.mount(f"/{token}/static", StaticFiles(directory=PAGE_FOLDER / "static"))

    @routes.get("/")
    def page() -> Response:
        on_visit()
        template = Template((PAGE_FOLDER / "label.html").read_text("utf-8"), autoescape=True)
        text = template.render(model=labelling.model.resolve().name, labels=labelling.labels)
        return HTMLResponse(text.encode(errors="backslashreplace"))

    @routes.get("/state")
    def state() -> dict[str, Any]:
        return current_round.state()

    @routes.post("/answers")
    def answer(given: Answers) -> dict[str, Any]:
        return {
            "refused": current_round.answer(given.answers, given.expected)
        } | current_round.state()

    @routes.post("/next")
    def advance(finished: FinishedRound) -> dict[str, Any]:
        current_round.advance(finished.round)
        return current_round.state()

    @routes.get("/photo/{key}")
    def photo(key: str, large: bool = False) -> Response:
        """By a row's key, never by a path, and drawn anew: no file is sent as it is."""
        content = picture(key, CLOSER_LOOK_PIXELS if large else THUMBNAIL_PIXELS)
        return Response(content, 200 if content else 404, media_type="image/jpeg")

    app.include_router(routes)
    return app
