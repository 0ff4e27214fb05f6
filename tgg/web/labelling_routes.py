"""The labelling page's routes, which all lie under a secret token.

The token is in the path, and not in a cookie, which a browser would send to every port of the host.
The page's addresses are relative, so each of its requests carries the token.
"""

import mimetypes
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template
from pydantic import BaseModel

from tgg.web.current_round import CurrentRound, Shown, as_json
from tgg.web.guard import guarded_app

PAGE_FOLDER = Path(__file__).parent
THUMBNAIL_PIXELS, CLOSER_LOOK_PIXELS = 400, 1_600


class FromTab(BaseModel):
    """`by` is the tab's own name, since each undoes only its own steps."""

    by: str = ""


class Answers(FromTab):
    """By row key: the new answers, and those that the tab takes the rows to have now."""

    answers: dict[str, str | None]
    expected: dict[str, str | None]


class TakingBack(FromTab):
    """The keys of the rows that the tab shows outside the round."""

    visible: list[str] = []


class ClassChange(FromTab):
    """A class, and its new name or description."""

    name: str
    text: str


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
    mimetypes.add_type("text/javascript", ".js")  # Windows's registry may call it plain text.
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
        refused = current_round.answer(given.answers, given.expected, given.by)
        return {"refused": refused} | current_round.state()

    @routes.post("/steps/{direction}")
    def take_back(direction: Literal["undo", "redo"], given: TakingBack) -> dict[str, Any]:
        step = getattr(labelling, direction)(by=given.by)
        current_round.take_back(step, given.visible)
        return {"step": step and {"keys": step.keys, "what": step.what}} | current_round.state()

    @routes.post("/classes/{change}")
    def change_class(change: Literal["rename", "describe"], given: ClassChange) -> dict[str, Any]:
        getattr(labelling, change)(given.name, given.text, by=given.by)
        current_round.learn_soon()
        return current_round.state()

    @routes.get("/rows")
    def rows_with(answer: str) -> dict[str, Any]:
        return as_json(Shown(None, labelling.rows_with(answer)), labelling.answers())

    @routes.get("/search/{way}")
    def search(way: Literal["words", "meaning", "like"], text: str) -> dict[str, Any]:
        asked: dict[str, Any] = {way: text}
        return as_json(Shown(None, labelling.search(**asked)), labelling.answers())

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
