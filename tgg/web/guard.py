"""An app that other sites' pages cannot use, and that gives each refusal as one message."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException

from tgg.base.errors import TggError

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "[::1]")
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def guarded_app(
    command: str, hosts: tuple[str, ...] | None = LOOPBACK_HOSTS, **options: Any
) -> FastAPI:
    """With no `hosts`, it answers under any name."""
    app = FastAPI(docs_url=None, redoc_url=None, **options)  # Those pages load others' scripts.

    @app.middleware("http")
    async def guard(request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
        if not _is_same_origin(request, hosts):
            return PlainTextResponse(f"Open the address that tgg {command} printed.", 403)
        response = await serve(request)
        response.headers.update(RESPONSE_HEADERS)
        return response

    @app.exception_handler(TggError)
    @app.exception_handler(OSError)
    @app.exception_handler(HTTPException)
    async def refuse(_request: Request, error: Exception) -> Response:
        message = str(getattr(error, "detail", error)).encode(errors="backslashreplace").decode()
        return JSONResponse({"error": message}, getattr(error, "status_code", 400))

    return app


def _is_same_origin(request: Request, hosts: tuple[str, ...] | None) -> bool:
    """Another site's page shows in the origin or, if its name now points here, in the host."""
    host = request.headers.get("host", "")
    return (
        (hosts is None or host in hosts or host.rpartition(":")[0] in hosts)
        and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        and request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    )
