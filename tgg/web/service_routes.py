"""The routes of `tgg serve`."""

import asyncio
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

import tgg
from tgg.web.guard import guarded_app
from tgg.web.json_rows import MOST_ROWS, read_json_rows
from tgg.web.prediction_queue import Answers, PredictionJob, PredictionQueue

MOST_BYTES, MOST_PHOTOS = 64_000_000, 64
# Past this size the model is given the first row alone, so that a body of the wrong kind, width or
# columns is refused before the rest is parsed.
BYTES_TO_TRY_FIRST_ROW = 1_000_000


class Options(BaseModel):
    """The query of /predict."""

    model_config = ConfigDict(extra="forbid")

    top: int = Field(1, ge=1, le=100, description="Give so many classes")
    unknown: bool = Field(False, description='Answer "unknown" far from every class')
    unknown_below: float | None = Field(None, description="The same, below this cosine")
    review_below: float | None = Field(None, description="Mark less likely answers for review")


# Only for /openapi.json: `read_json_rows` does the reading.
class Rows(BaseModel):
    """One of the two."""

    model_config = ConfigDict(extra="forbid")

    texts: list[str] = Field([], max_length=MOST_ROWS)
    rows: list[list[FiniteFloat]] | list[dict[str, FiniteFloat]] = Field([], max_length=MOST_ROWS)


class Prediction(BaseModel):
    """`id` counts from 1. `top` adds prediction_2, probability_2 and so on.

    Several labels are joined by ";", and then `top` adds label_1, probability_1 and so on.
    """

    id: int
    prediction: str | None
    probability: float | None
    review: bool = False


class Predictions(BaseModel):
    predictions: list[Prediction]


class Health(BaseModel):
    takes: str
    classes: list[str]
    problem: str | None = Field(description="Why a changed model is not yet served")


PHOTOS = {"photos": {"type": "array", "items": {"type": "string", "format": "binary"}}}
BODIES = {
    "application/json": {"schema": Rows.model_json_schema()},
    "multipart/form-data": {"schema": {"type": "object", "properties": PHOTOS}},
}


def service_app(
    queue: PredictionQueue, hosts: tuple[str, ...] | None, proxies: tuple[str, ...] = ()
) -> FastAPI:
    """/predict and /health, under the names in `hosts` and `proxies`, or with no `hosts` any."""
    app = guarded_app("serve", hosts, proxies=proxies, title="tgg serve", version=tgg.__version__)

    @app.exception_handler(RequestValidationError)
    async def refuse(request: Request, error: RequestValidationError) -> Any:
        return await app.exception_handlers[HTTPException](request, _invalid(error))  # type: ignore[misc]

    @app.get("/health")
    async def health() -> Health:
        await asyncio.wrap_future(queue.submit(PredictionJob("features", [], {})))
        model = queue.model
        return Health(
            takes=model.takes, classes=list(model.classes_), problem=queue.problem or None
        )

    @app.post(
        "/predict",
        responses={200: {"model": Predictions}},
        response_model=None,
        openapi_extra={"requestBody": {"required": True, "content": BODIES}},
    )
    async def predict(request: Request, given: Annotated[Options, Query()]) -> dict[str, Any]:
        """Classify texts, uploaded photos or rows of features."""
        unknown = given.unknown if given.unknown_below is None else given.unknown_below
        options = {"top": given.top, "unknown": unknown, "review_below": given.review_below}

        async def answers(kind: str, rows: Any) -> Answers:
            return await asyncio.wrap_future(queue.submit(PredictionJob(kind, rows, options)))

        request = _limited(request)
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            return {"predictions": await answers("photos", await _uploaded_photos(request))}
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
        if len(body) > BYTES_TO_TRY_FIRST_ROW:
            await answers(*await run_in_threadpool(read_json_rows, body, first_only=True))
        return {"predictions": await answers(*await run_in_threadpool(read_json_rows, body))}

    return app


def _limited(request: Request) -> Request:
    """Refused by its stated length, or else as soon as too much has come."""
    received, stated = 0, request.headers.get("content-length", "0")
    too_long = f"the request is past {MOST_BYTES:,} bytes. Send less at a time."
    if float(stated) > MOST_BYTES:  # int() refuses a number of thousands of digits.
        raise HTTPException(413, too_long)

    async def receive() -> Any:
        nonlocal received
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the request ended before all of its body had come.")
        if (received := received + len(message.get("body", b""))) > MOST_BYTES:
            raise HTTPException(413, too_long)
        return message

    return Request(request.scope, receive)


async def _uploaded_photos(request: Request) -> list[bytes]:
    async with request.form(max_files=MOST_PHOTOS, max_fields=1) as form:
        files = form.getlist("photos")
        photos = [await file.read() for file in files if isinstance(file, UploadFile)]
        if not photos or len(photos) < len(form.multi_items()):
            raise HTTPException(400, 'a form takes only uploaded files, each called "photos".')
        return photos


def _invalid(error: RequestValidationError) -> HTTPException:
    first = error.errors()[0]
    place = ".".join(str(part)[:40] for part in first["loc"])
    return HTTPException(422, f"{place}: {first['msg']}. See /openapi.json.")
