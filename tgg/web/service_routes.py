"""The routes of `tgg serve`."""

import asyncio
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

import tgg
from tgg.web.guard import guarded_app
from tgg.web.prediction_queue import PredictionJob, PredictionQueue

MOST_BYTES, MOST_ROWS, MOST_PHOTOS = 64_000_000, 1_000, 64


class Options(BaseModel):
    """The query of /predict."""

    model_config = ConfigDict(extra="forbid")

    top: int = Field(1, ge=1, le=100, description="Give so many classes")
    unknown: bool = Field(False, description='Answer "unknown" far from every class')
    unknown_below: float | None = Field(None, description="The same, below this cosine")
    review_below: float | None = Field(None, description="Mark less likely answers for review")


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


def service_app(queue: PredictionQueue, hosts: tuple[str, ...] | None) -> FastAPI:
    """/predict and /health, under the names in `hosts`, or under any if that is None."""
    app = guarded_app("serve", hosts, title="tgg serve", version=tgg.__version__)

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
        job = PredictionJob(*await _rows_of(_limited(request)), options)
        return {"predictions": await asyncio.wrap_future(queue.submit(job))}

    return app


def _limited(request: Request) -> Request:
    """Refused by its stated length, or else as soon as too much has come."""
    received, stated = 0, request.headers.get("content-length", "0")
    refusal = HTTPException(413, f"the request is past {MOST_BYTES:,} bytes. Send less at a time.")
    if int(stated) > MOST_BYTES:
        raise refusal

    async def receive() -> Any:
        nonlocal received
        message = await request.receive()
        if (received := received + len(message.get("body", b""))) > MOST_BYTES:
            raise refusal
        return message

    return Request(request.scope, receive)


async def _rows_of(request: Request) -> tuple[str, list[Any]]:
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        async with request.form(max_files=MOST_PHOTOS) as form:
            files = form.getlist("photos")
            photos = [await file.read() for file in files if isinstance(file, UploadFile)]
            if not photos or len(photos) < len(form.multi_items()):
                raise HTTPException(400, 'a form takes only uploaded files, each called "photos".')
            return "photos", photos
    try:
        given = Rows.model_validate_json(await request.body())
    except ValidationError as error:
        raise _invalid(error) from None
    if bool(given.texts) == bool(given.rows):
        raise HTTPException(400, 'give a list of "texts" or of "rows", or upload "photos".')
    return ("texts", given.texts) if given.texts else ("features", given.rows)


def _invalid(error: ValidationError | RequestValidationError) -> HTTPException:
    first = error.errors()[0]
    place = ".".join(str(part)[:40] for part in first["loc"] if "[" not in str(part))
    return HTTPException(422, f"{place or 'the request'}: {first['msg']}. See /openapi.json.")
